"""Participants' markers as tables at common cut-offs, which can join other studies' tables."""

from typing import Any

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.choices import Direction
from pydta.data.cells import fold
from pydta.data.names import listing
from pydta.data.origin import derived
from pydta.data.studies import Studies
from pydta.data.tables_at import Markers
from pydta.data.typed_thresholds import read_thresholds
from pydta.errors import InputError, check_whole
from pydta.models.thresholds.data import ThresholdTables

# Forty cells keep nearly all the information on a location and a scale. Many studies get fewer.
_MOST_CUTOFFS, _FEWEST_CUTOFFS, _TABLES = 39, 9, 800


def marker_tables(markers: Markers, cutoffs: Any, direction: Direction, transform: str) -> Studies:
    """`cutoffs` lists the thresholds, or says how many to take at most."""
    if not pd.api.types.is_list_like(cutoffs):
        if cutoffs is None:
            cutoffs = int(np.clip(_TABLES // len(markers.labels), _FEWEST_CUTOFFS, _MOST_CUTOFFS))
        check_whole("cutoffs", cutoffs, 1, 1_000)
        cutoffs = _spread_cutoffs(markers, cutoffs, direction, transform in ("log", "box-cox"))
    tables = markers.tables(cutoffs, direction, markers.table.source)
    count = len(tables) // len(markers.labels)
    return tables.with_notes(
        f"The {len(markers.values):,} participants were counted at {count} common thresholds."
    )


def with_tables(own: Studies, tables: ThresholdTables, prespecified: str | None) -> Studies:
    """Joined with studies that give tables, keeping `prespecified` and the columns in both."""
    others = tables.studies
    if both := set(map(fold, own.labels)) & set(map(fold, others.labels)):
        named = listing(dict.fromkeys(label for label in others.labels if fold(label) in both), 5)
        raise InputError(f"{named}: given both as participants and as tables. Keep one form.")
    frame = others.to_frame()
    frame["threshold"] = read_thresholds(frame.pop(tables.column).tolist()).values
    ours = own.to_frame().assign(**({prespecified: "yes"} if prespecified else {}))
    joined = pd.concat([ours, frame], join="inner", ignore_index=True)
    columns = joined.iloc[:, 5:]
    source = derived(own.source, name=f"{own.source} and {others.source}")
    labels, counts = (*own.labels, *others.labels), np.vstack([own.counts, others.counts])
    return Studies(labels, counts, (*own.notes, *others.notes), source, columns, tuple(columns))


def _spread_cutoffs(markers: Markers, most: int, direction: Direction, logarithmic: bool) -> Array:
    """Observed values: all that divide the rows, or quantiles with both groups weighted alike."""
    values, name = markers.values, markers.names["marker"]
    if logarithmic and (values < 0).any():
        problem = 'is negative, so it has no logarithm. Use transform="identity"'
        markers.table.refuse(int((values < 0).argmax()), name, problem)
    distinct = np.unique(values)
    usable = distinct[1:] if direction == "higher" else distinct[:-1]
    usable = usable[np.isfinite(usable) & ((usable > 0) | (not logarithmic))]
    if not len(usable):
        raise InputError(f"{markers.table.source}: {name!r} has no value that divides the rows.")
    if len(usable) <= most:
        return usable
    order = np.argsort(values)
    sizes = np.bincount(markers.diseased)
    # Whole weights, so that rounding does not move a quantile with the order of the rows.
    running = np.cumsum((sizes.sum() - sizes + (sizes == sizes.sum()))[1 * markers.diseased[order]])
    places = np.searchsorted(running * (most + 1), running[-1] * np.arange(1, most + 1))
    return np.unique(values[order][places].clip(usable[0], usable[-1]))
