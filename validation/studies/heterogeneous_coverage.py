"""The defaults of each family, where what a simpler model holds constant is not.

python validation/studies/heterogeneous_coverage.py STUDY [REPLICATES [DESIGN ...]]

Each DESIGN is part of a design's name, and keeps only those that have it.
"""

import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial

import heterogeneous_truths as truths
import numpy as np
from scipy.special import expit
from tallies import Row, Scores

import pydta
from pydta.measures.moments import MARGINS
from pydta.models.accuracy.network.pairs import between

Design = dict[str, object]
SUBGROUPS: dict[str, Design] = {
    "20 studies at SD 0.5 against 5 at SD 1": {"studies": (20, 5), "sds": (0.5, 1)},
    "4 studies against 5, at SD 0.9": {"studies": (4, 5), "sds": (0.9, 0.9)},
    "20 studies against 5, at SD 0.5, a difference of 1.15": {
        "studies": (20, 5),
        "sds": (0.5, 0.5),
        "shift": 1.15,
    },
    "30 studies at SD 0.3 against 10 at SD 1.5": {"studies": (30, 10), "sds": (0.3, 1.5)},
}
_FIVE_TESTS = ["AB"] * 4 + ["CD"] * 6 + ["CDE"] * 4 + ["AC", "BD"]
NETWORKS: dict[str, Design] = {
    "16 studies of 5 tests, of which two vary more": {"designs": _FIVE_TESTS},
    "24 studies of 8 tests, of which two vary more": {
        "designs": _FIVE_TESTS + ["CF", "DF", "CG", "DG", "EH", "CH"] + ["CD"] * 2
    },
}
MARKERS: dict[str, Design] = {f"{k} studies of two markers": {"studies": k} for k in (3, 10)}
PARTICIPANTS: dict[str, Design] = {
    "10 studies, effects with SD 0.5": {},
    "10 studies, a common effect of 0.3": {"sd": 0, "effect": 0.3},
    "10 studies, negatives lack the covariate": {"sd": 0, "missing": (0.05, 0.35)},
    "5 large studies, effects with SD 0.5": {"studies": 5, "size": 2000},
    "10 studies, effects with SD 0.25": {"sd": 0.25},
    "5 large studies, opposed effects": {"studies": 5, "size": 2000, "correlation": -0.9},
    "10 studies, a continuous covariate": {"continuous": True},
}
THRESHOLDS: dict[str, Design] = {
    "24 studies, 20 best cut-offs": {},
    "24 studies, 20 best multiples of 5": {"step": 5},
    "24 studies, 12 best multiples of 5": {"prespecified": 12, "step": 5},
    "24 studies, 6 best cut-offs": {"prespecified": 18},
    "24 studies, 24 best cut-offs": {"prespecified": 0},
}
STAGING: dict[str, Design] = {
    "15 studies, skill with SD 0.7": {},
    "6 studies, skill with SD 0.7": {"studies": 6},
    "15 studies, lean with SD 0.7": {"skill": 0, "lean": 0.7},
    "15 studies, independent cells": {"skill": 0, "own": (1.0, 0.2, 0.5)},
    "40 small studies, skill with SD 1": {"studies": 40, "size": 10, "skill": 1},
}
LEVELS: dict[str, Design] = {
    f"{model}: 20 studies at SD 0.5 against {few} at SD 1": {"model": model, "studies": (20, few)}
    for few in (5, 3)
    for model in ("Participants", "Thresholds", "Staging")
}
LATENT: dict[str, Design] = {
    "12 studies, dependence 0.5": {"dependence": 0.5},
    "12 studies, dependence 0.25, a constant reference": {"dependence": 0.25},
    "12 studies, independent errors": {},
    "12 studies, dependence 0.25, reference with SD 0.5": {"dependence": 0.25, "sd": 0.5},
}
BELIEVED = {"reference_sensitivity": (0.6, 0.9), "reference_specificity": 1}


def reviews(replicates: int, series: int = 1) -> Iterator[np.random.Generator]:
    return (np.random.default_rng([series, seed]) for seed in range(replicates))


def subgroups(replicates: int, designs: Mapping[str, Design] = SUBGROUPS) -> Iterator[Row]:
    for name, design in designs.items():
        scores, kind = Scores(), "power" if design.get("shift") else "rejection"
        for rng in reviews(replicates):
            fit = pydta.bivariate(truths.subgroups(rng, **design), "~ group")
            for p in fit.compare()["p"][[0] if kind == "power" else [0, 2]]:
                scores.test("Subgroups: compare", p, kind)
            if kind == "rejection":
                scores.test("Subgroups: overall test", fit.covariate_tests()["p"][0])
                for margin, truth in zip(MARGINS, expit(truths.TABLE_LOGITS), strict=True):
                    scores.interval(
                        "Subgroups: second group", getattr(fit.points[1], margin), truth
                    )
        yield from scores.rows(name, replicates)


def networks(replicates: int, designs: Mapping[str, Design] = NETWORKS) -> Iterator[Row]:
    for name, design in designs.items():
        scores = Scores()
        for rng in reviews(replicates):
            fit = pydta.bivariate(truths.network(rng, **design), "~ test", paired="study")
            for p in between(fit, "test", "B", "A", None)["p"][[0, 2]]:
                scores.test("Networks: the two that vary more", p)
        yield from scores.rows(name, replicates)


def markers(replicates: int, designs: Mapping[str, Design] = MARKERS) -> Iterator[Row]:
    for name, design in designs.items():
        scores = Scores()
        for rng in reviews(replicates):
            rows = truths.two_markers(rng, **design)
            first, second = (
                pydta.roc(rows.truth, rows[n], by=rows.study) for n in ("first", "second")
            )
            scores.test("Markers: two areas", first.compare(second, paired=True).p)
        yield from scores.rows(name)


def participants(replicates: int, designs: Mapping[str, Design] = PARTICIPANTS) -> Iterator[Row]:
    for name, design in designs.items():
        scores = Scores()
        for rng in reviews(replicates):
            fit = pydta.ipd(truths.participants(rng, **design), covariates=["x"])
            kind = "power" if design.get("effect") else "rejection"
            scores.test("Participants: test of a covariate", fit.covariate_tests()["p"][0], kind)
            if "missing" in design:
                for margin, truth in zip(MARGINS, expit(truths.PARTICIPANT_LOGITS), strict=True):
                    scores.interval(f"Participants: {margin}", getattr(fit, margin), truth)
        yield from scores.rows(name)


def thresholds(replicates: int, designs: Mapping[str, Design] = THRESHOLDS) -> Iterator[Row]:
    """A review that is refused is not counted, so the rows show how many were answered."""
    for name, design in designs.items():
        scores = Scores()
        for rng in reviews(replicates):
            with suppress(pydta.FitError):
                fit = pydta.thresholds(truths.best_cutoffs(rng, **design))
                point = fit.at(truths.MIDDLE_THRESHOLD)
                for margin in MARGINS:
                    scores.interval(f"Thresholds: {margin}", getattr(point, margin), expit(1))
        yield from scores.rows(name)


def staging(replicates: int, designs: Mapping[str, Design] = STAGING) -> Iterator[Row]:
    for name, design in designs.items():
        scores = Scores()
        for rng in reviews(replicates):
            fit = pydta.staging(truths.stages(rng, **design))
            correct = fit.matrix("typical").share(np.eye(3, dtype=bool), fit.weights(None))
            scores.interval("Staging: overall correct", correct, np.trace(truths.STAGING) / 3)
            scores.interval("Staging: first stage correct", fit.cell(1, 1), truths.STAGING[0, 0])
        yield from scores.rows(name)


def levels(replicates: int, designs: Mapping[str, Design] = LEVELS) -> Iterator[Row]:
    for name, design in designs.items():
        scores, spread = Scores(), {"studies": design["studies"], "sds": (0.5, 1)}
        for rng in reviews(replicates):
            if design["model"] == "Participants":
                fit = pydta.ipd(
                    truths.participants_in_groups(rng, **spread), mods=["group"], count="count"
                )
                found, truth = fit.at(group="b").sensitivity, expit(truths.TABLE_LOGITS[0])
                p = fit.covariate_tests()["p"][0]
            elif design["model"] == "Thresholds":
                fit = pydta.thresholds(truths.thresholds_in_groups(rng, **spread), "~ group")
                curve, truth = fit.given(group="b"), expit(1)
                measure = curve.at(truths.MIDDLE_THRESHOLD).measures()["sensitivity"]
                found, p = curve.inference.estimates([measure])[0], fit.covariate_tests().iloc[0]
            else:
                fit = pydta.staging(truths.stages_in_groups(rng, **spread), "~ group")
                found, truth = fit.at(group="b").cell(0, 0), truths.STAGING[0, 0]
                p = fit.inference().p_value(partial(fit.estimation.coefficient, 1))
            scores.test("Levels: test of the category", p)
            scores.interval("Levels: second group", found, truth)
        yield from scores.rows(name, replicates)


def latent(replicates: int, designs: Mapping[str, Design] = LATENT) -> Iterator[Row]:
    """On other reviews than those that the prior on the dependence was chosen with."""
    for name, design in designs.items():
        scores = Scores()
        for rng in reviews(replicates, series=2):
            fit = pydta.latent_class(truths.imperfect_reference(rng, **design), **BELIEVED)
            for margin, truth in zip(MARGINS, truths.INDEX_ACCURACY, strict=True):
                scores.interval(f"Latent class: {margin}", getattr(fit, margin), truth)
        yield from scores.rows(name)


if __name__ == "__main__":
    study, count, *wanted = sys.argv[1:] + ["330"] * (len(sys.argv) == 2)
    every = globals()[study.upper()]
    chosen = {k: v for k, v in every.items() if not wanted or any(w in k for w in wanted)}
    for row in globals()[study](int(count), chosen):
        print(*row, sep="\t", flush=True)
