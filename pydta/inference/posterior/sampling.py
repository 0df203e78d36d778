"""Sampling one model's posterior: independence proposals if they cover it, and else NUTS."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pydta.engine.integration import Integration
from pydta.inference.posterior import independence, integral, nuts
from pydta.inference.posterior.chains import Chains, Controls
from pydta.inference.posterior.independence import Weighted
from pydta.inference.posterior.prior import AnyPrior
from pydta.inference.posterior.proposal import Mixture, Proposal
from pydta.inference.posterior.target import Target
from pydta.inference.posterior.weights import MOST_PARETO_K, pareto_k, tail_size
from pydta.progress import progress_bar

INDEPENDENCE, NUTS = "independence Metropolis-Hastings", "NUTS"
LEAST_TAIL_SHARE = 0.2  # Of the draws that are asked for.
_ATTEMPTS = 4
_NOTABLE_FAILURES = 0.02
_MOST_STEPS = 12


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
        count = controls.chains * controls.burn_in // 2 + 40 * len(mode)
        proposal, samples = independence.tuned(target, Proposal.normal(mode, root), count, rng)
        tolerance = integral.tolerance(controls.chains * controls.draws * controls.thin)
        target, error = integral.refined(target, *independence.pooled(samples), tolerance)
        if target.correction is not None:
            # A large correction moves the posterior from where the proposal was tuned.
            samples.append(Weighted.of(target, proposal, count, rng))
            proposal = independence.refitted(*independence.pooled(samples), prior.shaping)
        notes = _failure_notes(samples[-1])
        if controls.sampler == "auto" and controls.target_accept is None:
            chains, k, fault = _by_independence(target, proposal, samples, controls, rng, bar)
            if chains is not None:
                return Run(chains, INDEPENDENCE, target.integration, error, k, notes)
            notes.append(f"Independent proposals {fault}, so NUTS sampled the posterior.")
        bar.total = None
        fitted = independence.refitted(*independence.pooled(samples), prior.shaping).draw(
            100 * len(mode), rng
        )
        root = np.linalg.cholesky(np.atleast_2d(np.cov(fitted, rowvar=False)))
        own = controls._replace(seed=int(rng.integers(2**62)))
        run = partial(nuts.run_nuts, target, fitted.mean(axis=0), root, own)
        chains, repeats = nuts.without_divergences(run, controls.target_accept or nuts.USUAL_ACCEPT)
        return Run(chains, NUTS, target.integration, error, np.nan, notes + repeats)


def _failure_notes(sample: Weighted) -> list[str]:
    if (share := np.mean(np.isinf(sample.log_target))) <= _NOTABLE_FAILURES:
        return []
    return [
        f"The likelihood could not be computed at 1 in {1 / share:.0f} of the proposed points. "
        "The posterior leaves those out, so a tail may be too short."
    ]


def fault_of(sample: Weighted, wanted: int) -> tuple[float, str]:
    """Pareto's k, and why these proposals cannot give `wanted` draws, if they cannot."""
    k, size = pareto_k(sample.weights), tail_size(*sample[:2])
    if not k <= MOST_PARETO_K:
        return k, f"missed a tail (Pareto k {k:.2f}, above {MOST_PARETO_K})"
    if size < LEAST_TAIL_SHARE * wanted:
        return k, f"were too few in a tail (effective size {size:.0f})"
    return k, ""


def _by_independence(
    target: Target,
    proposal: Proposal | Mixture,
    samples: list[Weighted],
    controls: Controls,
    rng: np.random.Generator,
    bar: Any,
) -> tuple[Chains | None, float, str]:
    """A run that fails its check joins the `samples`, to which a mixture is then fitted."""
    chains, draws = controls.chains, controls.draws * controls.thin
    for attempt in range(_ATTEMPTS):
        # A chain is about as efficient as e / (2 - e), where importance sampling is as e.
        efficiency = samples[-1].efficiency
        steps = min(int(np.ceil(0.8 * (2 - efficiency) / efficiency)), _MOST_STEPS) + attempt
        count = independence.proposals_needed(chains, draws, steps)
        bar.total = bar.n + count
        samples.append(Weighted.of(target, proposal, count, rng))
        k, fault = fault_of(samples[-1], chains * draws)
        if not fault:
            return independence.metropolis(samples[-1], chains, draws, steps, rng), k, ""
        proposal = Mixture.fitted(*independence.pooled(samples), target.prior.deviations)
    return None, k, fault
