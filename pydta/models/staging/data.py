"""Checked tables of test result against true stage, one a study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, get_args

import numpy as np
import pandas as pd

from pydta.arrays import Array, frozen
from pydta.choices import FirstInName
from pydta.data.account import Account
from pydta.data.model_frame import merge_spellings
from pydta.data.names import is_total, listing
from pydta.data.origin import after_take, read_by
from pydta.data.pooling import Pooled, total_notes
from pydta.data.reading import Data, open_table
from pydta.data.rules import switch, where_option
from pydta.data.stages import (
    MOST_STAGES,
    Scale,
    given_order,
    is_unstaged,
    natural_order,
    scale_of,
    spelling,
)
from pydta.data.table import MAX_COUNT, unique_names
from pydta.data.totals import TOTAL, named_totals
from pydta.errors import InputError, check_choice
from pydta.models.staging.long_layout import Columns, cell_rows
from pydta.models.staging.stage_matching import check_scale, coarsest, is_covered, recoded
from pydta.models.staging.wide_layout import flatten

MOST_STUDIES = 1_000
# Labels from lowest to highest, or the stage that each label stands for.
Order = Sequence[object] | Mapping[Any, object] | None


@dataclass(frozen=True, eq=False, repr=False)
class StagingTables:
    """`counts` is (studies, results, true stages). `covariates` has one row a study."""

    labels: tuple[str, ...]
    scale: Scale
    counts: Array
    notes: tuple[str, ...]
    source: str
    _covariates: pd.DataFrame
    # Each study's first row in the source, for messages.
    _rows: tuple[int, ...] = ()
    _account: Account | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"<{len(self)} staging tables of {self.counts.sum():,} participants>"

    @property
    def covariates(self) -> pd.DataFrame:
        """The other columns that are constant within every study."""
        return self._covariates.copy()

    @property
    def account(self) -> Account:
        """What became of every column, row and participant of the file."""
        if self._account is not None:
            return self._account
        numbers = np.array(self._rows or range(1, len(self) + 1))
        return Account.opening(self.source, {}, numbers, self.counts.sum(axis=(1, 2)), self.labels)

    def without(self, reasons: Mapping[str, Array], note: str | None = None) -> "StagingTables":
        """Leave out the studies under each mask, for that reason."""
        lost = np.logical_or.reduce([np.zeros(len(self), dtype=bool), *reasons.values()])
        return replace(self, _account=self.account.leaving_out(reasons)).take(~lost, note)

    def take(self, keep: Any, note: str | None = None) -> "StagingTables":
        return replace(
            self,
            labels=tuple(np.array(self.labels, dtype=object)[keep]),
            counts=frozen(self.counts[keep], np.int64),
            notes=(*self.notes, note) if note else self.notes,
            source=after_take(self.source, keep, len(self)),
            _rows=tuple(np.array(self._rows)[keep].tolist()) if self._rows else (),
            _account=self.account.take(keep, len(self)),
            _covariates=self._covariates.iloc[keep].reset_index(drop=True),
        )

    def to_frame(self) -> pd.DataFrame:
        """One row a cell: study, truth, result, n and the covariates."""
        scale = self.scale
        study, truth, result = np.indices(self.counts.swapaxes(1, 2).shape).reshape(3, -1)
        cells = {
            "study": np.array(self.labels, dtype=object)[study],
            "truth": pd.Categorical.from_codes(truth, pd.Index(scale.stages), ordered=True),
            "result": pd.Categorical.from_codes(result, pd.Index(scale.results), ordered=True),
            "n": self.counts[study, result, truth],
        }
        others = self._covariates.iloc[study].reset_index(drop=True)
        frame = pd.concat([pd.DataFrame(cells), others], axis=1)
        return frame.set_axis(unique_names(frame.columns), axis=1)


def read_staging(
    data: Data,
    *,
    study: str | None = None,
    truth: str | None = None,
    result: str | None = None,
    count: str | bool | None = None,
    stages: Order = None,
    results: Order = None,
    first: FirstInName | None = None,
    pool: bool = False,
    where: Mapping[str, object] | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str | None] | None = None,
    rounding: None = None,
    ignore: Sequence[str] | None = None,
    assume: Mapping[str, bool] | None = None,
) -> StagingTables:
    """Read counts or participants from a file, a DataFrame or an array.

    Parameters:
        data, study, truth, result, count, stages, results, first, pool: As in `pydta.staging`.
        where, sheet, encoding, columns, rounding, ignore, assume: As in `pydta.read`.

    Returns:
        Each study's table of results against true stages.
    """
    if first is not None:
        check_choice("first", first, get_args(FirstInName))
    orders = {"stages": stages, "results": results}
    given = [
        None if isinstance(o, Mapping | None) else given_order(o, n) for n, o in orders.items()
    ]
    roles, original = Columns(study, truth, result, count), data
    if isinstance(data, np.ndarray | list | tuple):
        data, given = _from_array(data, *given)
    if isinstance(data, pd.DataFrame) and data.columns.nlevels > 1:
        data = flatten(data)
    reading: dict[str, object] = {
        "sheet": sheet,
        "encoding": encoding,
        "columns": columns,
        "rounding": rounding,
    }
    reading |= {"ignore": ignore, "assume": assume}
    # Rows are chosen later, since a second row of column names must stay until it is read.
    data = open_table(data, roles.is_header, **reading)
    rows = cell_rows(data, roles, first, pool, where)
    cells, notes, source = rows.cells, list(rows.notes), data.source
    labels = rows.labels
    if len(labels) > MOST_STUDIES:
        raise InputError(f"{source} has {len(labels):,} studies; the limit is {MOST_STUDIES:,}.")

    declared = list(rows.declared)
    for index, (axis, order) in enumerate(zip(("truth", "result"), orders.values(), strict=True)):
        mapping = order if isinstance(order, Mapping) else {}
        if order is None and cells[axis].nunique() <= 2 * MOST_STAGES:
            mapping = coarsest(cells, axis)
        if mapping:
            cells, declared[index] = recoded(cells, axis, mapping, notes), None
    stage_order = _order(cells, "truth", given[0] or declared[0], [], source, notes)
    result_order = _order(cells, "result", given[1] or declared[1], stage_order, source, notes)
    scale = scale_of(stage_order, result_order, paired=given[1] is not None)
    notes += check_scale(scale, list(cells["result"].unique()), source, results is not None)
    counts = np.zeros((len(labels), len(result_order), len(stage_order)), dtype=np.int64)
    at = []
    for axis, find in (("result", scale.result), ("truth", scale.stage)):
        codes, texts = pd.factorize(cells[axis])
        at.append(np.array([find(text) for text in texts])[codes])
    np.add.at(counts, (cells["study"].to_numpy(), *at), cells["n"].to_numpy(dtype=np.int64))
    options = {"study": study, "truth": truth, "result": result, "count": count, **orders}
    more = {"first": first, "pool": pool, "where": where, **reading}
    first_rows = tuple(cells.groupby("study")["row"].min().tolist())
    tables = StagingTables(
        labels,
        scale,
        frozen(counts, np.int64),
        tuple(notes),
        source,
        rows.covariates,
        first_rows,
        rows.account,
    )
    source = read_by("pydta.read_staging", source, original, **options, **more)
    return replace(_without_totals(_without_empty(tables)), source=source)


def _from_array(
    data: Data, stages: list[str] | None, results: list[str] | None
) -> tuple[pd.DataFrame, list[list[str] | None]]:
    try:
        counts = np.asarray(data, dtype=float)
    except (TypeError, ValueError):
        counts = np.zeros(0)
    if counts.ndim != 3 or max(counts.shape[1:]) > MOST_STAGES or len(counts) > MOST_STUDIES:
        raise InputError(
            "An array must hold counts shaped (studies, test results, true stages), for at most "
            f"{MOST_STUDIES:,} studies and {MOST_STAGES} stages."
        )
    if (wrong := ~((counts >= 0) & (counts <= MAX_COUNT) & (counts == np.rint(counts)))).any():
        place = np.argwhere(wrong)[0].tolist()
        raise InputError(f"The array at {place}: {counts[wrong][0]:g} is not a count from 0 up.")
    _, height, width = counts.shape
    stages = stages or [str(i + 1) for i in range(width)]
    results = results or (stages if height == width else [f"result {i + 1}" for i in range(height)])
    if (len(results), len(stages)) != (height, width):
        raise InputError(
            f"The array has {height} results and {width} true stages, but {len(results)} and "
            f"{len(stages)} are named."
        )
    study, result, truth = np.indices(counts.shape).reshape(3, -1)
    cells = {
        "study": [f"Study {i + 1}" for i in study],
        "truth": np.array(stages)[truth],
        "result": np.array(results)[result],
        "n": counts.ravel(),
    }
    return pd.DataFrame(cells), [stages, results]


def _order(
    cells: pd.DataFrame,
    axis: str,
    given: list[str] | None,
    stages: list[str],
    source: str,
    notes: list[str],
) -> list[str]:
    """From lowest to highest. `stages` is empty while the true stages themselves are ordered."""
    option = "results" if stages else "stages"
    codes, labels, said = merge_spellings(cells[axis], axis, same=spelling)
    notes += said
    seen = list(labels)
    if given is not None:
        known = set(map(spelling, given))
        if lacking := [text for text in seen if spelling(text) not in known]:
            row = cells["row"][cells[axis] == lacking[0]].iloc[0]
            raise InputError(f"{source}, row {row}: {lacking[0]!r} is not among {option}. Add it.")
        return given
    if totals := list(filter(is_total, seen)):
        row = cells["row"][cells[axis] == totals[0]].iloc[0]
        raise InputError(f"{source}, row {row}: {totals[0]!r} is a total, not a stage. Delete it.")
    if len(seen) > MOST_STAGES:
        return seen
    if not stages and (vague := list(filter(is_unstaged, seen))):
        raise InputError(
            f"{source}: the true stage {vague[0]!r} has no place in the order. Leave those rows "
            "out with where= (--where), or place it in stages= (--stages)."
        )
    last = sorted(filter(is_unstaged, seen))
    graded = [text for text in seen if text not in last]
    shared = [text for text in stages if spelling(text) in set(map(spelling, seen))]
    if shared and len(shared) == len(graded):
        return stages + last
    # A stage that the test never gave is a row of empty cells.
    unused = [text for text in stages if text not in shared] if len(shared) > 1 else []
    unused = [text for text in unused if not is_covered(text, graded)]
    if order := natural_order(graded + unused):
        backwards = len(stages) > 1 and natural_order(stages) == stages[::-1]
        return order[:: -1 if backwards else 1] + last
    if len(shared) == len(stages) > 0:
        others = sorted(t for t in graded if spelling(t) not in set(map(spelling, stages)))
        notes.append(
            f"Counted as giving no stage: {listing(others)}. To rank it, "
            "list it in results= (--results)."
        )
        return stages + others + last
    order = _listed_order(cells.assign(label=np.array(seen, dtype=object)[codes]), axis, graded)
    if order is None:
        raise InputError(
            f"{source}: the order of {listing(graded)} is not clear from their names or rows. "
            f"List them from lowest to highest in {option}= (--{option})."
        )
    notes.append(f"Took the {option} in the order listed, lowest first: {listing(order)}.")
    return order + last


def _listed_order(cells: pd.DataFrame, axis: str, labels: list[str]) -> list[str] | None:
    """The one order in which every study lists the labels, if there is one."""
    within = ["study"] if axis == "truth" else ["study", "truth"]
    listed = cells[cells["label"].isin(labels)].drop_duplicates([*within, "label"])
    steps = listed.assign(before=listed.groupby(within)["label"].shift()).dropna(subset="before")
    earlier = {label: set(steps["before"][steps["label"] == label]) for label in labels}
    try:
        order = list(TopologicalSorter(earlier).static_order())
    except CycleError:
        return None
    return order if all(a in earlier[b] for a, b in zip(order, order[1:], strict=False)) else None


def _without_empty(tables: StagingTables) -> StagingTables:
    if (tables.counts.any(axis=(0, 1))).sum() < 2:
        raise InputError(f"{tables.source} needs participants in at least two true stages.")
    empty = ~np.any(tables.counts, axis=(1, 2))
    if not empty.any():
        return tables
    named = listing(np.array(tables.labels, dtype=object)[empty])
    return tables.without(
        {"having no participants": empty}, f"Left out for having no participants: {named}."
    )


def _without_totals(tables: StagingTables) -> StagingTables:
    """A "study" that sums others would count their participants twice."""
    if len(tables) == 1 or not tables.account.assume.get("totals", True):
        return tables
    labels, named = np.array(tables.labels, object), np.array([*map(is_total, tables.labels)])
    totals = named_totals(tables.counts.reshape(len(tables), -1), named)
    if len(doubtful := labels[named & ~totals]):
        raise InputError(
            f"{tables.source}: {doubtful[0]!r} looks like a total, but is not the sum of the other "
            f"studies. Leave it out with {where_option(_label_name(tables), '!=', doubtful[0])}; "
            f"if it is a study, give {switch('totals')}."
        )
    if not totals.any():
        return tables
    return tables.without({TOTAL: totals}, f"Left out for {TOTAL}: {listing(labels[totals])}.")


def pooling_notes(tables: StagingTables) -> tuple[str, ...]:
    """Refuse a study that is the sum of others; where that may be chance, say so."""
    counts, frame = tables.counts.reshape(len(tables), -1), tables.covariates
    data = tables.source, tables.labels, counts, frame, list(frame), tables._rows
    return total_notes(Pooled(*data, tables.account.assume, _label_name(tables)))


def _label_name(tables: StagingTables) -> str:
    return next(iter(tables.account.having("study")), "study")
