"""Models at their maximum, and the way from working parameters back to the named ones."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from pydta.arrays import Array
from pydta.engine.integration import Integration
from pydta.engine.likelihood import MixedLikelihood
from pydta.engine.optimise import MANY_PARAMETERS
from pydta.engine.profile_starts import Spread
from pydta.engine.solve import Search, Solution
from pydta.errors import FitError
from pydta.inference.model import Model

_RIVAL_GAP, _MOST_RIVALS = 3.0, 2


@dataclass(frozen=True)
class OptimizerRecord:
    """How the maximum was reached. For a model in independent parts, it covers them all.

    `nodes` is the number of quadrature nodes a dimension, 1 for Laplace or a closed form.
    `integration_error` is the change in the log-likelihood from the previous number of nodes,
    and NaN where the caller fixed them. `maxima` counts the local maxima met in the search.
    """

    method: str
    converged: bool
    iterations: int
    nodes: int
    integration_error: float
    maxima: int


@dataclass(frozen=True, eq=False)
class Part:
    """One model solved for the data sets of `likelihood`. The first is the model's own."""

    model: Model
    likelihood: MixedLikelihood
    rules: Sequence[Integration]
    solution: Solution
    cov: Array

    @classmethod
    def of(
        cls,
        model: Model,
        counts: tuple[Array, Array] | None = None,
        rules: list[Integration] | None = None,
        search: Search | None = None,
    ) -> "Part":
        """Solve the model; or for other `counts`, (rows, data sets), on the same design."""
        likelihood = model.likelihood if counts is None else model.likelihood_of(*counts)
        rules = rules or model.rules
        solution, cov = model.solve(likelihood, rules, search or model.search)
        if counts is None and not np.isfinite(solution.value[0]):
            raise FitError(
                "The likelihood could not be computed for these counts. Try a simpler covariance."
            )
        return cls(model, likelihood, rules, solution, cov)

    def by_maximum_likelihood(self) -> "Part":
        model = self.model.unrestricted
        if model is self.model and not np.isnan(self.solution.value[0]):
            return self
        found = model.solve(self.likelihood, model.rules, model.search)
        return Part(model, self.likelihood, model.rules, *found)

    @cached_property
    def twin(self) -> "Part":
        """The model's twin, solved for the same data sets."""
        assert self.model.twin is not None
        if self.likelihood is self.model.likelihood:
            return Part.of(self.model.twin.model)
        return Part.of(self.model.twin.model, self.likelihood.counts())

    @cached_property
    def rivals(self) -> Array:
        """A large model's next highest maxima, which its few other starts would miss."""
        solution = self.solution
        if (
            self.likelihood.datasets > 1
            or solution.maxima[0] < 2
            or self.model.size <= MANY_PARAMETERS
        ):
            return solution.params[:0]
        met = solution.met or self.model.search(self.model.likelihood, self.rules).optima
        return met.distinct(_RIVAL_GAP, apart=1e-3).params[1 : 1 + _MOST_RIVALS]

    @cached_property
    def spreads(self) -> dict[bytes, Spread]:
        """The starts that its profiles share."""
        return {}

    @property
    def params(self) -> Array:
        return self.solution.params[0]

    @property
    def integration(self) -> Integration:
        return self.solution.integration[0]

    @property
    def integrated(self) -> MixedLikelihood:
        """The likelihood under the rule that the fit ended on."""
        return self.likelihood.using(self.integration.rule(self.model.structure.dimensions))

    @property
    def llf(self) -> float:
        value = float(self.solution.value[0]) if self.model.used.any() else 0.0
        return value + self.model.constant


@dataclass(frozen=True, eq=False)
class Estimation:
    """Independent parts together: their parameters follow one another, and their likelihoods add.

    `names` and `effects` put the parts' coefficients and random effects in order. `params` and
    `cov` are those of the first data set, and `all_params` and `all_cov` those of every one.
    """

    parts: tuple[Part, ...]
    names: tuple[str, ...]
    effects: tuple[str, ...]
    method: str = "trust-region Newton"
    notes: tuple[str, ...] = ()
    # Bootstrap draws, by their number and seed. Views of one fit share them.
    replicates: dict[tuple[int, int], Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, part: Part, **more: Any) -> "Estimation":
        return cls((part,), part.model.names, part.model.effects, **more)

    @property
    def part(self) -> Part:
        """The only part, for a model that has one."""
        (part,) = self.parts
        return part

    @property
    def model(self) -> Model:
        return self.part.model

    @cached_property
    def all_params(self) -> Array:
        return np.hstack([part.solution.params for part in self.parts] or [np.zeros((1, 0))])

    @cached_property
    def all_cov(self) -> Array:
        cov = np.zeros((*self.all_params.shape, self.all_params.shape[1]))
        for part, own in self.slices():
            cov[:, own, own] = part.cov
        return cov

    @property
    def params(self) -> Array:
        return self.all_params[0]

    @property
    def cov(self) -> Array:
        return self.all_cov[0]

    @property
    def llf(self) -> float:
        return float(sum(part.llf for part in self.parts))

    @property
    def parameter_count(self) -> int:
        return sum(part.model.parameter_count for part in self.parts)

    @property
    def aic(self) -> float:
        return 2 * (self.parameter_count - self.llf)

    @property
    def varies(self) -> bool:
        """Whether any between-study variance is estimated."""
        return any(part.model.structure.size for part in self.parts)

    @property
    def boundary(self) -> bool:
        return any(p.solution.boundary[0] or p.model.basis.side.any() for p in self.parts)

    @property
    def all_converged(self) -> Array:
        flags = [part.solution.converged for part in self.parts]
        return np.array(flags or np.ones((1, 1))).all(axis=0)  # type: ignore[return-value]

    @property
    def record(self) -> OptimizerRecord:
        solutions = [part.solution for part in self.parts]
        return OptimizerRecord(
            method=self.method,
            converged=bool(self.all_converged[0]),
            iterations=sum(int(each.iterations[0]) for each in solutions),
            nodes=max((each.integration[0].nodes for each in solutions), default=1),
            integration_error=sum((float(each.error[0]) for each in solutions), 0.0),
            maxima=max((int(each.maxima[0]) for each in solutions), default=1),
        )

    @cached_property
    def unrestricted(self) -> "Estimation":
        """By maximum likelihood, where this is by REML or by moments."""
        parts = tuple(part.by_maximum_likelihood() for part in self.parts)
        return self if all(map(operator.is_, parts, self.parts)) else replace(self, parts=parts)

    @cached_property
    def common_effect_cov(self) -> Array:
        """`all_cov` if the studies did not differ. A part with no random effects adds nothing."""
        cov = np.zeros_like(self.all_cov)
        for part, own in self.slices():
            if part.model.effects:
                # HSROC's shape describes the covariance, so it is held with that.
                linear = part.model.basis.transform.shape[1]
                means = slice(own.start, own.start + linear)
                information = part.likelihood.information(part.solution.params)[:, :linear, :linear]
                cov[:, means, means] = np.linalg.pinv(information, 1e-10, hermitian=True)
        return cov

    def slices(self) -> Iterator[tuple[Part, slice]]:
        """Each part, with the place of its working parameters."""
        end = 0
        for part in self.parts:
            yield part, slice(end, end := end + part.model.size)

    @cached_property
    def is_mean(self) -> Array:
        """Which working parameters are fixed effects."""
        flags = [i < part.model.fixed for part in self.parts for i in range(part.model.size)]
        return np.array(flags, dtype=bool)

    @cached_property
    def transform(self) -> Array:
        """From all the working parameters to the coefficients."""
        transform = np.zeros((len(self.names), len(self.is_mean)))
        for (part, own), (rows, _) in zip(self.slices(), self._places, strict=True):
            transform[rows, own.start : own.start + part.model.fixed] = part.model.transform
        return transform

    @cached_property
    def coefficient_limits(self) -> Array:
        """For each coefficient: 0, or the infinity that separation sends it to, or NaN."""
        limits = np.zeros(len(self.names))
        for part, (rows, _) in zip(self.parts, self._places, strict=True):
            limits[rows] = part.model.coefficient_limits
        return limits

    def coefficients(self, params: Array) -> Array:
        return params @ self.transform.T + self.coefficient_limits

    def coefficient(self, index: int, params: Array) -> Array:
        return params @ self.transform[index] + self.coefficient_limits[index]

    def between(self, params: Array) -> Array:
        """The covariance of all the random effects."""
        sigma = np.zeros((*params.shape[:-1], len(self.effects), len(self.effects)))
        for (part, own), (_, rows) in zip(self.slices(), self._places, strict=True):
            sigma[..., rows[:, None], rows] = part.model.between(params[..., own])
        return sigma

    def pack(self, coefficients: Array, between: Array) -> list[Array]:
        """Each part's working parameters, from the named ones."""
        return [
            part.model.pack(coefficients[rows], between[np.ix_(effects, effects)])
            for part, (rows, effects) in zip(self.parts, self._places, strict=True)
        ]

    def loglik_at(self, coefficients: Array, between: Array) -> float:
        pairs = zip(self.parts, self.pack(coefficients, between), strict=True)
        return float(sum(part.model.loglik(params, part.integration) for part, params in pairs))

    @cached_property
    def _places(self) -> list[tuple[Array, Array]]:
        """Where each part's coefficients and effects stand among the names."""
        names, effects = ({n: i for i, n in enumerate(own)} for own in (self.names, self.effects))
        return [
            (
                np.array([names[name] for name in part.model.names], dtype=int),
                np.array([effects[name] for name in part.model.effects], dtype=int),
            )
            for part in self.parts
        ]
