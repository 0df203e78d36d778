"""Independent models at the centre of their posterior, with its draws."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pydta.arrays import Array, frozen
from pydta.engine.solve import Solution
from pydta.inference.estimation import Estimation, Part
from pydta.inference.model import Model
from pydta.inference.posterior.chains import Controls
from pydta.inference.posterior.integral import tolerance
from pydta.inference.posterior.prior import AnyPrior
from pydta.inference.posterior.sampling import Run, sample


@dataclass(frozen=True, eq=False)
class Posterior:
    """Working parameters (draws, P), chain by chain, and the sampler's record, (chains, draws).

    `pareto_k` is the largest of the parts', and NaN if NUTS sampled them all.
    """

    params: Array
    stats: Mapping[str, Array]
    divergences: int
    pareto_k: float = np.nan


@dataclass(frozen=True, eq=False)
class PosteriorEstimation(Estimation):
    """`params` are at the posterior medians, for curves and plug-in diagnostics."""

    posterior: Posterior = field(kw_only=True)


def sample_posterior(
    priors: Sequence[AnyPrior], controls: Controls, names: Sequence[str], effects: Sequence[str]
) -> PosteriorEstimation:
    """`priors` has one for each independent model."""
    rng, thin = np.random.default_rng(controls.seed), controls.thin
    runs = [sample(prior, controls, rng) for prior in priors]
    kept = np.s_[:, thin - 1 :: thin]
    draws = [
        prior.params(run.chains.positions[kept].reshape(-1, prior.model.size))
        for prior, run in zip(priors, runs, strict=True)
    ]
    diverging = np.any([run.chains.stats["diverging"] for run in runs], axis=0)
    stats = (runs[0].chains.stats if len(runs) == 1 else {}) | {"diverging": diverging}
    posterior = Posterior(
        frozen(np.hstack(draws)),
        {name: frozen(values[kept], values.dtype) for name, values in stats.items()},
        int(diverging.sum()),
        float(np.fmax.reduce([run.pareto_k for run in runs])),
    )
    notes = [note for run in runs for note in run.notes]
    if (error := max(run.error for run in runs)) > tolerance(diverging.size):
        notes.append(
            "The integral over the random effects is not settled by the finest rule that is "
            f"tried, which may move an estimate by up to {error:.2f} of its standard error."
        )
    steps = controls.burn_in + controls.draws * thin
    parts = (
        _centre(prior.model, own, run, steps)
        for prior, own, run in zip(priors, draws, runs, strict=True)
    )
    method = " and ".join(dict.fromkeys(run.sampler for run in runs))
    return PosteriorEstimation(
        tuple(parts), tuple(names), tuple(effects), method, tuple(notes), posterior=posterior
    )


def _centre(model: Model, draws: Array, run: Run, steps: int) -> Part:
    """At the medians of the fixed effects, the standard deviations and the correlations."""
    params, structure = np.median(draws, axis=0), model.structure
    if structure.size:
        sigma = structure.covariance(draws[:, model.fixed :])
        sd = np.sqrt(np.diagonal(sigma, axis1=1, axis2=2))
        correlation = np.median(sigma / np.maximum(sd[:, None] * sd[..., None], 1e-300), axis=0)
        middle = np.median(sd, axis=0)
        params[model.fixed :] = structure.parameters(correlation * np.outer(middle, middle))
    cov, nothing = np.atleast_2d(np.cov(draws, rowvar=False))[None], np.array([np.nan])
    centre = Solution(
        params=params[None],
        value=nothing,
        hessian=np.nan * cov,
        converged=np.array([True]),
        iterations=np.array([steps]),
        boundary=np.array([False]),
        integration=[run.integration],
        error=np.array([run.error]),
        maxima=np.array([0]),
    )
    return Part(model, model.likelihood, [run.integration], centre, cov)
