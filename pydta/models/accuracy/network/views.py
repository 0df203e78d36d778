"""A network of tests in the summary, the report and the exported tables."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from itertools import product
from typing import Any

import pandas as pd

from pydta.data.formula.terms import level_name
from pydta.document.blocks import Block, Section, Table
from pydta.document.numbers import cells, fill
from pydta.errors import FitError
from pydta.measures.estimate import Estimate, estimates_in
from pydta.measures.moments import MARGINS
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.graph import Network
from pydta.models.accuracy.network.direct import FEWEST_STUDIES
from pydta.models.accuracy.network.pairs import MOST_TESTS_IN_FULL, between
from pydta.report.league import league_tables
from pydta.report.parts import attempt, figure, wide_keys, with_limits

_FROM_ALL = "Differences between each test and {reference}, from all studies."


def sections(fit: AccuracyFit, report: bool = False) -> list[Section]:
    if Network.of_many(fit) is None:
        return []
    blocks: list[Block] = []
    if report:
        blocks.append(figure(fit.plot.network, "The tests, and the studies that compare them."))
    blocks += attempt("Ranking", lambda: [_ranking_table(fit)])
    if report or len(fit.network.tests) <= MOST_TESTS_IN_FULL:
        blocks += attempt("Test of inconsistency", lambda: [_inconsistency_text(fit)])
        blocks += attempt("Direct evidence", lambda: [_direct_table(fit, whole=not report)])
    else:
        blocks.append(
            "compare() gives every pair of tests, direct_evidence() sets the head-to-head studies "
            "beside the network, and inconsistency() tests their agreement. The report has all "
            "three."
        )
    return [Section("Network", blocks)]


def comparison_sections(fit: AccuracyFit) -> list[Section]:
    """For a report: a network's pairs are one league table and one forest plot."""
    from pydta.models.accuracy.network.plots import differences
    from pydta.models.accuracy.views import summary

    network = Network.of_many(fit)
    sections = [
        replace(section, blocks=list(map(_titled, section.blocks)))
        for section in summary.comparison_sections(fit, without=network.name if network else None)
    ]
    if network is None:
        return sections
    pairs, tests = network.pairs, network.tests
    frames = (between(fit, network.name, tests[a], tests[b], None, brief=True) for a, b in pairs)
    found = [value for frame in frames for value in estimates_in(frame)]
    order = [pairs[0][1], *(test for test, _ in pairs[: len(network.tests) - 1])]

    def difference(test: int, reference: int, margin: int) -> tuple[Estimate, str]:
        row = len(found) // len(pairs) * pairs.index((order[test], order[reference])) + 2 * margin
        return found[row], f"comparisons.{network.name}.{row}"

    caption = f"League table of the differences between tests, with {100 * fit.level:g}% intervals."
    own: list[Block] = [
        *league_tables([network.labels[test] for test in order], difference, caption),
        figure(differences, fill(_FROM_ALL, reference=network.labels[order[0]]), fit=fit),
    ]
    # The table of accuracy has each test's studies.
    alone = len(fit.layout.levels) == 1
    others = (b for b in sections[0].blocks if not (alone and "Level" in getattr(b, "header", ())))
    return [Section(sections[0].heading, [*own, *others])]


def _titled(block: Block) -> Block:
    if isinstance(block, Table) and "Measure" in block.header:
        return replace(block, title="Differences and ratios between the summaries")
    if isinstance(block, Table) and "Level" in block.header:
        return replace(block, title="The studies and participants at each level")
    return block


def content(fit: AccuracyFit) -> dict[str, Any]:
    if Network.of_many(fit) is None:
        return {}
    found: dict[str, object] = {}
    with suppress(FitError):
        found["ranking"] = {row["test"]: row for row in _nested(_ranking(fit))}
    with suppress(FitError):
        found["inconsistency"] = asdict(fit.inconsistency())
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
    best = found["probability_best"].items()
    frame["P(best)"] = cells({test: fill("{_:.3f}", _=value) for test, value in best})
    names |= {"studies": "Studies", "probability_best": "P(best)"}
    keys = {heading: f"network.ranking.{{row}}.{name}" for name, heading in names.items()}
    keys["Its rank"] = "network.ranking.{row}"
    caption = (
        f"Ranking: medians and {100 * fit.level:g}% limits over draws, so an index can differ from "
        "that of the estimates. The Youden index weighs both errors equally. A test with few "
        "studies can come first by chance."
    )
    note = (
        "The superiority index is (2a + 1)/(2b + 1), where a counts the tests that are worse in "
        "both sensitivity and specificity, and b those that are better in both. P(best), the share "
        "of draws in which a test has the highest Youden index."
    )
    return Table(frame, caption, keys, note)


def _inconsistency_text(fit: AccuracyFit) -> str:
    return fill(
        "Test of inconsistency between studies of different sets of tests: likelihood ratio "
        "{statistic:.1f} on {df} degrees of freedom, p = {p:.3f} by parametric bootstrap.",
        "network.inconsistency",
        **asdict(fit.inconsistency()),
    )


def _direct_table(fit: AccuracyFit, whole: bool) -> Table | str:
    """One line for each pair that a study gave; unless `whole`, for those with an estimate."""
    found, lines = fit.direct_evidence(), []
    values = with_limits(found, {"direct": "direct", "network": "network"})
    headings = [f"{m.capitalize()}, {kind}" for m in MARGINS for kind in ("direct", "all")]
    for row in range(0, len(found), len(MARGINS)):
        if not whole and found["direct"][row : row + len(MARGINS)].isna().all():
            continue
        pair = " minus ".join(level_name(found[name][row]) for name in ("level", "reference"))
        key = f"network.direct_evidence.{row}"
        line = [
            fill("{pair}", pair=pair),
            fill("{studies}", key, studies=int(found["studies"][row])),
        ]
        for place, name in product((row, row + 1), values):
            value, key = values[name][place], f"network.direct_evidence.{place}"
            line.append(fill(f"{{{name}}}", key, **{name: value}) if value.defined else fill("–"))
        lines.append(line)
    frame = pd.DataFrame(lines, columns=["Tests", "Studies", *headings], dtype=object)
    caption = "Differences from the studies that gave both tests, beside those from all studies."
    note = f"Direct evidence needs {FEWEST_STUDIES} such studies."
    note += " A pair with fewer has no row." * (not whole)
    if not lines:
        return f"No pair has a direct estimate, which needs {FEWEST_STUDIES} studies of both tests."
    return Table(frame, caption, note=note, shares=headings)
