"""Intervals, regions and tests from the profile likelihood."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from pydta.arrays import Array
from pydta.engine.optimise import MANY_PARAMETERS
from pydta.engine.profile import FARTHEST, Profiled, Rules, penalised_fall, profile_limits
from pydta.inference import small_sample
from pydta.inference.estimation import Estimation, Part
from pydta.inference.intervals import Wald, wald_statistic
from pydta.inference.model import standard_normal
from pydta.inference.small_sample import (
    Freedom,
    between_share,
    critical_statistic,
    statistic_at_limit,
)
from pydta.measures import region
from pydta.measures.estimate import Estimate
from pydta.measures.moments import Moments
from pydta.measures.quantities import Back, Locate, Measure, Quantity, Spread, Variation, gradients

_STEEPNESS = 1e3  # Of the penalty that holds a quantity at zero, per squared standard error.
_GENTLE = 3.0  # A penalty of this many critical values at the estimate.
_FLOOR = 0.05  # Added to a variance before its logarithm is profiled, so that zero is in reach.
_DIRECTIONS = 8
_SURELY_POSITIVE = 3.0  # Standard errors. The likelihood of a variance falls faster towards zero.
_LIKELY_POSITIVE = 1.5


@dataclass(frozen=True, eq=False, kw_only=True)
class Profile(Wald):
    """Limits are where the likelihood-ratio statistic reaches its critical value.

    `freedom` adjusts that value for few studies; with infinite df it is χ². Standard errors stay
    Wald's. Under REML the likelihood that is profiled is the full one.
    """

    estimation: Estimation
    freedom: Freedom
    # Whether a search that fails begins again twice or once, before its limit counts as infinite.
    persistent: bool = True

    @property
    def varies(self) -> bool:
        return self.estimation.varies

    @np.errstate(all="ignore")
    def estimates(self, measures: Sequence[Measure]) -> list[Estimate]:
        return list(map(_marked, measures, super().estimates(measures)))

    @np.errstate(all="ignore")
    def variations(self, measures: Sequence[Variation]) -> list[Estimate]:
        """The variance's limits, over the scale at its estimate, as is usual for I²."""
        lifted = [
            Measure(
                partial(_lifted, variance),
                partial(_lowered, back, scale(self.params[None])[0] if scale else 1.0),
                vanishing or variance,
            )
            for variance, back, scale, vanishing in measures
        ]
        return [
            each if each.estimate > 1e-12 else replace(each, estimate=0.0, se=np.nan, lower=0.0)
            for each in self.estimates(lifted)
        ]

    def predictions(self, spreads: Sequence[Spread], studies: int) -> list[Estimate]:
        measures = [Measure(partial(_in_new_study, *each[:2]), each.back) for each in spreads]
        return [replace(each, se=np.nan) for each in self.with_new_study(1).estimates(measures)]

    @np.errstate(all="ignore")
    def p_values(self, quantity: Quantity, shown: Quantity | None = None) -> Array:
        """The level at which the quantity's interval would just reach zero."""
        p = super().p_values(quantity)
        if len(datasets := np.flatnonzero(~np.isnan(p))):
            params, cov = self._full.all_params[datasets], self._full.all_cov[datasets]
            value, slope = gradients(quantity, params)
            along = (cov @ slope[..., None])[..., 0]
            variance = (along * slope).sum(axis=1)
            # One penalty serves every data set, so it is scaled by their typical error.
            steepness = _STEEPNESS / min(np.median(variance), np.median((slope**2).sum(axis=1)))
            start = params - (along * (value / variance)[:, None]).clip(-5, 5)
            if (key := self._key(quantity)) not in self._statistics:
                self._statistics[key] = self._statistic(
                    lambda x: steepness * quantity(x) ** 2, datasets, start
                )
            statistic = self._statistics[key]
            if shown:
                value, slope = gradients(shown, params)
            share = between_share(statistic, value**2 / self._common_variance(slope, datasets))
            p[datasets] = small_sample.p_value(statistic, self.freedom, share)
        return p

    def joint_p_value(self, constraints: Array, outcomes: int) -> float:
        params, cov = self._full.params, self._full.cov
        spread = constraints @ cov @ constraints.T
        if not np.isfinite(spread).all():
            return np.nan
        values, axes = np.linalg.eigh(spread)
        standard = (axes / np.sqrt(np.clip(values, 1e-12, 1))).T @ constraints
        start = params - (cov @ constraints.T @ np.linalg.pinv(spread) @ constraints @ params).clip(
            -5, 5
        )
        statistic = self._statistic(
            lambda x: _STEEPNESS * ((x @ standard.T) ** 2).sum(axis=1),
            np.zeros(1, int),
            start[None],
        )
        return self.p_of_statistic(statistic[0], len(constraints), outcomes, constraints)

    def p_of_statistic(
        self, statistic: float, count: int, outcomes: int, constraints: Array | None
    ) -> float:
        """For a likelihood ratio of `count` constraints. If they are unknown, the share is 1."""
        common = np.inf
        if constraints is not None:
            common = wald_statistic(constraints, self._full.params, self._full.common_effect_cov[0])
        share = between_share(statistic, common)
        return small_sample.joint_p_value(statistic, self.freedom, share, count, outcomes)

    def admits_zero(self, variance: Quantity) -> bool:
        return bool(self._admit_zero(variance)[0])

    def _admit_zero(self, variance: Quantity) -> Array:
        """For each data set, whether a between-study variance of zero lies within the limits."""
        if (key := self._key(variance)) not in self._admitted:
            self._admitted[key] = self._test_zero(variance)
        return self._admitted[key]

    @np.errstate(all="ignore")
    def _test_zero(self, variance: Quantity) -> Array:
        params = self._full.all_params
        value, slope = gradients(variance, params)
        errors = value / np.sqrt((slope[:, None] @ self._full.all_cov @ slope[..., None]).ravel())
        admitted = ~(value > 1e-8)
        in_doubt = ~admitted & ~(errors > _SURELY_POSITIVE)
        critical = float(critical_statistic(self.level, self.freedom, 1))
        if len(rest := np.flatnonzero(in_doubt & (errors > _LIKELY_POSITIVE))):
            # A gentle penalty is quick to maximise, and its fall is a lower bound.
            gentle = _GENTLE * critical / np.median(value[rest])
            least = self._fall(lambda x: gentle * variance(x), rest, params[rest], critical)[0]
            in_doubt[rest] = ~(2 * least > critical)
        if len(rest := np.flatnonzero(in_doubt)):
            steep = 10 * _STEEPNESS
            found = self._statistic(lambda x: steep * variance(x), rest, params[rest], critical)
            admitted[rest] = found < critical
        return admitted

    @cached_property
    def _admitted(self) -> dict[bytes, Array]:
        return {}

    @cached_property
    def _statistics(self) -> dict[bytes, Array]:
        return {}

    def _key(self, quantity: Quantity) -> bytes:
        """Several measures may ask about a quantity, which its values at three points identify."""
        return quantity(np.vstack([self._full.params, self._probes])).tobytes()

    def with_new_study(self, dimensions: int) -> "Profile":
        """For predictions: a new study's standardised effects follow the other parameters.

        They are profiled with their normal density. In the normal linear model this gives the
        exact prediction interval.
        """
        zeros = np.zeros((dimensions, len(self.all_params)))
        new = Part.of(standard_normal(dimensions), (zeros, zeros + 1))
        both = replace(self._full, parts=(*self._full.parts, new))
        params = np.hstack([self.all_params, zeros.T])
        return replace(self, all_params=params, all_cov=both.all_cov, estimation=both)

    def region(
        self, locate: Locate, new_study: bool, level: float, studies: int, points: int
    ) -> Array:
        """Through the furthest point in each of several directions.

        Where the region is open, that point is where the search gave up, far out on the link scale.
        """
        if np.isfinite(self.freedom.df):
            region.radius(level, studies)  # Refuses too few studies.
        centre, spread = region.centre_and_spread(locate, self.params, self.cov, new_study)
        normals, turns = region.directions(spread, _DIRECTIONS)
        profile = replace(self.with_new_study(1) if new_study else self, level=level)
        lines = [partial(_along, locate, normal, new_study) for normal in normals[:_DIRECTIONS]]
        rows, everything = np.arange(_DIRECTIONS), range(len(profile._full.parts))
        sought = np.ones((_DIRECTIONS, 2), dtype=bool)
        limits, params = profile._search(everything, lines, rows, 0 * rows, sought, outcomes=2)
        axes = np.vstack([normals[:_DIRECTIONS]] * 2)
        nodes = _place(locate, axes, new_study, np.vstack([params[:, 1], params[:, 0]]))
        # The last step of a search is not taken, and one that failed is not known to end.
        reach = np.r_[limits[:, 1], -limits[:, 0]]
        reached = (nodes * normals).sum(axis=1)
        far = np.maximum(reached, normals @ centre + FARTHEST)
        nodes += (np.where(np.isfinite(reach), reach, far) - reached)[:, None] * normals
        return region.through(nodes, normals, turns, points)

    def _limits(self, measures: Sequence[Measure], value: Array, se: Array) -> Array:
        limits = np.stack([value, value], axis=-1)
        sought = np.isfinite(limits)
        groups: dict[tuple[int, ...], list[int]] = {}
        for index, measure in enumerate(measures):
            if chosen := self._parts_moving(measure.quantity):
                groups.setdefault(chosen, []).append(index)
            if chosen and measure.vanishing:
                zero = self._admit_zero(measure.vanishing)
                sought[index, zero, 0], limits[index, zero, 0] = False, -np.inf
        for chosen, indices in groups.items():
            which, datasets = np.nonzero(sought[indices].any(axis=2))
            if len(which):
                place = np.array(indices)[which], datasets
                own = [measures[index] for index in indices]
                rows = [each.quantity for each in own], which, datasets
                leads = self._leads(chosen, own, which, datasets)
                found = self._search(chosen, *rows, sought[place], leads=leads)[0]
                limits[place] = np.where(sought[place], found, limits[place])
        return np.stack([np.fmin(limits[..., 0], value), np.fmax(limits[..., 1], value)], axis=-1)

    def _leads(
        self, chosen: Sequence[int], measures: Sequence[Measure], which: Array, datasets: Array
    ) -> Array | None:
        """The parameters at the lower limit of each measure's guide."""
        guided = np.array([each.guide is not None for each in measures])[which]
        if not guided.any():
            return None
        guides = [each.guide or each.quantity for each in measures]
        lower = np.tile([True, False], (guided.sum(), 1))
        ends = self._search(chosen, guides, which[guided], datasets[guided], lower)[1][:, 0]
        leads = np.full((len(which), ends.shape[1]), np.nan)
        leads[guided] = ends
        return leads

    def _search(
        self,
        chosen: Sequence[int],
        quantities: Sequence[Quantity],
        which: Array,
        datasets: Array,
        sought: Array,
        outcomes: int = 1,
        leads: Array | None = None,
    ) -> tuple[Array, Array]:
        """The limits of quantity `which[i]` in `datasets[i]`, and the parameters there."""
        problem, columns = self._problem(chosen, quantities, which, datasets, outcomes)
        slope = np.zeros((len(which), len(self.params)))
        slope[:, columns] = problem.functions(problem.params, np.arange(len(which)))[1]
        common = self._common_variance(slope, datasets)

        def root(rows: Array, distance: Array) -> Array:
            wald = distance**2 / common[rows]
            return np.sqrt(statistic_at_limit(self.level, self.freedom, wald, outcomes))

        return profile_limits(problem, self._rules(chosen), root, sought, self.persistent, leads)

    def _statistic(
        self, penalty: Quantity, datasets: Array, start: Array, critical: float = np.nan
    ) -> Array:
        """The likelihood-ratio statistic where a steep quadratic penalty is zero."""
        fall, left = self._fall(penalty, datasets, start, critical)
        # The penalty is not infinitely steep. The likelihood gains as much as is left of it.
        return 2 * np.maximum(fall + left, 0)

    def _fall(
        self, penalty: Quantity, datasets: Array, start: Array, critical: float
    ) -> tuple[Array, Array]:
        """A fall that is far from half the `critical` value is left rough."""
        chosen = self._parts_moving(penalty)
        problem, columns = self._problem(chosen, [penalty], 0 * datasets, datasets)
        shifts = start[:, columns] - problem.params
        return penalised_fall(problem, shifts, self._rules(chosen, most=4), critical / 2)

    def _problem(
        self,
        chosen: Sequence[int],
        quantities: Sequence[Quantity],
        which: Array,
        datasets: Array,
        outcomes: int = 1,
    ) -> tuple[Profiled, Array]:
        """Only the chosen parts move. Also returns the places of their parameters."""
        full = self._full
        parts, slices = zip(*(list(full.slices())[i] for i in chosen), strict=True)
        columns = np.r_[slices]

        # Most quantities of a large model depend on few of its parameters.
        many = len(columns) > MANY_PARAMETERS
        moving = [self._moving(each)[columns] if many else columns >= 0 for each in quantities]

        def functions(params: Array, rows: Array) -> tuple[Array, Array]:
            value, slope, asked = np.empty(len(params)), np.zeros(params.shape), which[rows]
            # The other parts do not move the quantity, so any values of theirs will do.
            whole = np.tile(full.params, (len(params), 1))
            whole[:, columns] = params
            for index in set(asked.tolist()):
                here, own = np.flatnonzero(asked == index), np.flatnonzero(moving[index])
                value[here], slope[here[:, None], own] = _gradients_in(
                    columns[own], quantities[index], whole[here]
                )
            return value, slope

        params = full.all_params[np.ix_(datasets, columns)]
        cov = full.all_cov[np.ix_(datasets, columns, columns)]
        likelihoods = [part.likelihood for part in parts]
        critical = float(critical_statistic(self.level, self.freedom, 1, outcomes))
        rivals, spreads = parts[0].rivals, parts[0].spreads
        return Profiled(
            likelihoods, functions, datasets, params, cov, critical, rivals, spreads
        ), columns

    def _rules(self, chosen: Sequence[int], most: int = 100) -> Iterator[Rules]:
        parts = [self._full.parts[index] for index in chosen]
        sequences = [part.model.limit_rules or part.rules for part in parts]
        for step in range(min(most, max(map(len, sequences)))):
            yield [
                rules[min(step, len(rules) - 1)].rule(part.model.structure.dimensions)
                for part, rules in zip(parts, sequences, strict=True)
            ]

    def _moving(self, quantity: Quantity) -> Array:
        """Which parameters the quantity depends on."""
        slopes = gradients(quantity, np.vstack([self._probes, self.params]))[1]
        return np.fmax.reduce(np.abs(slopes)) > 0

    def _parts_moving(self, quantity: Quantity) -> tuple[int, ...]:
        moved = self._moving(quantity)
        return tuple(i for i, (_, own) in enumerate(self._full.slices()) if moved[own].any())

    @property
    def _probes(self) -> Array:
        """Points away from the estimate, since every gradient vanishes at a variance of zero.

        There are two, because one can have a singular covariance by chance.
        """
        away = np.linspace(0.3, 0.5, len(self.params))
        return self.params + np.array([away, away * np.resize([1, -0.6], len(away))])

    def _common_variance(self, slope: Array, datasets: Array) -> Array:
        """Of quantities with these gradients, if the studies did not differ."""
        return (slope[:, None] @ self._full.common_effect_cov[datasets] @ slope[..., None]).ravel()

    @cached_property
    def _full(self) -> Estimation:
        return self.estimation.unrestricted


def _gradients_in(columns: Array, quantity: Quantity, params: Array) -> tuple[Array, Array]:
    """As `gradients`, in these columns alone."""
    if len(columns) == params.shape[1]:
        return gradients(quantity, params)

    def of_columns(own: Array) -> Array:
        moved = params.repeat(len(own) // len(params), axis=0)
        moved[:, columns] = own
        return quantity(moved)

    return gradients(of_columns, params[:, columns])


def _marked(measure: Measure, found: Estimate) -> Estimate:
    """A limit at the end of its range has run off, unless it is a variance's zero."""
    ends = measure.back(np.array([-np.inf, np.inf]))
    parts = ["upper"] if measure.vanishing else ["lower", "upper"]
    parts = [part for part in parts if getattr(found, part) in ends]
    if parts and measure.back is np.exp:
        # Nor is a ratio determined that may be a thousand times smaller or larger.
        distances = np.abs(np.log([found.lower, found.upper]) - np.log(found.estimate))
        if not (distances <= FARTHEST).any():
            parts.append("estimate")
    return found.without(parts)


def _lifted(quantity: Quantity, params: Array) -> Array:
    return np.log(quantity(params) + _FLOOR)


def _lowered(back: Back, scale: float, value: Array) -> Array:
    return back(np.maximum(np.exp(value) - _FLOOR, 0) / scale)


def _in_new_study(mean: Quantity, variance: Quantity, params: Array) -> Array:
    return mean(params[:, :-1]) + np.sqrt(variance(params[:, :-1])) * params[:, -1]


def _along(locate: Locate, normal: Array, new_study: bool, params: Array) -> Array:
    return _place(locate, normal, new_study, params) @ normal


def _place(locate: Locate, normals: Array, new_study: bool, params: Array) -> Array:
    """The two means, (n, 2); or a new study's values, with its effect along the normal."""
    m: Moments = locate(params[:, :-1] if new_study else params)
    place, (a, b) = np.column_stack(m[:2]), normals.T
    if not new_study:
        return place
    shift = np.column_stack([a * m.var_sens + b * m.cov, a * m.cov + b * m.var_spec])
    sd = np.sqrt(np.maximum((shift * normals).sum(axis=1, keepdims=True), 1e-20))
    return place + shift / sd * params[:, -1:]
