"""The notes of a review: those on its data, then those of its fits, each said once."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydta.data.pooling import MIXED
from pydta.models.thresholds.point import ThresholdPoint
from pydta.report.words import in_words

if TYPE_CHECKING:
    from pydta.models.reviews.result import Review

# A review prints no area or HSROC parameters, and has a table of non-evaluable results.
_UNNEEDED = (
    "There is no SROC curve",
    "The SROC curve",
    "Non-evaluable",
    "Rows with the same study",
)
_OF_MODELS = ("The estimate lies on a boundary", "The variance of")


def review_notes(review: Review) -> tuple[str, ...]:
    # The findings state the thresholds.
    unneeded = (*_UNNEEDED, f"{MIXED} {review.options['threshold']!r}")
    about: dict[str, list[str]] = {}

    def add(name: str, notes: tuple[str, ...]) -> None:
        for note in notes:
            if note and note not in review.studies.notes and not note.startswith(unneeded):
                about.setdefault(note, []).append(name)

    for group in review.groups:
        name = review.labels.group(group.values)
        for words, analysis in group.analyses():
            own = analysis is group.main and len(analysis.studies) > 1
            add(name + words, (analysis.problem, *getattr(own and analysis.fit, "notes", ())))
        points = (group.main.point(at) for at in group.cutoffs)
        if far := [
            f"{p.threshold:g}" for p in points if isinstance(p, ThresholdPoint) and p.extrapolated
        ]:
            add(
                name,
                (f"Accuracy at {in_words(far)} is extrapolated beyond the studies' thresholds.",),
            )
    for each in review.compared:
        place = f", {review.labels.group(each.values)}" if each.values else ""
        notes = getattr(each.whole.fit, "notes", ())
        kept = tuple(note for note in notes if not note.startswith(_OF_MODELS))
        add(f"Comparison of tests{place}", (each.whole.problem, *kept))
    return *review.studies.notes, *(f"{in_words(of)}: {note}" for note, of in about.items())
