"""The models of 2x2 tables, alone and in bulk, beside their R peers."""

import os
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from timing import HERE, Cost, Race, Row, command_timer, from_r, timer

import pydta
from pydta.arrays import Array
from pydta.data.examples import find_example

_CELLS = ["TP", "FP", "FN", "TN"]
_RSCRIPT = """d <- read.csv(commandArgs(TRUE)); k <- nrow(d)
l <- data.frame(s = factor(rep(1:k, 2)), a = rep(1:0, each = k), b = rep(0:1, each = k))
l$y <- cbind(c(d$TP, d$TN), c(d$FN, d$FP))
summary(lme4::glmer(y ~ 0 + a + b + (0 + a + b | s), l, binomial))"""
_LOADED = "pydta.bivariate, pydta.reitsma, pydta.hsroc, pydta.univariate, pydta.fit_many\n"
_DRAWN = _LOADED + "s = pydta.Studies.from_counts(*pydta.Scenario(studies={}).draw()[0].T)"
_REVIEWS = 10_000
_UNSEEN = 7


def _usual_table() -> tuple[str, pd.DataFrame]:
    path = Path(os.environ.get("PYDTA_DATA", "")) / "tables/pct_sepsis.csv"
    if path.exists():
        return "procalcitonin, 31 studies", pd.read_csv(path)
    return "PET, 43 studies", pydta.example("pet").to_frame()


@cache
def glmer_seconds() -> float:
    """The unit in which waits are limited, so that the limits suit any machine."""
    return _in_r("lme4", pydta.read(_usual_table()[1]).counts[None], 11)


def rows() -> list[Row]:
    name, frame = _usual_table()
    return [
        *_single_fits(name, frame),
        *_simulated(),
        *_in_bulk(frame),
        _start_up(),
        *_whole_answers(name, frame),
        *_growth(),
    ]


def _in_r(peer: str, counts: Array, repeats: int = 3) -> float:
    """Seconds a review; NaN if the peer is not installed."""
    if not from_r(f"{HERE}/bivariate:installed", peer=peer):
        return np.nan
    data = pd.DataFrame(counts.reshape(-1, 4), columns=_CELLS)
    data["review"] = np.arange(len(counts)).repeat(counts.shape[1])
    return float(from_r(f"{HERE}/bivariate:seconds", data=data, peer=peer, repeats=repeats))


def _with_intervals(model: Callable[..., Any], data: Any) -> str:
    fit = model(data)
    return f"{fit.sensitivity} {fit.specificity}"


def _single_fits(name: str, frame: pd.DataFrame) -> Iterator[Row]:
    counts = pydta.read(frame).counts[None]
    default = partial(_with_intervals, pydta.bivariate)
    jobs = {
        "Bivariate, default, with intervals": (default, {"lme4": None, "GLMMadaptive": None}),
        "Bivariate, default, fit alone": (pydta.bivariate, {"lme4": 10}),
        "Bivariate, Laplace, fit alone": (
            partial(pydta.bivariate, nagq=1),
            {"lme4": 25, "glmmTMB": None},
        ),
        "HSROC, fit alone": (pydta.hsroc, {"lme4": None}),
        "HSROC, with intervals": (partial(_with_intervals, pydta.hsroc), {"lme4": None}),
        "Reitsma, fit alone": (pydta.reitsma, {"mada": 10, "metafor": None}),
        "Univariate sensitivity": (lambda d: pydta.univariate(d, "sensitivity"), {"meta": None}),
    }
    for job, (fit, peers) in jobs.items():
        for peer, target in peers.items():
            ours, theirs = timer(partial(fit, frame), 11), partial(_in_r, peer, counts)
            yield Race(f"{job}; {name}", ours, peer, theirs, target, 5 if target else 1)
    ours, theirs = timer(partial(default, frame[:5])), partial(_in_r, "lme4", counts[:, :5])
    yield Race("Bivariate, default, with intervals; its first 5 studies", ours, "lme4", theirs)
    profiled = partial(_with_intervals, partial(pydta.bivariate, ci="adjusted"))
    for label, size in ((name, len(frame)), ("its first 5 studies", 5)):
        ours = timer(partial(profiled, frame[:size]))
        theirs = partial(_in_r, "confint", counts[:, :size], 1)
        job = f"Bivariate, with profile limits; {label}"
        yield Race(job, ours, "lme4 with confint", theirs, 50, 1)


def _simulated() -> Iterator[Row]:
    """The mean over several reviews, since the time depends on the table."""
    for studies in (35, 5, 350):
        counts = pydta.Scenario(studies).draw(_UNSEEN, seed=2)
        frames = list(map(_labelled, counts))
        whole = timer(lambda f=frames: [_with_intervals(pydta.bivariate, d) for d in f], 2)
        yield Race(
            f"Bivariate, default, with intervals; {_UNSEEN} simulated reviews of {studies}, each",
            lambda whole=whole: whole() / _UNSEEN,
            "lme4",
            partial(_in_r, "lme4", counts, 1),
            turns=1,
        )


def _labelled(counts: Array) -> pd.DataFrame:
    rows = np.arange(len(counts))
    labels = {"author": [f"Author {row}" for row in rows], "year": 1990 + rows % 30}
    return pd.DataFrame(labels | dict(zip(_CELLS, counts.T, strict=True)))


def _in_bulk(frame: pd.DataFrame) -> Iterator[Row]:
    """A loop on two cores is taken to need half the time of a loop on one."""
    counts = pydta.Scenario.like(pydta.bivariate(frame)).draw(_REVIEWS, seed=1)
    loop = cache(lambda: _in_r("lme4", counts[:40], 1))

    def each(make: Callable[[], Any], repeats: int = 2, **options: Any) -> float:
        reviews = make()
        return timer(lambda: pydta.fit_many(reviews, **options), repeats)() / len(reviews)

    laplace = partial(each, nagq=1, ci="wald")
    arrays = partial(laplace, lambda: counts)
    frames = partial(laplace, lambda: list(map(_labelled, counts)))
    plain = partial(laplace, lambda: [pd.DataFrame(own, columns=_CELLS) for own in counts[:4000]])
    default = partial(each, lambda: counts[:2000], 1)
    job = f"`fit_many`, {{}}, {len(frame)} studies; a fit".format
    one, two = ("lme4 in a loop", loop), ("lme4 in a loop on two cores", lambda: loop() / 2)
    yield Race(job("Laplace, Wald, an array"), arrays, *one, 200, 1)
    yield Race(job("Laplace, Wald, 4,000 plain DataFrames"), plain, *two, 200, 1)
    yield Race(job("Laplace, Wald, DataFrames with author and year"), frames, *two, 200, 1)
    yield Race(job("default, an array"), default, *two, turns=1)


def _start_up() -> Race:
    return Race(
        "`pydta analyze --example pet`, from a cold start",
        command_timer(sys.executable, "-m", "pydta", "analyze", "--example", "pet"),
        "Rscript and lme4",
        command_timer("Rscript", "-e", _RSCRIPT.replace("\n", "; "), find_example("pet").path),
        target=1,
        turns=3,
    )


def _whole_answers(name: str, frame: pd.DataFrame) -> Iterator[Row]:
    setup = f"{_LOADED}d = {frame[_CELLS].to_dict('list')}"
    job = "pydta.hsroc(d, ci='bootstrap').sensitivity"
    yield Cost(f"HSROC bootstrap, 2,000 replicates; {name}", setup, job)
    job = "pydta.bivariate(d, ci='bootstrap').summary()"
    yield Cost(f"Bootstrap summary, 2,000 replicates; {name}", setup, job, 5)
    job = "str(pydta.bivariate(s).summary())"
    yield Cost("Default summary; 430 studies", _DRAWN.format(430), job)


def _growth() -> Iterator[Row]:
    for model, studies in (("bivariate", 10_000), ("reitsma", 10_000), ("hsroc", 350)):
        job = f"`{model}` with intervals, {studies:,} studies"
        limit = 1000 if studies > 350 else None
        yield Cost(job, _DRAWN.format(studies), f"pydta.{model}(s).sensitivity", None, limit)
    yield Cost(
        "`univariate`, 350 studies", _DRAWN.format(350), "pydta.univariate(s, 'sensitivity')"
    )
    setup = f"{_LOADED}c = pydta.Scenario(studies=31).draw({10 * _REVIEWS})"
    job = f"`fit_many`, Laplace, Wald, {10 * _REVIEWS:,} reviews of 31 studies"
    yield Cost(job, setup, "pydta.fit_many(c, nagq=1, ci='wald')")
