"""Profiles of a model that has a twin: the same model, in parameters that suit a search better.

HSROC's shape is infinite where a variance of the bivariate model is zero. Much of the likelihood
region of a small review is then out of a search's reach, and it is all near at hand in the twin.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from pydta.arrays import Array
from pydta.inference.estimation import Estimation
from pydta.inference.profile import Profile
from pydta.measures.quantities import Locate, Measure, Quantity

T = TypeVar("T")


@dataclass(frozen=True, eq=False, kw_only=True)
class TwinProfile(Profile):
    """Estimates, standard errors and tests are the model's own, and limits are the twin's."""

    def admits_zero(self, variance: Quantity) -> bool:
        return self._twin.admits_zero(self._in_twin(variance))

    def region(
        self, locate: Locate, new_study: bool, level: float, studies: int, points: int
    ) -> Array:
        return self._twin.region(self._in_twin(locate), new_study, level, studies, points)

    def _limits(self, measures: Sequence[Measure], value: Array, se: Array) -> Array:
        translated = [each.translated(self._in_twin) for each in measures]
        return self._twin._limits(translated, value, se)

    @cached_property
    def _twin(self) -> Profile:
        own, *new = self.estimation.parts
        twin = Estimation.of(own.twin)
        estimates = twin.all_params, twin.all_cov, self.level
        profile = Profile(*estimates, estimation=twin, freedom=self.freedom)
        return profile.with_new_study(new[0].model.size) if new else profile

    def _in_twin(self, function: Callable[[Array], T]) -> Callable[[Array], T]:
        return partial(self._of_twin_params, function)

    def _of_twin_params(self, function: Callable[[Array], T], params: Array) -> T:
        model = self.estimation.parts[0].model
        assert model.twin is not None
        own = model.twin.to_own(params[:, : model.size])
        return function(np.hstack([own, params[:, model.size :]]))
