"""The same analysis of changing sets of studies: leaving each out, or adding each in turn."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.compat.arguments import matched, r_arguments
from pydta.compat.frames import vector
from pydta.compat.meta.effects import effects_of
from pydta.compat.meta.pooling import pool
from pydta.compat.meta.result import LIMITS, MODELS, Meta, require_meta
from pydta.compat.objects import RList
from pydta.errors import FitError, InputError

MOST_STUDIES = 1_000
_ESTIMATE = ("TE", "seTE", "lower", "upper", "statistic", "pval")
_SPREAD = ("k", "k_all", "tau2", "tau", "I2", "lower_I2", "upper_I2")
_arguments = r_arguments("overall prediction text_pooled")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Series(RList):
    """One analysis a row, and that of every study as `TE_pooled` and so on. `x` is the latter."""

    x: Meta

    def tidy(self) -> pd.DataFrame:
        """On the natural scale."""
        n = self._values.get("n_harmonic_mean", np.nan)
        ends = self.x.options.natural([self.TE, self.lower, self.upper], n)
        columns = {"study": self.studlab, **dict(zip(LIMITS, ends, strict=True))}
        return pd.DataFrame(columns | {"p": self.pval, "tau²": self.tau2, "I²": self.I2})

    def _frames(self) -> list[tuple[str, pd.DataFrame]]:
        return [(MODELS[self.pooled], self.tidy()), ("All studies", self.x.tidy())]


@_arguments
def metainf(x: Meta, pooled: str | None = None, sortvar: object = None) -> Series:
    """Leave out each study in turn (`meta::metainf`).

    `pooled` is "common" or "random"; as in R, the first unless `x` has only the second.
    """
    order = _order(x, sortvar, "metainf")
    sets = [(f"Omitting {x.studlab[row]}", order[order != row]) for row in order]
    return _series("Leave-one-out meta-analysis", x, pooled, sets)


@_arguments
def metacum(x: Meta, pooled: str | None = None, sortvar: object = None) -> Series:
    """Add the studies one by one, in the order of `sortvar` (`meta::metacum`)."""
    order = _order(x, sortvar, "metacum")
    sizes = effects_of(x.rows, x.options).used[order].cumsum()
    sets = [
        (f"Adding {x.studlab[row]} (k={sizes[i]})", order[: i + 1]) for i, row in enumerate(order)
    ]
    return _series("Cumulative meta-analysis", x, pooled, sets)


def sorted_rows(x: Meta, sortvar: object) -> Array:
    if sortvar is None:
        return np.arange(len(x.rows))
    frame = x.rows.frame.assign(TE=x.TE, seTE=x.seTE, studlab=x.studlab)
    return vector("sortvar", sortvar, frame, len(frame)).sort_values(kind="stable").index.to_numpy()


def _order(x: Meta, sortvar: object, function: str) -> Array:
    require_meta(x, function)
    if not 2 <= x.k <= MOST_STUDIES:
        raise InputError(f"{function} takes 2 to {MOST_STUDIES:,} studies; there are {x.k:,}.")
    return sorted_rows(x, sortvar)


def _series(title: str, x: Meta, pooled: str | None, sets: list[tuple[str, Array]]) -> Series:
    default = "random" if x.models == ["random"] else "common"
    model = matched("pooled", "common" if pooled == "fixed" else pooled or default, MODELS)
    found, notes = [], list(x.notes)
    for label, rows in sets:
        try:
            found.append(pool(x.rows.take(rows), x.options)[0])
        except FitError as error:
            found.append({"k": effects_of(x.rows.take(rows), x.options).used.sum()})
            notes.append(f"{label}: {error}")
    sources = {name: f"{name}_{model}" for name in _ESTIMATE} | {name: name for name in _SPREAD}
    if x.sm == "PFT":
        sources["n_harmonic_mean"] = "n_harmonic_mean"
    values: dict[str, object] = {"studlab": tuple(label for label, _ in sets), "pooled": model}
    for name, source in sources.items():
        values[name] = np.array([part.get(source, np.nan) for part in found])
        values[f"{name}_pooled"] = x[source]
    return Series(title, values | {"sm": x.sm}, notes=tuple(notes), x=x)
