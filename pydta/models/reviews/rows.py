"""The rows of a review's tables, unrounded, each with the analysis that it comes from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from pydta.choices import CovariateValues
from pydta.data.cells import as_text
from pydta.data.groups import natural_levels
from pydta.data.quadas import APPLICABILITY, BIAS, HIGH, LOW
from pydta.data.studies import Studies
from pydta.inference.informed.wording import OTHER_PRIORS
from pydta.measures.clinical import Point, complement, counts_per_1000
from pydta.measures.estimate import UNDEFINED, Estimate, estimate_columns
from pydta.measures.informed_point import InformedPoint
from pydta.measures.moments import MARGINS
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.quadas import judgements, quadas_columns
from pydta.models.reviews.analysis import Analysis, sizes
from pydta.models.reviews.comparisons import people
from pydta.models.reviews.grade import CERTAINTIES, DOMAINS
from pydta.models.reviews.group import Group
from pydta.models.reviews.splits import Split, non_evaluable

if TYPE_CHECKING:
    from pydta.models.reviews.result import Review

DIRECT, INDIRECT = "direct", "indirect"
LEFT_OUT, AS_ERRORS = "left out", "counted as errors"
ASPECTS = {"bias": BIAS, "concern": APPLICABILITY}
_MOST_THRESHOLDS = 3


class Row(NamedTuple):
    """`values` name the group. `studies` are those that the row counts."""

    values: CovariateValues
    studies: Studies | None
    analysis: Analysis
    cells: dict[str, Any]
    split: Split | None = None
    group: Group | None = None


def findings(review: Review, prevalences: Sequence[float]) -> Iterator[Row]:
    for group, rating in zip(review.groups, review.ratings, strict=True):
        certainty = {f"certainty_{margin}": rating[margin].certainty for margin in MARGINS}
        both = [*certainty.values()]
        lower = max(both, key=CERTAINTIES.index) if all(both) else ""
        for at in group.cutoffs:
            row = _accuracy(group, group.main, at, threshold=_threshold(review, group, at))
            for value in prevalences:
                cells = row.cells | {"prevalence": value}
                cells |= counts_per_1000(prevalence=value, **group.main.rates(at))
                cells |= {"certainty": lower, **certainty, **group.main.ratios(at)}
                yield row._replace(cells=cells | _predictive(group.main, at, value))


def typical_study(review: Review) -> Iterator[Row]:
    for group in review.groups:
        if typical := group.main.typical:
            row = _accuracy(group, typical, None)
            yield row._replace(cells=row.cells | typical.ratios())


def other_priors(review: Review) -> Iterator[Row]:
    """Each informed summary, had the studies of earlier reviews differed less, or more."""
    for group in review.groups:
        analysis = group.main.typical or group.main
        fit, point = analysis.fit, None if analysis.curves else analysis.point()
        if isinstance(fit, AccuracyFit) and analysis.is_informed and fit.informed_sample:
            assert isinstance(point, InformedPoint)
            for name, (_, factor) in OTHER_PRIORS.items():
                rates = point.rates_under(fit.informed_sample.with_sds_times(factor))
                cells = {"prior": name, **dict(zip(MARGINS, rates, strict=True))}
                yield Row(group.values, analysis.studies, analysis, cells, group=group)


def heterogeneity(review: Review) -> Iterator[Row]:
    for group in review.groups:
        for at in group.cutoffs:
            cells = {**_at(at), "studies": len(group.main.independent), **group.spread(at)}
            cells["deeks_p"] = group.deeks.p if group.deeks else np.nan
            yield Row(group.values, group.main.independent, group.main, cells, group=group)


def subgroups(review: Review) -> Iterator[Row]:
    for column in review.options["subgroups"]:
        for group in (group for group in review.groups if column in group.subgroups):
            split = group.subgroups[column]
            for level, studies, analysis, rates in split.levels(review.options):
                cells = {"subgroup": column, "level": level, **sizes(studies)}
                cells |= {"model": analysis.model, **rates, "p": split.p}
                yield Row(group.values, studies, analysis, cells, split, group)


def sensitivity_analyses(review: Review) -> Iterator[Row]:
    for group, at in ((g, at) for g in review.groups if g.without for at in g.cutoffs):
        row = _accuracy(group, group.main, at, without=None)
        yield row._replace(cells=row.cells | {"p": np.nan})
        for name, split in group.without.items():
            row = _accuracy(group, split.kept or split.regression, at, without=name)
            studies = row.studies if split.kept else None
            cells = row.cells | sizes(studies) | {"p": split.p}
            yield row._replace(studies=studies, split=split, cells=cells)


def non_evaluable_results(review: Review) -> Iterator[Row]:
    for group in review.groups:
        if count := int(non_evaluable(group.main.independent).sum()):
            share = count / (count + sizes(group.main.independent)["participants"])
            ways = {LEFT_OUT: group.main} | ({AS_ERRORS: group.errors} if group.errors else {})
            for at in group.cutoffs:
                for way, analysis in ways.items():
                    yield _accuracy(group, analysis, at, non_evaluable=count, share=share, way=way)


def comparisons(review: Review) -> Iterator[Row]:
    for each in review.compared:
        for pair in each.pairs:
            for evidence, analysis in ((DIRECT, each.direct.get(pair)), (INDIRECT, each.whole)):
                if analysis is not None:
                    studies = each.rows_of(pair, analysis)
                    cells = {"level": pair[0], "reference": pair[1], "evidence": evidence}
                    cells |= people(studies) | {"model": analysis.model}
                    cells |= each.contrasts(pair, analysis)
                    yield Row(each.values, studies, analysis, cells)


def evidence_profile(review: Review) -> Iterator[Row]:
    """A margin counts the studies and the people who inform it."""
    for group, rating in zip(review.groups, review.ratings, strict=True):
        counts = group.main.independent.counts
        for margin, size in zip(MARGINS, (counts[:, :2] + counts[:, 2:]).T, strict=True):
            studies = group.main.independent.take(size > 0) if size.any() else None
            cells: dict[str, object] = {"outcome": margin, "studies": int((size > 0).sum())}
            cells["people"] = int(size.sum())
            for name, words in quality_of(review, studies).items():
                high, low = (words == HIGH).any(axis=1), (words == LOW).all(axis=1)
                cells |= {f"high_{name}": int(high.sum()), f"low_{name}": int(low.sum())}
            cells |= {domain: rating[margin].word(domain) for domain in DOMAINS}
            cells["certainty"] = rating[margin].certainty
            yield Row(group.values, studies, group.main, cells, group=group)


def quality_of(review: Review, studies: Studies | None) -> dict[str, pd.DataFrame]:
    """The judgements of each aspect of QUADAS that the data have."""
    columns = quadas_columns(review.studies, review.options["quadas"])
    if studies is None or not columns:
        return {}
    found = judgements(studies, review.quadas)
    return {name: found[aspect] for name, aspect in ASPECTS.items() if aspect in found}


def frame_of(rows: Sequence[Row]) -> pd.DataFrame:
    """The grouping columns come first, and each estimate takes three."""

    def flat(row: Row) -> dict[str, object]:
        found = dict(row.values)
        for name, value in row.cells.items():
            if isinstance(value, Estimate):
                found |= estimate_columns({name: value})
            elif name not in found:
                found[name] = value
            elif name != "threshold":
                # A grouping column has this name.
                found[f"{name}_"] = value
        return found

    return pd.DataFrame(map(flat, rows))


def _at(at: float | None) -> dict[str, float]:
    return {} if at is None else {"at": at}


def _accuracy(group: Group, analysis: Analysis, at: float | None, **first: object) -> Row:
    cells = {**_at(at), **first, **sizes(analysis.independent), "model": analysis.model}
    return Row(
        group.values, analysis.independent, analysis, cells | analysis.rates(at), None, group
    )


def _predictive(analysis: Analysis, at: float | None, prevalence: float) -> dict[str, Estimate]:
    if (point := analysis.point(at)) is None:
        return {"ppv": UNDEFINED, "npv": UNDEFINED}
    after = Point.post_test(point, prevalence)  # type: ignore[arg-type]
    return {"ppv": after.positive, "npv": complement(after.negative)}


def _threshold(review: Review, group: Group, at: float | None) -> str:
    if at is not None:
        return f"{at:g}"
    if (name := review.options["threshold"]) is None:
        return ""
    column = group.main.studies.column(name)
    found = list(map(as_text, natural_levels(column)))
    if len(found) > _MOST_THRESHOLDS or max(map(len, found), default=0) > 24:
        ranged = pd.api.types.is_numeric_dtype(column)
        found = [f"{found[0]} to {found[-1]}" if ranged else f"{len(found)} different"]
    if missing := int(column.isna().sum()):
        found.append(f"not stated in {missing}" if found else "Not stated")
    return "; ".join(found)
