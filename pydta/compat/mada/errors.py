"""The figures that mada gives where it errs, so that a published table can be reproduced.

Each formula was inferred from mada's answers, and the validation suite holds it to them.
"""

import numpy as np
from scipy.special import chdtri

from pydta.arrays import Array
from pydta.measures.pooling import inverse_variance
from pydta.models.classical.moderators import tau2_at


def mantel_haenszel_variance(counts: Array, type: str) -> float:
    """An odds ratio's lacks one of its four terms; a likelihood ratio's sums the wrong cells."""
    tp, fp, fn, tn = counts.T.astype(float)
    diseased, healthy, n = tp + fn, fp + tn, counts.sum(axis=1)
    if type == "DOR":
        above, below, agreeing = tp * tn / n, fp * fn / n, (tp + tn) / n
        share, other = above / above.sum(), below / below.sum()
        terms = agreeing @ share / above.sum() + (1 - agreeing) @ (share + other) / below.sum()
        return float(terms) / 2
    spread = ((diseased * healthy * (tp + fp) - tp * fp * n) / n**2).sum()
    first, second = (tp, fn) if type == "posLR" else (fp, tn)
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(spread / (first @ (healthy / n)) / (second @ (diseased / n)))


def tau2_limits(y: Array, v: Array, tau2: float, level: float) -> list[float]:
    """Q's profile with tau² already in the variances, and the mean held at its estimate."""
    residuals = y - inverse_variance(y, v, tau2).mean
    quantiles = chdtri(len(y) - 1, [(1 - level) / 2, (1 + level) / 2])
    return [tau2_at(residuals, v + tau2, np.empty((len(y), 0)), q) for q in quantiles]


@np.errstate(all="ignore")
def zhou_i2(means: Array, variances: Array, between: Array, counts: Array) -> float:
    """With the squared standard errors `variances`, and the totals by test result."""
    sizes = counts[:, ::2] + counts[:, 1::2]
    within = (2 + 2 * np.exp(variances / 2) * np.cosh(means)) * (1 / sizes).mean(axis=0)
    share = np.maximum(1 - between[0, 1] ** 2 / np.diag(between).prod(), 0)
    spread = np.sqrt(variances.prod() * share)
    return float(spread / (spread + np.sqrt(within.prod())))
