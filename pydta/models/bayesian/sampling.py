"""From a specification and its priors to a Bayesian fit."""

from dataclasses import asdict
from typing import Any, get_args

from pydta.choices import Sampler
from pydta.errors import InputError, check_choice, check_fraction, check_whole
from pydta.inference.posterior.chains import Controls, require
from pydta.inference.posterior.estimation import sample_posterior
from pydta.models import specification
from pydta.models.bayesian.fit import INTERVAL, BayesFit
from pydta.models.bayesian.priors import Priors
from pydta.models.registry import fitted_model, priors_named
from pydta.models.specification import Specification

MOST_STORED_VALUES = 30_000_000
MOST_ROW_DRAWS = 2_000_000_000


def sampled(found: Specification, priors: Priors, controls: Controls) -> Any:
    """The fit of a specification whose result is a `BayesFit`."""
    _check(controls, found)
    require("arviz")
    settings = {**(found.settings or {}), "ci": INTERVAL, "priors": asdict(priors)}
    stated = priors_named(fitted_model(settings))(found.layout, found.models, priors)
    estimation = sample_posterior(stated.priors, controls, *specification.names_of(found))
    found = found._replace(settings=settings | controls._asdict())
    fit: BayesFit = specification.fit_of(found, estimation)
    return fit._centred()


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
