"""Staging scales that do not match: merged stages, sub-stages and offset codes."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from pydta.data.cells import as_text
from pydta.data.names import listing
from pydta.data.stages import Scale, Span, is_offset, is_unstaged, span, spelling
from pydta.errors import InputError


def recoded(
    cells: pd.DataFrame, axis: str, mapping: Mapping[object, object], notes: list[str]
) -> pd.DataFrame:
    """The cells with the labels that the caller mapped. The others keep their names."""
    present = {spelling(label): label for label in cells[axis].unique()}
    if absent := [label for label in mapping if spelling(label) not in present]:
        raise InputError(f"No {axis} is {listing(absent)}. They are {listing(present.values())}.")
    new = {spelling(label): as_text(stage) for label, stage in mapping.items()}
    changes = ", ".join(f"{present[label]!r} as {stage!r}" for label, stage in new.items())
    notes.append(f"In the {axis}, read {changes}.")
    labels = {label: new.get(spelling(label), label) for label in cells[axis].unique()}
    return cells.assign(**{axis: cells[axis].map(labels)})


def coarsest(cells: pd.DataFrame, axis: str) -> dict[str, str]:
    """Where some studies give T1 and T2 and the others T1-2, the label that all of them share."""
    labels = list(cells[axis].unique())
    spans = {label: found for label in labels if (found := span(label, labels))}
    mapping = {}

    def studies(label: str) -> set[int]:
        return set(cells["study"][(cells["n"] > 0) & (cells[axis] == label)])

    for label, own in spans.items():
        wider = [name for name, other in spans.items() if other != own and other.covers(own)]
        widest = [name for name in wider if all(spans[name].covers(spans[n]) for n in wider)]
        # A study that uses both means the wider one as a category of its own.
        if widest and not studies(label) & studies(widest[0]):
            mapping[label] = widest[0]
    return mapping


def is_covered(label: str, others: Sequence[str]) -> bool:
    """Whether one of the others names all or part of this stage."""
    own = span(label)
    return own is not None and any((found := span(o)) and found.meets(own) for o in others)


def check_scale(scale: Scale, seen: Sequence[str], source: str, listed: bool) -> list[str]:
    """Refuse results whose true stages are not plain. `listed` says that the caller gave them."""
    if not scale.matched:
        return [
            "The test results are not the stages, so under- and overstaging are undefined. If "
            "they stand for the stages in turn, list both in stages= (--stages) and results= "
            "(--results)."
        ]
    given = [label for label in scale.results if spelling(label) in set(map(spelling, seen))]
    graded = [label for label in given if not is_unstaged(label)]
    places = np.argwhere(scale.side == 0).tolist()
    correct = [(scale.results[result], scale.stages[stage]) for result, stage in places]
    stages_of = {result: [s for r, s in correct if r == result] for result in scale.results}
    results_of = {stage: [r for r, s in correct if s == stage] for stage in scale.stages}
    if is_offset(scale.stages, graded) and not listed:
        pairs = dict(zip(graded, scale.stages, strict=False))
        raise InputError(
            f"{source}: the true stages are coded {listing(scale.stages)} and the results "
            f"{listing(graded)}. Say how they correspond, as in {_option('results', pairs)}. If "
            "equal codes mean the same stage, list all the codes in results= (--results)."
        )
    unplaced = [label for label in graded if not scale.graded[scale.result(label)]]
    unmet = [stage for stage in scale.stages if set(graded).isdisjoint(results_of[stage])]
    if unplaced and unmet and not (listed and all(map(results_of.get, unmet))):
        raise InputError(
            f"{source}: the result {listing(unplaced)} is no true stage, and no result is "
            f"{listing(unmet)}. Say which stage each stands for, as in "
            f"{_option('results', {unplaced[0]: unmet[0]})}; stages= (--stages) merges true stages "
            "in the same way. Map a result that gives no stage to 'unstaged'."
        )
    notes = []
    if astray := [r for r in np.array(scale.results)[scale.graded] if not stages_of[r]]:
        notes.append(
            f"No true stage is {listing(astray)}, so that result always under- or overstages."
        )
    for result in graded:
        stages = stages_of[result]
        _check_nested(result, stages, source)
        if len(stages) > 1:
            notes.append(
                f"The result {result!r} counts as correct for {listing(stages)}, so there is no "
                "cut between those stages."
            )
    for stage in scale.stages:
        if len(results := results_of[stage]) > 1:
            notes.append(f"The results {listing(results)} count as correct for {stage!r}.")
    if is_offset(scale.stages, scale.results) and len(graded) == len(scale.stages):
        notes.append(f"The results {listing(graded)} stand for {listing(scale.stages)} in turn.")
    return notes


def _check_nested(result: str, stages: Sequence[str], source: str) -> None:
    own = span(result)
    for stage in stages:
        other = span(stage)
        if own and other and own.meets(other) and not _nested(own, other, len(stages)):
            raise InputError(
                f"{source}: the result {result!r} is partly in the true stage {stage!r} and partly "
                f"outside it. Say which stage it stands for, as in "
                f"{_option('results', {result: stage})}, or map it to 'unstaged'."
            )


def _nested(result: Span, stage: Span, stages_met: int) -> bool:
    """An open end, as of "≤T2" beside "T1-2", reaches no other stage and so does not count."""
    open_ended = math.inf in (-result.low[0], result.high[0], -stage.low[0], stage.high[0])
    return result.covers(stage) or stage.covers(result) or (open_ended and stages_met == 1)


def _option(name: str, mapping: Mapping[str, str]) -> str:
    pairs = ",".join(f"{label}={stage}" for label, stage in mapping.items())
    return f'{name}={dict(mapping)!r} (--{name} "{pairs}")'
