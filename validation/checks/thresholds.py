"""Data and special cases for the model of several thresholds."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import gammaln

import pydta
from pydta.simulation.thresholds import simulate_markers, simulate_thresholds

HOYER = {"random": "location", "nagq": 1, "ci": "wald"}


def ten_studies() -> pd.DataFrame:
    return simulate_thresholds(10, seed=1)


def one_threshold_each() -> pd.DataFrame:
    return simulate_thresholds(40).groupby("study").sample(1, random_state=0)


def best_cutoffs(lone: int) -> pd.DataFrame:
    """So many studies keep one table, at a threshold of their own. A column speaks of a few."""
    tables = simulate_thresholds(16, seed=2).assign(prespecified="")
    study = pd.factorize(tables["study"])[0]
    tables["threshold"] += np.where(study < lone, (study + 1) / 100, 0)
    tables = tables[(study >= lone) | ~tables["study"].duplicated()].reset_index(drop=True)
    tables.loc[0, "prespecified"], tables.loc[len(tables) - 1, "prespecified"] = "yes", "no"
    return tables


def few_best() -> pd.DataFrame:
    return best_cutoffs(3)


def many_best() -> pd.DataFrame:
    return best_cutoffs(8)


def pooled_tables(data: pd.DataFrame) -> dict:
    found = pydta.thresholds(data, **HOYER).studies.to_frame()
    return {name: found[name].to_numpy() for name in ("threshold", "TP")}


def three_grades() -> pd.DataFrame:
    roles = {"study": "study", "truth": "truth", "marker": "marker"}
    return pydta.tables_at(simulate_markers(15), **roles, threshold=[15, 30]).to_frame()


def empty_grades() -> pd.DataFrame:
    """Two studies add two high thresholds, above which they have only diseased participants."""
    tables = three_grades()
    top = tables[tables["threshold"] == 30].nlargest(2, "TP")
    added = [
        top.assign(threshold=cut, TP=top["TP"] // share, FP=0, TN=top["TN"] + top["FP"]).assign(
            FN=top["FN"] + top["TP"] - top["TP"] // share
        )
        for cut, share in ((60, 2), (90, 4))
    ]
    return pd.concat([tables, *added], ignore_index=True)


def participants() -> pd.DataFrame:
    return simulate_markers(10, 60)


def whole_numbers() -> pd.DataFrame:
    """Normal markers with a spread of about 20, rounded."""
    rows, rng = simulate_markers(15, 40), np.random.default_rng(0)
    means = rng.normal([140, 120], 9, (15, 2))[pd.factorize(rows["study"])[0], 1 - rows["truth"]]
    return rows.assign(marker=rng.normal(means, 20 + 4 * rows["truth"]).round())


def reported(data: pd.DataFrame, shown: dict, **options):
    return pydta.thresholds(data, **options).reported_at(**shown)


def constant(fit) -> float:
    """The logarithm of the multinomial coefficients."""
    total = 0.0
    for _, rows in fit.fitted().groupby("study"):
        for below, above in (("FN", "TP"), ("TN", "FP")):
            cells = np.diff([0, *rows[below], (rows[below] + rows[above]).iloc[0]])
            total += gammaln(cells.sum() + 1) - gammaln(cells + 1).sum()
    return total


def hoyer(data: pd.DataFrame, distribution: str) -> dict:
    fit = pydta.thresholds(data, distribution=distribution, prespecified=True, **HOYER)
    return {"llf": fit.llf - constant(fit)}


def one_threshold(data: pd.DataFrame) -> dict:
    fit = pydta.thresholds(data, prespecified=True, **HOYER)
    return {
        "llf": fit.llf,
        **{name: float(value) for name, value in fit.at(25).estimates().items()},
    }


def at_parameters(fit, params: np.ndarray, free: slice) -> dict:
    """The maximum over the covariance and the `free` coefficients, with the others held."""

    def deviance(x: np.ndarray) -> float:
        params[free], root = x[:-3], np.array([[x[-3], 0], x[-2:]])
        return -fit.loglik_at(params, root @ root.T)

    start = [*params[free], *np.linalg.cholesky(fit.cov_re)[np.tril_indices(2)]]
    found = minimize(deviance, start, jac="3-point")
    return {"llf": -found.fun, "locations": found.x[:2]}


def weibull(data: pd.DataFrame, scales: list[float]) -> dict:
    fit = pydta.thresholds(data, distribution="weibull", **HOYER)
    return at_parameters(fit, np.array([*fit.params[:2], *np.log(scales)]), slice(0, 2))


def shared_cuts(data: pd.DataFrame) -> dict:
    """With two thresholds, sharing the cut points makes the two gaps equal."""
    fit = pydta.thresholds(data, transform="ordinal", **HOYER)

    def deviance(x: np.ndarray) -> float:
        root = np.array([[x[3], 0], x[4:]])
        return -fit.loglik_at(x[[0, 1, 2, 2]], root @ root.T)

    start = [*fit.params[:3], *np.linalg.cholesky(fit.cov_re)[np.tril_indices(2)]]
    return {"llf": -minimize(deviance, start, jac="3-point").fun - constant(fit)}


def normal_marker(data: pd.DataFrame) -> dict:
    """Unit intervals around whole numbers, whose probability is nearly the density."""
    cutoffs = np.arange(data["marker"].min() - 0.5, data["marker"].max() + 1)
    options = {"transform": "identity", "distribution": "normal", "cutoffs": cutoffs}
    fit = pydta.thresholds(data, marker="marker", **options, **HOYER)
    return {"llf": fit.llf - constant(fit), "locations": fit.params.to_numpy()[:2] / 100}


def uneven_sites() -> pd.DataFrame:
    """Site b has five studies, and site c two."""
    tables = simulate_thresholds(15, seed=3)
    study = pd.factorize(tables["study"])[0]
    return tables.assign(site=np.repeat([*"abc"], [8, 5, 2])[study])
