"""An operating point that describes only some of each study's participants."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import pandas as pd
from numpy.typing import ArrayLike

from pydta.arrays import Array
from pydta.measures import clinical
from pydta.measures.point import OperatingPoint
from pydta.measures.posterior_point import PosteriorPoint


@dataclass(frozen=True, eq=False, repr=False)
class ParticipantPoint(OperatingPoint):
    """`category_counts()` has each study's TP, FP, FN and TN in this point's categories."""

    category_counts: Callable[[], Array]

    def per_1000(self, prevalence: ArrayLike) -> pd.DataFrame:
        """Findings per 1000 tested; `studies` and `participants` count this point's categories."""
        return clinical.Point.per_1000(replace(self, counts=self.category_counts()), prevalence)


class PosteriorParticipantPoint(PosteriorPoint, ParticipantPoint):
    """The same, from posterior draws."""
