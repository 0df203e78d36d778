"""Pooling `x` events out of `n` > 0 by the binomial likelihood, on the logit scale."""

import numpy as np
from scipy.special import logit, rel_entr

from pydta.arrays import Array
from pydta.measures.pooling import Homogeneity, Pooled, cochran_q


def common_logit(x: Array, n: Array) -> Pooled:
    """The logit of Σx / Σn; infinite, without a standard error, where that is 0 or 1."""
    events, others = float(x.sum()), float((n - x).sum())
    se = float(np.sqrt(1 / events + 1 / others)) if events and others else np.nan
    return Pooled(float(logit(events / (events + others))), se, 0.0, n / n.sum())


def wald_homogeneity(x: Array, n: Array) -> Homogeneity:
    """Cochran's Q on uncorrected logits. A study at 0 or 1 has no weight, but counts in df."""
    mixed = (x > 0) & (x < n)
    events, others = x[mixed], (n - x)[mixed]
    q = cochran_q(np.log(events / others), 1 / events + 1 / others) if len(events) else np.nan
    return Homogeneity.of(q, len(x) - 1)


def deviance_homogeneity(x: Array, n: Array) -> Homogeneity:
    """The likelihood-ratio test, to which every study contributes."""
    expected = n * (x.sum() / n.sum())
    q = 2 * (rel_entr(x, expected) + rel_entr(n - x, n - expected)).sum()
    return Homogeneity.of(q, len(x) - 1)
