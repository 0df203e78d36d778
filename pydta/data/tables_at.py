"""From the participant rows of several studies to their 2x2 tables, at one threshold or many."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.choices import Direction
from pydta.data import subjects
from pydta.data.frequencies import Count, one_row_each
from pydta.data.names import listing
from pydta.data.origin import read_by
from pydta.data.outcomes import dichotomise, either_name
from pydta.data.participants import study_constants
from pydta.data.reading import Data, Reading, to_read
from pydta.data.studies import MAX_STUDIES, Studies
from pydta.data.table import Table
from pydta.errors import InputError


@dataclass(frozen=True, eq=False)
class Markers:
    """The complete rows of `table`. `study` numbers each row's study in `labels`."""

    table: Table
    names: dict[str, str]
    labels: tuple[str, ...]
    study: Array
    diseased: Array
    values: Array
    notes: tuple[str, ...]

    @classmethod
    def read(
        cls,
        data: Data,
        study: str,
        truth: str,
        marker: str,
        positive: object,
        count: Count,
    ) -> "Markers":
        if any(value is None for value in (data, study, truth, marker)):
            raise InputError("Give the data, and the names of its study, truth and marker columns.")
        roles = {"truth": truth, "study": study, "marker": marker}
        table, names = subjects.subject_table(data, roles, count)
        table = one_row_each(table)
        ill = subjects.status(table, names["truth"], positive)
        values, coding = subjects.marker_values(table, names["marker"])
        codes, labels, spelling = subjects.group_codes(table, names["study"])
        if len(labels) > MAX_STUDIES:
            raise InputError(f"{table.source} has more than the limit of {MAX_STUDIES:,} studies.")
        gaps = np.isnan(ill), codes < 0, np.isnan(values)
        keep, lost = subjects.complete_rows(
            table, absent := dict(zip(names.values(), gaps, strict=True))
        )
        used, codes = np.unique(codes[keep], return_inverse=True)
        named, notes = np.array(labels, dtype=object), (*coding, *spelling, *lost)
        if len(used) < len(labels):
            notes += (
                f"Left out the studies with no complete row: {listing(np.delete(named, used))}.",
            )
        table = replace(table.without(subjects.lacking(absent)), source=table.source)
        return cls(table, names, tuple(named[used]), codes, ill[keep] == 1, values[keep], notes)

    def tables(self, threshold: Any, direction: Direction, source: str) -> Studies:
        """Several thresholds get a column, beside those that are constant within every study."""
        many = pd.api.types.is_list_like(threshold)
        for each in (given := list(threshold) if many else [threshold]):
            dichotomise([], each, direction)
        cutoffs, count = np.unique(np.array(given, dtype=float)), len(self.labels)
        if not 0 < len(cutoffs) * count <= MAX_STUDIES:
            raise InputError(
                f"Give from 1 to {MAX_STUDIES // count:,} thresholds for these studies."
            )
        cell = np.searchsorted(cutoffs, self.values, "right" if direction == "higher" else "left")
        shape = (2, count, len(cutoffs) + 1)
        place = np.ravel_multi_index((~self.diseased * 1, self.study, cell), shape)
        running = np.bincount(place, minlength=np.prod(shape)).reshape(shape).cumsum(axis=2)
        below, above = running[..., :-1], running[..., -1:] - running[..., :-1]
        counts = np.concatenate([above, below] if direction == "higher" else [below, above])
        study, frame = np.arange(count).repeat(len(cutoffs)), pd.DataFrame()
        if many:
            frame = study_constants(self.table, self.study, [*self.names.values(), "threshold"])
            frame = frame.take(study).reset_index(drop=True)
            frame.insert(0, "threshold", np.tile(cutoffs, count))
        sign = "≥" if direction == "higher" else "≤"
        rule = f"Positive: {self.names['marker']} {sign} {'the threshold' if many else threshold}."
        labels, notes = tuple(self.labels[i] for i in study), (*self.table.notes, rule, *self.notes)
        account = self.table.account.grouped(self.study, len(cutoffs))
        data = labels, counts.reshape(4, -1).T, notes, source, frame, tuple(frame)
        return Studies(*data, _account=account)


def tables_at(
    data: Data,
    *,
    study: str,
    truth: str,
    marker: str,
    threshold: float | Sequence[float] | Array,
    truth_positive: object = None,
    positive: object = None,
    direction: Direction = "higher",
    count: str | bool | None = None,
    **reading: Unpack[Reading],
) -> Studies:
    """Count participants into each study's table at a threshold. In R: `table`.

    Parameters:
        data, study, truth, marker: One row a participant, and the names of its columns.
        threshold: A value, which is itself positive; or a list of them.
        truth_positive, positive: The label of the condition, unless the truth is 0/1 or boolean.
            `positive` means the same.
        direction, count, reading: As in `pydta.roc`.

    Returns:
        Tables for `pydta.bivariate`; or with a list, for `pydta.thresholds`.

    >>> rows = pd.DataFrame({"site": list("aabb"), "ill": [1, 0, 1, 0], "x": [5, 1, 2, 3]})
    >>> tables_at(rows, study="site", truth="ill", marker="x", threshold=3).counts.tolist()
    [[1, 0, 0, 1], [0, 1, 1, 0]]
    """
    positive = either_name(positive, "truth_positive", truth_positive)
    markers = Markers.read(to_read(data, reading), study, truth, marker, positive, count)
    options = {"threshold": threshold, "positive": positive, "direction": direction, "count": count}
    source = read_by(
        "pydta.tables_at", markers.table.source, data, **markers.names, **options, **reading
    )
    return markers.tables(threshold, direction, source)
