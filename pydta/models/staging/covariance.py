"""The covariance structures of the staging model, and the choice of covariances by AIC."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from pydta.data.names import listing
from pydta.data.stages import spelling
from pydta.errors import FitError, InputError
from pydta.inference.estimation import Estimation, Part
from pydta.models.staging.design import Blocks, Piece, PieceModel, StagingDesign, joined
from pydta.models.staging.search import SparseSearch

# Each kind, with the studies that it needs beyond one for each term.
COVARIANCES = {
    "zero": 0,
    "common": 1,
    "diagonal": 1,
    "shared": 1,
    "selected": 2,
    "block": 2,
    "low-rank": 2,
    "unstructured": 2,
}
MOST_PARAMETERS = 150
MOST_SELECTABLE = 20
_CONFIRMED = 2


def pieces_of(
    design: StagingDesign, covariance: str, pairs: Sequence[Sequence[str]], rank: int
) -> tuple[list[Piece], list[str]]:
    """The independent pieces under this covariance, and notes on its structure."""
    if not design.bounded:
        _check_enough_studies(design, "selected" if pairs else covariance)
    varying, notes = design.varying, []
    held = [name for i, name in enumerate(design.names) if i not in varying]
    if held and covariance != "zero":
        notes.append(
            f"In every study all or none of the stage has the result {listing(held, 12)}, so its "
            "variance has no finite estimate. It is fixed at 0."
        )
    blocks: Blocks = (varying,) if varying and covariance != "zero" else ()
    if covariance == "block":
        stages = [design.logits[i].stage for i in varying]
        blocks = joined([i for i, s in zip(varying, stages, strict=True) if s == t] for t in stages)
    elif covariance in ("diagonal", "selected"):
        chosen = [_pair(design, pair) for pair in pairs]
        blocks = joined([*chosen, *([i] for i in varying)])
        notes += [
            f"Pairs that share a logit form one block, so all covariances among "
            f"{listing(design.names[i] for i in block)} are estimated."
            for block in blocks
            if any(pair not in chosen for pair in combinations(block, 2))
        ]
    kind = covariance if covariance in ("common", "low-rank", "shared") else "blocks"
    pieces = design.pieces(kind, blocks, rank)
    _check_size(design, covariance, pieces)
    return pieces, notes


def together(design: StagingDesign, parts: Iterable[Part]) -> Estimation:
    return Estimation(tuple(parts), tuple(design.terms), tuple(design.effects))


def select(design: StagingDesign, fitted: Estimation, nagq: int | None, seed: int) -> Estimation:
    """Add disjoint pairs while AIC falls. Laplace ranks them; the fit's own rule decides."""
    steps: list[str] = []
    rough: dict[Piece, Part] = {}
    exact = dict(zip(pieces_in(fitted), fitted.parts, strict=True))
    blocks = joined(block for piece in exact for block in piece.blocks)

    def refit(trial: Blocks, known: dict[Piece, Part], nodes: int | None) -> Estimation:
        pieces = design.pieces("blocks", trial)
        for piece in pieces:
            if piece not in known:
                known[piece] = _beside(fitted, design.model(piece, nodes, seed))
        return together(design, (known[piece] for piece in pieces))

    while True:
        free = [block[0] for block in blocks if len(block) == 1]
        trials = {pair: joined([*blocks, pair]) for pair in combinations(free, 2)}
        ranked = sorted(trials, key=lambda pair: round(refit(trials[pair], rough, 1).aic, 6))
        fits = {pair: refit(trials[pair], exact, nagq) for pair in ranked[:_CONFIRMED]}
        best = min(fits, key=lambda pair: fits[pair].aic, default=None)
        if best is None or fits[best].aic >= fitted.aic:
            break
        first, second = (design.names[i] for i in best)
        steps.append(f"{first} with {second} (lower by {fitted.aic - fits[best].aic:.1f})")
        fitted, blocks = fits[best], trials[best]
    note = (
        f"Covariances chosen by AIC: {'; '.join(steps) or 'none'}. The intervals and the AIC do "
        "not allow for this search."
    )
    return replace(fitted, notes=(note,))


def pieces_in(estimation: Estimation) -> list[Piece]:
    return [part.model.piece for part in estimation.parts]  # type: ignore[attr-defined]


def _beside(fitted: Estimation, model: PieceModel) -> Part:
    """Solved from the estimates of a similar model, in place of a search."""
    if not isinstance(model.search, SparseSearch):
        return Part.of(model)
    rows = [fitted.names.index(name) for name in model.names]
    effects = [fitted.effects.index(name) for name in model.effects]
    between = fitted.between(fitted.params)[np.ix_(effects, effects)] + 0.05 * np.eye(len(effects))
    start = model.pack(fitted.transform[rows] @ fitted.params, between)
    return Part.of(model, search=SparseSearch(start[None]))


def _pair(design: StagingDesign, pair: Sequence[str]) -> tuple[int, ...]:
    known = {spelling(design.names[i]): i for i in design.varying}
    wanted = [] if isinstance(pair, str) else [known.get(spelling(name), -1) for name in pair]
    if len(wanted) != 2 or len(set(wanted) - {-1}) != 2:
        raise InputError(
            f"Each of pairs must name two logits as result|true stage; got {pair!r}. Those that "
            f"vary are {listing(design.names[i] for i in design.varying)}."
        )
    return tuple(sorted(wanted))


def _check_enough_studies(design: StagingDesign, covariance: str) -> None:
    studies, terms = design.x.shape
    if studies - terms < COVARIANCES[covariance]:
        simpler = "diagonal" if studies > terms else "zero"
        raise FitError(
            f"Too few studies: this model needs {terms + COVARIANCES[covariance]} and there "
            f'{"is" if studies == 1 else "are"} {studies}. Use covariance="{simpler}"'
            f"{', or fewer covariates' * (terms > 1)}."
        )


def _check_size(design: StagingDesign, covariance: str, pieces: list[Piece]) -> None:
    if covariance == "selected" and len(design.varying) > MOST_SELECTABLE:
        raise InputError(
            f"Selection takes up to {MOST_SELECTABLE} logits, and there are "
            f"{len(design.varying)}. Name the covariances in pairs=."
        )
    for piece in pieces:
        sizes = [len(block) for block in piece.blocks]
        between = {"common": 1, "low-rank": sum(sizes) * piece.rank}
        between["shared"] = (6 + len(piece.stages)) * design.spreads.spreads.count
        count = len(design.of_stages(piece.stages)) * design.x.shape[1]
        count += between.get(piece.kind, sum(n * (n + 1) // 2 for n in sizes))
        if count > MOST_PARAMETERS:
            raise InputError(
                f"This model has {count:,} parameters that must be fitted together; the limit is "
                f'{MOST_PARAMETERS}. Use covariance="diagonal", fewer covariates or fewer stages.'
            )
