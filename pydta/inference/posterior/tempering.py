"""Tuning a proposal from the prior inwards, for a posterior with several regimes.

Where the counts leave a model partly undetermined, a few per cent of the posterior can lie far from
its mode, as where a rate is nearly 1. Proposals that spread from the mode never find that part. So
these begin at the prior, and the likelihood enters with a rising power.
"""

from dataclasses import replace

import numpy as np

from pydta.engine.ridges import POINTS_STEP
from pydta.inference.posterior.chains import Controls
from pydta.inference.posterior.independence import Weighted, pooled, refitted
from pydta.inference.posterior.proposal import Mixture, Proposal
from pydta.inference.posterior.target import Target
from pydta.inference.posterior.weights import effective_size, truncated

# The power ends below 1, which leaves the proposal a little wider than the posterior.
_POWERS = 0.8 * 0.85 ** np.arange(80)
_ROUNDS_AT_LAST_POWER, _MOST_ROUNDS, _POOLED_ROUNDS = 3, 40, 5
_DRAWS_A_PARAMETER, _EFFECTIVE_A_PARAMETER = 55, 60
_LEAST_SHARE = 0.25
_LOW_POWER = 0.2


def tuned(
    target: Target, exact: Target, controls: Controls, rng: np.random.Generator
) -> list[Weighted]:
    """The last rounds of draws, as those of the tempered posterior."""
    size, shaping = target.prior.model.size, target.prior.shaping
    proposal: Proposal | Mixture = Proposal.normal(np.zeros(size), 0.8 * np.eye(size))
    count = controls.chains * controls.burn_in // 3 + _DRAWS_A_PARAMETER * size
    rounds: list[Weighted] = []
    power, left = _POWERS[-1], _ROUNDS_AT_LAST_POWER
    sampled = replace(exact, ridge_points=exact.ridge_points - POINTS_STEP)
    for _ in range(_MOST_ROUNDS):
        # At a low power the errors of the target's cheap rule hardly matter.
        own = sampled if power > _LOW_POWER else target
        rounds.append(Weighted.of(own, proposal, count, rng))
        del rounds[:-_POOLED_ROUNDS]
        power = _highest_power(rounds, power)
        samples = _tempered(rounds, power)
        if not (left := left - (power == _POWERS[0])):
            break
        positions, weights = pooled(samples)
        fitter = Mixture.fitted if power > _LOW_POWER else refitted
        proposal = fitter(positions, truncated(weights), shaping)
    return samples


def _highest_power(rounds: list[Weighted], reached: float) -> float:
    """That at which the draws still suffice for a fit. It never falls."""
    for power in _POWERS[reached < _POWERS]:
        positions, weights = pooled(_tempered(rounds, power))
        needed = min(_LEAST_SHARE * len(weights), _EFFECTIVE_A_PARAMETER * positions.shape[1])
        if effective_size(truncated(weights)) > needed:
            return float(power)
    return reached


def _tempered(rounds: list[Weighted], power: float) -> list[Weighted]:
    return [
        each._replace(
            log_target=power * each.log_target - (1 - power) * (each.positions**2).sum(axis=1) / 2
        )
        for each in rounds
    ]
