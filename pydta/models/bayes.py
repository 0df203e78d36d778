"""The posterior of any mixed model that the registry has priors for."""

from collections.abc import Mapping
from dataclasses import asdict
from inspect import signature
from typing import Any, get_args

from pydta.choices import Sampler
from pydta.data.names import listing
from pydta.data.participants import Participants
from pydta.data.reading import READING_OPTIONS, to_read
from pydta.errors import InputError, check_choice, check_fraction, check_whole
from pydta.inference.posterior.chains import Controls, require
from pydta.inference.posterior.estimation import sample_posterior
from pydta.models import specification
from pydta.models.base import Fit
from pydta.models.bayesian.classes import bayesian_class
from pydta.models.bayesian.fit import INTERVAL, BayesFit
from pydta.models.bayesian.priors import Priors
from pydta.models.registry import KINDS, fitted_model, resolve
from pydta.models.specification import Specification

MOST_STORED_VALUES = 30_000_000
MOST_ROW_DRAWS = 2_000_000_000
_LIKELIHOOD_ONLY = ("nagq", "laplace", "ci", "replicates", "seed")
_SAMPLING = ("priors", *Controls._fields)


def bayes(
    data: Any,
    mods: Any = None,
    *,
    of: str | None = None,
    priors: Any = None,
    burn_in: int = 500,
    draws: int = 1000,
    thin: int = 1,
    chains: int = 4,
    seed: int = 0,
    sampler: Sampler = "auto",
    target_accept: float | None = None,
    **options: Any,
) -> Any:
    """Sample the posterior of a mixed model.

    The result has the methods of that model's fit, and those of `BayesFit`. Estimates are
    posterior medians, with equal-tailed credible intervals. It needs the `bayes` extra. The same
    model in R would be written in JAGS or Stan.

    Parameters
    ----------
    data
        A fit, whose model, data and options are taken over; or the data of the model `of`.
    of
        The model's name, such as "hsroc" or "staging". By default "bivariate", or "ipd" if an
        option such as `truth` says that the data are participants.
    mods, **options
        Those of the model, but for `nagq`, `laplace`, `ci` and `replicates`.
    priors
        A `Priors`, or a mapping of its fields such as {"between_sd": 1}.
    burn_in, draws, thin, chains, seed
        Each chain tunes for `burn_in` steps, then keeps `draws` draws, one in every `thin`.
    sampler
        "auto" is an independence sampler, which gives way to NUTS if it misses a tail. Or "nuts".
    target_accept
        For NUTS, which it selects. Nearer 1 takes smaller steps; by default 0.9. After a
        divergence it is raised, with a note.

    Examples
    --------
    >>> import pydta
    >>> fit = bayes(pydta.example("pet").take(range(4)))  # doctest: +SKIP
    >>> fit.sensitivity, fit.convergence, fit.prior_sensitivity()  # doctest: +SKIP
    """
    controls = Controls(burn_in, draws, thin, chains, seed, target_accept, sampler)
    reading = {name: options.pop(name) for name in READING_OPTIONS if name in options}
    options |= {} if mods is None else {"mods": mods}
    if options.get("ci") == INTERVAL:
        del options["ci"]
    at: Mapping[str, Any] = {}
    if isinstance(data, Fit):
        own = fitted_model(data.settings)
        if of not in (None, own):
            raise InputError(f"The fit is of the {own} model, so of={of!r} does not apply.")
        taken = {**data._model_options(), **data._arguments()}
        skipped = ("data", "of", *_LIKELIHOOD_ONLY, *_SAMPLING)
        at = {} if options else data._reported_values()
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
    return fit._reporting(at) if at else fit


def specify(data: Any, of: str | None = None, **options: Any) -> Specification:
    """The model's own specification, with no parameter set aside: the priors bound them all."""
    of = fitted_model({"model": "bayes", "of": of, **options})
    options = _defaults(of) | {k: v for k, v in options.items() if k not in _SAMPLING}
    found = specification.specify(of, data, bounded=True, **options)
    left_out = ("model", "bounded", *_LIKELIHOOD_ONLY)
    settings = {k: v for k, v in (found.settings or {}).items() if k not in left_out}
    result = bayesian_class(found.result)
    return found._replace(result=result, settings={"model": "bayes", "of": of, **settings})


def sampled(found: Specification, priors: Priors, controls: Controls) -> Any:
    """The fit of a specification whose result is a `BayesFit`."""
    _check(controls, found)
    require("arviz")
    settings = {**(found.settings or {}), "ci": INTERVAL, "priors": asdict(priors)}
    stated = resolve(KINDS[fitted_model(settings)].priors)(found.layout, found.models, priors)
    estimation = sample_posterior(stated.priors, controls, *specification.names_of(found))
    found = found._replace(settings=settings | controls._asdict())
    fit: BayesFit = specification.fit_of(found, estimation)
    return fit._centred()


def _defaults(model: str) -> dict[str, Any]:
    parameters = signature(resolve(f"{KINDS[model].module}:{model}")).parameters
    return {k: each.default for k, each in parameters.items() if k not in ("data", "reading")}


def _check(controls: Controls, found: Specification) -> None:
    check_whole("burn_in", controls.burn_in, 50, 1_000_000)
    check_whole("draws", controls.draws, 50, 1_000_000)
    check_whole("thin", controls.thin, 1, 1_000)
    check_whole("chains", controls.chains, 2, 64)
    check_whole("seed", controls.seed, 0, 2**63)
    check_choice("sampler", controls.sampler, get_args(Sampler))
    if controls.target_accept is not None:
        check_fraction("target_accept", controls.target_accept)
    if not found.models:
        raise InputError("The data leave this model nothing to estimate.")
    draws = controls.chains * (controls.burn_in + controls.draws * controls.thin)
    for count, unit, limit in (
        (sum(model.size for model in found.models), "parameters", MOST_STORED_VALUES),
        (sum(len(model.y) for model in found.models), "distinct rows", MOST_ROW_DRAWS),
    ):
        if draws * count > limit:
            raise InputError(
                f"{draws:,} draws of {count:,} {unit} are past the limit of {limit:,} values. "
                "Take fewer draws, or fit by maximum likelihood."
            )
