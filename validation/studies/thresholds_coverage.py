"""Coverage of the model of several thresholds, on the designs of the FeNO and HbA1c reviews.

Each keeps its review's studies, thresholds and group sizes, and takes its truth from a fit to it.
The reviews are read from the folder that PYDTA_DATA names.
"""

import os
import sys
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.optimize import minimize_scalar
from scipy.special import boxcox, inv_boxcox
from tallies import Row, Scores

import pydta
from pydta.compat import diagmeta
from pydta.inference.estimation import Estimation, Part

REVIEWS = {"feno": (25, 50), "hba1c": (5.7, 6.5)}
_CHUNK = 100


class Kind(NamedTuple):
    """`options` are those of the fit that gives the truth, and `df` is of the studies' effects.

    `law` replaces that fit's distribution, with the same median and quartiles.
    """

    options: dict[str, str]
    df: float = np.inf
    law: Any = None


# The last four are neither the model nor, exactly, the wider one that its limits allow for.
TRUTHS = {
    "the model": Kind({}),
    "correlated t effects": Kind({"covariance": "unstructured"}, df=5),
    "log-normal marker": Kind({"distribution": "normal"}),
    "gamma marker": Kind({}, law=partial(stats.loggamma, 3)),
    "Box-Cox marker": Kind({"transform": "box-cox"}),
    "skew-normal marker": Kind({}, law=partial(stats.skewnorm, 3)),
}


class Truth:
    """Draws reviews without the model's own code."""

    def __init__(self, review: str, truth: str) -> None:
        options, self.df, law = TRUTHS[truth]
        path = Path(os.environ["PYDTA_DATA"]) / "thresholds" / f"{review}.csv"
        fit = pydta.thresholds(path, repair=True, prespecified=True, nagq=1, **options)
        self.law = stats.norm if options.get("distribution") == "normal" else stats.logistic
        if law is not None:
            scale = np.ptp(self.law.interval(0.5)) / np.ptp(law().interval(0.5))
            self.law = law(-scale * law().median(), scale)
        self.mean, self.cov = fit.params.to_numpy()[:4], fit.cov_re.to_numpy()
        self.power, self.divisor = fit.params.get("lambda", 0), fit.layout.scale.divisor
        self.tables, self.thresholds = fit.fitted().iloc[:, :6], REVIEWS[review]
        by_study = self.tables.groupby("study", sort=False)
        self.studies = [rows.iloc[:, 1:].to_numpy(dtype=float) for _, rows in by_study]

    def effects(self, rng: np.random.Generator, count: int) -> np.ndarray:
        normal = rng.multivariate_normal(np.zeros(4), self.cov, count)
        if np.isfinite(self.df):
            normal *= np.sqrt((self.df - 2) / rng.chisquare(self.df, (count, 1)))
        return self.mean + normal

    def below(self, at: np.ndarray, group: int, threshold: Any) -> Any:
        cut = boxcox(threshold / self.divisor, self.power)
        return self.law.cdf((cut - at[group]) / np.exp(at[2 + group]))

    def cells(self, rng: np.random.Generator) -> np.ndarray:
        """One review's counts between thresholds: the diseased of each study, then the others."""
        effects, counts = self.effects(rng, len(self.studies)), []
        for group in (0, 1):
            for rows, at in zip(self.studies, effects, strict=True):
                shares = np.diff([0, *self.below(at, group, rows[:, 0]), 1])
                counts.append(rng.multinomial(int(rows[0, 1 + group] + rows[0, 3 + group]), shares))
        return np.concatenate(counts).astype(float)

    def counts(self, cells: np.ndarray) -> dict[str, np.ndarray]:
        """The same review as 2x2 tables, in the order of `tables`."""
        ends = np.cumsum([len(rows) + 1 for rows in self.studies] * 2)
        running = [each.cumsum() for each in np.split(cells, ends[:-1])]
        fn, tn = np.concatenate([each[:-1] for each in running]).reshape(2, -1)
        tp, fp = np.concatenate([each[-1] - each[:-1] for each in running]).reshape(2, -1)
        return {"TP": tp, "FP": fp, "FN": fn, "TN": tn}

    def values(self) -> dict[str, Any]:
        """Of the typical study."""
        at, found = self.mean, {}
        for threshold in self.thresholds:
            found[f"sensitivity at {threshold}"] = 1 - self.below(at, 0, threshold)
            found[f"specificity at {threshold}"] = self.below(at, 1, threshold)
        healthy = at[1] + np.exp(at[3]) * self.law.ppf((np.arange(20_000) + 0.5) / 20_000)
        found["AUC"] = self.law.sf((healthy - at[0]) / np.exp(at[2])).mean()
        ends = at[1::-1] + [-np.exp(at[3]), np.exp(at[2])]
        bounds = self.divisor * inv_boxcox(ends, self.power)
        youden = minimize_scalar(
            lambda c: self.below(at, 0, c) - self.below(at, 1, c), None, bounds
        )
        return found | {"best threshold": youden.x}


def coverage(
    replicates: int = 1500,
    reviews: tuple[str, ...] = tuple(REVIEWS),
    truths: tuple[str, ...] = tuple(TRUTHS),
) -> Iterator[Row]:
    for truth, review in ((truth, review) for truth in truths for review in reviews):
        known, rng = Truth(review, truth), np.random.default_rng(0)
        y = np.column_stack([known.cells(rng) for _ in range(replicates)])
        fit, values, first = (
            pydta.thresholds(known.tables, prespecified=True),
            known.values(),
            known.thresholds[0],
        )
        chunks = np.array_split(y, -(-replicates // _CHUNK), axis=1)
        found = np.hstack([limits(fit, known.thresholds, chunk) for chunk in chunks])
        new = known.effects(rng, 200 * replicates).T.reshape(4, 200, replicates)
        values["new study's sensitivity"] = 1 - known.below(new, 0, first)
        values["new study's specificity"] = known.below(new, 1, first)
        for (quantity, value), (lower, upper) in zip(
            values.items(), found.swapaxes(1, 2), strict=True
        ):
            rate, width = np.mean((lower <= value) & (value <= upper)), np.nanmedian(upper - lower)
            yield Row(f"{review}, {truth}", quantity, "coverage", rate, width, replicates)


def limits(fit: Any, thresholds: tuple[float, ...], y: np.ndarray) -> np.ndarray:
    """Of the default model, fitted to all these reviews at once by the usual search.

    A fit that did not converge has none, and so counts as a miss.
    """
    model = fit.estimation.model
    fits = Estimation.of(Part.of(model, (y, model.n[:, None] + 0 * y)))
    inference = fit._inference_of(fits, fit.settings["ci"])
    at = [fit.at(threshold).measures() for threshold in thresholds]
    wanted = [each[name] for each in at for name in ("sensitivity", "specificity")]
    wanted += [fit.measures()[name] for name in ("auc", "optimal_threshold")]
    found = np.vstack([inference.table(wanted), inference.with_new_study(4).table(wanted[:2])])
    return np.where(fits.all_converged[:, None], found[..., 2:], np.nan)


def overview(replicates: int) -> Iterator[Row]:
    """The rows of `coverage`, named for the table of every default."""
    for row in coverage(replicates):
        kind = "prediction" if row.quantity.startswith("new") else "accuracy, AUC, best threshold"
        yield row._replace(design=f"{row.design}, {row.quantity}", quantity=f"Thresholds: {kind}")


def diagmeta_coverage(
    replicates: int = 1500, truths: tuple[str, ...] = tuple(TRUTHS)
) -> Iterator[Row]:
    """Of diagmeta's default model on the same reviews. It is told to take the logarithm."""
    for truth, review in ((truth, review) for truth in truths for review in REVIEWS):
        known, rng, scores = Truth(review, truth), np.random.default_rng(0), Scores()
        values, design = known.values(), known.tables[["threshold", "study"]]
        for _ in range(replicates):
            tables = design.assign(**known.counts(known.cells(rng)))
            fit = diagmeta.diagmeta("TP", "FP", "TN", "FN", *design, tables, log_cutoff=True)
            limits = {"AUC": (fit.AUCSens_lower, fit.AUCSens_upper)}
            table = diagmeta.diagstats(fit, known.thresholds).to_dict("records")
            for threshold, row in zip(known.thresholds, table, strict=True):
                limits[f"sensitivity at {threshold}"] = row["lower.Sens"], row["upper.Sens"]
                limits[f"specificity at {threshold}"] = row["lower.Spec"], row["upper.Spec"]
            for quantity, (lower, upper) in limits.items():
                found = pydta.Estimate(np.nan, lower=lower, upper=upper, se=np.nan)
                scores.interval(quantity, found, values[quantity])
        yield from scores.rows(f"diagmeta, {review}, {truth}")


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1500
    for row in chain(coverage(count), diagmeta_coverage(count)):
        error = np.sqrt(row.rate * (1 - row.rate) / row.replicates)
        cells = f"{row.rate:.3f}", f"{error:.3f}", f"{row.width:.3f}", row.replicates
        print(row.design, row.quantity, *cells, sep=" | ", flush=True)
