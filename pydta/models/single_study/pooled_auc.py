"""The areas of several studies or subgroups, pooled with random effects."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from pydta.arrays import Array
from pydta.inference.estimation import Estimation, Part
from pydta.inference.intervals import Wald
from pydta.inference.methods import from_likelihood
from pydta.inference.small_sample import Freedom
from pydta.measures.estimate import UNDEFINED, Estimate
from pydta.measures.roc_score import Area
from pydta.models.random_effects import ratio_model


def pooled_auc(areas: Sequence[Area], level: float) -> Estimate:
    """The typical study's area, from normal logits by REML, with the adjusted profile interval.

    Give `Area.of(Tally.of(truth, marker))` for each study. Fewer than two have no pooled area.
    """
    if len(areas) < 2:
        return UNDEFINED
    seen, sizes = np.array([(area.estimate, area.size) for area in areas]).T
    # An area of 0 or 1 has no logit, so none comes nearer than a quarter of a subject.
    seen = seen.clip(0.25 / (sizes + 1), 1 - 0.25 / (sizes + 1))
    # At each study's own area, the variances would give the poorer studies more weight.
    mean = float(np.average(seen, weights=sizes))
    variances = np.array([area.variance_at(mean) for area in areas]) / (mean * (1 - mean)) ** 2
    return pooled_inference(logit(seen), variances, level).estimate(lambda p: p[:, 0], expit)


def pooled_inference(effects: Array, variances: Array, level: float) -> Wald:
    """For normal effects with known variances. The first parameter is their mean."""
    estimation = Estimation.of(Part.of(ratio_model(effects, variances)))
    return from_likelihood(estimation, "adjusted", level, Freedom(len(effects) - 1))
