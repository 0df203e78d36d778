"""What a posterior adds to any fit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pydta.arrays import Array
from pydta.errors import FitError, InputError, check_whole
from pydta.inference.estimation import OptimizerRecord
from pydta.inference.intervals import Draws
from pydta.inference.posterior import convergence
from pydta.inference.posterior.estimation import Posterior, PosteriorEstimation
from pydta.measures.quantities import Inference
from pydta.models.base import Fit
from pydta.models.bayesian.priors import Priors, Stated
from pydta.models.bayesian.sensitivity import prior_sensitivity
from pydta.models.registry import KINDS, fitted_model, priors_named
from pydta.models.result import Result, Views

if TYPE_CHECKING:
    from pydta.models.bayesian.plots import PriorPlots

INTERVAL = "equal-tailed"
MOST_R_HAT = 1.01
LEAST_EFFECTIVE_SIZE = 400
_FEW_STUDIES = 10
_ARVIZ_NAMES = {"depth": "tree_depth", "logp": "lp", "maxdepth_reached": "reached_max_treedepth"}


class BayesFit(Fit[Any, Any]):
    """Posterior medians with equal-tailed credible intervals. `llf`, `aic` and `bic` are NaN.

    A Bayesian fit is also of its model's own class, and has all that class's methods.
    """

    estimation: PosteriorEstimation

    @property
    def posterior(self) -> Posterior:
        return self.estimation.posterior

    @property
    def sampler(self) -> str:
        """The sampler that made the draws."""
        return self.estimation.method

    @property
    def divergences(self) -> int:
        """Of NUTS, after burn-in, thinned or not."""
        return self.posterior.divergences

    @property
    def pareto_k(self) -> float:
        """Of the independence sampler's importance weights; NaN for NUTS."""
        return self.posterior.pareto_k

    @property
    def convergence(self) -> pd.DataFrame:
        """R-hat, bulk and tail effective sample sizes, and the Monte Carlo error of the median."""
        return self._convergence.copy()

    @property
    def converged(self) -> bool:
        """No divergence, every R-hat at most 1.01 and every effective sample size at least 400."""
        return not self._problems

    @property
    def optimizer(self) -> OptimizerRecord:
        return replace(self.estimation.record, converged=self.converged)

    @property
    def params(self) -> pd.Series:
        """The posterior medians of the fixed effects."""
        return pd.Series({name: value.estimate for name, value in self._coefficients.items()})

    @property
    def plot(self) -> PriorPlots[Any]:
        """The figures, each a method that takes `ax=`."""
        from pydta.models.bayesian.plots import PriorPlots

        return PriorPlots(self)

    @property
    def model_title(self) -> str:
        title = KINDS[fitted_model(self._settings)].title
        title = title if title[1].isupper() else title[0].lower() + title[1:]
        return f"Bayesian {title.replace('binomial ', '')}"

    def views(self) -> Views[Result]:
        from pydta.models.bayesian.views import BayesViews

        return BayesViews(self, self._model_views())

    def _model_views(self) -> Views[Result]:
        return super().views()

    def inference(self, ci: str | None = None, *freedom: Any, **named: object) -> Inference:
        if ci not in (None, INTERVAL):
            raise InputError(f"A Bayesian fit has credible intervals only; got ci={ci!r}.")
        return Draws(self.estimation.params, self.posterior.params, self.level, is_posterior=True)

    def draws(self, at: Mapping[str, object] | None = None) -> pd.DataFrame:
        """One row a draw: the main measures at these covariate values, and the parameters."""
        chain, draw = np.indices(self._shape).reshape(2, -1)
        values = self._values(self.posterior.params, at)
        return pd.DataFrame({"chain": chain, "draw": draw, **values})

    def prior_draws(
        self, count: int = 4000, at: Mapping[str, object] | None = None, seed: int = 0
    ) -> pd.DataFrame:
        """The same quantities under the prior alone."""
        check_whole("count", count, 1, 1_000_000)
        check_whole("seed", seed, 0, 2**63)
        rng = np.random.default_rng(seed)
        params = np.hstack([prior.draw(count, rng) for prior in self._stated.priors])
        return pd.DataFrame(self._values(params, at))

    def prior_sensitivity(self, others: Mapping[str, object] | None = None) -> pd.DataFrame:
        """The main estimates under this fit's priors and under others, one row each.

        `others` maps a label to changes, as in {"wide": {"between_sd": 3}}. By default each scale
        that the model uses is halved and doubled in turn.
        """
        return prior_sensitivity(self, others)

    def to_arviz(self) -> object:
        """The draws and the sampler's record: a DataTree, or InferenceData before ArviZ 1."""
        params, shape = self.posterior.params, self._shape
        posterior = {name: v.reshape(shape) for name, v in self._measures(params, None).items()}
        named = self._parameters(params)
        posterior["parameter"] = np.stack(list(named.values()), 1).reshape(*shape, -1)
        stats = {_ARVIZ_NAMES.get(name, name): v for name, v in self.posterior.stats.items()}
        groups = {"posterior": posterior, "sample_stats": stats}
        labels = {"coords": {"term": list(named)}, "dims": {"parameter": ["term"]}}
        return convergence.to_arviz(groups, **labels)

    def coverage(self, replicates: int = 1000, seed: int = 0) -> pd.DataFrame:
        raise FitError("Coverage is simulated for fits by maximum likelihood only.")

    def loglik_at(self, params: ArrayLike, cov_re: ArrayLike) -> float:
        raise FitError("A Bayesian fit has no maximised likelihood. Fit its model directly.")

    def _centred(self) -> Self:
        """This fit, with any change that its model makes to the point that plots are drawn at."""
        return self

    def _own_notes(self) -> list[str]:
        notes = super()._own_notes()
        if self._problems:
            notes.append(
                f"The sampler has not converged: {'; '.join(self._problems)}. Do not report this "
                "fit; take more draws, a longer burn_in or narrower priors."
            )
        if self._study_count < _FEW_STUDIES and self.estimation.varies:
            notes.append(
                f"With fewer than {_FEW_STUDIES} studies the intervals depend on the prior for "
                "between-study variation. prior_sensitivity() shows how much."
            )
        return notes

    @property
    def _integration_change(self) -> float:
        """The sampler has its own check of the integral, and its own note."""
        return 0.0

    @cached_property
    def _stated(self) -> Stated:
        models = [part.model for part in self.estimation.parts]
        return priors_named(fitted_model(self._settings))(
            self.layout, models, Priors.of(self._settings["priors"])
        )

    @property
    def _shape(self) -> tuple[int, ...]:
        return self.posterior.stats["diverging"].shape

    def _model_options(self) -> dict[str, Any]:
        return {name: value for name, value in super()._model_options().items() if name != "ci"}

    def _values(self, params: Array, at: Mapping[str, object] | None) -> dict[str, Array]:
        return self._measures(params, at) | self._parameters(params)

    @np.errstate(all="ignore")
    def _measures(self, params: Array, at: Mapping[str, object] | None) -> dict[str, Array]:
        measures = (self._at_covariates(at) if at else self).measures()
        own = (name for name in measures if name not in self._names)
        return {name: measures[name].back(measures[name].quantity(params)) for name in own}

    def _parameters(self, params: Array) -> dict[str, Array]:
        """Coefficients, then between-study standard deviations and correlations."""
        estimation, names = self.estimation, self.estimation.effects
        found = dict(zip(self._names, estimation.coefficients(params).T, strict=True))
        sigma = estimation.between(params)
        sd, free = np.sqrt(np.diagonal(sigma, axis1=1, axis2=2)).T, np.asarray(sigma.any(axis=0))
        found |= {f"sd({names[i]})": sd[i] for i in np.flatnonzero(free.diagonal())}
        for i, j in combinations(range(len(names)), 2):
            if free[i, j]:
                found[f"cor({names[i]}, {names[j]})"] = sigma[:, i, j] / (sd[i] * sd[j])
        return found

    @cached_property
    def _convergence(self) -> pd.DataFrame:
        params, main = self.posterior.params, self.measures()
        draws = {k: v for k, v in self._measures(params, None).items() if k in main}
        draws |= self._parameters(params)
        return convergence.convergence({k: v.reshape(self._shape) for k, v in draws.items()})

    @cached_property
    def _problems(self) -> list[str]:
        # A probability can round to 1 in every draw, where these are undefined.
        table = self._convergence.set_index("term").loc[self._names[0] :]
        r_hat, size = table["r_hat"].to_numpy().max(), table.filter(like="ess").to_numpy().min()
        problems = []
        if self.divergences:
            problems.append(f"{self.divergences:,} of its steps diverged")
        if not r_hat <= MOST_R_HAT:
            problems.append(f"R-hat reaches {r_hat:.3f}, above {MOST_R_HAT}")
        if not size >= LEAST_EFFECTIVE_SIZE:
            problems.append(f"an effective sample size is {size:.0f}, below {LEAST_EFFECTIVE_SIZE}")
        return problems
