"""The result of a meta-regression under metafor's names, for `rma` and meta's `metareg`."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc, ndtr, stdtr

from pydta.arrays import Array
from pydta.compat.frames import columns_of
from pydta.compat.objects import RList
from pydta.data.formula.terms import learn, parse
from pydta.engine.basis import dependent_column
from pydta.errors import FitError, InputError
from pydta.measures.estimate import critical_value
from pydta.measures.pooling import Homogeneity
from pydta.models.classical.meta_regression import residual_tau2
from pydta.models.classical.moderators import regress, residual_traces, typical_variance

COMMON_EFFECT = ("EE", "FE", "CE")
_COLUMNS = ("se", "zval", "pval", "ci_lb", "ci_ub")


class Rma(RList):
    """As in metafor, `I2` and `R2` are percentages."""

    def tidy(self) -> pd.DataFrame:
        columns = {"term": self.beta.index, "estimate": self.beta.to_numpy()}
        return pd.DataFrame(columns | {name: self[name] for name in _COLUMNS})

    def _frames(self) -> list[tuple[str, pd.DataFrame]]:
        names = ["k", "tau2", "I2", "H2", "R2", "QE", "QEp"]
        names += ["QE_Wld", "QEp_Wld", "QE_LRT", "QEp_LRT", "QM", "QMp"]
        fit = {name: [self[name]] for name in names if self._values.get(name) is not None}
        return [("Coefficients", self.tidy()), ("Heterogeneity and moderators", pd.DataFrame(fit))]


class RmaGlmm(Rma):
    """A fit by the binomial likelihood, whose `yi` and `vi` are only for plots."""


def moderators(
    formula: str, frame: pd.DataFrame, usable: Array
) -> tuple[pd.DataFrame, Array, tuple[str, ...]]:
    """The design of the usable rows that have every moderator, those rows, and notes."""
    parsed = parse(formula.strip().removeprefix("~"))
    columns, notes = columns_of(frame, parsed.variables), []
    used = usable & pd.DataFrame(columns, range(len(frame))).notna().all(axis=1).to_numpy()
    if not used.any():
        raise FitError("No study has its estimate and every moderator.")
    if lost := int((usable & ~used).sum()):
        notes.append(f"Left out for a missing moderator: {lost:,} of the studies.")
    columns = {name: values[used] for name, values in columns.items()}
    coding = learn(parsed, columns)
    names = [name.replace("(Intercept)", "intrcpt") for name in coding.r_names]
    x = pd.DataFrame(coding.matrix(columns, int(used.sum())), columns=names)
    while x.size and (column := dependent_column(x.to_numpy())) is not None:
        notes.append(f"{x.columns[column]} is dropped: it is zero, or repeats earlier terms.")
        x = x.drop(columns=x.columns[column])
    if not x.size:
        raise FitError("The model has no terms. Keep the intercept, or add a moderator.")
    return x, used, tuple(notes)


def fitted_rma(
    y: Array,
    v: Array,
    design: pd.DataFrame,
    labels: Iterable[object],
    method: str,
    test: str,
    level: float,
    notes: tuple[str, ...] = (),
) -> Rma:
    """With what later calls need. As in metafor, its `level` is the share outside an interval."""
    values = normal_regression(y, v, design, method, test, level)
    values |= {"X": design, "slab": list(labels), "level": 1 - level}
    return Rma(f"Meta-analysis, {method}", values, notes=notes)


def require_rma(x: object, function: str, *, plain: bool = False) -> None:
    if not isinstance(x, Rma) or "X" not in x.keys():  # noqa: SIM118 (not a dict)
        raise InputError(f"{function} takes the result of metafor.rma; got {type(x).__name__}.")
    if isinstance(x, RmaGlmm) and function not in ("predict", "forest", "funnel"):
        raise InputError(f"As in R, {function} takes the result of rma, and not of rma_glmm.")
    if plain and list(x.X) != ["intrcpt"]:
        raise InputError(f"{function} is for a model without moderators. Remove mods.")


def normal_regression(
    y: Array, v: Array, design: pd.DataFrame, method: str, test: str, level: float
) -> dict[str, object]:
    x, is_common = design.to_numpy(), method in COMMON_EFFECT
    common = regress(y, v, x)
    if common.df < 1 and (test != "z" or (len(y) > 1 and not is_common)):
        raise FitError(f"{len(y)} studies are too few for {x.shape[1]} coefficients. Use fewer.")
    tau2 = 0.0 if is_common else residual_tau2(y, v, x, method)
    fit, homogeneity = regress(y, v + tau2, x), Homogeneity.of(common.q, common.df)
    cov = fit.hartung_knapp if test == "knha" else fit.cov
    values = coefficient_values(design, fit.params, cov, level, None if test == "z" else fit.df)
    values |= spread_values(tau2, v, x) | {"method": method, "test": test, "yi": y, "vi": v}
    values |= {"QE": common.q, "QEp": homogeneity.p if fit.df else 1.0}
    if is_common and fit.df:
        values |= {"I2": 100 * homogeneity.i2, "H2": common.q / common.df}
    if method in ("REML", "ML") and fit.df:
        information = (
            residual_traces(v + tau2, x)[1] if method == "REML" else ((v + tau2) ** -2).sum()
        )
        values["se_tau2"] = float(np.sqrt(2 / information))
    if not is_common and x.shape[1] > 1 and "intrcpt" in design:
        total = residual_tau2(y, v, x[:, :1], method)
        values["R2"] = 100 * max(0.0, 1 - tau2 / total) if total else 0.0
    return values


def coefficient_values(
    design: pd.DataFrame, params: Array, cov: Array, level: float, df: int | None
) -> dict[str, object]:
    """Wald's limits and tests; with `df`, from Student's t and F."""
    names, se = design.columns, np.sqrt(np.diag(cov))
    if not (se > 0).all():
        raise FitError("The model fits exactly, which leaves no scatter to test against.")
    z, half = params / se, critical_value(level, df) * se
    tested = (names != "intrcpt") | (len(names) == 1)
    m = int(tested.sum())
    q = float(params[tested] @ np.linalg.solve(cov[np.ix_(tested, tested)], params[tested]))
    return {
        "b": pd.Series(params, names),
        "beta": pd.Series(params, names),
        "vb": pd.DataFrame(cov, names, names),
        "se": se,
        "zval": z,
        "pval": 2 * (ndtr(-np.abs(z)) if df is None else stdtr(df, -np.abs(z))),
        "ci_lb": params - half,
        "ci_ub": params + half,
        "QM": q if df is None else q / m,
        "QMp": float(chdtrc(m, q) if df is None else fdtrc(m, df, q / m)),
        "k": len(design),
        "p": len(names),
        "m": m,
    }


def spread_values(tau2: float, v: Array, x: Array) -> dict[str, float]:
    h2 = 1 + tau2 / typical_variance(v, x) if tau2 else 1.0
    return {"tau2": tau2, "I2": 100 * (1 - 1 / h2), "H2": h2}
