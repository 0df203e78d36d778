"""A network of tests in the summary, the report and the exported tables."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import pandas as pd

from pydta.data.formula.terms import level_name
from pydta.document.blocks import Block, Section, Table
from pydta.document.numbers import cells, fill
from pydta.errors import FitError
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.graph import Network
from pydta.models.accuracy.network.direct import FEWEST_STUDIES
from pydta.models.accuracy.network.pairs import MOST_TESTS_IN_FULL
from pydta.report.parts import attempt, figure, wide_keys, with_limits


def sections(fit: AccuracyFit, report: bool = False) -> list[Section]:
    if Network.of_many(fit) is None:
        return []
    blocks: list[Block] = []
    if report:
        blocks.append(figure(fit.plot.network, "The tests, and the studies that compare them."))
    blocks += attempt("Ranking", lambda: [_ranking_table(fit)])
    if report or len(fit.network.tests) <= MOST_TESTS_IN_FULL:
        blocks += attempt("Test of inconsistency", lambda: [_inconsistency_text(fit)])
        blocks += attempt("Direct evidence", lambda: [_direct_table(fit)])
    else:
        blocks.append(
            "compare() gives every pair of tests, direct_evidence() sets the head-to-head studies "
            "beside the network, and inconsistency() tests their agreement. The report has all "
            "three."
        )
    return [Section("Network", blocks)]


def content(fit: AccuracyFit) -> dict[str, Any]:
    if Network.of_many(fit) is None:
        return {}
    found: dict[str, object] = {}
    with suppress(FitError):
        found["ranking"] = {row["test"]: row for row in _nested(_ranking(fit))}
    with suppress(FitError):
        found["inconsistency"] = vars(fit.inconsistency())
    with suppress(FitError):
        found["direct_evidence"] = _nested(fit.direct_evidence())
    return {"network": found}


def tables(fit: AccuracyFit) -> dict[str, Callable[[], Table]]:
    if Network.of_many(fit) is None:
        return {}

    def wide(part: str, build: Callable[[], pd.DataFrame]) -> Table:
        frame = build()
        return Table(frame, keys=wide_keys(frame.columns, f"network.{part}.{{row}}"))

    def square(values: object) -> pd.DataFrame:
        labels = fit.network.labels
        frame = pd.DataFrame(values, labels, labels)
        frame.insert(0, "", labels, allow_duplicates=True)
        return frame

    return {
        "network": lambda: Table(square(fit.network.counts), keys="network.counts.{row}.{column}"),
        "ranking": partial(wide, "ranking", partial(_ranking, fit)),
        "dominance": lambda: Table(
            square(fit.dominance().to_numpy()), keys="network.dominance.{row}.{column}"
        ),
        "direct_evidence": partial(wide, "direct_evidence", fit.direct_evidence),
        "inconsistency": lambda: Table(
            fit.inconsistency().tidy(), keys="network.inconsistency.{column}"
        ),
    }


def _ranking(fit: AccuracyFit) -> pd.DataFrame:
    """Under the names of the tests, which key its numbers."""
    frame = fit.ranking()
    labels = [level_name(test) for test in frame["test"]]
    return frame.assign(test=labels).set_axis(labels)


def _nested(frame: pd.DataFrame) -> list[dict[object, object]]:
    """The rows, with each estimate and its limits together."""
    rows = frame.to_dict("records")
    for name in [name for name in frame if f"{name}_lower" in frame]:
        for row in rows:
            limits = {end: row.pop(f"{name}_{end}") for end in ("lower", "upper")}
            row[name] = {"estimate": row[name], **limits}
    return rows


def _ranking_table(fit: AccuracyFit) -> Table:
    found = _ranking(fit)
    names = {"youden": "Youden index", "rank": "Its rank", "superiority": "Superiority index"}
    frame = pd.DataFrame(
        {"Test": found["test"], "Studies": found["studies"], **with_limits(found, names)}
    )
    ranks = found[["rank", "rank_lower", "rank_upper"]].itertuples()
    template = "{estimate} ({lower} to {upper})"
    frame["Its rank"] = cells(
        {
            test: fill(template, "rank", estimate=int(middle), lower=int(lower), upper=int(upper))
            for test, middle, lower, upper in ranks
        }
    )
    frame["P(best)"] = found["probability_best"]
    names |= {"studies": "Studies", "probability_best": "P(best)"}
    keys = {heading: f"network.ranking.{{row}}.{name}" for name, heading in names.items()}
    keys["Its rank"] = "network.ranking.{row}"
    caption = (
        "Ranking: medians and limits. The Youden index weighs both errors equally. A test with few "
        "studies can come first by chance, so read the limits and the counts."
    )
    return Table(frame, caption, keys)


def _inconsistency_text(fit: AccuracyFit) -> str:
    return fill(
        "Test of inconsistency between studies of different sets of tests: likelihood ratio "
        "{statistic:.1f} on {df} degrees of freedom, p = {p:.3f} by parametric bootstrap.",
        "network.inconsistency",
        **vars(fit.inconsistency()),
    )


def _direct_table(fit: AccuracyFit) -> Table:
    found = fit.direct_evidence()
    pairs = zip(found["level"], found["reference"], strict=True)
    names = {"direct": "Direct evidence", "network": "All evidence"}
    frame = pd.DataFrame(
        {
            "Tests": [f"{level_name(test)} against {level_name(base)}" for test, base in pairs],
            "Difference in": found["measure"].str.removesuffix(" difference"),
            "Studies": found["studies"],
            **with_limits(found, names),
        }
    )
    names["studies"] = "Studies"
    keys = {heading: f"network.direct_evidence.{{row}}.{name}" for name, heading in names.items()}
    caption = fill(
        "Direct evidence is from the studies that report both tests, if at least {fewest} do.",
        fewest=str(FEWEST_STUDIES),
    )
    return Table(frame, caption, keys)
