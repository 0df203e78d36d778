"""Choosing a method of inference by its name."""

import math
from typing import get_args

from pydta.choices import CiMethod, TableCi
from pydta.inference.estimation import Estimation
from pydta.inference.intervals import Wald
from pydta.inference.profile import Profile
from pydta.inference.small_sample import Freedom
from pydta.inference.twin import TwinProfile

INTERVALS = get_args(CiMethod)
TABLE_INTERVALS = get_args(TableCi)
# The choices that may draw on earlier reviews, and so can fit any number of studies.
MAY_BE_INFORMED = ("auto", "informed")
# "auto" is informed where a between-study variance has fewer degrees of freedom than this.
INFORMED_BELOW_DF = 7
SMALL_LEVEL = 5  # Studies. A level of a category with fewer makes it informed too.
PROFILED = ("profile", "adjusted")
INTERVAL_NAMES = {
    "wald": "Wald",
    "t": "Student's t",
    "equal-tailed": "credible",
    "profile": "profile-likelihood",
    "adjusted": "adjusted profile",
    "bootstrap": "bootstrap",
    "informed": "informed",
}


def from_likelihood(estimation: Estimation, ci: str, level: float, freedom: Freedom) -> Wald:
    """Any method but the bootstrap, for one data set or many."""
    estimates = estimation.all_params, estimation.all_cov
    if ci in ("wald", "t"):
        return Wald(*estimates, level, freedom.df if ci == "t" else None)
    # Without between-study variance, the number of studies calls for no adjustment.
    freedom = freedom if ci == "adjusted" and estimation.varies else Freedom(math.inf)
    kind = TwinProfile if any(part.model.twin for part in estimation.parts) else Profile
    return kind(*estimates, level, estimation=estimation, freedom=freedom)
