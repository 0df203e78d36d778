"""What has changed since an earlier version of a review."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from pydta.choices import CovariateValues, Settings
from pydta.data.cells import fold
from pydta.data.groups import group_name
from pydta.data.studies import Studies

ADDED, REMOVED, CORRECTED = "added", "removed", "counts changed"


@dataclass(frozen=True, eq=False)
class Version:
    """All that a comparison needs of a review: each group's values and studies, and its findings.

    A finding has the position of its `group`, and the cells of its row.
    """

    source: str
    groups: Sequence[tuple[CovariateValues, Studies]]
    findings: Sequence[Settings]


def changed_studies(before: Version, now: Version) -> list[tuple[CovariateValues, str, str]]:
    """The group, the label and the change of each study that was added, removed or corrected."""
    old, new = ({_key(v): (v, studies) for v, studies in each.groups} for each in (before, now))
    found = []
    for key, (values, _) in (new | {k: v for k, v in old.items() if k not in new}).items():
        was, has = (_tables(side[key][1]) if key in side else {} for side in (old, new))
        for name, (label, counts) in (was | has).items():
            if name not in was or name not in has:
                found.append((values, label, ADDED if name in has else REMOVED))
            elif was[name][1] != counts:
                found.append((values, label, CORRECTED))
    return found


def paired_findings(
    before: Version, now: Version
) -> Iterator[tuple[CovariateValues, int | None, Settings, Settings]]:
    """Each finding's group, its position now, and its cells before and now; empty where absent."""

    def keyed(version: Version) -> Mapping[object, tuple[CovariateValues, Settings]]:
        own = ((version.groups[each["group"]][0], each) for each in version.findings)
        return {(_key(values), cells["at"]): (values, cells) for values, cells in own}

    old, new = keyed(before), keyed(now)
    for index, (key, (values, cells)) in enumerate(new.items()):
        yield values, index, old[key][1] if key in old else {}, cells
    yield from ((values, None, cells, {}) for k, (values, cells) in old.items() if k not in new)


def changes_frame(before: Version, now: Version) -> pd.DataFrame:
    rows = [{**v, "study": s, "change": change} for v, s, change in changed_studies(before, now)]
    return pd.DataFrame(rows, columns=[*now.groups[0][0], "study", "change"])


def _key(values: CovariateValues) -> frozenset[tuple[str, str]]:
    return frozenset((fold(column), fold(group_name(level))) for column, level in values.items())


def _tables(studies: Studies) -> dict[str, tuple[str, Counter[tuple[int, ...]]]]:
    found: dict[str, tuple[str, Counter[tuple[int, ...]]]] = {}
    for label, counts in zip(studies.labels, studies.counts.tolist(), strict=True):
        found.setdefault(fold(label), (label, Counter()))[1][tuple(counts)] += 1
    return found
