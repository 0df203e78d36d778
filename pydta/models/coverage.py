"""How often the intervals would cover the truth, in reviews designed like this one."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pydta.errors import check_whole
from pydta.inference.replicates import refits

if TYPE_CHECKING:
    from pydta.models.base import Fit


@np.errstate(all="ignore")
def coverage(fit: Fit, replicates: int, seed: int) -> pd.DataFrame:
    """The limits come from the code that gives the fit its own."""
    check_whole("replicates", replicates, 10, 100_000)
    check_whole("seed", seed, 0, 2**63)
    measures, at = fit.measures(), fit.estimation.params[None]
    measures = {name: m for name, m in measures.items() if np.isfinite(m.quantity(at)[0])}
    truth = np.array([each.back(each.quantity(at)) for each in measures.values()])
    covered = {kind: np.zeros(len(measures)) for kind in fit._intervals_to_simulate()}
    fitted = 0
    for chunk in refits(fit.estimation, replicates, seed, fit._simulate, True) if measures else ():
        fitted += int(chunk.all_converged.sum())
        for kind, count in covered.items():
            limits = fit._inference_of(chunk, kind).table(list(measures.values()))[..., 2:]
            for own, name in zip(limits, measures, strict=True):
                if (exact := fit._exact_limits(name, chunk)) is not None:
                    own[:] = np.where(np.isnan(exact), own, exact)
            count += ((limits[..., 0] <= truth) & (truth <= limits[..., 1])) @ (
                1 * chunk.all_converged
            )
    rows = [
        (kind, name, share, np.sqrt(share * (1 - share) / fitted), fitted, replicates - fitted)
        for kind, count in covered.items()
        for name, share in zip(measures, count / fitted, strict=True)
    ]
    return pd.DataFrame(rows, columns=["ci", "measure", "coverage", "mcse", "fitted", "failed"])
