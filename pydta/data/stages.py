"""The order of stages, and which test result is right for each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pydta.arrays import Array, frozen
from pydta.data.cells import as_text, fold
from pydta.data.names import key, listing
from pydta.errors import InputError

MOST_STAGES = 20
Rank = tuple[str, float, str]

_ROMAN = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x")
_NUMBERED = re.compile(r"([^\W\d][^\d<>≤≥]*?)?[ _-]?(\d+(?:\.\d+)?) ?([a-z]{0,3}\d?)")
_IN_ROMAN = re.compile(r"(?:(?:stage|grade|figo)[ _-]?)?(i{1,3}|iv|vi{0,3}|ix) ?([a-d]?\d?)")
_LETTERED = re.compile(r"(?:(?:stage|grade|class|dukes'?)[ _-]?)?([a-e])")
_TOTAL = re.compile(r"(grand)?totals?|sum|overall|pooled|all(studies)?")
_EARLY = re.compile(r"y?[cpu]?t(a|is)")
_WORDS = {
    "binary": (
        "negative|neg|-|healthy|no[nt]?[- ]?diseased|benign|absent|normal|false|no|controls?",
        r"positive|pos|\+|diseased?|malignant|present|abnormal|true|yes|cases?",
    ),
    "degree": ("none", "low|mild|early", "moderate|intermediate|medium", "high|severe|advanced"),
}
_UNSTAGED = re.compile(
    r"(non?|not|un|in)[- _]?(evalu|assess|diagnos|interpret|stag|determin|conclu|classif|valid).*"
    r"|equivocal|unclear|failed|y?[cpu]?[tnm]x"
)


@dataclass(frozen=True, eq=False)
class Scale:
    """True stages and test results, both from lowest to highest.

    `side`, (results, stages), is -1 where the result understages, 0 where it is correct and 1
    where it overstages. It is NaN for a result that is no stage, such as "non-evaluable", and
    throughout if the test has a scale of its own. `graded` marks the results that have an order.
    """

    stages: tuple[str, ...]
    results: tuple[str, ...]
    side: Array
    graded: Array

    @property
    def matched(self) -> bool:
        return not np.isnan(self.side).all()

    def stage(self, label: object) -> int:
        return _position(label, self.stages, "true stage")

    def result(self, label: object) -> int:
        return _position(label, self.results, "test result")


def spelling(label: object) -> str:
    """What "T 2" and "t2" share."""
    return fold(as_text(label)).replace(" ", "")


def rank(label: str, among: Sequence[str] = ()) -> Rank | None:
    """The kind of scale and the place on it; "pT3a" and "uT3a" share both."""
    text = fold(label)
    if found := _EARLY.fullmatch(text):
        return "t", 0.5, found[1]
    if found := _LETTERED.fullmatch(text):
        return "letter", ord(found[1]), ""
    if found := _IN_ROMAN.fullmatch(text):
        return "", _ROMAN.index(found[1]) + 1, found[2]
    if found := _NUMBERED.fullmatch(text):
        prefix = re.sub(r"^(y?[cpu](?=[tnm]$)|stage$|grade$)", "", (found[1] or "").strip())
        return prefix, float(found[2]), found[3]
    for kind, places in _WORDS.items():
        for place, words in enumerate(places):
            if re.fullmatch(words, text):
                return kind, place, ""
    others = {fold(other) for other in among}
    for denial in ("no ", "non-", "not "):
        if denial + text in others:
            return "binary", 1, ""
        if text.startswith(denial) and text.removeprefix(denial) in others:
            return "binary", 0, ""
    return None


def is_unstaged(label: str) -> bool:
    return _UNSTAGED.fullmatch(fold(label)) is not None


def is_total(label: str) -> bool:
    return _TOTAL.fullmatch(key(label)) is not None


def natural_order(labels: Sequence[str]) -> list[str] | None:
    """Sorted by what the labels say, if they all say it on one scale."""
    ranks = {label: rank(label, labels) for label in labels}
    known = {label: found for label, found in ranks.items() if found}
    if len(set(known.values())) < len(ranks) or len({kind for kind, *_ in known.values()}) > 1:
        return None
    return sorted(known, key=known.__getitem__)


def given_order(labels: Sequence[object], option: str) -> list[str]:
    texts = [] if isinstance(labels, str) or not np.iterable(labels) else list(map(as_text, labels))
    if len(texts) < 2 or not all(texts) or len(set(map(spelling, texts))) < len(texts):
        raise InputError(f"{option} must list two or more different names; got {labels!r}.")
    return texts


def scale_of(stages: Sequence[str], results: Sequence[str], paired: bool) -> Scale:
    """Both lists are in order. `paired` lets equally many results stand for the stages in turn."""
    for name, labels in (("true stages", stages), ("test results", results)):
        if not 2 <= len(labels) <= MOST_STAGES:
            raise InputError(
                f"The model takes 2 to {MOST_STAGES} {name}, and there "
                f"{'is' if len(labels) == 1 else 'are'} {len(labels):,}: {listing(labels, 8)}. "
                "Check the column, or merge stages."
            )
    place = _places(stages, results)
    graded = np.array([not is_unstaged(label) for label in results])
    if np.isnan(place).all() and paired and graded.sum() == len(stages):
        place[graded] = np.arange(len(stages))
    if not np.isnan(place).all():
        graded = ~np.isnan(place)
    side = np.sign(place[:, None] - np.arange(len(stages)))
    return Scale(tuple(stages), tuple(results), frozen(side), frozen(graded, bool))


def _places(stages: Sequence[str], results: Sequence[str]) -> Array:
    """Each result's position among the stages; halfway for one that lies between or beyond."""
    names = {spelling(label): index for index, label in enumerate(stages)}
    place = np.array([names.get(spelling(label), np.nan) for label in results])
    order = natural_order(stages)
    if order is None or list(stages) not in (order, order[::-1]):
        return place
    ranks = [found for label in stages if (found := rank(label, stages))]
    kind = ranks[0][0]
    for index, label in enumerate(results):
        own = rank(label, results)
        if own is None or not np.isnan(place[index]):
            continue
        # A 0 or 1 stands for a negative or a positive.
        binary = {own[0], kind} == {"", "binary"} and all(
            (rank(each, labels) or ("", 0))[1] <= 1
            for labels in (stages, results)
            for each in labels
        )
        if own[0] == kind or binary:
            at = sum((r[1:] < own[1:]) + (r[1:] == own[1:]) / 2 for r in ranks) - 0.5
            place[index] = at if list(stages) == order else len(stages) - 1 - at
    # Scores of 1 to 5 against a truth of 0 and 1 are not stages, though a label coincides.
    exact, beyond = (place % 1 == 0).sum(), (place % 1 == 0.5).sum()
    return place if exact >= max(2, beyond) else np.full(len(results), np.nan)


def _position(label: object, labels: Sequence[str], kind: str) -> int:
    spellings = [spelling(each) for each in labels]
    if spelling(label) not in spellings:
        raise InputError(f"There is no {kind} {label!r}. They are {listing(labels)}.")
    return spellings.index(spelling(label))
