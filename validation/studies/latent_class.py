"""The latent class model on four published reviews.

Run as `python validation/studies/latent_class.py FOLDER`. FOLDER has
xpert.csv, iqcode.csv, tb_pleuritis.csv and pap.csv.
"""

import sys
from pathlib import Path

import numpy as np

import pydta

# The medians of sensitivity and specificity at each dependence, from separate runs of JAGS.
MEASURED = {
    "tb_pleuritis": {0: (0.797, 0.991), 0.25: (0.784, 0.986), 0.5: (0.749, 0.983)},
    "iqcode": {0: (0.917, 0.731), 0.25: (0.898, 0.722), 0.5: (0.841, 0.724)},
    "xpert": {0: (0.780, 0.990), 0.25: (0.758, 0.988), 0.5: (0.715, 0.985)},
    "pap": {0: (0.662, 0.840), 0.25: (0.627, 0.814), 0.5: (0.580, 0.724)},
}
UNIFORM_ABOVE_HALF = (0.5125, 0.9875)
SHORT = {"chains": 2, "draws": 300, "burn_in": 300}


def published(folder: str) -> None:
    beliefs = dict.fromkeys(("reference_sensitivity", "reference_specificity"), UNIFORM_ABOVE_HALF)
    for name, by_dependence in MEASURED.items():
        for dependence, theirs in by_dependence.items():
            data = Path(folder) / f"{name}.csv"
            fit = pydta.latent_class(
                data, dependence=dependence, reference_sd=0, **beliefs, **SHORT
            )
            ours = np.array([fit.sensitivity.estimate, fit.specificity.estimate])
            gap = np.abs(ours - theirs).max()
            print(name, dependence, ours.round(3), theirs, f"{gap:.3f}", fit.sampler, flush=True)


if __name__ == "__main__":
    published(sys.argv[1])
