"""Sampling one model's posterior: independence proposals if they cover it, and else NUTS."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from pydta.arrays import Array
from pydta.engine.integration import Integration
from pydta.inference.posterior import independence, integral, nuts, tempering
from pydta.inference.posterior.chains import Chains, Controls
from pydta.inference.posterior.independence import Weighted
from pydta.inference.posterior.prior import AnyPrior
from pydta.inference.posterior.proposal import Mixture, Proposal
from pydta.inference.posterior.target import Target, is_costly, is_ridged
from pydta.inference.posterior.weights import (
    MOST_PARETO_K,
    effective_size,
    pareto_k,
    smoothed,
    tail_size,
)
from pydta.progress import progress_bar

INDEPENDENCE, NUTS = "independence Metropolis-Hastings", "NUTS"
RESAMPLING = "adaptive importance sampling with resampling"
LEAST_TAIL_SHARE = 0.2  # Of the effective size that is sought.
_ATTEMPTS = 9
_DRAWS_FOR_NOISE = 100
_NOTABLE_FAILURES = 0.02
_ENOUGH_STEPS, _MOST_STEPS = 12, 32  # Proposals for each draw.


class Run(NamedTuple):
    """`error` is that of `integral.refined`. `pareto_k` is NaN for NUTS."""

    chains: Chains
    sampler: str
    integration: Integration
    error: float
    pareto_k: float
    notes: list[str]


def sample(prior: AnyPrior, controls: Controls, rng: np.random.Generator) -> Run:
    with progress_bar("Sampling", "point") as bar:
        target, mode, root = Target.at_mode(prior, bar.update)
        costly = is_costly(prior.model)
        tune = _tuned_from_prior if is_ridged(prior.model) else _tuned_from_mode
        target, exact, error, proposal, samples = tune(target, mode, root, controls, rng)
        notes = _failure_notes(samples[-1])
        if controls.sampler == "auto" and controls.target_accept is None:
            chains, k, fault = _by_independence(exact, proposal, samples, controls, rng, bar)
            if chains is None and costly:
                # NUTS would take half an hour. One stream may have met a tail that the other
                # never did, so both begin again from a fit to all the draws.
                both = Mixture.fitted(*independence.pooled(samples), prior.shaping)
                chains, k, fault = _by_independence(exact, both, samples, controls, rng, bar)
            if chains is not None:
                return Run(
                    chains,
                    RESAMPLING if costly else INDEPENDENCE,
                    target.integration,
                    error,
                    k,
                    notes,
                )
            notes.append(f"Independent proposals {fault}, so NUTS sampled the posterior.")
        bar.total = None
        fitted = independence.refitted(*independence.pooled(samples), prior.shaping).draw(
            100 * len(mode), rng
        )
        root = np.linalg.cholesky(np.atleast_2d(np.cov(fitted, rowvar=False)))
        own = controls._replace(seed=int(rng.integers(2**62)))
        run = partial(nuts.run_nuts, target, fitted.mean(axis=0), root, own)
        chains, repeats = nuts.without_divergences(run, controls.target_accept or nuts.USUAL_ACCEPT)
        if exact is not target:
            chains, error = _reweighted(chains, target, exact, rng)
        return Run(chains, NUTS, target.integration, error, np.nan, notes + repeats)


class _Tuning(NamedTuple):
    """NUTS follows `smooth`. Proposals are weighted by `exact`, whose integral has `error`."""

    smooth: Target
    exact: Target
    error: float
    proposal: Proposal | Mixture
    samples: list[Weighted]


def _tuned_from_prior(
    target: Target, mode: Array, root: Array, controls: Controls, rng: np.random.Generator
) -> _Tuning:
    """The integrals are sampled, so they have noise but no error."""
    exact = integral.sampled(target, Proposal.normal(mode, root / 2).draw(_DRAWS_FOR_NOISE, rng))
    samples = tempering.tuned(target, exact, controls, rng)
    proposal = Mixture.fitted(*independence.pooled(samples), target.prior.shaping)
    return _Tuning(target, exact, 0.0, proposal, samples)


def _tuned_from_mode(
    target: Target, mode: Array, root: Array, controls: Controls, rng: np.random.Generator
) -> _Tuning:
    """The integration is refined until its error is below that of the draws."""
    costly, shaping = is_costly(target.prior.model), target.prior.shaping
    count = (controls.chains * controls.burn_in // 2 + 40 * len(mode)) // (1 + costly)
    proposal, samples = independence.tuned(target, Proposal.normal(mode, root), count, rng)
    refine = integral.regressed if costly else integral.refined
    allowed = integral.tolerance(controls.chains * controls.draws * controls.thin)
    target, error = refine(target, *independence.pooled(samples), allowed)
    if target.correction is not None:
        # A large correction moves the posterior from where the proposal was tuned.
        if target.integration == samples[-1].target.integration:
            samples = [each.corrected(target) for each in samples]
        else:
            samples.append(Weighted.of(target, proposal, count, rng))
        proposal = independence.refitted(*independence.pooled(samples), shaping)
    return _Tuning(target, target, error, proposal, samples)


def _reweighted(
    chains: Chains, rough: Target, exact: Target, rng: np.random.Generator
) -> tuple[Chains, float]:
    """NUTS needs a smooth target, so its draws are resampled, in their order, to the exact one.

    Where the two are too far apart for that, the error of the integral is returned as well.
    """
    gaps = np.array([exact.log_density(own) - rough.log_density(own) for own in chains.positions])
    kept = [
        own[independence.in_proportion(smoothed(softmax(gap)), len(own), rng)]
        for own, gap in zip(chains.positions, gaps, strict=True)
    ]
    is_mended = pareto_k(softmax(gaps.ravel())) <= MOST_PARETO_K
    return chains._replace(positions=np.array(kept)), 0.0 if is_mended else float(gaps.std())


def _failure_notes(sample: Weighted) -> list[str]:
    if (share := np.mean(np.isinf(sample.log_target))) <= _NOTABLE_FAILURES:
        return []
    return [
        f"The likelihood could not be computed at 1 in {1 / share:.0f} of the proposed points. "
        "The posterior leaves those out, so a tail may be too short."
    ]


def fault_of(k: float, positions: Array, weights: Array, wanted: int) -> str:
    """Why proposals with this Pareto k cannot give `wanted` draws, if they cannot."""
    if not k <= MOST_PARETO_K:
        return f"missed a tail (Pareto k {k:.2f}, above {MOST_PARETO_K})"
    if (size := tail_size(positions, weights)) < LEAST_TAIL_SHARE * wanted:
        return f"were too few in a tail (effective size {size:.0f})"
    return ""


def _by_independence(
    target: Target,
    proposal: Proposal | Mixture,
    samples: list[Weighted],
    controls: Controls,
    rng: np.random.Generator,
    bar: Any,
) -> tuple[Chains | None, float, str]:
    """Rounds of proposals are pooled until they suffice. Each round is fitted to those before it.

    A costly model's proposal has so many parameters that it overfits. Pooling would then take
    weight from the earlier draws in the tails, and leave the posterior 5% too narrow. So such a
    model has two streams of rounds, and each is fitted to the other's draws.
    """
    chains, draws = controls.chains, controls.draws * controls.thin
    least, costly = independence.least_proposals(chains, draws), is_costly(target.prior.model)
    aim = chains * draws // (1 + costly)

    def worth(efficiency: float) -> float:
        """Of each proposal to the chains."""
        return efficiency if costly else efficiency / (2 - efficiency)

    streams: list[list[Weighted]] = [[] for _ in range(1 + costly)]
    proposals = [proposal] * len(streams)
    size, efficiency, made = 0.0, samples[-1].efficiency, 0
    for _ in range(_ATTEMPTS):
        lacking = 1.1 * (aim - size) / worth(efficiency)
        count = int(np.clip(lacking, made // 3 or least, made or (2 - costly) * least))
        bar.total, made = bar.n + count, made + count
        for stream, own in zip(streams, proposals, strict=True):
            stream.append(Weighted.of(target, own, count // len(streams), rng))
        places, shares = zip(*map(independence.pooled, streams), strict=True)
        positions, raw = np.vstack(places), np.concatenate([each / each.sum() for each in shares])
        weights = smoothed(raw) if costly else raw
        fault = fault_of(k := pareto_k(raw), positions, weights, aim)
        efficiency = effective_size(weights) / made
        size = made * worth(efficiency)
        if not fault and (size >= aim or made >= _ENOUGH_STEPS * least):
            break
        if made >= _MOST_STEPS * least:
            break
        fitter = Mixture.fitted if fault or target.ridge_points else independence.refitted
        others = (independence.pooled([*samples, *stream]) for stream in reversed(streams))
        proposals = [fitter(*each, target.prior.shaping) for each in others]
    samples.extend(each for stream in streams for each in stream)  # NUTS may start from them.
    chained = independence.resampled if costly else independence.metropolis
    return None if fault else chained(positions, weights, chains, draws, rng), k, fault
