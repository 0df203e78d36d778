"""The diagnostics of Markov chains: the one place that calls ArviZ."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.inference.posterior.chains import require


def convergence(draws: Mapping[str, Array]) -> pd.DataFrame:
    """Rank-normalised split R-hat, bulk and tail effective sizes, and the median's error."""
    arviz, data = require("arviz"), _dataset(draws)
    with np.errstate(all="ignore"):
        found = {
            "r_hat": arviz.rhat(data),
            "ess_bulk": arviz.ess(data, method="bulk"),
            "ess_tail": arviz.ess(data, method="tail", prob=(0.05, 0.95)),
            "mcse_median": arviz.mcse(data, method="median"),
        }
    columns = {name: values["value"].to_numpy() for name, values in found.items()}
    return pd.DataFrame({"term": list(draws), **columns})


def to_arviz(groups: Mapping[str, Mapping[str, Array]], **labels: object) -> Any:
    arviz = require("arviz")
    copies = {name: {k: v.copy() for k, v in group.items()} for name, group in groups.items()}
    if arviz.__version__.startswith("0."):
        return arviz.from_dict(**copies, **labels)
    return arviz.from_dict(copies, **labels)


def _dataset(draws: Mapping[str, Array]) -> Any:
    values = np.stack(list(draws.values()), axis=-1)
    coords = dict(zip(("chain", "draw", "term"), map(np.arange, values.shape), strict=True))
    return require("xarray").Dataset({"value": (tuple(coords), values)}, coords)
