"""The stored form of a whole review: its groups, each with the stored form of its fits."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from pydta.measures.estimate import Estimate
from pydta.measures.moments import MARGINS
from pydta.models.base import Fit
from pydta.models.reviews.analysis import Analysis, one_study
from pydta.models.reviews.changes import Version
from pydta.models.reviews.comparisons import Comparison
from pydta.models.reviews.group import Group
from pydta.models.reviews.plan import Plan
from pydta.models.reviews.result import Review
from pydta.models.reviews.splits import Split

Stored = Mapping[str, Any]
# The options that the first reviews lacked, at the values that give what they did.
_ADDED = dict.fromkeys(("compare", "at", "grade", "title", "labels", "small_groups"))


def stored_review(review: Review, stored_fit: Callable[[Any], Stored]) -> Stored:
    def analysis(each: Analysis | None) -> Stored | None:
        if each is None:
            return None
        return {
            "studies": each.studies,
            "fit": stored_fit(each.fit) if isinstance(each.fit, Fit) else None,
            "problem": each.problem,
            "typical": analysis(each.typical),
            "listed": each.listed,
            "curves": each.curves,
        }

    def splits(found: Mapping[str, Split]) -> Stored:
        return {k: (s.column, analysis(s.regression), analysis(s.kept)) for k, s in found.items()}

    def compared(each: Comparison) -> tuple[object, ...]:
        direct = {k: None if v is each.whole else analysis(v) for k, v in each.direct.items()}
        return each.values, each.column, analysis(each.whole), direct

    groups = [
        (g.values, analysis(g.main), splits(g.subgroups), splits(g.without))
        + (analysis(g.errors), g.cutoffs)
        for g in review.groups
    ]
    return {
        "settings": review.settings,
        "studies": review.studies,
        "groups": groups,
        "compared": list(map(compared, review.compared)),
        "plan": review.plan and vars(review.plan),
        "previous": review.previous and vars(_with_rates(review.previous, vars)),
    }


def restored_review(stored: Stored, restored_fit: Callable[[Stored], Any]) -> Review:
    settings = dict(stored["settings"])
    if "min_studies" not in settings:
        settings |= _ADDED | {"min_studies": 1, "each": {"ci": "adjusted", **settings["each"]}}

    def analysis(each: Stored) -> Analysis:
        kind = {name: each.get(name, False) for name in ("listed", "curves")}
        if each["fit"] is None and not (each["problem"] or kind["listed"]):
            alone = one_study(each["studies"], settings["each"]["level"])
            return replace(alone, typical=optional(each.get("typical")))
        fit = restored_fit(each["fit"]) if each["fit"] else None
        return Analysis(each["studies"], fit, each["problem"], **kind)

    def optional(each: Stored | None) -> Analysis | None:
        return analysis(each) if each else None

    def splits(found: Stored) -> dict[str, Split]:
        return {
            name: Split(column, analysis(regression), optional(kept))
            for name, (column, regression, kept) in found.items()
        }

    groups = [
        Group(values, analysis(main), splits(subgroups), splits(without))
        if not more
        else Group(
            values, analysis(main), splits(subgroups), splits(without), optional(more[0]), more[1]
        )
        for values, main, subgroups, without, *more in stored["groups"]
    ]
    compared = []
    for values, column, every, pairs in stored.get("compared", ()):
        whole = analysis(every)
        direct = {pair: optional(each) or whole for pair, each in pairs.items()}
        compared.append(Comparison(values, column, whole, direct))
    plan = Plan(**stored["plan"]) if stored.get("plan") else None
    earlier = stored.get("previous")
    previous = _with_rates(Version(**earlier), _estimate) if earlier else None
    return Review(stored["studies"], tuple(groups), settings, tuple(compared), plan, previous)  # type: ignore[arg-type]


def _with_rates(version: Version, convert: Callable[[Any], object]) -> Version:
    found = [{**each, **{m: convert(each[m]) for m in MARGINS}} for each in version.findings]
    return replace(version, findings=found)


def _estimate(parts: Stored) -> Estimate:
    numbers = {name: value for name, value in parts.items() if name != "undetermined"}
    return Estimate(**numbers).without(parts.get("undetermined", ()))
