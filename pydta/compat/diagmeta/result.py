"""A fit of `diagmeta`: how it prints, and its accuracy at any cutoff."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pydta.arrays import Array
from pydta.compat.arguments import r_arguments
from pydta.compat.diagmeta.lines import Lines
from pydta.compat.diagmeta.tables import COUNTS
from pydta.compat.frames import numbers_of
from pydta.compat.objects import RList, Summarised, rounded
from pydta.document.text import Summary
from pydta.errors import InputError, check_fraction, check_whole

_ESTIMATES = {
    "Optimal cutoff": ("optcut", "lower_optcut", "upper_optcut"),
    "Sensitivity there": ("Sens_optcut", "lower_Sens_optcut", "upper_Sens_optcut"),
    "Specificity there": ("Spec_optcut", "lower_Spec_optcut", "upper_Spec_optcut"),
    "AUC, by the limits of sensitivity": ("AUCSens", "AUCSens_lower", "AUCSens_upper"),
    "AUC, by the limits of specificity": ("AUCSpec", "AUCSpec_lower", "AUCSpec_upper"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Diagmeta(RList):
    """R's components, with underscores for dots."""

    lines: Lines = field(kw_only=True)

    def _frames(self) -> list[tuple[str, pd.DataFrame]]:
        own = self._values
        caption = (
            f"Model {own['model']}, {'log-' if own['log_cutoff'] else ''}{own['distr']}: "
            f"{own['k']} studies, {len(own['cutoff'])} tables, {100 * own['level']:g}% limits"
        )
        sides = {caption: own}
        if self.in_r:
            sides["In R (an error)"] = {**own, **self.in_r}
        return [(title, _estimates(values)) for title, values in sides.items()]


def _estimates(values: Any) -> pd.DataFrame:
    rows = [[label, *(values[name] for name in names)] for label, names in _ESTIMATES.items()]
    return pd.DataFrame(rows, columns=["", "estimate", "lower", "upper"])


def require_fit(x: object, function: str) -> Diagmeta:
    fit = x.result if isinstance(x, Summarised) else x
    if not isinstance(fit, Diagmeta):
        raise InputError(f"{function} takes a result of diagmeta; got {type(x).__name__}.")
    return fit


@r_arguments()
def diagstats(
    x: Diagmeta,
    cutoff: ArrayLike | None = None,
    sens: ArrayLike | None = None,
    spec: ArrayLike | None = None,
    prevalence: object = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """Accuracy at these cutoffs, then where `sens` and `spec` are reached; by default the optimum.

    As in R, seSens and seSpec are on the logit or probit scale, and the densities are those of the
    logarithm if the fit has `log_cutoff`. PD is the probability of disease at exactly that value.
    """
    lines = require_fit(x, "diagstats").lines
    check_fraction("level", level)
    cutoffs = _numbers("cutoff", cutoff, 0 if lines.logarithmic else -np.inf, np.inf)
    if cutoff is None and sens is None and spec is None:
        cutoffs = np.array([x.optcut])
    at = np.r_[
        lines.position(cutoffs),
        lines.reaching(1, -lines.link.forward(_numbers("sens", sens, 0, 1))),
        lines.reaching(0, lines.link.forward(_numbers("spec", spec, 0, 1))),
    ]
    share = np.array([np.nan]) if prevalence is None else _numbers("prevalence", prevalence, 0, 1)
    if len(at) != len(share) and 1 not in (len(at), len(share)):
        raise InputError(
            f"There are {len(share)} prevalences for {len(at)} cutoffs. Give one each."
        )
    at, share = np.broadcast_arrays(at, share)
    table = {"cutoff": lines.cutoff(at)}
    for group, name in ((1, "Sens"), (0, "Spec")):
        estimate, lower, upper = lines.accuracy(group, at, level)
        table |= {name: estimate, f"se{name}": lines.se(group, at)}
        table |= {f"lower.{name}": lower, f"upper.{name}": upper}
    table["prevalence"] = share
    well, ill = lines.density(0, at), lines.density(1, at)
    with np.errstate(invalid="ignore"):
        table["PPV"] = _posterior(share, table["Sens"], 1 - table["Spec"])
        table["NPV"] = _posterior(1 - share, table["Spec"], 1 - table["Sens"])
        table["PD"] = _posterior(share, ill, well)
    return pd.DataFrame(table | {"dens.nondiseased": well, "dens.diseased": ill})


def _posterior(prior: Array, if_so: Array, if_not: Array) -> Array:
    return prior * if_so / (prior * if_so + (1 - prior) * if_not)


def _numbers(name: str, given: Any, low: float, high: float) -> Array:
    values = numbers_of(name, pd.Series(np.ravel([] if given is None else given)))
    if (bad := ~((values > low) & (values < high))).any():
        raise InputError(f"{name} must lie between {low:g} and {high:g}; got {values[bad][0]:g}.")
    return values


@r_arguments()
def as_data_frame(x: Diagmeta) -> pd.DataFrame:
    """The tables, with their corrected sensitivity and specificity."""
    x = require_fit(x, "as_data_frame")
    return pd.DataFrame({name: x[name] for name in ("studlab", *COUNTS, "cutoff", "Sens", "Spec")})


@r_arguments()
def summary(object: Diagmeta) -> Summarised:
    """The estimates, the mixed model, and how many cutoffs the studies report."""
    fit = require_fit(object, "summary")
    sizes = pd.Series(fit.studlab).value_counts().value_counts().sort_index()
    parts = {caption: frame.set_index("") for caption, frame in fit._frames()}
    mixed = fit.result_lmer
    parts["Fixed effects"] = pd.DataFrame({"estimate": mixed.params, "se": mixed.bse})
    parts["Covariance of the random effects"] = mixed.cov_re
    parts["Studies by their number of cutoffs"] = pd.DataFrame(
        {"cutoffs": sizes.index, "studies": sizes.to_numpy()}
    )
    numbers = {"Residual SD": mixed.sigma, "logLik": mixed.llf}
    return Summarised.about(fit, RList(fit.title, parts | numbers, notes=fit.notes).document())


@r_arguments("digits_*")
def print_(x: object, digits: int = 4) -> None:
    """Print a fit, a summary or a table of `diagstats`."""
    check_whole("digits", digits, 0, 17)
    if isinstance(x, pd.DataFrame):
        print(rounded(x.dropna(axis=1, how="all"), digits).to_string(index=False))
    elif isinstance(x, Summarised):
        print(x)
    else:
        print(Summary.of(require_fit(x, "print_").document(digits)))
