"""Limits that allow for a marker whose distribution is not the one that was fitted.

A wrong shape biases the rates in the tails, by more than their errors in a large review. So each
limit is also profiled in a wider model, with free tails in each group, and the further one is kept.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property, partial

import numpy as np

from pydta.arrays import Array
from pydta.engine.integration import LAPLACE, Integration
from pydta.engine.likelihood import MixedLikelihood, Penalised
from pydta.engine.optimise import maximise
from pydta.engine.solve import Found
from pydta.inference.estimation import Estimation, Part
from pydta.inference.profile import Profile
from pydta.measures.quantities import Measure, Quantity
from pydta.models.thresholds.engine.cumulative import TAILS
from pydta.models.thresholds.model import CumulativeModel

# Of the normal penalty on each tail's log power, which bounds it where the tables do not. Seen
# from the logistic, a normal tail has 0.6, a Weibull marker's upper one 1.1, and t on 4 df -1.4.
TAIL_SD = 1.0


@dataclass(frozen=True, eq=False, kw_only=True)
class FreeTailsModel(CumulativeModel):
    """Its last fixed effects are the tails, and its likelihood has their penalty."""

    @classmethod
    def around(cls, model: CumulativeModel) -> "FreeTailsModel":
        from scipy.linalg import block_diag

        studies = np.arange(model.group.max() + 1)
        group = np.r_[model.group, np.tile(studies, TAILS)]
        transform = block_diag(model.basis.transform, np.eye(TAILS))
        basis = replace(model.basis, transform=transform, free=transform[:, :0], side=0 * group)
        changes = {
            "family": replace(model.family, free_tails=True),
            "group": group,
            "x": block_diag(model.x, np.eye(TAILS).repeat(len(studies), axis=0)),
            "z": np.pad(model.z, [(0, TAILS * len(studies)), (0, 0)]),
            "names": (*model.names, *(f"tail {index}" for index in range(TAILS))),
            "basis": basis,
            "nagq": 1,
        }
        return cls(**{each.name: getattr(model, each.name) for each in fields(model)} | changes)

    def likelihood_of(self, y: Array, n: Array) -> MixedLikelihood:
        precision = np.repeat([0, TAIL_SD**-2], [self.fixed - TAILS, TAILS])
        return Penalised(super().likelihood_of(y, n), precision)


@dataclass(frozen=True, eq=False, kw_only=True)
class TailsProfile(Profile):
    """Estimates and standard errors are the fitted model's, and so is every test.

    A quantity must also take parameters that are followed by a new study's effects, which are
    zero for the typical study, and then by the tails. `wider` gives the model that has those.
    """

    wider: Callable[[], Estimation]

    @classmethod
    def around(cls, own: Profile) -> "TailsProfile":
        shared = {each.name: getattr(own, each.name) for each in fields(own)}
        return cls(**shared, wider=cache(partial(_with_free_tails, own.estimation.part)))

    def _limits(self, measures: Sequence[Measure], value: Array, se: Array) -> Array:
        own = super()._limits(measures, value, se)
        bare = [Measure(each.quantity, guide=each.guide) for each in measures]
        translated = [each.translated(lambda own: partial(self._in_wider, own)) for each in bare]
        other = self._wider_profile.table(translated)[..., 2:]
        other[:, ~self.wider().all_converged] = np.nan
        return np.stack([np.fmin(own, other)[..., 0], np.fmax(own, other)[..., 1]], axis=-1)

    @cached_property
    def _wider_profile(self) -> Profile:
        wider = self.wider()
        estimates = wider.all_params, wider.all_cov, self.level
        profile = Profile(*estimates, estimation=wider, freedom=self.freedom, persistent=False)
        new = self.estimation.parts[1:]
        return profile.with_new_study(new[0].model.size) if new else profile

    def _in_wider(self, quantity: Quantity, params: Array) -> Array:
        model = self.estimation.parts[0].model
        means, tails, rest = np.hsplit(params, [model.fixed, model.fixed + TAILS])
        typical = np.zeros((len(rest), model.structure.size + model.structure.dimensions))
        typical[:, : rest.shape[1]] = rest
        return quantity(np.hstack([means, typical, tails]))


def _with_free_tails(part: Part) -> Estimation:
    """Each data set's maximum nearest to its fit, under Laplace's approximation."""
    assert isinstance(part.model, CumulativeModel)
    model, structure = FreeTailsModel.around(part.model), part.model.structure
    means, theta = np.hsplit(part.solution.params, [part.model.fixed])
    # At a variance of zero the gradient vanishes, so start beside it.
    theta = structure.parameters(structure.covariance(theta) + 0.01 * np.eye(structure.effects))
    start = np.hstack([means, np.zeros((len(means), TAILS)), theta])

    def search(likelihood: MixedLikelihood, rules: Sequence[Integration]) -> Found:
        datasets = np.arange(len(start))
        found = maximise(likelihood, start, datasets, likelihood.first_modes())
        return Found(found, 1 + 0 * datasets, 1)

    counts = part.likelihood.family.counts  # type: ignore[attr-defined]
    return Estimation.of(Part.of(model, (counts, counts), [LAPLACE], search))
