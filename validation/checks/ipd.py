"""Generated participants, and the calls that the participant-level cases make."""

from typing import Any

import numpy as np
import pandas as pd

import pydta
from pydta.measures.signal_detection import signal_detection
from pydta.simulation.participants import simulate_participants


def generated(seed: int = 0) -> pd.DataFrame:
    return simulate_participants(9, (50, 110), sd=(0.8, 0.8), seed=seed)


def singular() -> pd.DataFrame:
    """The estimated correlation is -1."""
    return generated(seed=3)


def varying_slopes() -> pd.DataFrame:
    return simulate_participants(10, 90, sd=(0.8, 0.8), slope_sd=(0.08, 0.0), seed=2)


def two_varying_slopes() -> pd.DataFrame:
    """lme4's log-likelihood at its own estimate is off by just more than the limit."""
    return simulate_participants(10, 60, sd=(0.8, 0.8), slope_sd=(0.08, 0.06), seed=1)


def untidy() -> pd.DataFrame:
    """Ages are missing, one study has no healthy people, and every man with disease is found."""
    rows = generated()
    rows["age"] = rows["age"].mask(np.arange(len(rows)) % 17 == 0)
    rows.loc[(rows["sex"] == "male") & (rows["truth"] == 1), "result"] = 1
    return rows[(rows["study"] != "Simulated 2") | (rows["truth"] == 1)]


def selectively_missing() -> pd.DataFrame:
    """Negative results more often lack age and sex, and one study recorded neither."""
    rows = two_varying_slopes()
    chance = np.where(rows["result"], 0.05, 0.35) + (rows["study"] == "Simulated 4")
    lost = np.random.default_rng(0).random(len(rows)) < chance
    return rows.assign(age=rows["age"].mask(lost), sex=rows["sex"].mask(lost))


def four_small_studies() -> pd.DataFrame:
    rows = simulate_participants(4, 50, seed=5)
    return rows.assign(age=rows["age"].round(-1))


def six_small_studies() -> pd.DataFrame:
    return simulate_participants(6, 60, sd=(0.8, 0.8), seed=1)


def with_tables(data: pd.DataFrame, **options: Any) -> Any:
    """The last three studies give only their table and their mean ages."""
    tables = pydta.ipd(data, covariates=["age"], effects="mixed", nagq=1).study_means.tail(3)
    return pydta.ipd(data[~data["study"].isin(tables["study"])], tables=tables, **options)


def detection(data: pd.DataFrame, link: str) -> dict[str, Any]:
    fit = pydta.ipd(data, link=link, nagq=1, ci="wald")
    return {**vars(signal_detection(fit)), "llf": fit.llf}


def uneven_sites() -> pd.DataFrame:
    """The studies of site b vary more. Site c has two."""
    parts = []
    for seed, (site, studies, sd) in enumerate([("a", 8, 0.5), ("b", 6, 1.2), ("c", 2, 0.5)]):
        rows = simulate_participants(studies, 120, sd=(sd, sd), seed=seed)
        parts.append(rows.assign(study=site + rows["study"].astype(str), site=site))
    return pd.concat(parts, ignore_index=True)
