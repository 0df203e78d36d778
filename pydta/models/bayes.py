"""The posterior of any mixed model that the registry has priors for."""

from collections.abc import Mapping
from functools import cache
from inspect import signature
from typing import Any, Literal, overload

from pydta.choices import Sampler
from pydta.data.names import listing
from pydta.data.outcomes import either_name
from pydta.data.participants import Participants
from pydta.data.reading import READING_OPTIONS, Data, to_read
from pydta.errors import InputError
from pydta.inference.posterior.chains import Controls
from pydta.models import specification
from pydta.models.accuracy.bayesian import BayesAccuracyFit, BayesParticipantFit
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.options import Mods
from pydta.models.accuracy.participants.fit import ParticipantFit
from pydta.models.base import Fit
from pydta.models.bayesian.fit import INTERVAL, BayesFit
from pydta.models.bayesian.priors import Priors
from pydta.models.bayesian.sampling import sampled
from pydta.models.registry import KINDS, fitted_model, fitter_named
from pydta.models.specification import Specification
from pydta.models.staging.fit import StagingFit
from pydta.models.staging.priors import BayesStagingFit
from pydta.models.thresholds.fit import ThresholdFit
from pydta.models.thresholds.priors import BayesThresholdFit

_LIKELIHOOD_ONLY = ("nagq", "laplace", "ci", "replicates", "seed")
_NOT_KEPT = ("data", "reading", "result_positive")
_SAMPLING = ("priors", *Controls._fields)


@overload
def bayes(data: ParticipantFit, **options: Any) -> BayesParticipantFit: ...
@overload
def bayes(data: StagingFit, **options: Any) -> BayesStagingFit: ...
@overload
def bayes(data: ThresholdFit, **options: Any) -> BayesThresholdFit: ...
@overload
def bayes(data: Data, *, of: Literal["staging"], **options: Any) -> BayesStagingFit: ...
@overload
def bayes(data: Data, *, of: Literal["thresholds"], **more: Any) -> BayesThresholdFit: ...
@overload
def bayes(data: AccuracyFit | Data, mods: Mods = None, **options: Any) -> BayesAccuracyFit: ...
def bayes(
    data: Any,
    mods: object = None,
    *,
    of: str | None = None,
    priors: object = None,
    burn_in: int = 500,
    draws: int = 1000,
    thin: int = 1,
    chains: int = 4,
    seed: int = 0,
    sampler: Sampler = "auto",
    target_accept: float | None = None,
    **options: object,
) -> Any:
    """Sample the posterior of a mixed model.

    The result has the methods of that model's fit, and those of `BayesFit`. Estimates are
    posterior medians, with equal-tailed credible intervals. It needs the `bayes` extra. The same
    model in R would be written in JAGS or Stan.

    Parameters:
        data: A fit, whose model, data and options are taken over; or the data of the model `of`.
        of: The model's name, such as "hsroc" or "staging". By default "bivariate", or "ipd" if an
            option such as `truth` says that the data are participants.
        mods, options: Those of the model, but for `nagq`, `laplace`, `ci` and `replicates`.
        priors: A `Priors`, or a mapping of its fields such as {"between_sd": 1}.
        burn_in, draws, thin, chains, seed: Each chain tunes for `burn_in` steps, then keeps `draws`
            draws, one in every `thin`.
        sampler: "auto" is an independence sampler, which gives way to NUTS if it misses a tail. Or
            "nuts".
        target_accept: For NUTS, which it selects. Nearer 1 takes smaller steps; by default 0.9.
            After a divergence it is raised, with a note.

    Returns:
        A fit of the model's own class that is also a `BayesFit`.

    >>> import pydta
    >>> fit = bayes(pydta.example("pet").take(range(4)))  # doctest: +SKIP
    >>> fit.sensitivity, fit.convergence, fit.prior_sensitivity()  # doctest: +SKIP
    """
    controls = Controls(burn_in, draws, thin, chains, seed, target_accept, sampler)
    reading = {name: options.pop(name) for name in READING_OPTIONS if name in options}
    options |= {} if mods is None else {"mods": mods}
    if (label := options.pop("result_positive", None)) is not None:
        options["positive"] = either_name(options.get("positive"), "result_positive", label)
    if options.get("ci") == INTERVAL:
        del options["ci"]
    at: Mapping[str, object] = {}
    if isinstance(data, Fit):
        own = fitted_model(data.settings)
        if of not in (None, own):
            raise InputError(f"The fit is of the {own} model, so of={of!r} does not apply.")
        taken = {**data.contract.options, **data.contract.inputs}
        skipped = ("data", "of", *_LIKELIHOOD_ONLY, *_SAMPLING)
        at = {} if options else data.contract.reported
        options = {k: v for k, v in taken.items() if k not in skipped} | options
        data, of = taken["data"], own
    elif of is None:
        own_to_rows = _defaults("ipd").keys() - _defaults("bivariate").keys()
        of = (
            "ipd" if isinstance(data, Participants) or options.keys() & own_to_rows else "bivariate"
        )
    # The latent class model is Bayesian already, and has a function of its own.
    known = [name for name, kind in KINDS.items() if kind.priors and name != "latent_class"]
    if of not in known:
        raise InputError(f"A Bayesian fit is of one of the models {listing(known)}; got {of!r}.")
    if extra := options.keys() - (_defaults(of).keys() - set(_LIKELIHOOD_ONLY)):
        raise InputError(f"{listing(sorted(extra))} does not apply to a Bayesian {of} model.")
    found = specify(to_read(data, reading), of=of, **options)
    fit = sampled(found, Priors.of(priors), controls)
    return fit.contract.reporting(at) if at else fit


def specify(data: Any, of: str | None = None, **options: object) -> Specification:
    """The model's own specification, with no parameter set aside: the priors bound them all."""
    of = fitted_model({"model": "bayes", "of": of, **options})
    options = _defaults(of) | {k: v for k, v in options.items() if k not in _SAMPLING}
    found = specification.specify(of, data, bounded=True, **options)
    left_out = ("model", "bounded", *_LIKELIHOOD_ONLY)
    settings = {k: v for k, v in (found.settings or {}).items() if k not in left_out}
    result = _bayesian_class(found.result)
    return found._replace(result=result, settings={"model": "bayes", "of": of, **settings})


@cache
def _bayesian_class(result: type[Fit]) -> type[BayesFit]:
    """A class is put together only for a model that was registered from outside."""
    for known in (BayesAccuracyFit, BayesParticipantFit, BayesStagingFit, BayesThresholdFit):
        if known.__bases__[-1] is result:
            return known
    added = BayesAccuracyFit if issubclass(result, AccuracyFit) else BayesFit
    members = {"__reduce__": lambda fit: (_blank_fit, (result,), fit.__getstate__())}
    return type(f"Bayes{result.__name__}", (added, result), members)


def _blank_fit(result: type[Fit]) -> BayesFit:
    """For pickle, which cannot find such a class by name."""
    return object.__new__(_bayesian_class(result))


def _defaults(model: str) -> dict[str, object]:
    parameters = signature(fitter_named(model)).parameters
    return {k: each.default for k, each in parameters.items() if k not in _NOT_KEPT}
