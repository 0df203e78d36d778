"""A call's studies and options, and each study's effect under meta's conventions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pydta.arrays import Array
from pydta.compat.frames import chosen_rows, counts_of, frame_of, numbers_of, vector
from pydta.compat.meta.effect_sizes import proportion_effect, to_proportion
from pydta.data.formula.terms import r_level_name
from pydta.data.names import listing
from pydta.errors import InputError
from pydta.measures import ratios
from pydta.measures.correction import add_correction

PROPORTIONS = {
    "PLOGIT": "logit",
    "PLN": "log",
    "PRAW": "raw",
    "PAS": "arcsine",
    "PFT": "freeman-tukey",
}
RATIOS = {"RR": "lr_positive", "OR": "dor", "DOR": "dor"}
LOGARITHMS = (*RATIOS, "HR", "IRR", "ROM")


@dataclass(frozen=True)
class Options:
    """The arguments that `metaprop`, `metabin` and `metagen` have besides the data."""

    sm: str
    method: str = "Inverse"
    method_tau: str = "REML"
    method_tau_ci: str | None = None
    method_random_ci: str = "classic"
    adhoc_hakn_ci: str = ""
    method_predict: str = "V"
    method_ci: str = "NAsm"
    method_bias: str | None = None
    incr: float = 0.5
    method_incr: str = "only0"
    allstudies: bool = False
    MH_exact: bool = False
    Q_Cochrane: bool = True
    tau_common: bool = False
    tau_preset: float | None = None
    level: float = 0.95
    level_ma: float = 0.95
    level_predict: float = 0.95
    level_hetstat: float = 0.95
    common: bool = True
    random: bool = True
    prediction: bool = False

    @property
    def control(self) -> str:
        return "single" if self.method_incr == "only0" else "all"

    @np.errstate(over="ignore")
    def natural(self, values: Any, n: ArrayLike) -> Array:
        """From the scale of the analysis. Only "PFT" depends on the size `n`."""
        if self.sm in PROPORTIONS:
            return to_proportion(values, n, PROPORTIONS[self.sm])
        return np.exp(values) if self.sm in LOGARITHMS else np.asarray(values, dtype=float)


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows in the subset. `values` has the counts, or TE and seTE; `frame` all of `data`."""

    labels: Array
    values: Mapping[str, Array]
    excluded: Array
    frame: pd.DataFrame

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Array) -> "Rows":
        values = {name: column[rows] for name, column in self.values.items()}
        return Rows(self.labels[rows], values, self.excluded[rows], self.frame.iloc[rows])

    @property
    def tables(self) -> Array:
        """TP, FP, FN and TN. A proportion's second group is empty."""
        x, n, *second = self.values.values()
        other, size = second or (0 * x, 0 * n)
        return np.column_stack([x, other, n - x, size - other])


class Effects(NamedTuple):
    """NaN where a study has none. `tables` are corrected; `used` marks the studies to pool."""

    y: Array
    v: Array
    used: Array
    tables: Array
    notes: tuple[str, ...]


def read(given: Mapping[str, object], call: Mapping[str, object]) -> Rows:
    """`given` holds TE and seTE, or events and their totals in turn."""
    frame, names = frame_of(call["data"]), list(given)
    length = len(vector(names[0], given[names[0]], frame))
    rows = chosen_rows(call["subset"], frame, length)
    studlab = range(1, length + 1) if call["studlab"] is None else call["studlab"]
    labels = vector("studlab", studlab, frame, length)[rows].map(r_level_name)
    convert = numbers_of if "TE" in given else counts_of
    values = {k: convert(k, vector(k, value, frame, length)[rows]) for k, value in given.items()}
    for first, second in zip(names[::2], names[1::2], strict=True):
        wrong = values[second] < (0 if first == "TE" else values[first])
        if wrong.any():
            fault = f"{first} exceeds {second}, which must be the size of the whole group, such as "
            fault = "seTE is negative" if first == "TE" else f"{fault}TP + FN"
            raise InputError(f"Row {labels.index[wrong][0] + 1}: {fault}.")
    excluded = np.zeros(length, dtype=bool)
    if call["exclude"] is not None:
        excluded = chosen_rows(call["exclude"], frame, length, "exclude")
    kept = (
        frame.reset_index(drop=True) if len(frame) == length else pd.DataFrame(index=range(length))
    )
    found = Rows(labels.to_numpy(dtype=object), values, excluded[rows], kept[rows])
    if call["subgroup"] is None:
        return found
    groups = vector("subgroup", call["subgroup"], frame, length)[rows]
    if groups.isna().any():
        row = groups.index[groups.isna()][0] + 1
        raise InputError(f"Row {row}: subgroup is missing. Give it a level, or use subset.")
    return replace(found, frame=found.frame.assign(**{".subgroup": groups, ".byvar": groups}))


@np.errstate(all="ignore")
def effects_of(rows: Rows, options: Options) -> Effects:
    if "TE" in rows.values:
        y, v = rows.values["TE"], rows.values["seTE"] ** 2
        known = np.isfinite(y + v) & (v > 0)
        notes = _left_out("for a missing value or a standard error of 0", rows, ~known)
        return Effects(y, v, known & ~rows.excluded, np.empty((len(y), 0)), notes)
    raw, is_ratio = rows.tables, options.sm in RATIOS
    known = np.isfinite(raw).all(axis=1) & (raw[:, 0] + raw[:, 2] > 0)
    known &= ratios.has_both_groups(raw) | (not is_ratio)
    notes = _left_out("for a missing count or an empty group", rows, ~known)
    if is_ratio and not options.allstudies:
        defined = ratios.has_ratio(raw, RATIOS[options.sm])
        notes += _left_out("because the ratio is 0/0", rows, known & ~defined)
        known &= defined
    raw = np.where(known[:, None], raw, np.nan)
    tables, zero = add_correction(raw, options.incr, options.control)
    if options.method_incr == "all":
        tables = raw + options.incr * (raw + raw[:, [2, 3, 0, 1]] > 0)
    x, n, added = raw[:, :2].T, (raw[:, :2] + raw[:, 2:]).T, (tables - raw)[:, 0]
    if options.sm in ("RR", "PLN"):
        # The total gains only what the events do, so a study of events only would have no variance.
        logs = np.log((x + added) / (n + added))
        is_full = (x == n).all(axis=0)
        variances = 1 / (x + added * ~is_full) - 1 / (n + added)
        y, v = (logs[0] - logs[1], variances.sum(axis=0)) if is_ratio else (logs[0], variances[0])
    elif is_ratio:
        y, v = ratios.log_ratio(tables, "dor")
    elif options.sm in ("PAS", "PFT"):
        (y, v), added = proportion_effect(x[0], n[0], PROPORTIONS[options.sm]), 0 * added
    else:
        y, v = proportion_effect(x[0] + added, n[0] + 2 * added, PROPORTIONS[options.sm])
        y = x[0] / n[0] if options.sm == "PRAW" else y
    if (added > 0).any() and (options.method != "GLMM" or options.method_ci == "NAsm"):
        scope = "every study"
        if options.method_incr == "only0":
            scope = f"the studies with a zero: {listing(rows.labels[zero], 30)}"
        notes += (f"Continuity correction: {options.incr:g} was added to the counts of {scope}.",)
    return Effects(y, v, known & ~rows.excluded, tables, notes)


def _left_out(reason: str, rows: Rows, lost: Array) -> tuple[str, ...]:
    return (f"Left out {reason}: {listing(rows.labels[lost], 30)}.",) if lost.any() else ()
