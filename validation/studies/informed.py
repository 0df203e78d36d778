"""The figures of docs/informed.md.

    python validation/studies/informed.py STUDY DATA [REPLICATES]

STUDY is coverage, comparisons, real, switch, tables or digits. Each prints rows as it goes.
"""

import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from learn_heterogeneity import COUNTS, cochrane, fitted, study_tables, widened
from scipy.special import expit

import pydta
from pydta.arrays import Array
from pydta.inference.informed import learned
from pydta.models.accuracy.fit import AccuracyFit

MEANS = np.array([1.4, 2.2])
LARGE = 12


def limits(fit: AccuracyFit) -> Array:
    return np.array([[each.lower, each.upper] for each in (fit.sensitivity, fit.specificity)])


def scored(found: list[Array], truths: list[Array]) -> str:
    lower, upper = np.moveaxis(found, -1, 0)
    held = (lower <= truths) & (truths <= upper)
    return f"{held.size} intervals, coverage {held.mean():.3f}, width {(upper - lower).mean():.3f}"


def effects(rng: np.random.Generator, count: int, sd: object) -> Array:
    """At fixed SDs and a correlation of -0.3, or with both drawn from the shipped distribution."""
    rho = -0.3
    if sd == "learned":
        medians, spread, alike, z_mean, z_sd = learned.STUDIES
        logs = rng.multivariate_normal([0, 0], [[1, alike], [alike, 1]])
        sd, rho = medians * np.exp(spread * logs), np.tanh(rng.normal(z_mean, z_sd))
    return rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], count) * np.array(sd)


def sizes(rng: np.random.Generator, count: int) -> Array:
    return np.ceil(rng.lognormal(np.log([40, 100]), 0.8, (count, 2))).astype(int)


def table(rng: np.random.Generator, n: Array, effect: Array) -> pd.DataFrame:
    right = rng.binomial(n, expit(MEANS + effect))
    (tp, tn), (fn, fp) = right.T, (n - right).T
    return pd.DataFrame(dict(zip(COUNTS, (tp, fp, fn, tn), strict=True)))


def coverage(data: Path, replicates: int) -> Iterator[str]:
    for sd, k in product([1.5, "learned", 0.3, 1.0, (0.3, 1.5), 2.5], [1, 2, 3, 5]):
        rng = np.random.default_rng(k)
        reviews = (table(rng, sizes(rng, k), effects(rng, k, sd)) for _ in range(replicates))
        found = [limits(pydta.bivariate(each)) for each in reviews]
        yield f"SD {sd}, {k} studies: {scored(found, [expit(MEANS)] * replicates)}"


def comparisons(data: Path, replicates: int) -> Iterator[str]:
    """No true difference. A paired design has study effects of SD 1, and arm effects of `sd`."""
    designs = [(2, 2, sd, sd) for sd in ("learned", 1.5)] + [(4, 4, 1.5, 1.5), (3, 3, 1.0, 1.0)]
    designs += [(5, 2, 0.5, 1.0), (3, 0, 0.5, 0.5), (3, 0, 1.0, 1.0), (5, 0, 1.0, 1.0)]
    for first, second, sd, other in designs:
        rng, found = np.random.default_rng(first), []
        for _ in range(replicates):
            study, n = np.arange(first + second), sizes(rng, first + second)
            effect = effects(rng, first + second, sd)
            if sd != other:
                effect[first:] *= other / sd
            if not second:
                study, n = np.tile(study, 2), np.tile(n, (2, 1))
                effect = (
                    np.vstack([effect, effects(rng, first, sd)]) + effects(rng, first, 1)[study]
                )
            rows = table(rng, n, effect).assign(study=study.astype(str))
            rows["test"] = np.where(np.arange(len(rows)) < first, "A", "B")
            fit = pydta.bivariate(rows, "~ test", paired=None if second else "study")
            found.append([*fit.compare()["p"][[0, 2]], fit.covariate_tests()["p"][0]])
        rates = (np.array(found) < 0.05).mean(axis=0)
        design = f"{first} against {second}" if second else f"{first} paired"
        yield f"{design}, SDs {sd} and {other}: margin {rates[:2].mean():.3f}, joint {rates[2]:.3f}"


def subsamples(whole: list[pd.DataFrame], k: int, replicates: int) -> Iterator[tuple[int, Array]]:
    """Without replacement, and with both groups present."""
    rng = np.random.default_rng(k)
    for (index, own), _ in product(enumerate(whole), range(replicates)):
        counts = own[COUNTS].to_numpy()[rng.choice(len(own), k, replace=False)]
        if (counts[:, :2] + counts[:, 2:]).any(axis=0).all():
            yield index, counts


def large_tables(tables: list[pd.DataFrame]) -> list[Array]:
    fits = (pydta.bivariate(each, ci="wald") for each in tables)
    return [expit(fit.point.mean) for fit in fits]


def real(data: Path, replicates: int) -> Iterator[str]:
    """Each review is judged under the distribution that the other reviews give."""
    everything = study_tables(data)
    start, large = fitted(everything), [pair for pair in cochrane(data) if len(pair[1]) >= LARGE]
    priors = {
        review: widened(fitted([each for each in everything if each.review != review], start=start))
        for review in dict(large)
    }
    others = (pd.read_csv(path) for path in sorted((data / "tables").glob("*.csv")))
    others = [t[COUNTS].dropna() for t in others if len(t) >= LARGE and t["study"].is_unique]
    sources = {
        "Cochrane": ([table for _, table in large], [priors[review] for review, _ in large]),
        "other": (others, [learned.STUDIES] * len(others)),
    }
    for (source, (whole, own)), k in product(sources.items(), (2, 3, 5)):
        found, truths, estimates = [], [], large_tables(whole)
        for index, counts in subsamples(whole, k, replicates):
            with patch.object(learned, "STUDIES", own[index]):
                found.append(limits(pydta.bivariate(pd.DataFrame(counts, columns=COUNTS))))
            truths.append(estimates[index])
        yield f"{len(whole)} {source} tables, {k} studies: {scored(found, truths)}"


def switch(data: Path, replicates: int) -> Iterator[str]:
    """The two methods on the same draws from the largest tables."""
    whole = [table for _, table in cochrane(data) if len(table) >= 2 * LARGE]
    estimates = large_tables(whole)
    for k in (4, 5, 6, 7, 8, 10):
        indices, reviews = zip(*subsamples(whole, k, replicates), strict=True)
        for ci in ("informed", "adjusted"):
            rows = pydta.fit_many(np.array(reviews), ci=ci, workers=1)
            found = rows.filter(regex="_(lower|upper)").to_numpy().reshape(-1, 2, 2)
            kept = np.flatnonzero(rows["error"] == "")
            yield f"{k} studies, {ci}: {scored(found[kept], [estimates[indices[i]] for i in kept])}"


def tables(data: Path, replicates: int) -> Iterator[str]:
    """What every table gets, and the CPU time of a fit with its summary."""
    rows = []
    for (_, own), ci in product(cochrane(data), ("auto", "adjusted")):
        start = time.process_time()
        fit = pydta.bivariate(own, ci=ci)
        str(fit.summary())
        seconds, rates = time.process_time() - start, (fit.sensitivity, fit.specificity)
        is_open = any(each.undetermined for each in rates) or np.isnan(limits(fit)).any()
        conflict = any("nearly all the earlier" in note for note in fit.notes)
        rows.append((ci, len(own) < 8, seconds, not fit.auc.defined, is_open, conflict))
    frame = pd.DataFrame(rows, columns=["ci", "small", "seconds", "no_auc", "open", "conflict"])
    yield frame.groupby("ci")[["no_auc", "open", "conflict"]].sum().to_string()
    yield frame.groupby(["small", "ci"])["seconds"].describe(percentiles=[0.5, 0.9]).to_string()


def digits(data: Path, replicates: int) -> Iterator[str]:
    """How far the limits are from those of a sample sixteen times as large."""
    gaps = []
    for own in [table for _, table in cochrane(data) if len(table) < 8][::5]:
        fit, finer = pydta.bivariate(own), pydta.bivariate(own)
        vars(finer)["informed_sample"] = replace(fit.informed_sample, points=2**18, seed=1)
        ratios = [[each.dor.lower, each.lr_positive.lower] for each in (fit, finer)]
        gaps.append([*abs(limits(fit) - limits(finer)).ravel(), *abs(np.log(np.divide(*ratios)))])
    for name, values in (("rates", np.array(gaps)[:, :4]), ("log ratios", np.array(gaps)[:, 4:])):
        yield f"{name}: median, 90th centile, largest {np.quantile(values, [0.5, 0.9, 1]).round(5)}"


if __name__ == "__main__":
    studies = {f.__name__: f for f in (coverage, comparisons, real, switch, tables, digits)}
    for line in studies[sys.argv[1]](Path(sys.argv[2]), int([*sys.argv, 300][3])):
        print(line, flush=True)
