"""How two sets of predictions, given as logits, rank and classify the same subjects."""

import numpy as np
from scipy.special import expit

from pydta.arrays import Array
from pydta.measures.empirical import Tally, area


def categories(logits: Array, thresholds: tuple[float, ...]) -> Array:
    """Each subject's risk band; a risk at a threshold is in the band above it."""
    return np.searchsorted(thresholds, np.round(expit(logits), 9), side="right")


def c_statistic(truth: Array, logits: Array) -> float:
    tally = Tally.of(truth, logits)
    return float(area(tally.diseased, tally.healthy))


def improvement(
    truth: Array, old: Array, new: Array, thresholds: tuple[float, ...]
) -> dict[str, float]:
    """The change in c, net reclassification (NRI) and integrated discrimination (IDI)."""
    values = {"c_without": c_statistic(truth, old), "c_with": c_statistic(truth, new)}
    values["c_change"] = values["c_with"] - values["c_without"]
    scales = {"nri_continuous": (old, new)}
    if thresholds:
        scales["nri"] = categories(old, thresholds), categories(new, thresholds)
    for name, (before, after) in scales.items():
        moved = (after > before).astype(int) - (after < before)
        up, down = float(moved[truth].mean()), float(-moved[~truth].mean())
        values |= {name: up + down, f"{name}_diseased": up, f"{name}_healthy": down}
    gain = expit(new) - expit(old)
    return values | {"idi": float(gain[truth].mean() - gain[~truth].mean())}
