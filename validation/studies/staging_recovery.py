"""Bias and interval coverage of the default staging fit, on tables drawn from a known matrix.

Run as `python validation/studies/staging_recovery.py [RUNS]`.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

import pydta
from pydta.simulation.staging import simulate_from, simulate_staging

THREE_STAGES = np.array([[0.80, 0.15, 0.04], [0.16, 0.70, 0.16], [0.04, 0.15, 0.80]])


def scenarios(runs: int) -> Iterator[tuple[str, np.ndarray, list[pd.DataFrame]]]:
    for studies in (8, 25):
        draws = [
            simulate_staging(THREE_STAGES, sd=0.7, studies=studies, sizes=30, seed=seed)
            for seed in range(runs)
        ]
        yield f"3 stages, {studies} studies of 90, SD 0.7", THREE_STAGES, draws
    eus = pydta.staging(pydta.example("eus"))
    draws = [simulate_from(eus, seed) for seed in range(runs // 2)]
    yield "The EUS fit, at its own sizes", eus.typical.to_numpy(), draws


def run(runs: int = 200) -> pd.DataFrame:
    """One row a scenario and set of cells. The error of the coverage is over runs."""
    rows = []
    for name, truth, draws in scenarios(runs):
        estimates, covered, converged = [], {"wald": [], "t": []}, 0
        for data in draws:
            fit = pydta.staging(data)
            converged += fit.converged
            estimates.append(fit.typical.to_numpy())
            for ci, hits in covered.items():
                cells = replace(fit, _settings={**fit.settings, "ci": ci}).intervals()
                inside = (cells["lower"] <= truth.ravel()) & (truth.ravel() <= cells["upper"])
                hits.append(inside.to_numpy().reshape(truth.shape))
        bias = np.mean(estimates, axis=0) - truth
        diagonal = np.eye(len(truth), dtype=bool)
        for label, chosen in (("correct", diagonal), ("other", ~diagonal & (truth > 0))):
            wald, t = (np.array(hits)[:, chosen] for hits in covered.values())
            rows.append(
                {
                    "scenario": name,
                    "cells": label,
                    "runs": len(draws),
                    "converged": converged,
                    "largest_bias": np.abs(bias[chosen]).max(),
                    "coverage": wald.mean(),
                    "coverage_error": wald.mean(axis=1).std(ddof=1) / np.sqrt(len(draws)),
                    "lowest_coverage": wald.mean(axis=0).min(),
                    "t_coverage": t.mean(),
                }
            )
    return pd.DataFrame(rows)


if __name__ == "__main__":
    print(run(*map(int, sys.argv[1:])).round(3).to_string(index=False))
