"""The likelihood of groups whose arms have random effects of their own."""

from dataclasses import dataclass

import numpy as np

from pydta.arrays import Array
from pydta.engine.families import Family
from pydta.engine.integrate import Groups, Integral
from pydta.engine.layout import Layout
from pydta.engine.likelihood import MixedLikelihood, Posterior
from pydta.engine.precision import Nesting
from pydta.engine.predictors import Predictor


@dataclass(frozen=True, eq=False)
class _ArmLayout(Layout):
    """Its one rectangle has a column for each arm."""

    groups: int

    @property
    def group_count(self) -> int:
        return self.groups


class NestedLikelihood(MixedLikelihood):
    """The first `structure.nested` dimensions are drawn afresh in each `arm` of a group.

    Every arm has equally many rows. If that is one, the row may load on only one of those
    dimensions, and its inner integral is one-dimensional.
    """

    def __init__(
        self, family: Family, predictor: Predictor, y: Array, n: Array, group: Array, arm: Array
    ) -> None:
        span = arm.max() + 1
        arms, in_order = np.unique(group * span + arm, return_inverse=True)
        super().__init__(family, predictor, y, n, in_order)
        sizes, structure, layout = np.bincount(arms // span), predictor.structure, self.layout
        self.layout = _ArmLayout(layout.rows, layout.real, layout.rectangles, len(sizes))
        own = 1 if len(arms) == len(arm) else structure.nested
        self.nesting = Nesting(sizes, own, structure.dimensions - structure.nested)

    def start(self) -> tuple[Array, Array]:
        params, eta = super().start()
        # Each level was given the whole variance.
        params[:, self.fixed :] /= np.sqrt(2)
        return params, eta

    def posterior(self, params: Array) -> Posterior:
        """`mode` and `spread` are of the groups' effects. `eta` has the arms' too."""
        arms, first, own = super().posterior(params), self.nesting.first, self.nesting.own
        return arms._replace(
            value=self.nesting.total(arms.value),
            mode=arms.mode[first, own:],
            spread=arms.spread[first, own:, own:],
        )

    def _integrated_over(self, groups: Groups) -> Groups:
        loadings, nested = groups.loadings, self.structure.nested
        if self.nesting.own < nested:
            loadings = np.concatenate([loadings[:nested].sum(axis=0)[None], loadings[nested:]])
        return groups._replace(loadings=loadings, nesting=self.nesting)

    def _integral(self, groups: Groups, guess: Array) -> Integral:
        integral, nested = super()._integral(groups, guess), self.structure.nested
        if self.nesting.own < nested:
            source = np.maximum(np.arange(self.structure.dimensions) - nested + 1, 0)
            integral = integral._replace(d_loadings=integral.d_loadings[source])
        return integral
