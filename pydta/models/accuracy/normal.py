"""From counts to the responses of Reitsma's normal approximation."""

import numpy as np

from pydta.arrays import Array
from pydta.choices import Settings
from pydta.measures.correction import add_correction


def as_tables(y: Array, n: Array) -> Array:
    """From sensitivity rows then specificity rows, (rows, ...), to counts shaped (k, 4, ...)."""
    (tp, tn), (fn, fp) = np.split(y, 2), np.split(n - y, 2)
    return np.stack([tp, fp, fn, tn], axis=1)


def as_rows(counts: Array) -> tuple[Array, Array]:
    """The inverse of `as_tables`: correct results and totals."""
    right = np.concatenate([counts[:, 0], counts[:, 3]])
    return right, right + np.concatenate([counts[:, 2], counts[:, 1]])


def responses(counts: Array, settings: Settings) -> tuple[Array, Array, Array]:
    """`transformed`, after the continuity correction of these settings."""
    counts = add_correction(counts, settings["correction"], settings["correction_control"])[0]
    return transformed(counts, settings["alpha"])


def transformed(counts: Array, alpha: tuple[float, float] = (1, 1)) -> tuple[Array, Array, Array]:
    """Responses, precisions and log Jacobian, from corrected counts shaped (k, 4, ...)."""
    right, total = as_rows(counts)
    present = total > 0
    p = np.divide(right, total, out=np.full(right.shape, 0.5), where=present)
    a = np.repeat(alpha, len(counts)).reshape(-1, *[1] * (p.ndim - 1))
    slope = a / p + (2 - a) / (1 - p)
    y = a * np.log(p) - (2 - a) * np.log1p(-p)
    return y, total / (slope**2 * p * (1 - p)), (np.log(slope) * present).sum(axis=0)
