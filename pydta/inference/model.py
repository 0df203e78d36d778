"""What is to be estimated: a mixed model with one grouping factor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from pydta.arrays import Array
from pydta.choices import Covariance
from pydta.engine.basis import Basis, binomial_basis, orthogonal
from pydta.engine.covariance import Structure, structure
from pydta.engine.families import Binomial, Family, Gaussian
from pydta.engine.integration import (
    LAPLACE,
    MOST_POINTS,
    Integration,
    nested_sequence,
    rule_sequence,
)
from pydta.engine.likelihood import MixedLikelihood
from pydta.engine.nested import NestedLikelihood
from pydta.engine.predictors import Linear, Predictor, Scaled
from pydta.engine.solve import Search, Solution, covariance_of, solve
from pydta.engine.starts import BoundarySearch
from pydta.errors import InputError

_LARGE_ROWS = 5_000


class Twin(NamedTuple):
    """The same model in other parameters, and the map from those, (n, P), to the first model's."""

    model: "Model"
    to_own: Callable[[Array], Array]


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """Row i has the predictor exp(scale_i δ) (x_i β + z_i u), with u ~ N(0, Σ) in its `group`.

    `y` and `n` are the family's: counts and totals, or responses and precisions. `names` are those
    of β and then δ, and `effects` those of u. `offset` is a known amount added to each x_i β.

    The engine fits better conditioned *working parameters*, shaped (..., P). `basis` makes the
    fixed effects orthogonal and sets aside separated rows. `rotation` takes the effects that
    `structure` describes to the named ones; by default they are the same.

    Where the structure has effects of arms, rows with the same `arm` share those.

    `constant` is added to the log-likelihood. `nagq` fixes the nodes, and `seed` any sampling.
    """

    family: Family
    y: Array
    n: Array
    group: Array
    x: Array
    names: tuple[str, ...]
    z: Array
    effects: tuple[str, ...]
    basis: Basis
    structure: Structure
    arm: Array | None = None
    rotation: Array | None = None
    scale: Array | None = None
    offset: Array | None = None
    constant: float = 0.0
    nagq: int | None = None
    seed: int = 0
    twin: Twin | None = None
    search: Search = field(default_factory=BoundarySearch)

    @classmethod
    def of(
        cls,
        family: Family,
        y: Array,
        n: Array,
        names: tuple[str, ...],
        *,
        x: Array | None = None,
        group: Array | None = None,
        covariance: Covariance = "unstructured",
        **fields: Any,
    ) -> Self:
        """A model in which every coefficient varies between groups, unless `z` says otherwise.

        By default `x` is an intercept, and each row is a group of its own.
        """
        y, n = np.asarray(y, dtype=float), np.asarray(n, dtype=float)
        x = np.ones((len(y), 1)) if x is None else x
        fields = {"z": x, "effects": names} | fields
        return cls(
            family=family,
            y=y,
            n=n,
            group=np.arange(len(y)) if group is None else group,
            x=x,
            names=names,
            basis=binomial_basis(x, y, n) if isinstance(family, Binomial) else orthogonal(x, n > 0),
            structure=structure(covariance, (len(fields["effects"]),)),
            **fields,
        )

    def __post_init__(self) -> None:
        if (self.nagq or 1) ** (q := self._grid_dimensions) > MOST_POINTS:
            raise InputError(
                f"Quadrature over {q} random effects would need more than {MOST_POINTS:,} points a "
                "study. Use fewer nodes."
            )

    @cached_property
    def used(self) -> Array:
        """The rows that inform the finite parameters."""
        return (self.n > 0) & (self.basis.side == 0)

    @cached_property
    def transform(self) -> Array:
        """From the working fixed effects to the named ones."""
        if self.scale is None:
            return self.basis.transform
        from scipy.linalg import block_diag

        return block_diag(self.basis.transform, self._scale_transform)

    @property
    def fixed(self) -> int:
        return self.transform.shape[1]

    @property
    def size(self) -> int:
        return self.fixed + self.structure.size

    @property
    def parameter_count(self) -> int:
        """For AIC and likelihood-ratio tests."""
        return self.size

    @property
    def unrestricted(self) -> "Model":
        """The model whose `solve` maximises the full likelihood."""
        return self

    @cached_property
    def rules(self) -> list[Integration]:
        if not self.structure.size:
            return [LAPLACE]
        if self.arm is not None:
            return nested_sequence(self._grid_dimensions, self.nagq)
        return rule_sequence(self.structure.dimensions, self.nagq, self._is_large, self.seed)

    @property
    def limit_rules(self) -> Sequence[Integration] | None:
        """The rules under which limits are profiled, where the fit's own would cost too much."""
        return None

    @cached_property
    def likelihood(self) -> MixedLikelihood:
        return self.likelihood_of(self.y[:, None], self.n[:, None])

    def likelihood_of(self, y: Array, n: Array) -> MixedLikelihood:
        """For other counts, (rows, data sets), on the same design."""
        used, predictor = self.used[:, None], self.own_predictor
        if self.arm is not None:
            return NestedLikelihood(
                self.family, predictor, y * used, n * used, self.group, self.arm
            )
        return MixedLikelihood(self.family, predictor, y * used, n * used, self.group)

    def predictor(
        self, x: Array, z: Array, scale: Array | None = None, offset: Array | None = None
    ) -> Predictor:
        """At any rows of the design."""
        z = z if self.rotation is None else z @ self.rotation
        linear = Linear(x @ self.basis.transform, z, self.structure, offset)
        return linear if scale is None else Scaled(linear, scale @ self._scale_transform)

    def solve(
        self, likelihood: MixedLikelihood, rules: list[Integration], search: Search
    ) -> tuple[Solution, Array]:
        """Each data set's maximum, and the covariance of its working parameters."""
        solution = solve(likelihood, rules, search)
        return solution, covariance_of(solution.hessian, self.fixed)

    def loglik(self, params: Array, integration: Integration) -> float:
        rule = integration.rule(self.structure.dimensions)
        return float(self.likelihood.using(rule).posterior(params).value.sum()) + self.constant

    def has_maximum(self, y: Array, n: Array) -> Array:
        """Whether each of these data sets can have a finite maximum."""
        return np.ones(y.shape[1], dtype=bool)

    def limits(self, x: Array) -> Array:
        """For each row of `x`: 0, or the infinity that separation sends it to, or NaN."""
        if not self.basis.free.size or not len(x):
            return np.zeros(len(x))
        distinct, where = np.unique(x, axis=0, return_inverse=True)
        return np.array([self.basis.limit(row) for row in distinct])[where.ravel()]

    @cached_property
    def coefficient_limits(self) -> Array:
        linear = self.limits(np.eye(self.x.shape[1]))
        return np.concatenate([linear, np.zeros(len(self.names) - len(linear))])

    def coefficients(self, params: Array) -> Array:
        """The named fixed effects. One that separation makes infinite holds a finite stand-in."""
        return params[..., : self.fixed] @ self.transform.T

    def between(self, params: Array) -> Array:
        """Σ, the covariance of the named random effects."""
        sigma = self.structure.covariance(params[..., self.fixed :])
        return sigma if self.rotation is None else self.rotation @ sigma @ self.rotation.T

    def pack(self, coefficients: Array, between: Array) -> Array:
        """The inverse of `coefficients` and `between`. Infinite coefficients count as zero."""
        finite = np.where(np.isfinite(coefficients), coefficients, 0)
        p, x = self.x.shape[1], self.x[self.used]
        fixed = [np.linalg.lstsq(x @ self.basis.transform, x @ finite[:p])[0]]
        if self.scale is not None:
            fixed.append(np.linalg.solve(self._scale_transform, finite[p:]))
        if self.rotation is not None:
            back = np.linalg.pinv(self.rotation)
            between = back @ between @ back.T
        return np.concatenate([*fixed, self.structure.parameters(between)])

    def draw_predictors(self, params: Array, count: int, rng: np.random.Generator) -> Array:
        """Each row's predictor under new random effects, (rows, count); ±inf if it is separated."""
        offset, loadings = self.own_predictor.predict(params[None])
        effects = rng.standard_normal((len(loadings), self.group.max() + 1, count))[:, self.group]
        if self.arm is not None:
            nested = self.structure.nested
            effects[:nested] = rng.standard_normal((nested, self.arm.max() + 1, count))[:, self.arm]
        eta, side = offset + (loadings * effects).sum(axis=0), self.basis.side
        return np.where(side[:, None], np.copysign(np.inf, side)[:, None], eta)

    def simulate(self, params: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """New `y` and `n`, (rows, count), at the same totals."""
        n = np.broadcast_to(self.n[:, None], (len(self.n), count))
        return self.family.draw(n, self.draw_predictors(params, count, rng), rng), n

    def group_loadings(self, loadings: Array) -> Array:
        """From each row's loadings, (rows, dimensions), to those on all its group's effects."""
        if self.arm is None:
            return loadings
        span, nested = self.arm.max() + 1, self.structure.nested
        arms, index = np.unique(self.group * span + self.arm, return_inverse=True)
        place = index - np.searchsorted(arms, self.group * span)
        own = np.eye(place.max() + 1)[place, :, None] * loadings[:, None, :nested]
        return np.hstack([own.reshape(len(own), -1), loadings[:, nested:]])

    @property
    def _grid_dimensions(self) -> int:
        """An arm of one row has one effect."""
        dimensions, nested = self.structure.dimensions, self.structure.nested
        if self.arm is not None and self.arm.max() + 1 == len(self.arm):
            return dimensions - nested + 1
        return dimensions

    @property
    def own_predictor(self) -> Predictor:
        return self.predictor(self.x, self.z, self.scale, self.offset)

    @property
    def _is_large(self) -> bool:
        return len(self.y) > _LARGE_ROWS

    @cached_property
    def _scale_transform(self) -> Array:
        assert self.scale is not None
        return orthogonal(self.scale, self.used).transform / 2


def standard_normal(dimensions: int) -> Model:
    """Its log-likelihood is the standard normal log-density of its parameters."""
    identity, zeros = np.eye(dimensions), np.zeros(dimensions, dtype=int)
    return Model(
        family=Gaussian(),
        y=0.0 * zeros,
        n=1.0 + zeros,
        group=zeros,
        x=identity,
        names=tuple(f"new study {index}" for index in range(dimensions)),
        z=identity[:, :0],
        effects=(),
        basis=Basis(identity, identity[:, :0], zeros, identity[:0, :0]),
        structure=structure("zero", ()),
    )
