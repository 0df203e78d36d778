"""What the plots of a fit share: observed rates, and the studies behind each summary point."""

import re
from collections.abc import Collection, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from pydta.arrays import Array
from pydta.data.formula.terms import level_name
from pydta.data.groups import group_name, heading_of, masks_of
from pydta.data.studies import Studies
from pydta.errors import FitError, InputError, check_choice
from pydta.measures.correction import add_correction
from pydta.measures.moments import MARGINS
from pydta.measures.point import OperatingPoint
from pydta.measures.proportion import proportion_interval
from pydta.models.accuracy.fit import AccuracyFit
from pydta.plots import rows, style
from pydta.report.terms import spaced, term_words

MOST_SUBGROUPS = 50
Subject = AccuracyFit | Studies
MOST_KEYED_GROUPS = 20
_GROUP_MEAN = re.compile(r"mean_(.+)_(diseased|healthy)")
_NEEDS_COLUMN = re.compile(r"(?i)[\W\d]+|yes|no|true|false|low|high|unclear|not stated")


def observed(studies: Studies, level: float = 0.95, interval: str = "wilson") -> Array:
    """Shaped (studies, Se and Sp, estimate and limits); NaN for an empty group."""
    right = studies.counts[:, [0, 3]]
    n = right + studies.counts[:, [2, 1]]
    rate = right / np.where(n > 0, n, np.nan)
    return np.stack([rate, *proportion_interval(right, n, level, interval)], axis=-1)


def memberships(fit: AccuracyFit) -> Array:
    """The position in `fit.points` of each study's summary point; -1 where it has none."""
    found = np.full(len(fit.studies), -1 if len(fit.points) > 1 else 0)
    for index, point in enumerate(fit.points):
        mask = fit.layout.at(point.values).studies
        if not mask.all():
            found[mask] = index
    return found


def scatter_studies(
    ax: Axes, subject: Subject, xy: Array, shown: Array, area: Array | float = 18, by: Any = None
) -> dict[str, object]:
    """Open marks at `xy` for the studies under the mask `shown`; returns their key.

    They differ by test, or by the column `by`.
    """
    member, names = coloured_groups(subject, by)
    member, areas = member[shown], np.broadcast_to(area, len(xy))
    look: style.Look = {"facecolors": "none", "linewidths": 0.8, "alpha": 0.7, "gid": "studies"}
    look["rasterized"] = len(xy) > style.MOST_VECTOR_MARKS
    key: dict[str, object] = {}
    for index in np.unique(member):
        chosen, colour, marker = member == index, style.colour(index), style.marker(index)
        ax.scatter(xy[chosen, 0], xy[chosen, 1], areas[chosen], marker=marker, ec=colour, **look)
        if index < MOST_KEYED_GROUPS:
            name = names[index] if index >= 0 else "Studies"
            key[name] = Line2D([], [], color=colour, marker=marker, mfc="none", linestyle="")
    if (more := len(names) - MOST_KEYED_GROUPS) > 0:
        key[f"and {more} more groups"] = Line2D([], [], linestyle="")
    return key


def coloured_groups(subject: Subject, by: str | None = None) -> tuple[Array, list[str]]:
    """Each study's position among the groups that are told apart, and their names."""
    studies, fit = studies_and_fit(subject)
    if by is not None:
        masks = subgroups(column := studies.column(by))
        names = [plain_name({column.name: level}) for level in masks]
        return np.argmax(list(masks.values()), axis=0), names
    if fit is None or len(fit.points) == 1:
        return np.zeros(len(studies), dtype=int), ["Studies"]
    # A participant's covariate says nothing about which group a study is in.
    own = [name for name in fit.layout.levels if name in studies.covariates]
    names = [plain_name({name: point.values[name] for name in own}) for point in fit.points]
    return memberships(fit), [name or "Studies" for name in names]


def plain_name(values: Mapping[str, object]) -> str:
    """A word stands alone, as "MRI" does; a number, or yes or no, follows its column's name."""
    names = {column: group_name(level) for column, level in values.items()}
    return ", ".join(
        f"{heading_of(column)}: {name}" if _NEEDS_COLUMN.fullmatch(name) else name
        for column, name in names.items()
    )


def subgroups(column: pd.Series) -> dict[Any, Array]:
    if (count := column.nunique()) > MOST_SUBGROUPS:
        raise InputError(
            f"{column.name} has {count:,} values; a plot takes {MOST_SUBGROUPS} subgroups at most. "
            "Choose another column."
        )
    return masks_of(column)


def studies_and_fit(subject: Subject) -> tuple[Studies, AccuracyFit | None]:
    return (subject, None) if isinstance(subject, Studies) else (subject.studies, subject)


def level_of(fit: AccuracyFit | None) -> float:
    return fit.point.level if fit else 0.95


def zoom_spans(zoom: Any) -> dict[str, tuple[float, float]]:
    """The range to show of each margin, from one (low, high) for both or one for each."""
    given = zoom if isinstance(zoom, Mapping) else dict.fromkeys(MARGINS if zoom else (), zoom)
    for name, span in given.items():
        check_choice("zoom", name, MARGINS)
        numbers = np.shape(span) == (2,) and all(isinstance(end, Real) for end in span)
        if not (numbers and 0 <= span[0] < span[1] <= 1):
            raise InputError(f"zoom must be two proportions, such as (0.5, 1); got {span!r}.")
    return {name: tuple(given.get(name, (0, 1))) for name in MARGINS}


def padded(span: Sequence[float]) -> tuple[float, float]:
    """With room for a mark at either end."""
    room = 0.025 * (span[1] - span[0])
    return span[0] - room, span[1] + room


def point_name(point: OperatingPoint, without: Collection[str] = ()) -> str:
    """The point's covariate values, but for some."""

    def said(name: str, value: object) -> str:
        if not isinstance(value, float):
            return f"{spaced(name)} = {level_name(value)}"
        if found := _GROUP_MEAN.fullmatch(name):
            name = f"mean {found[1]} {term_words(found[2])}"
        return f"{spaced(name)} = {value:.{4 if abs(value) < 1000 else 6}g}"

    return ", ".join(said(k, v) for k, v in point.values.items() if k not in without)


def chosen_point(fit: AccuracyFit, at: Mapping[str, object] | None) -> OperatingPoint:
    return fit.point if at is None else fit.at(at)


def fit_decimals(fit: AccuracyFit) -> int:
    return rows.decimals(*(value for p in fit.points for value in (p.sensitivity, p.specificity)))


def interval_name(point: OperatingPoint, with_studies: bool = False) -> str:
    """`with_studies` is for a column that also has the studies' own confidence intervals."""
    kind = "informed interval" if point.is_informed else "CrI" if point.is_posterior else "CI"
    return f"{100 * point.level:g}% {'interval' if with_studies and kind != 'CI' else kind}"


def at_note(point: OperatingPoint) -> str:
    return f"At {point_name(point)}." if point.values else ""


def unplotted_note(count: int) -> str:
    if not count:
        return ""
    subject = "1 study has" if count == 1 else f"{count:,} studies have"
    return f"Not shown: {subject} no diseased or no non-diseased participants."


def studies_at(fit: AccuracyFit, point: OperatingPoint) -> Studies:
    """The studies at the point's levels of the study-level categories."""
    covariates = fit.studies.covariates
    levels = {name: point.values[name] for name in fit.layout.levels if name in covariates}
    mask = np.ones(len(fit.studies), dtype=bool)
    for name, level in levels.items():
        mask &= covariates[name].isin([level]).to_numpy()
    if not mask.any():
        raise FitError(f"No study has {point.label}.")
    return fit.studies.take(mask)


def corrected_logits(studies: Studies) -> tuple[Array, Array, list[str]]:
    """Which studies have both groups; their logit Se and Sp, shaped (studies, 2); and notes."""
    counts, zero = add_correction(studies.counts, 0.5, "single")
    both = np.all(counts > 0, axis=1)
    notes = ["0.5 is added to each cell of a study with a zero."] if zero[both].any() else []
    logits = np.log(counts[both][:, [0, 3]] / counts[both][:, [2, 1]])
    return both, logits, [*notes, unplotted_note(int((~both).sum()))]
