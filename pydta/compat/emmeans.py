"""emmeans' `lsmeans` and `emmeans`, for fits by `glmer`."""

from collections.abc import Mapping, Sequence
from itertools import combinations, product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from pydta.compat.arguments import matched, r_arguments
from pydta.compat.lme4_fit import GlmerMod
from pydta.data.formula.terms import levels_of, parse
from pydta.data.names import listing
from pydta.engine.links import LINKS
from pydta.errors import FitError, InputError, check_fraction
from pydta.inference.intervals import Wald

__all__ = ["emmeans", "lsmeans"]
MOST_POINTS = 10_000


@r_arguments()
def emmeans(
    object: GlmerMod,
    specs: str | Sequence[str],
    by: str | Sequence[str] = (),
    *,
    at: Mapping[str, object] | None = None,
    type: str = "link",
    level: float = 0.95,
) -> pd.DataFrame:
    """The typical study's prediction at each level of `specs`, averaged over the other factors.

    `specs` is a formula such as "~ test | truth", or names. A number stands at its mean, unless it
    has only two values or is in `at`. `type` is "link" or "response". The limits are Wald's.
    """
    check_fraction("level", level)
    is_link = matched("type", type, ("link", "lp", "response")) != "response"
    if not isinstance(object, GlmerMod) or object.design.offset.any():
        raise InputError("emmeans and lsmeans take a fit by glmer that has no offset.")
    texts = [*np.atleast_1d(specs), *np.atleast_1d(by)]
    if any(text.partition("~")[0].strip() for text in texts if "~" in text):
        raise InputError('Contrasts are not offered. Give specs without a left side: "~ test".')
    names = parse(" + ".join(t.replace("~", "").replace("|", "+") for t in texts)).variables
    grid, names = _grid(object, list(dict.fromkeys(names)), at or {})
    x = pd.DataFrame(object.design.fixed.matrix(dict(grid.items()), len(grid)))
    keys = grid.groupby(names, sort=False).ngroup() if names else np.zeros(len(grid))
    rows = x.groupby(keys).mean().to_numpy()
    if object.model.limits(rows).any():
        raise FitError("A mean is infinite, because some rows are predicted perfectly.")
    estimation = object.estimation
    inference = Wald.of(estimation.params, estimation.cov, level, None)
    back = np.asarray if is_link else LINKS[object.link].inverse
    found = [
        inference.estimate(lambda params, row=row: object.model.coefficients(params) @ row, back)  # type: ignore[misc]
        for row in rows
    ]
    labels = grid[names].groupby(keys).first().reset_index(drop=True) if names else None
    columns = ["emmean" if is_link else "prob", "SE", "df", "asymp.LCL", "asymp.UCL"]
    table = pd.DataFrame(
        [(e.estimate, e.se, np.inf, e.lower, e.upper) for e in found], columns=columns
    )
    return pd.concat([labels, table], axis=1)


def lsmeans(
    object: GlmerMod, specs: str | Sequence[str], *args: Any, **options: Any
) -> pd.DataFrame:
    """`emmeans`, with the estimates in the column `lsmean`."""
    table = emmeans(object, specs, *args, **options)
    return table.rename(columns={table.columns[-5]: "lsmean"})


def _grid(fit: GlmerMod, names: list[str], at: Mapping[str, Any]) -> tuple[pd.DataFrame, list[str]]:
    """Every combination of the variables' values, and the variables that label the results.

    Where two variables name the same groups, as "diseased" and "healthy" do, only the combinations
    that occur are kept.
    """
    coding = fit.design.fixed
    data = pd.DataFrame({name: fit.design.columns[name] for name in coding.formula.variables})
    if unknown := [name for name in (*names, *at) if name not in data]:
        raise InputError(f"The fixed effects lack {listing(unknown)}; they have {listing(data)}.")
    categories = {
        v for f in coding.formula.factors if f.label in coding.levels for v in f.variables
    }
    discrete = [name for name in data if name in categories or data[name].nunique() <= 2]
    values = {n: levels_of(data[n]) if n in discrete else (data[n].mean(),) for n in data}
    values |= {name: tuple(np.atleast_1d(given).tolist()) for name, given in at.items()}
    if prod(map(len, values.values())) > MOST_POINTS:
        raise InputError(f"The grid has more than {MOST_POINTS:,} points. Choose some with at.")
    grid = pd.DataFrame(product(*values.values()), columns=list(values))
    for pair in map(list, combinations(discrete, 2)):
        seen, sizes = data[pair].drop_duplicates(), data[pair].nunique()
        if len(seen) == sizes.min() == sizes.max():
            grid = grid[pd.MultiIndex.from_frame(grid[pair]).isin(pd.MultiIndex.from_frame(seen))]
            names = names + [pair[1]] if pair[0] in names and pair[1] not in names else names
        elif len(seen) == sizes.max():
            raise InputError(
                f"One of {listing(pair)} is nested in the other, which is not offered."
            )
    if grid.empty:
        raise InputError("No combination of the values in at occurs in the data.")
    order = [pd.Index(values[name]).get_indexer(grid[name]) for name in names]
    grid = grid.iloc[np.lexsort(order)] if order else grid
    return grid.reset_index(drop=True), names
