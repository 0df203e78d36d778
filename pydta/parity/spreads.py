"""The levels of a study-level category, as r/spreads.R takes them."""

from collections.abc import Mapping

from pydta.models.spreads import StudySpreads
from pydta.parity.calls import RArguments


def study_levels(spreads: StudySpreads) -> RArguments:
    """R works out for itself which of them have a covariance of their own."""
    return {"level_of": spreads.level + 1} if spreads.levels.columns else {}


def point_level(spreads: StudySpreads, values: Mapping[str, object]) -> RArguments:
    return {"in_level": spreads.level_at(values) + 1} if spreads.levels.columns else {}
