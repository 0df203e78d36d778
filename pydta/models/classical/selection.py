"""The studies that an analysis of one measure can use, with a note on those it cannot."""

import numpy as np

from pydta.arrays import Array
from pydta.data.names import abridged
from pydta.data.reading import Data
from pydta.data.studies import Studies, as_studies, pooling_notes
from pydta.errors import FitError
from pydta.measures.ratios import has_both_groups, has_ratio
from pydta.models.correction import corrected

UNCORRECTED = (
    "The continuity correction enters each study's own estimate and Cochran's Q, but not the "
    "Mantel-Haenszel estimate."
)
_ALL_ALIKE = {
    "lr_positive": "no participant tested positive",
    "lr_negative": "no participant tested negative",
    "dor": "every participant had the same result",
}


def studies_for(data: Data, measure: str | None, pool: bool) -> Studies:
    """Those that define `measure`; for None, those with both groups."""
    studies = as_studies(data)
    if measure == "sensitivity":
        studies = _keep(studies, studies.tp + studies.fn > 0, "no participant is diseased")
    elif measure == "specificity":
        studies = _keep(studies, studies.tn + studies.fp > 0, "every participant is diseased")
    else:
        reason = "the diseased or the non-diseased group is empty"
        studies = _keep(studies, has_both_groups(studies.counts), reason)
    if measure in _ALL_ALIKE:
        reason = f"{_ALL_ALIKE[measure]}, which makes the ratio 0/0"
        studies = _keep(studies, has_ratio(studies.counts, measure), reason)
    explained = list(studies.covariates) if pool else ()
    return studies.with_notes(*pooling_notes(studies, explained=explained))


def corrected_counts(
    studies: Studies, correction: float, control: str
) -> tuple[Array, tuple[str, ...]]:
    """The counts for a ratio, and every note so far."""
    counts, notes = corrected(studies, correction, control)
    names = ("true positive", "false positive", "false negative", "true negative")
    absent = [name for name, cell in zip(names, studies.counts.T, strict=True) if not cell.any()]
    if absent:
        notes += (
            f"No study has a {' or a '.join(absent)}, so a ratio that rests on that cell reflects "
            "the continuity correction and the sizes of the groups, not the test. "
            "pydta.bivariate needs no correction.",
        )
    return counts, (*studies.notes, *notes)


def require_studies(studies: Studies, least: int, analysis: str) -> None:
    if len(studies) < least:
        raise FitError(
            f"Too few studies: {analysis} needs {least} and can use {len(studies)}. "
            "pydta.per_study describes each one."
        )


def _keep(studies: Studies, usable: Array, reason: str) -> Studies:
    if usable.all():
        return studies
    if not usable.any():
        raise FitError(
            f"{studies.source}: no study can be used, because in each {reason}. "
            "pydta.per_study shows which measures these counts define."
        )
    lost = abridged([studies.labels[row] for row in np.flatnonzero(~usable)], 8)
    return studies.without({reason: ~usable}, f"Left out because {reason}: {lost}.")
