"""The latent class model of a review, and its priors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pydta.arrays import Array
from pydta.engine.basis import Basis
from pydta.engine.integration import GRID, HERMITE, Integration
from pydta.engine.patterns import in_blocks
from pydta.inference.model import Model
from pydta.inference.posterior.prior import Prior
from pydta.measures.moments import MARGINS
from pydta.models.bayesian.priors import Priors, Stated, usual_clauses
from pydta.models.latent.beliefs import Belief
from pydta.models.latent.likelihood import RATE_ROWS, ROWS, LatentClass

EFFECTS = ("logit_sens", "logit_spec", "logit_prevalence")
# The mean and SD of the logit of the dependence's place in its range. The prior favours the ends,
# so that intervals hold even if the truth is at one of them, as independence is.
DEPENDENCE_PRIOR = 0.0, 5.0


@dataclass(frozen=True, eq=False, kw_only=True)
class LatentModel(Model):
    """The rows run over the studies within each kind of row that `LatentClass` lists.

    `offset` adds to each row the logit of a reference's accuracy, where that is fixed.
    `reference_sd` is the scale of the prior on how far that logit varies between studies.
    """

    family: LatentClass
    beliefs: Sequence[Belief]
    reference_sd: float

    @cached_property
    def rules(self) -> list[Integration]:
        """The likelihood levels off as a rate nears 1, which a stretched grid follows far out."""
        if self.structure.dimensions > RATE_ROWS:
            # No grid about one mode will do here, so the sampler samples the integrals.
            return [Integration(HERMITE, 3)]
        return [Integration(HERMITE, 5), *(Integration(GRID, nodes) for nodes in (9, 13, 19))]

    @property
    def uncertain(self) -> dict[int, Belief]:
        """The beliefs that are priors, by the place of their coefficient."""
        return dict(enumerate((each for each in self.beliefs if not each.is_fixed), RATE_ROWS))

    @property
    def has_uncertain_dependence(self) -> bool:
        """Its coefficient is then the last."""
        return self.family.dependence[0] < self.family.dependence[1]


def latent_model(
    counts: Array,
    kind: Array,
    beliefs: Sequence[Belief],
    dependence: tuple[float, float],
    reference_sd: float,
) -> LatentModel:
    """`kind` numbers each study's type of reference, which has two of the `beliefs`."""
    k, fixed = len(counts), np.array([belief.is_fixed for belief in beliefs])
    rows = np.eye(ROWS).repeat(k, axis=0)
    chosen = np.eye(len(beliefs))[np.concatenate([2 * kind, 2 * kind + 1])]
    chosen = np.pad(chosen, ((RATE_ROWS * k, k), (0, 0)))
    # A reference that is never wrong has no logit to vary.
    fallible = rows * (chosen @ [belief.low < 1 for belief in beliefs])[:, None]
    varying = np.flatnonzero(fallible.any(axis=0) & (reference_sd > 0))
    z = np.hstack([rows[:, :RATE_ROWS], fallible[:, varying]])
    doubted = ["logit_dependence"] * (dependence[0] < dependence[1])
    x = np.hstack([rows[:, :RATE_ROWS], chosen[:, ~fixed], rows[:, ROWS - len(doubted) :]])
    identity = np.eye(x.shape[1])
    return LatentModel(
        family=LatentClass(dependence, int(varying.max(initial=RATE_ROWS - 1)) + 1),
        y=np.concatenate([*counts.T, np.zeros((ROWS - 4) * k)]),
        n=np.tile(counts.sum(axis=1), ROWS).astype(float),
        group=np.tile(np.arange(k), ROWS),
        x=x,
        names=(
            *EFFECTS,
            *(f"logit_{each.name}" for each in beliefs if not each.is_fixed),
            *doubted,
        ),
        z=z,
        effects=(*EFFECTS, *(f"logit_reference_{MARGINS[row - RATE_ROWS]}" for row in varying)),
        basis=Basis(identity, identity[:, :0], np.zeros(len(x), dtype=int), identity[:0, :0]),
        structure=in_blocks(z.shape[1], [(0, 1), *((i,) for i in range(2, z.shape[1]))]),
        beliefs=beliefs,
        reference_sd=reference_sd,
        offset=chosen @ [belief.fixed_logit * belief.is_fixed for belief in beliefs],
    )


def priors(design: object, models: Sequence[LatentModel], given: Priors) -> Stated:
    """The index test has the bivariate model's. The logit of prevalence is centred on 0."""
    (model,) = models
    spread, scale = (
        np.r_[pair, pair.mean()] for pair in map(given.pair, ("mean_sd", "between_sd"))
    )
    spread = np.r_[spread, np.ones(len(model.names) - RATE_ROWS)]
    scale = np.r_[scale, np.full(len(model.effects) - RATE_ROWS, model.reference_sd)]
    centre = np.r_[given.pair("mean"), np.zeros(len(spread) - 2)] / spread
    others: dict[int, Callable[[Array], Array]] = {
        place: belief.logit for place, belief in model.uncertain.items()
    }
    if model.has_uncertain_dependence:
        others[len(spread) - 1] = _dependence_logit
    prior = Prior(model, np.diag(1 / spread), centre, scale, given.lkj, others)
    own = "logit prevalence had such priors too, centred on 0, and varied independently"
    return Stated([prior], [*usual_clauses([prior], False), own])


def _dependence_logit(normal: Array) -> Array:
    mean, sd = DEPENDENCE_PRIOR
    return mean + sd * normal
