"""A result's numbers by key, and whose they are: of which study, group, stage or prevalence."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pydta.data.studies import Studies
from pydta.document.numbers import Number, join
from pydta.models.result import Result
from pydta.parity.ends import glossary
from pydta.parity.ends.same_rows import plain

_SHORTEST_CUT = 12
_ENDS = ("estimate", "lower", "upper")
# The fields of a record in the JSON that say whose numbers it holds.
_NAMING = {"study", "group", "level", "reference", "evidence", "truth", "result", "stage", "kind"}
_NAMING |= {"outcome", "way", "subgroup", "covariate", "assumption", "at", "threshold"}
_BY_STUDY = ("per_study", "empirical_bayes", "diagnostics", "study_estimates", "studies")
# The first point's numbers also stand at the top of the JSON.
_OF_FIRST_POINT = {*glossary.MEASURES, "heterogeneity", "per_1000", "predictive_values", "evidence"}
# These words say which of two names in one row is which.
_MARKED = {"truth": r"^true (.+)", "reference": r" against (.+)"}
_BETWEEN = re.compile(r"[,;:] | = | against | at |[()]|^(?:true|at|for) |\.$")
_PREVALENCE = re.compile(r"(?:^|prevalence (?:of )?)(\d+(?:\.\d+)?)%(?=$|[.,:)])")


class Labels(NamedTuple):
    """What a number stands under: its row's and column's labels, and any caption or heading."""

    near: Sequence[str]
    far: Sequence[str] = ()


class Name(NamedTuple):
    field: str
    own: frozenset[str]
    everyone: frozenset[str]


class Facts:
    """`numbers` are those that a cross-check compares with R, under their keys."""

    def __init__(self, result: Result, numbers: Iterable[Number]) -> None:
        content = result.to_dict()
        self.level = float(result.settings.get("each", result.settings).get("level", 0.95))
        self.values: dict[str, float] = {}
        self._printed_as = _printed_as(result.settings.get("labels") or {})
        self._names: dict[str, list[Name]] = {}
        self._words: dict[str, str] = {}
        self.texts: dict[str, str] = {}
        self._has_points = len(content.get("points") or ()) > 1 and "at" in content
        self._kinds = [
            frozenset(map(plain, content.get(name) or ())) for name in ("stages", "params")
        ]
        self._collect(content, "")
        # The user's own words, such as a test called "Specificity panel", are no labels.
        self._of_user: set[str] = set()
        if isinstance(studies := getattr(result, "studies", None), Studies):
            labels = studies.labels
            self._of_user = {plain(str(cell)) for cell in studies.to_frame().to_numpy().flat}
            # The tables of a paired study share one weight.
            for name in (*_BY_STUDY, *([] if result.settings.get("paired") else ["weights"])):
                self._records(name, [{"study": label} for label in labels])
        found: list[tuple[str, dict[str, float]]] = []
        latest: dict[str, dict[str, float]] = {}
        for key, value, _ in numbers:
            self.values.setdefault(key, value)
            stem, _, end = key.rpartition(".")
            if end in _ENDS:
                if end in latest.get(stem, _ENDS):
                    latest[stem] = {}
                    found.append((stem, latest[stem]))
                latest[stem][end] = value
        self._stems = [stem for stem, _ in found]
        self._intervals = np.array(
            [[own.get(end, np.nan) for end in _ENDS] for _, own in found]
        ).reshape(-1, 3)

    def estimates_near(self, values: Sequence[float], slack: Sequence[float]) -> list[str]:
        """The keys, without their last part, of the estimates with these values and limits."""
        own = self._intervals[:, : len(values)]
        # The JSON has no infinity.
        unbounded = np.isinf(values) & ~np.isfinite(own)
        with np.errstate(invalid="ignore"):
            close = (np.abs(own - values) <= slack) | unbounded
        return [self._stems[row] for row in np.flatnonzero(close.all(axis=1))]

    def allows_area(self, area: float, slack: float) -> bool:
        """Whether it is a c-statistic, which has no limits, or the result has no area to match."""
        known = [value for key, value in self.values.items() if ".c_with" in key]
        has_areas = known or any("auc" in key for key in self.values)
        return not has_areas or any(abs(value - area) <= slack for value in known)

    def pairs(self, first: str, second: str) -> Iterator[tuple[str, float, float]]:
        """The estimates of two measures wherever one key, which is given first, has both."""
        for key, value in self.values.items():
            head, found, tail = key.rpartition(first)
            if found and tail == ".estimate" and head[-1:] in ("", "."):
                yield head.removesuffix("."), value, self.values.get(head + second + tail, np.nan)

    def judge(self, labels: Labels, key: str) -> tuple[bool, str]:
        """Whether a label is known to fit the key; and how one contradicts it, if any does."""
        names = list(self._names_of(key))
        words = [self._words.get(prefix, "") for prefix in _prefixes(key)]
        own = (
            text for text in labels.near if plain(text.rpartition(" = ")[2]) not in self._of_user
        )
        said = frozenset().union(*map(glossary.of_label, own))
        meant = glossary.of_key(key).union(*map(glossary.of_key, filter(None, words)))
        near, far = ([plain(text).removesuffix("§") for text in texts] for texts in labels)
        wrong = (
            glossary.contradiction(said, meant)
            or next(filter(None, (_other_name(name, near, far) for name in names)), "")
            or self._other_prevalence(key, [*near, *far])
        )
        named = any(_mentions(name.own, near) for name in names)
        return bool(said & meant) or named, wrong

    def _collect(self, value: object, key: str) -> None:
        if isinstance(value, Mapping):
            for name, item in value.items():
                self._collect(item, join(key, name))
        elif isinstance(value, str):
            self.texts[key] = value
        elif isinstance(value, list) and all(isinstance(item, Mapping) for item in value):
            self._records(key, value)
            for index, item in enumerate(value):
                self._collect(item, join(key, index))

    def _records(self, key: str, records: Sequence[Mapping[str, object]]) -> None:
        each = [dict(self._naming(record)) for record in records]
        fields = {field for own in each for field in own}
        everyone = {f: frozenset().union(*(own.get(f, ()) for own in each)) for f in fields}
        for index, (own, record) in enumerate(zip(each, records, strict=True)):
            self._names[join(key, index)] = [
                Name(f, names, everyone[f]) for f, names in own.items()
            ]
            words = (record.get(name) for name in ("measure", "margin", "term", "scale", "kind"))
            self._words[join(key, index)] = " ".join(w for w in words if isinstance(w, str))

    def _naming(self, record: Mapping[str, object]) -> Iterator[tuple[str, frozenset[str]]]:
        for field, value in record.items():
            is_group = field in ("values", "at") and isinstance(value, Mapping)
            found = value.items() if is_group and isinstance(value, Mapping) else [(field, value)]
            for name, level in found if is_group or field in _NAMING else ():
                if isinstance(level, str | int | float) and level != "":
                    text = plain(f"{level:g}" if isinstance(level, float) else str(level))
                    yield (
                        f"{field}.{name}" if is_group else field,
                        frozenset({text, *self._printed_as.get(text, ())}),
                    )

    def _names_of(self, key: str) -> Iterator[Name]:
        for prefix in _prefixes(key):
            yield from self._names.get(prefix, ())
        parts = key.split(".")
        if self._has_points and parts[0] in _OF_FIRST_POINT:
            yield from self._names["points.0"]
        # A covariance has two names, and a whole number in a key is a position.
        named = [plain(part) for part in parts if not part.isdecimal()]
        for kind in self._kinds if len(parts) > 1 and not key.startswith("cov_") else ():
            yield from (Name("", frozenset([part]), kind) for part in named if part in kind)

    def _other_prevalence(self, key: str, texts: Sequence[str]) -> str:
        if not re.search(
            r"(per_1000|predictive_values|findings)\.\d+\.(count|[TF][PN]|[pn]pv|negative)", key
        ):
            return ""
        own = self.values.get(re.sub(r"(\.\d+)\.\D+$", r"\1.prevalence", key), np.nan)
        for text in texts:
            if stated := _PREVALENCE.findall(text):
                slack = 0.501 * 10.0 ** -len(stated[0].partition(".")[2])
                far = all(abs(float(each) - 100 * own) > slack for each in stated)
                return f"the label says {stated[0]}%, but the prevalence is {own:g}" if far else ""
        return ""


def _printed_as(labels: Mapping[str, str]) -> dict[str, list[str]]:
    """The user's own words for each value."""
    found: dict[str, list[str]] = {}
    for key, text in labels.items():
        for value in {str(key), str(key).partition("=")[2]}:
            found.setdefault(plain(value), []).append(plain(text))
    return found


def _prefixes(key: str) -> list[str]:
    parts = key.split(".")
    return [".".join(parts[: end + 1]) for end, part in enumerate(parts) if part.isdecimal()]


def _mentions(names: Iterable[str], texts: Sequence[str]) -> bool:
    """A figure cuts a long name short, and `plain` writes its ellipsis as two full stops."""
    return any(
        (name in text and re.search(rf"(?<![\w/+-]){re.escape(name)}(?![\w/+-])", text))
        or (".." in text and name[:_SHORTEST_CUT] in text)
        for name in names
        for text in texts
    )


def _other_name(name: Name, near: Sequence[str], far: Sequence[str]) -> str:
    """Says so if a label is another's name, and none has the number's own."""
    marked = (re.search(_MARKED[name.field], text) for text in near if name.field in _MARKED)
    others = {found[1] for found in marked if found} & name.everyone - name.own
    if not others and not _mentions(name.own, near):
        # A name that is part of a key, such as a coefficient's, may be written out in words.
        phrases = [p for text in near for p in _BETWEEN.split(text)] if name.field else []
        others = {*near, *map(str.strip, phrases)} & name.everyone
        if not others and not _mentions(name.own, far):
            stated = (re.findall(r" = ([^,;]+)", text) for text in far)
            others = {level for found in stated for level in found} & name.everyone
    return f"the label names {min(others)}, but the number is of {min(name.own)}" if others else ""
