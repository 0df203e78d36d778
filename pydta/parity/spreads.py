"""The levels of a study-level category, as r/spreads.R takes them."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from pydta.arrays import Array
from pydta.models.spreads import StudySpreads
from pydta.parity.calls import RArguments
from pydta.report.levels import Level


def study_levels(spreads: StudySpreads) -> RArguments:
    """R works out for itself which of them have a covariance of their own."""
    return {"level_of": spreads.level + 1} if spreads.levels.columns else {}


def point_level(spreads: StudySpreads, values: Mapping[str, object]) -> RArguments:
    return {"in_level": spreads.level_at(values) + 1} if spreads.levels.columns else {}


def reported_levels(
    spreads: StudySpreads, levels: Sequence[Level], row_at: Callable[[Mapping[str, object]], Array]
) -> RArguments:
    """Each level that a report tabulates: its studies, and its row of the design."""
    each = {
        str(index): {
            "members": np.flatnonzero(level.studies) + 1,
            "is_main": level.is_main,
            "row": row_at(level.values),
            **point_level(spreads, level.values),
        }
        for index, level in enumerate(levels)
    }
    return {"categories": each} if each else {}
