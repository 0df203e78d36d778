"""A Bayesian fit again under other priors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pydta.errors import InputError
from pydta.measures.estimate import estimate_columns
from pydta.models.bayesian.priors import LIMITS, SCALE_LIMITS, Priors
from pydta.progress import progress_bar

if TYPE_CHECKING:
    from pydta.models.bayesian.fit import BayesFit


def prior_sensitivity(fit: BayesFit, others: Mapping[str, object] | None) -> pd.DataFrame:
    own = asdict(Priors.of(fit.settings["priors"]))
    others = _halved_and_doubled(fit, own) if others is None else others
    if not isinstance(others, Mapping) or not all(
        isinstance(each, Mapping | Priors) for each in others.values()
    ):
        raise InputError(f'others must be like {{"wide": {{"between_sd": 3}}}}; got {others!r}.')
    priors = [Priors.of(own | dict(p) if isinstance(p, Mapping) else p) for p in others.values()]
    fits = [fit]
    with progress_bar("Other priors", "fit", len(priors)) as bar:
        for each in priors:
            fits.append(fit.refit(priors=each))
            bar.update()
    rows = [
        {
            "priors": label,
            **estimate_columns(each._estimates_like(fit)),
            "converged": each.converged,
        }
        for label, each in zip(["as fitted", *others], fits, strict=True)
    ]
    return pd.DataFrame(rows)


def _halved_and_doubled(fit: BayesFit, own: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    clauses = " ".join(fit._stated.clauses)
    return {
        f"{name} {word}": {
            name: np.clip(np.multiply(value, factor), *LIMITS.get(name, SCALE_LIMITS)).tolist()
        }
        for name, value in own.items()
        if name != "mean" and f"{{{name}}}" in clauses
        for word, factor in (("halved", 0.5), ("doubled", 2))
    }
