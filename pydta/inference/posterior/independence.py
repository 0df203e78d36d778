"""The independence Metropolis-Hastings sampler, with a proposal tuned by importance sampling.

No proposal depends on the state of a chain, so the engine evaluates them all in large batches.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from pydta.arrays import Array
from pydta.errors import FitError
from pydta.inference.posterior.chains import Chains
from pydta.inference.posterior.proposal import CAUTIOUS_SHARE, MANY_SHAPING, Mixture, Proposal
from pydta.inference.posterior.target import Target, is_costly
from pydta.inference.posterior.weights import effective_size

_MOST_ROUNDS = 12
_GOOD_EFFICIENCY = 0.7
_ENOUGH_A_PARAMETER, _ENOUGH_IF_COSTLY = 100, 40
_POOR_EFFICIENCY = 0.35
_DISCARDED = 25
_LEAST_PROPOSALS = 1_000


class Weighted(NamedTuple):
    """Draws from a proposal, with their log `densities` under it and under others once needed."""

    positions: Array
    log_target: Array
    target: Target
    proposal: Proposal | Mixture
    densities: dict[Proposal | Mixture, Array]

    @classmethod
    def of(
        cls, target: Target, proposal: Proposal | Mixture, count: int, rng: np.random.Generator
    ) -> "Weighted":
        positions = proposal.draw(count, rng)
        log_target = target.log_density(positions)
        if not np.isfinite(log_target.max()):
            raise FitError("The posterior could not be computed. Try narrower priors.")
        return cls(positions, log_target, target, proposal, {})

    def corrected(self, target: Target) -> "Weighted":
        """For the same target with a correction."""
        assert target.correction is not None
        log_target = self.log_target + target.correction(self.positions)
        return self._replace(log_target=log_target, target=target)

    def under(self, proposal: Proposal | Mixture) -> Array:
        if proposal not in self.densities:
            self.densities[proposal] = proposal.log_density(self.positions)
        return self.densities[proposal]

    @property
    def weights(self) -> Array:
        """Their largest is 1."""
        logs = self.log_target - self.under(self.proposal)
        return np.exp(logs - logs.max())

    @property
    def efficiency(self) -> float:
        return effective_size(self.weights) / len(self.positions)


def pooled(samples: list[Weighted]) -> tuple[Array, Array]:
    """Positions, and weights whose sum is their effective size.

    Those of one target are weighted against the mixture of all its proposals (Cornuet and others
    2012), so a tail that one round stumbled on is neither lost nor given all the weight.
    """
    positions, weights = [], []
    for target in dict.fromkeys(sample.target for sample in samples):
        own = [sample for sample in samples if sample.target is target]
        positions += [sample.positions for sample in own]
        mixture = np.block([[sample.under(each.proposal) for sample in own] for each in own])
        mixture += np.log([[len(each.positions)] for each in own])
        logs = np.concatenate([sample.log_target for sample in own]) - logsumexp(mixture, axis=0)
        found = np.exp(logs - logs.max())
        weights.append(found / found.sum() * effective_size(found))
    return np.vstack(positions), np.concatenate(weights)


def refitted(positions: Array, weights: Array, shaping: int) -> Proposal:
    """Weights on a few draws are flattened, which still gives a step towards those."""
    least = min(10 * positions.shape[1], (weights > 0).sum() / 2)
    while effective_size(weights) < least:
        weights = weights**0.8
    fitted = Proposal.fitted(positions, weights, shaping)
    # Where earlier fits have covered the posterior poorly or it bends many ways, this may too.
    poor = effective_size(weights) < _POOR_EFFICIENCY * len(weights) or shaping >= MANY_SHAPING
    return replace(fitted, wide_share=CAUTIOUS_SHARE) if poor else fitted


def tuned(
    target: Target, proposal: Proposal, count: int, rng: np.random.Generator
) -> tuple[Proposal, list[Weighted]]:
    """Rounds of `count` draws, each from the fit to those before, until that is well known."""
    samples: list[Weighted] = []
    enough = _ENOUGH_IF_COSTLY if is_costly(target.prior.model) else _ENOUGH_A_PARAMETER
    for earlier in range(_MOST_ROUNDS):
        samples.append(Weighted.of(target, proposal, count, rng))
        positions, weights = pooled(samples)
        proposal = refitted(positions, weights, target.prior.shaping)
        if earlier and samples[-1].efficiency > _GOOD_EFFICIENCY:
            break
        if earlier > 1 and weights.sum() > enough * positions.shape[1]:
            break
    return proposal, samples


def least_proposals(chains: int, draws: int) -> int:
    return chains * max(draws + _DISCARDED, -(-_LEAST_PROPOSALS // chains))


def metropolis(
    positions: Array, weights: Array, chains: int, draws: int, rng: np.random.Generator
) -> Chains:
    """Each chain goes through its share of the shuffled proposals, and records `draws` states."""
    length = len(weights) // chains
    order = rng.permutation(len(weights))[: chains * length]
    own, uniform, states, state = weights[order].tolist(), rng.random(len(order)).tolist(), [], 0
    for index, weight in enumerate(own):
        if not index % length or uniform[index] * own[state] < weight:
            state = index
        states.append(state)
    visited = np.reshape(states, (chains, length))
    edges = _DISCARDED + np.arange(draws + 1) * (length - _DISCARDED) // draws
    accepted = visited == np.arange(len(order)).reshape(chains, length)
    stats = {
        "diverging": np.zeros((chains, draws), dtype=bool),
        "acceptance_rate": np.add.reduceat(accepted, edges[:-1], 1, int) / np.diff(edges),
    }
    return Chains(positions[order[visited[:, edges[1:] - 1]]], stats)


def resampled(
    positions: Array, weights: Array, chains: int, draws: int, rng: np.random.Generator
) -> Chains:
    """Each chain repeats each of its share of the shuffled proposals in proportion to its weight.

    Metropolis's rule does so only on average, and needs up to twice as many proposals.
    """
    kept = []
    for own in np.array_split(rng.permutation(len(weights)), chains):
        kept.append(own[in_proportion(weights[own], draws, rng)])
    return Chains(positions[np.array(kept)], {"diverging": np.zeros((chains, draws), dtype=bool)})


def in_proportion(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """`count` places in order, by systematic resampling."""
    total = np.cumsum(weights)
    return np.searchsorted(total[:-1], (np.arange(count) + rng.random()) * total[-1] / count)
