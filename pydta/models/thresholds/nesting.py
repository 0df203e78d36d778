"""Whether one model of several thresholds is a special case of another."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydta.errors import InputError
from pydta.models.likelihood_ratio import OTHER_DATA, spans

if TYPE_CHECKING:
    from pydta.models.thresholds.fit import ThresholdFit


def nesting_notes(smaller: ThresholdFit, larger: ThresholdFit) -> tuple[str, ...] | None:
    """The notes on their likelihood-ratio test, or None if they are not nested."""
    own, other = smaller.layout, larger.layout
    if not own.tables.to_frame().equals(other.tables.to_frame()):
        raise InputError(OTHER_DATA)
    inner, outer = (f.layout.structure(f.options["covariance"]).possible for f in (smaller, larger))
    count, (first, second) = len(inner), (own.scale.transform, other.scale.transform)
    # Linked effects may all be correlated, but two correlations settle the others.
    beyond_linked = smaller.settings["covariance"] in ("block", "unstructured") and count > 2
    if not (
        (second in (first, "ordinal") or (second == "box-cox" and first in ("log", "identity")))
        and smaller.settings["distribution"] == larger.settings["distribution"]
        and spans(other.covariates, own.covariates)
        and other.spreads.refines(own.spreads)
        and count <= len(outer)
        and (inner <= outer[:count, :count]).all()
        and not (beyond_linked and larger.settings["covariance"] == "linked")
    ):
        return None
    if inner.diagonal().sum() < outer.diagonal().sum():
        return ("A variance of zero is on the boundary, so this p-value is conservative.",)
    return ()
