"""Prevalences to illustrate a test with, where the caller gives none."""

import numpy as np

from pydta.arrays import Array


def observed_prevalence(counts: Array, quantile: float = 0.5) -> float:
    """A quantile over the studies with both groups, to two digits of the rarer outcome."""
    diseased, total = counts[:, 0] + counts[:, 2], counts.sum(axis=1)
    both = (diseased > 0) & (diseased < total)
    shares = diseased[both] / total[both] if both.any() else [diseased.sum() / total.sum()]
    value = float(np.clip(np.quantile(shares, quantile), 1e-6, 1 - 1e-6))
    return round(value, max(2, 1 - int(np.floor(np.log10(min(value, 1 - value))))))


def prevalence_quartiles(counts: Array) -> list[float]:
    """The studies' median prevalence and its quartiles, without repeats."""
    return sorted({observed_prevalence(counts, quantile) for quantile in (0.25, 0.5, 0.75)})
