"""The stored form of a whole review: its groups, each with the stored form of its fits."""

from collections.abc import Callable, Mapping
from typing import Any

from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.reviews.analysis import Analysis, one_study
from pydta.models.reviews.result import Group, Review
from pydta.models.reviews.splits import Split

Stored = Mapping[str, Any]


def stored_review(review: Review, stored_fit: Callable[[AccuracyFit], Stored]) -> Stored:
    def analysis(each: Analysis) -> Stored:
        fit = stored_fit(each.fit) if isinstance(each.fit, AccuracyFit) else None
        return {"studies": each.studies, "fit": fit, "problem": each.problem}

    def splits(found: Mapping[str, Split]) -> Stored:
        return {
            name: (s.column, analysis(s.regression), s.kept and analysis(s.kept))
            for name, s in found.items()
        }

    groups = [
        (group.values, analysis(group.main), splits(group.subgroups), splits(group.without))
        for group in review.groups
    ]
    return {"settings": review.settings, "studies": review.studies, "groups": groups}


def restored_review(stored: Stored, restored_fit: Callable[[Stored], AccuracyFit]) -> Review:
    def analysis(each: Stored) -> Analysis:
        if each["fit"] is None and not each["problem"]:
            return one_study(each["studies"], stored["settings"]["each"]["level"])
        return Analysis(each["studies"], each["fit"] and restored_fit(each["fit"]), each["problem"])

    def splits(found: Stored) -> dict[str, Split]:
        return {
            name: Split(column, analysis(regression), kept and analysis(kept))
            for name, (column, regression, kept) in found.items()
        }

    groups = (
        Group(values, analysis(main), splits(subgroups), splits(without))
        for values, main, subgroups, without in stored["groups"]
    )
    return Review(stored["studies"], tuple(groups), stored["settings"])
