"""The priors of a Bayesian fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np

from pydta.arrays import Array
from pydta.data.names import listing
from pydta.errors import InputError
from pydta.inference.informed.learned import MEAN_SD
from pydta.inference.posterior.prior import AnyPrior, Prior

PerMargin = float | tuple[float, float]
LIMITS, SCALE_LIMITS = {"mean": (-50, 50), "lkj": (0.5, 1000)}, (0.001, 1000)
LEARNED = "learned"
_SINGLE = ("lkj", "shape_sd")


@dataclass(frozen=True)
class Priors:
    """Weakly informative priors, on the scale of the link. A pair is for (Se, Sp).

    A margin's mean at the average covariates is Normal(`mean`, `mean_sd`). Each coefficient,
    times its covariate's standard deviation, is Normal(0, `coefficient_sd`), so units do not
    matter. Between-study standard deviations are half-normal with scale `between_sd`, or
    `slope_sd` for a random slope per standard deviation. Correlations are LKJ(`lkj`): for two
    effects, (1 + ρ) / 2 is Beta(lkj, lkj). A parameter of shape, such as HSROC's, is
    Normal(0, `shape_sd`).

    For models of 2x2 tables, `between_sd="learned"` takes the SDs, their correlation and HSROC's
    shape from earlier reviews, as `ci="informed"` does. `priors="learned"` is that very prior.

    >>> Priors(mean=(1, 2)).mean
    (1.0, 2.0)
    """

    mean: PerMargin = 0.0
    mean_sd: PerMargin = 3.0
    coefficient_sd: PerMargin = 1.5
    between_sd: PerMargin | Literal["learned"] = 1.5
    slope_sd: PerMargin = 0.5
    lkj: float = 2.0
    shape_sd: float = 1.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name == "between_sd" and isinstance(value, str) and value == LEARNED:
                continue
            paired = isinstance(value, tuple | list) and len(value) == 2 and name not in _SINGLE
            parts = tuple(value) if paired else (value,)
            low, high = LIMITS.get(name, SCALE_LIMITS)
            if not all(isinstance(part, Real) and low <= float(part) <= high for part in parts):
                raise InputError(
                    f"The prior's {name} must be a number from {low} to {high}"
                    f"{', or a pair of them' * (name not in _SINGLE)}; got {value!r}."
                )
            object.__setattr__(self, name, tuple(map(float, parts)) if paired else float(value))

    @classmethod
    def of(cls, given: Any) -> "Priors":
        names = [field.name for field in fields(cls)]
        if isinstance(given, cls):
            return given
        if isinstance(given, str) and given == LEARNED:
            return cls(mean_sd=MEAN_SD, between_sd="learned")
        if given is None or (isinstance(given, Mapping) and given.keys() <= set(names)):
            return cls(**(given or {}))
        raise InputError(f"priors must map any of {listing(names)} to numbers; got {given!r}.")

    def pair(self, name: str) -> Array:
        return np.broadcast_to(self._numbers(name), 2)

    def single(self, name: str, model: str) -> float:
        """For a model that has no sensitivity and specificity to give a pair to."""
        if isinstance(value := self._numbers(name), tuple):
            raise InputError(f"The prior's {name} is one number for {model}; got {value!r}.")
        return float(value)

    def _numbers(self, name: str) -> PerMargin:
        if isinstance(value := getattr(self, name), str):
            raise InputError(
                "The learned prior is for the bivariate and HSROC models of 2x2 tables. Give "
                f"{name} as a number."
            )
        return value


class Stated(NamedTuple):
    """A prior for each independent model, and the sentence's clauses that state them.

    A clause names the fields of `Priors` that it shows, in braces.
    """

    priors: Sequence[AnyPrior]
    clauses: Sequence[str]


def regression(
    x: Array, weights: Array, mean: float, mean_sd: float, coefficient_sd: float
) -> tuple[Array, Array]:
    """The `matrix` and `centre` of a `Prior`, for one formula whose first column is constant."""
    if np.ptp(x[weights > 0, 0]) or not x[weights > 0, 0].all():
        raise InputError('The priors need an intercept. Write "~ test", not "~ 0 + test".')
    x, share = x / x[weights > 0, 0][0], weights / weights.sum()
    average = share @ x
    matrix = np.diag(np.sqrt(share @ (x - average) ** 2) / coefficient_sd)
    matrix[0] = average / mean_sd
    return matrix, np.eye(len(matrix))[0] * mean / mean_sd


MEANS = "each mean was normal, with mean {mean} and SD {mean_sd}"
COEFFICIENTS = (
    "each coefficient, per SD of its covariate, was normal about 0 with SD {coefficient_sd}"
)
DEVIATIONS = "between-study SDs were half-normal with scale {between_sd}"
CORRELATIONS = "correlations were LKJ({lkj}) (Lewandowski 2009)"


def usual_clauses(priors: Sequence[Prior], has_covariates: bool) -> list[str]:
    used = {
        MEANS: True,
        COEFFICIENTS: has_covariates,
        DEVIATIONS: any(prior.deviations for prior in priors),
        CORRELATIONS: any(prior.model.structure.size > prior.deviations for prior in priors),
    }
    return [clause for clause, applies in used.items() if applies]
