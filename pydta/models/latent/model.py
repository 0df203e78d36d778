"""The latent class model of a review, and its priors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pydta.arrays import Array
from pydta.engine.basis import Basis
from pydta.engine.integration import GRID, HERMITE, Integration
from pydta.engine.patterns import in_blocks
from pydta.inference.model import Model
from pydta.inference.posterior.prior import Prior
from pydta.models.bayesian.priors import Priors, Stated, usual_clauses
from pydta.models.latent.beliefs import Belief
from pydta.models.latent.likelihood import RANDOM_ROWS, ROWS, LatentClass

EFFECTS = ("logit_sens", "logit_spec", "logit_prevalence")


@dataclass(frozen=True, eq=False, kw_only=True)
class LatentModel(Model):
    """The rows run over the studies within each kind of row that `LatentClass` lists.

    `offset` adds to each row the logit of a reference's accuracy, where that is fixed.
    """

    family: LatentClass
    beliefs: Sequence[Belief]

    @cached_property
    def rules(self) -> list[Integration]:
        """The likelihood levels off as a rate nears 1, which a stretched grid follows far out."""
        return [Integration(HERMITE, 5), *(Integration(GRID, nodes) for nodes in (9, 13, 19))]

    @property
    def uncertain(self) -> dict[int, Belief]:
        """The beliefs that are priors, by the place of their coefficient."""
        return dict(enumerate((each for each in self.beliefs if not each.is_fixed), RANDOM_ROWS))


def latent_model(
    counts: Array, kind: Array, beliefs: Sequence[Belief], dependence: float
) -> LatentModel:
    """`kind` numbers each study's type of reference, which has two of the `beliefs`."""
    k, fixed = len(counts), np.array([belief.is_fixed for belief in beliefs])
    z = np.eye(ROWS, RANDOM_ROWS).repeat(k, axis=0)
    chosen = np.eye(len(beliefs))[np.concatenate([2 * kind, 2 * kind + 1])]
    chosen = np.vstack([np.zeros((RANDOM_ROWS * k, len(beliefs))), chosen])
    x = np.hstack([z, chosen[:, ~fixed]])
    identity = np.eye(x.shape[1])
    return LatentModel(
        family=LatentClass(dependence),
        y=np.concatenate([*counts.T, np.zeros(k)]),
        n=np.tile(counts.sum(axis=1), ROWS).astype(float),
        group=np.tile(np.arange(k), ROWS),
        x=x,
        names=(*EFFECTS, *(f"logit_{each.name}" for each in beliefs if not each.is_fixed)),
        z=z,
        effects=EFFECTS,
        basis=Basis(identity, identity[:, :0], np.zeros(len(x), dtype=int), identity[:0, :0]),
        structure=in_blocks(RANDOM_ROWS, [(0, 1), (2,)]),
        beliefs=beliefs,
        offset=chosen @ [belief.fixed_logit * belief.is_fixed for belief in beliefs],
    )


def priors(design: object, models: Sequence[LatentModel], given: Priors) -> Stated:
    """The index test has the bivariate model's. The logit of prevalence is centred on 0."""
    (model,) = models
    spread, scale = (
        np.r_[pair, pair.mean()] for pair in map(given.pair, ("mean_sd", "between_sd"))
    )
    spread = np.r_[spread, np.ones(len(model.uncertain))]
    centre = np.r_[given.pair("mean"), np.zeros(len(spread) - 2)] / spread
    others = {place: belief.logit for place, belief in model.uncertain.items()}
    prior = Prior(model, np.diag(1 / spread), centre, scale, given.lkj, others)
    own = "prevalence had such priors too, about 0, and varied independently"
    return Stated([prior], [*usual_clauses([prior], False), own])
