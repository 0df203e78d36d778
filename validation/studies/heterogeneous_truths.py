"""Reviews in which something varies that a simpler model would take to be constant."""

import numpy as np
import pandas as pd
from scipy.special import expit

PARTICIPANT_LOGITS = (1.2, 1.7)


def participants(
    rng: np.random.Generator,
    studies: int = 10,
    size: int = 400,
    effect: float = 0.0,
    sd: float = 0.5,
    correlation: float = 0.0,
    continuous: bool = False,
    missing: tuple[float, float] = (0.0, 0.0),
) -> pd.DataFrame:
    """The effect of x on each logit has this mean and SD across studies.

    `missing` gives the shares of positive and of negative results that lack x.
    """
    study = np.arange(studies).repeat((size * rng.lognormal(0, 0.6, studies)).astype(int) + 20)
    healthy = (rng.random(len(study)) >= 0.35).astype(int)
    if continuous:
        centre = rng.normal(0, 0.4, studies)[study]
        x = np.round(2 * rng.normal(centre)) / 2
    else:
        centre = rng.uniform(0.3, 0.7, studies)[study]
        x = rng.binomial(1, centre).astype(float)
    level = rng.normal(PARTICIPANT_LOGITS, 0.6, (studies, 2))
    slope = effect + sd * rng.multivariate_normal(
        [0, 0], [[1, correlation], [correlation, 1]], studies
    )
    right = rng.binomial(1, expit(level[study, healthy] + slope[study, healthy] * (x - centre)))
    result = right ^ healthy
    x[rng.random(len(x)) < np.where(result, *missing)] = np.nan
    return pd.DataFrame({"study": study, "truth": 1 - healthy, "result": result, "x": x})
