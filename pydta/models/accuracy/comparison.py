"""Comparing levels of a covariate within a fit, and one fit with another."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr

from pydta.arrays import Array
from pydta.data.names import find_name
from pydta.errors import InputError
from pydta.inference.intervals import Wald
from pydta.measures.estimate import estimate_columns, estimates_frame
from pydta.measures.point import OperatingPoint
from pydta.measures.quantities import Inference
from pydta.models.accuracy.contrast import contrasts
from pydta.models.accuracy.graph import Network
from pydta.models.accuracy.rows import Rows
from pydta.models.likelihood_ratio import OTHER_DATA, spans
from pydta.models.spreads import AUTO, COMMON

if TYPE_CHECKING:
    from pydta.models.accuracy.fit import AccuracyFit


def compare(
    fit: AccuracyFit,
    covariate: str | None,
    reference: Any,
    at: Mapping[str, object] | None,
    only: Sequence[object] = (),
    brief: bool = False,
) -> pd.DataFrame:
    levels = fit.layout.levels
    if not levels:
        raise InputError('There are no categories to compare. Fit with mods="~ test".')
    name = find_name(covariate or next(iter(levels)), list(levels), "The model", "category")
    others = dict(at or {})
    base = fit.at(others | {name: levels[name][0] if reference is None else reference})
    frames = []
    for level in [level for level in only or levels[name] if level != base.values[name]]:
        point = fit.at(others | {name: level})
        inference = _for_contrast(fit, name, point, base)
        found = contrasts(point, base, inference, brief)
        if {(name, level), (name, base.values[name])} & set(fit._lone_levels):
            found = {key: (value.without_limits(), np.nan) for key, (value, _) in found.items()}
        frame = estimates_frame({key: value for key, (value, _) in found.items()})
        frame.insert(5, "p", [p for _, p in found.values()])
        if type(inference) is Wald:
            frame.insert(6, "p_interval", _on_own_scale(frame, inference.df))
        frame.insert(0, "level", level)
        frame.insert(1, "reference", base.values[name])
        frames.append(frame.rename(columns={"term": "measure"}))
    return pd.concat(frames, ignore_index=True)


@np.errstate(all="ignore")
def _on_own_scale(frame: pd.DataFrame, df: float | None) -> Array:
    """Wald's test depends on the scale. These are the ones that agree with the intervals."""
    value, se = frame["estimate"].to_numpy(), frame["se"].to_numpy()
    is_ratio = frame["term"].str.endswith("ratio")
    score = -np.abs(np.where(is_ratio, np.log(value) * value, value)) / se
    return np.where(
        frame["p"].isna(), np.nan, 2 * (ndtr(score) if df is None else stdtr(df, score))
    )


def _for_contrast(
    fit: AccuracyFit, name: str, point: OperatingPoint, base: OperatingPoint
) -> Inference:
    """With the degrees of freedom within studies, or else of the point that has fewer studies."""
    network = None if fit.layout.rows.arm is None else Network.of(fit, name)
    if network is None or not network.has_comparisons:
        return min(point, base, key=lambda each: each.study_count).inference
    both = network.reports[:, [network.tests.index(each.values[name]) for each in (point, base)]]
    studies = both.sum(axis=0).min() if fit.spreads.columns else both.any(axis=1).sum()
    if fit.spreads.columns == (name,):
        studies = min(point.study_count, base.study_count)
    df = network.contrast_df(studies)
    return fit.inference(df=df, studies=df + 1)


def predict(fit: AccuracyFit, values: pd.DataFrame | Mapping[str, Any]) -> pd.DataFrame:
    if isinstance(values, pd.DataFrame):
        wanted = {name.casefold() for name in fit.point.values}
        used = [name for name in values if str(name).casefold() in wanted]
        if wanted and not used:
            raise InputError(
                f"The table has none of the covariates: {', '.join(fit.point.values)}."
            )
        settings = values[used].to_dict("records") if used else [{}] * len(values)
    else:
        lists = [v if pd.api.types.is_list_like(v) else [v] for v in values.values()]
        settings = [{}]
        for name, options in zip(values, lists, strict=True):
            settings = [setting | {name: option} for setting in settings for option in options]
    points = [fit.at(setting) for setting in settings]
    return pd.DataFrame([{**p.values, **estimate_columns(p.estimates())} for p in points])


def with_like_spreads(first: AccuracyFit, second: AccuracyFit) -> tuple[AccuracyFit, AccuracyFit]:
    """A test of covariates is of the means, so both fits get the larger one's covariances.

    Against a fit that names the same covariances, the default stands for one common covariance.
    """
    small, large = sorted((first, second), key=lambda fit: len(fit.params))
    by_default = [fit.options.get("variance_by") in (AUTO, True) for fit in (small, large)]
    if len(small.params) < len(large.params):
        if by_default[0] and small.spreads != large.spreads:
            if not np.array_equal(small.studies.counts, large.studies.counts):
                raise InputError(OTHER_DATA)
            small = small.refit(large.studies, variance_by=large.spreads)
    elif small.spreads == large.spreads != COMMON and by_default[0] != by_default[1]:
        default, large = (small, large) if by_default[0] else (large, small)
        small = default.refit(variance_by=None)
    return small, large


def nesting_notes(
    small: AccuracyFit, large: AccuracyFit, a: Rows, b: Rows
) -> tuple[str, ...] | None:
    """For fits with these rows: cautions on their test, or None if they are not nested."""
    if not (np.array_equal(a.y, b.y) and np.array_equal(a.n, b.n)):
        raise InputError(OTHER_DATA)
    scaling = ("correction", "correction_control", "alpha")
    if any(small.settings.get(name) != large.settings.get(name) for name in scaling):
        raise InputError("The fits differ in their correction or transform. Refit with the same.")
    scales = a.scale is None or (b.scale is not None and spans(b.scale, a.scale))
    kinds = [("zero", "diagonal", "unstructured").index(fit.covariance) for fit in (small, large)]
    effects = spans(b.z, a.z) and _refines(b.group, a.group, len(a.sizes) < len(b.sizes))
    arms = [("zero", "diagonal", "unstructured").index(rows.arm_covariance) for rows in (a, b)]
    if any(arms):
        effects = effects and arms[0] <= arms[1] and _refines(b.group, a.group, False)
        effects = effects and (bool(arms[0]) or len(a.sizes) == 1)
    if not (spans(b.x, a.x) and scales and kinds[0] <= kinds[1] and (effects or not kinds[0])):
        return None
    if "reml" in (small.settings.get("method"), large.settings.get("method")) and not (
        small.settings["method"] == large.settings["method"] and np.array_equal(a.x, b.x)
    ):
        raise InputError('REML likelihoods compare only the same covariates. Use method="ml".')
    notes = []
    added = (not kinds[0] and kinds[1]) or (not arms[0] and arms[1])
    if added or len(a.effects) / len(a.sizes) < len(b.effects) / len(b.sizes):
        notes.append("A variance of zero is on the boundary, so this p-value is conservative.")
    if kinds[0] and not _refines(a.group, b.group, True):
        notes.append(
            "The larger model also makes a study's effects for different levels independent, so "
            "the models are not strictly nested and the p-value is approximate."
        )
    return tuple(notes)


def _refines(fine: Array, coarse: Array, may_split: bool) -> bool:
    """Whether each fine group lies in one coarse group; unless `may_split`, the reverse too."""
    pairs = len(np.unique(fine * (coarse.max() + 1) + coarse))
    return pairs == len(np.unique(fine)) and (may_split or pairs == len(np.unique(coarse)))
