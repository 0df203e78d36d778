"""The options of a review, checked."""

from collections.abc import Mapping, Sequence
from inspect import signature
from numbers import Real
from typing import Literal, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from pydta.choices import Conditions, Settings
from pydta.errors import InputError, check_choice
from pydta.models.registry import fitter_named
from pydta.models.specification import check_shared_options

GroupModel = Literal["bivariate", "reitsma", "hsroc", "thresholds"]
SmallGroups = Literal["informed", "separate", "common", "listed"]
MODELS = ("bivariate", "reitsma", "hsroc", "thresholds")
# A group with fewer studies than this is small.
SMALL = 5
Cutoffs = ArrayLike | Mapping[str, ArrayLike]
_OF_ONE_FIT = {"data", "reading", "mods", "paired", "pairing", "variance_by", "direct", "threshold"}
_OF_PARTICIPANTS = {"study", "truth", "marker", "truth_positive", "count", "cutoffs", "tables"}


class ReviewOptions(TypedDict):
    """The arguments of `pydta.review`. `each` has the model of each group, with its options."""

    model: str
    by: list[str]
    compare: str | None
    subgroups: list[str]
    without: Conditions | None
    prevalence: list[float] | None
    threshold: str | None
    at: list[float] | dict[str, list[float]] | None
    quadas: Mapping[str, str] | None
    grade: Settings | None
    title: str | None
    labels: Mapping[str, str] | None
    small_groups: SmallGroups | None
    min_studies: int
    each: Settings


def model_defaults(model: str) -> dict[str, object]:
    """The options that a review hands to this model, with their defaults."""
    check_choice("model", model, MODELS)
    parameters = signature(fitter_named(model)).parameters.items()
    return {n: p.default for n, p in parameters if n not in _OF_ONE_FIT | _OF_PARTICIPANTS}


def model_options(model: str, given: Settings) -> Settings:
    defaults = model_defaults(model)
    for name in sorted(given.keys() - defaults.keys()):
        raise InputError(
            f"{name} does not apply to a review with the {model} model. For covariates give "
            'subgroups; to compare tests, give compare="test".'
        )
    check_shared_options(given, informed=True)
    needed: Settings = {
        name: defaults[name] for name in ("level", "covariance") if name in defaults
    }
    return {"model": model, **needed, **given}


def checked_cutoffs(at: Cutoffs | None) -> list[float] | dict[str, list[float]] | None:
    def numbers(given: ArrayLike) -> list[float]:
        values = np.array(given, dtype=object).ravel().tolist()
        if not values or not all(isinstance(v, Real) and np.isfinite(float(v)) for v in values):
            raise InputError(f"at must hold thresholds, such as [25, 50]; got {given!r}.")
        return sorted(set(map(float, values)))

    if isinstance(at, Mapping):
        return {str(name): numbers(values) for name, values in at.items()}
    return None if at is None else numbers(at)


def check_kind(name: str, value: object, kind: type, example: str) -> None:
    if value is not None and not isinstance(value, kind):
        raise InputError(f"{name} must be like {example}; got {value!r}.")


def listed(name: str, names: str | Sequence[str] | None) -> list[str]:
    if names is not None and not np.iterable(names):
        raise InputError(f'{name} must name columns, as in ["test"]; got {names!r}.')
    return [names] if isinstance(names, str) else list(() if names is None else names)
