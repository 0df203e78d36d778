"""An analysis made again: with other arguments, or with the studies that trim and fill adds."""

from dataclasses import replace

import numpy as np

from pydta.compat.arguments import matched, python_name, r_arguments
from pydta.compat.meta.analyses import OLDER, metagen
from pydta.compat.meta.asymmetry import egger
from pydta.compat.meta.effects import effects_of
from pydta.compat.meta.result import Meta, require_meta
from pydta.compat.trimming import NOTE, mirror_images


def update(object: Meta, **changes: object) -> Meta:
    """The same call with these arguments changed (`update.meta`)."""
    require_meta(object, "update")
    names = map(python_name, changes)
    return object.again(
        **{OLDER.get(k, k): v for k, v in zip(names, changes.values(), strict=True)}
    )


@r_arguments("backtransf silent", OLDER)
def trimfill(
    x: Meta,
    left: bool | None = None,
    *,
    type: str = "L",
    common: bool = False,
    random: bool = True,
    prediction: bool = False,
) -> Meta:
    """The analysis with `k0` studies added, trimmed about the common effect (`meta::trimfill`).

    By default the side is the one that Egger's test finds short of studies.
    """
    require_meta(x, "trimfill")
    effects = effects_of(x.rows, x.options)
    y, v = effects.y[effects.used], effects.v[effects.used]
    labels = np.array(x.studlab)[effects.used]
    side = "left" if (egger(y, v)[0][1] > 0 if left is None else left) else "right"
    by_run = matched("type", type, ("L", "R")) == "R"
    rows, added = mirror_images(y, v, side, by_run, lambda y, v: np.average(y, weights=1 / v))
    filled = metagen(
        np.r_[y, added],
        np.sqrt(np.r_[v, v[rows]]),
        [*labels, *(f"Filled: {label}" for label in labels[rows])],
        sm=x.sm,
        method_tau=x.method_tau,
        method_random_ci=x.method_random_ci,
        level=x.level,
        level_ma=x.level_ma,
        common=common,
        random=random,
        prediction=prediction,
    )
    notes = (*filled.notes, f"Studies added on the {side}: {len(rows)}.", NOTE)
    return replace(filled.having(k0=len(rows), left=side == "left"), notes=notes)
