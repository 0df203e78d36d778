"""The authors' GRADE judgements, and the certainty that follows from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pydta.choices import CovariateValues, Settings
from pydta.errors import InputError
from pydta.measures.moments import MARGINS
from pydta.models.reviews.labels import for_groups

DOMAINS = ("risk_of_bias", "indirectness", "inconsistency", "imprecision", "publication_bias")
CERTAINTIES = ("High", "Moderate", "Low", "Very low")
_CONCERNS = ("Not serious", "Serious", "Very serious", "Extremely serious")


class Judgement(NamedTuple):
    """`rating` is 0, or the levels that certainty is lowered by, as a negative number."""

    rating: int
    reason: str = ""


@dataclass(frozen=True)
class Rating:
    """The judgements of one margin of one group, by domain. With none, it is not rated."""

    judgements: Mapping[str, Judgement]

    @property
    def certainty(self) -> str:
        """Studies of accuracy start as high."""
        down = -sum(each.rating for each in self.judgements.values())
        return CERTAINTIES[min(down, len(CERTAINTIES) - 1)] if self.judgements else ""

    def word(self, domain: str) -> str:
        if domain not in self.judgements:
            return "Not rated down" if self.judgements else ""
        rating = self.judgements[domain].rating
        if domain == "publication_bias":
            return "Strongly suspected" if rating else "Undetected"
        return _CONCERNS[-rating]


def ratings(grade: Settings | None, groups: Sequence[CovariateValues]) -> list[dict[str, Rating]]:
    """Each group's, by margin. A more specific entry replaces a more general one."""
    shared = {key: value for key, value in (grade or {}).items() if key in (*DOMAINS, *MARGINS)}
    named = {
        key: _by_margin(value, f"grade.{key}")
        for key, value in (grade or {}).items()
        if key not in shared
    }
    found = []
    for own in for_groups("grade", named, groups):
        entries = [_by_margin(shared, "grade"), *own]
        merged = {m: {d: j for entry in entries for d, j in entry[m].items()} for m in MARGINS}
        found.append({margin: Rating(judgements) for margin, judgements in merged.items()})
    return found


def _by_margin(entry: object, place: str) -> dict[str, dict[str, Judgement]]:
    if not isinstance(entry, Mapping):
        raise InputError(f"{place} must hold the domains {', '.join(DOMAINS)}; got {entry!r}.")
    both = _judgements({key: value for key, value in entry.items() if key not in MARGINS}, place)
    return {m: both | _judgements(entry.get(m, {}), f"{place}.{m}") for m in MARGINS}


def _judgements(entry: object, place: str) -> dict[str, Judgement]:
    unknown = entry.keys() - set(DOMAINS) if isinstance(entry, Mapping) else [entry]
    for key in unknown:
        raise InputError(f"{place} has {key!r}. GRADE's domains are {', '.join(DOMAINS)}.")
    assert isinstance(entry, Mapping)
    return {domain: _judgement(value, f"{place}.{domain}") for domain, value in entry.items()}


def _judgement(value: object, place: str) -> Judgement:
    parts = dict(value) if isinstance(value, Mapping) else {"rating": value}
    rating, reason = parts.pop("rating", None), parts.pop("reason", "")
    if parts or type(rating) is not int or not -3 <= rating <= 0 or not isinstance(reason, str):
        raise InputError(
            f'{place} must be 0, -1, -2 or -3, or like {{rating = -1, reason = "..."}}; '
            f"got {value!r}."
        )
    return Judgement(rating, reason)
