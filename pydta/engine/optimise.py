"""A trust-region Newton method that runs from many starts, on many data sets, in step."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from pydta.arrays import Array

_MOST_ITERATIONS = 300
MANY_PARAMETERS = 16  # Beyond this, secant steps cost far less than a Hessian at every step.
_DIFFERENCE = 2e-6
_FLAT = 1e-9
_ROUGH_TOLERANCE = 1e-3
_SADDLE = 1e-5
_CHUNK_CELLS = 12_000  # Keeps one evaluation's arrays in the processor's cache.
_FEW_CELLS = 3_000  # Below this a call costs more than its arithmetic.


# glibc hands freed memory back to the system until it has seen one large block freed. Every
# evaluation would then fault its temporaries in afresh, which doubles the page faults of a
# coverage study. The block is never touched, so it adds no resident memory.
np.empty(1 << 21)


class Point(NamedTuple):
    """Value (B,), gradient (B, P), and a guess (cells, B) that speeds up a nearby evaluation."""

    value: Array
    gradient: Array
    guess: Array


class Objective(Protocol):
    @property
    def cells(self) -> int:
        """The size of one data set, which decides how evaluations are batched."""

    def __call__(self, params: Array, datasets: Array, guess: Array) -> Point: ...


class Optima(NamedTuple):
    """The end of each run. The first axis of every field runs over the runs."""

    datasets: Array
    params: Array
    value: Array
    hessian: Array
    guess: Array
    converged: Array
    iterations: Array

    def take(self, which: Array) -> "Optima":
        return Optima(*(field[which] for field in self))

    @staticmethod
    def join(parts: Sequence["Optima"]) -> "Optima":
        if len(parts) == 1:
            return parts[0]
        return Optima(*map(np.concatenate, zip(*parts, strict=True)))

    def best(self) -> "Optima":
        """The highest for each data set, in the order of the data sets."""
        if len(self.value) == 1:
            return self
        ranked = self._ranked()
        return ranked.take(np.diff(ranked.datasets, prepend=-1) != 0)

    def distinct(self, within: float, apart: float = 1e-6) -> "Optima":
        """The different maxima that come `within` reach of their data set's highest."""
        if len(self.value) == 1:
            return self
        ranked = self._ranked()
        first = np.diff(ranked.datasets, prepend=-1) != 0
        value = np.maximum(ranked.value, -1e300)
        near = value > value[first][np.cumsum(first) - 1] - within
        return ranked.take(first | (near & (np.diff(value, prepend=0) < -apart)))

    def _ranked(self) -> "Optima":
        return self.take(np.lexsort((-self.value, self.datasets)))


def evaluate(objective: Objective, params: Array, datasets: Array, guess: Array) -> Point:
    step = max(1, _CHUNK_CELLS // objective.cells)
    if len(params) <= step:
        return objective(params, datasets, guess)
    parts = [
        objective(params[i : i + step], datasets[i : i + step], guess[:, i : i + step])
        for i in range(0, len(params), step)
    ]
    values, gradients, guesses = zip(*parts, strict=True)
    return Point(np.concatenate(values), np.concatenate(gradients), np.hstack(guesses))


def with_hessian(
    objective: Objective, params: Array, datasets: Array, guess: Array
) -> tuple[Point, Array]:
    """The Hessian by forward differences of the exact gradient, or of a `cheaper` objective's."""
    if cheaper := getattr(objective, "cheaper", None):
        point = evaluate(objective, params, datasets, guess)
        return point, with_hessian(cheaper, params, datasets, point.guess)[1]
    count, size = params.shape
    steps = _DIFFERENCE * np.eye(size + 1, size, -1)
    if count * objective.cells * (size + 1) <= _FEW_CELLS:
        value, gradient, guess = objective(
            (params[:, None] + steps).reshape(-1, size),
            datasets.repeat(size + 1),
            guess.repeat(size + 1, axis=1),
        )
        gradient = gradient.reshape(count, size + 1, size)
        point = Point(value[:: size + 1], gradient[:, 0], guess[:, :: size + 1])
        moved = gradient[:, 1:]
    else:
        point = evaluate(objective, params, datasets, guess)
        shifted = (params[:, None] + steps[1:]).reshape(-1, size)
        owner = np.arange(count).repeat(size)
        chunk = max(1, _CHUNK_CELLS // objective.cells)
        parts = (slice(i, i + chunk) for i in range(0, len(owner), chunk))
        moved = np.concatenate(
            [
                objective(
                    shifted[p], datasets[owner[p]], point.guess.take(owner[p], axis=1)
                ).gradient
                for p in parts
            ]
        ).reshape(count, size, size)
    hessian = moved - point.gradient[:, None]
    return point, (hessian + hessian.swapaxes(1, 2)) / (2 * _DIFFERENCE)


def central_hessian(objective: Objective, params: Array, guess: Array) -> Array:
    """For the first data set, at twice the cost. A curved ridge needs this accuracy."""
    size = len(params)
    steps = _DIFFERENCE * np.vstack([np.eye(size), -np.eye(size)])
    first = np.zeros(2 * size, dtype=int)
    gradient = evaluate(objective, params + steps, first, guess[:, None][:, first]).gradient
    hessian = gradient[:size] - gradient[size:]
    return (hessian + hessian.T) / (4 * _DIFFERENCE)


@np.errstate(all="ignore")
def maximise(
    objective: Objective,
    params: Array,
    datasets: Array,
    guess: Array,
    hessian: Array | None = None,
    radius: Array | float = 1.0,
    tolerance: float = 1e-9,
    enough: Array | None = None,
) -> Optima:
    """Maximise from each row of `params`; `guess` is (cells, runs); `radius` bounds step one.

    A run ends when its next step promises a gain below `tolerance`, or when any run of its data
    set has passed that set's value in `enough`.
    Given a `hessian` from a similar objective, steps update it instead of recomputing it. That
    is far cheaper near the maximum, but the Hessian returned is then only approximate.
    """
    exact = hessian is None
    count, size = params.shape
    if not size:
        point, hessian = evaluate(objective, params, datasets, guess), np.zeros((count, 0, 0))
    elif hessian is None:
        point, hessian = with_hessian(objective, params, datasets, guess)
    else:
        point = evaluate(objective, params, datasets, guess)
    value, gradient, hessian = _sanitised(point, hessian)
    guess = point.guess
    radius = np.full(count, radius)
    run: Array = np.arange(count)
    ends: list[Optima] = []
    finished = []
    rough = not exact and size > MANY_PARAMETERS and tolerance > _ROUGH_TOLERANCE
    next_step = _damped_step if rough else _best_step
    for iteration in range(1, _MOST_ITERATIONS + 1):
        step, gain, length = next_step(gradient, hessian, radius)
        going = (gain > tolerance) & (iteration < _MOST_ITERATIONS)
        if enough is not None:
            going &= ~np.isin(datasets, datasets[value > enough[datasets]])
        if not going.all():
            # A run that stopped only because its region shrank away has not converged.
            converged = np.isfinite(value) & (gain <= tolerance) & (gain < 1e-4 * radius)
            last = (length < 1e-2) & converged
            end = Optima(
                datasets,
                params + step * last[:, None],
                value + gain * last,
                hessian,
                guess.T,
                converged,
                np.full(len(value), iteration),
            )
            if not going.any() and not ends:
                return end
            ends.append(end.take(~going))
            finished.append(run[~going])
            if not going.any():
                break
            state = (datasets, params, value, gradient, hessian, radius, run, step, gain, length)
            datasets, params, value, gradient, hessian, radius, run, step, gain, length = (
                field[going] for field in state
            )
            guess = guess.compress(going, axis=1)

        trial = params + step
        if exact or iteration % max(6, size // 2) == 0:
            point, new_hessian = with_hessian(objective, trial, datasets, guess)
        else:
            point = evaluate(objective, trial, datasets, guess)
            new_hessian = _secant_update(hessian, step, point.gradient - gradient)
        new_value, new_gradient, new_hessian = _sanitised(point, new_hessian)

        # The slack is the rounding error of the value, which huge counts make large.
        ratio = (new_value - value + 1e-13 * objective.cells * (1 + np.abs(value))) / gain
        radius = np.where(
            ratio > 0.25, np.maximum(radius, length * (1 + (ratio > 0.7))), length / 4
        )
        better = ratio > 0
        if better.all():
            params, value, gradient, hessian = trial, new_value, new_gradient, new_hessian
            guess = point.guess
        else:
            params = np.where(better[:, None], trial, params)
            value = np.where(better, new_value, value)
            gradient = np.where(better[:, None], new_gradient, gradient)
            hessian = np.where(better[:, None, None], new_hessian, hessian)
            guess = np.where(better, point.guess, guess)
    return Optima.join(ends).take(np.argsort(np.concatenate(finished)))


@np.errstate(all="ignore")
def explore(
    objective: Objective,
    params: Array,
    datasets: Array,
    guess: Array,
    tolerance: float,
    enough: Array,
) -> Optima:
    """Each data set's best end. With many parameters, only that run ends by exact Hessians."""
    if params.shape[1] > MANY_PARAMETERS:
        point, hessian = with_hessian(objective, params, datasets, guess)
        near = maximise(objective, params, datasets, point.guess, hessian, 1.0, tolerance, enough)
        if ((near := near.best()).value > enough).all():
            return near
        params, datasets, guess = near.params, near.datasets, near.guess.T
    return maximise(objective, params, datasets, guess, tolerance=tolerance, enough=enough).best()


def _sanitised(point: Point, hessian: Array) -> tuple[Array, Array, Array]:
    """Turn any point with a non-finite part into one that is never accepted."""
    good = np.isfinite(point.value + hessian.sum(axis=(1, 2)))
    if good.all():
        return point.value, point.gradient, hessian
    return (
        np.where(good, point.value, -np.inf),
        np.where(good[:, None], point.gradient, 0),
        np.where(good[:, None, None], hessian, 0),
    )


def _best_step(gradient: Array, hessian: Array, radius: Array) -> tuple[Array, Array, Array]:
    """The maximum of the quadratic model in a box along the Hessian's axes, its gain and length.

    Upward curvature sends the step to the edge. That is what leaves a zero variance, where the
    gradient always vanishes, when a positive one is better.
    """
    bend, axes = np.linalg.eigh(-hessian)
    slope = (gradient[:, None] @ axes)[:, 0]
    edge = radius[:, None]
    reach = np.where(bend < -_SADDLE, edge, np.abs(slope) / np.maximum(bend, _FLAT))
    reach = np.minimum(reach, edge)
    move = np.copysign(reach, slope)
    gain = (move * (slope - 0.5 * bend * move)).sum(axis=1)
    return (axes @ move[..., None])[..., 0], gain, reach.max(axis=1, initial=0)


def _damped_step(gradient: Array, hessian: Array, radius: Array) -> tuple[Array, Array, Array]:
    """Levenberg's step, at a tenth of the cost. Upward curvature is left to `_best_step`."""
    from scipy.linalg.lapack import dposv

    damping = np.abs(gradient).max(axis=1) / radius
    curvature = damping[:, None, None] * np.eye(gradient.shape[1]) - hessian
    _, steps, failed = map(np.array, zip(*map(dposv, curvature, gradient), strict=True))
    steps /= np.maximum(np.abs(steps).max(axis=1) / radius, 1)[:, None]
    gain = np.vecdot(steps, gradient + (hessian @ steps[..., None])[..., 0] / 2)
    length, rest = np.abs(steps).max(axis=1), failed != 0
    steps[rest], gain[rest], length[rest] = _best_step(gradient[rest], hessian[rest], radius[rest])
    return steps, gain, length


def _secant_update(hessian: Array, step: Array, change: Array) -> Array:
    """The symmetric rank-one update, skipped where it is ill-determined."""
    miss = change - (hessian @ step[..., None])[..., 0]
    along = (miss * step).sum(axis=1)
    safe = along**2 > 1e-4 * (miss**2).sum(axis=1) * (step**2).sum(axis=1)
    scale = np.where(safe, 1 / along, 0)
    return hessian + scale[:, None, None] * miss[:, :, None] * miss[:, None]
