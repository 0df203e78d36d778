"""The one path from a call to a fit: check the options, specify the models, estimate them."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from importlib import import_module
from typing import Any, NamedTuple, TypedDict

from pydta.choices import Settings, TableCi
from pydta.data.reading import to_read
from pydta.engine.integration import MOST_NODES
from pydta.errors import check_choice, check_fraction, check_whole
from pydta.inference.estimation import Estimation, Part
from pydta.inference.methods import INTERVALS, TABLE_INTERVALS
from pydta.inference.model import Model
from pydta.models.registry import KINDS

REPLICATES = 2000


class IntervalOptions(TypedDict):
    """The options of every model that is fitted by its likelihood."""

    level: float
    ci: TableCi
    replicates: int
    seed: int


class IntegralOptions(IntervalOptions):
    nagq: int | None


class Specification(NamedTuple):
    """What a module's `specify(data, **options)` returns. Nothing is estimated yet.

    `result` is the class of the fit, and `layout` whatever it needs to know of the data. The
    `models` are independent. `settings` replaces the options, if some are resolved or only read.

    For a Bayesian fit, `specify` is given `bounded=True`. Priors then bound every parameter, so it
    sets none aside and asks for no least number of studies.
    """

    result: Callable[..., Any]
    layout: Any
    models: Sequence[Model]
    notes: Sequence[str] = ()
    settings: Settings | None = None
    order: tuple[tuple[str, ...], tuple[str, ...]] | None = None


def fit_model(name: str, data: object, **options: Any) -> Any:
    """Fit the registered model of this name. `options` are all those of its function.

    Its `**reading` options go with the data, which keep them in their source.
    """
    data = to_read(data, options.pop("reading", {}))
    specification = specify(name, data, **options)
    estimate = getattr(import_module(KINDS[name].module), "estimate", each_model)
    return fit_of(specification, estimate(specification))


def specify(name: str, data: object, **options: object) -> Specification:
    module = import_module(KINDS[name].module)
    check_shared_options(options, getattr(module, "CAN_BE_INFORMED", False))
    found = module.specify(data, **options)
    settings = options if found.settings is None else found.settings
    copied = {k: deepcopy(v) if isinstance(v, Mapping | list) else v for k, v in settings.items()}
    return found._replace(settings={"model": name, **copied})


def each_model(specification: Specification) -> Estimation:
    """The usual estimate: every model by its own search."""
    return Estimation(tuple(map(Part.of, specification.models)), *names_of(specification))


def names_of(specification: Specification) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Of the coefficients and of the random effects: the `order` given, or the models' own."""
    models = specification.models
    return specification.order or (
        tuple(name for model in models for name in model.names),
        tuple(name for model in models for name in model.effects),
    )


def fit_of(specification: Specification, estimation: Estimation) -> Any:
    result, layout, _, notes, settings, _ = specification
    return result(layout, estimation, settings, tuple(notes))


def check_shared_options(options: Mapping[str, object], informed: bool = False) -> None:
    """Options that do the same thing have the same name, and the same check, in every model."""
    check_fraction("level", options.get("level", 0.95))
    check_choice("ci", options.get("ci", "wald"), TABLE_INTERVALS if informed else INTERVALS)
    check_whole("replicates", options.get("replicates", REPLICATES), 100, 100_000)
    check_whole("seed", options.get("seed", 0), 0, 2**63)
    if options.get("nagq") is not None:
        check_whole("nagq", options["nagq"], 1, MOST_NODES)
