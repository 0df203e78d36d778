"""How often the 95% intervals of an AUC cover it, for normal markers of equal variance."""

import numpy as np
from scipy.special import ndtri

import pydta

RUNS = 2000
SCENARIOS = [(20, 0.7), (20, 0.9), (20, 0.97), (50, 0.9), (200, 0.9)]


def main() -> None:
    rng = np.random.default_rng(0)
    for size, area in SCENARIOS:
        truth = np.arange(2 * size) % 2
        markers = rng.normal(truth * ndtri(area) * np.sqrt(2), size=(RUNS, 2 * size))
        for ci in ("wald", "logit"):
            found = (pydta.roc(truth, marker, ci=ci).auc for marker in markers)
            covered = np.mean([auc.lower <= area <= auc.upper for auc in found])
            print(f"{size} in each class, area {area}, {ci}: {covered:.2%}")


if __name__ == "__main__":
    main()
