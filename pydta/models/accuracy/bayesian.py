"""What a posterior adds to a model of sensitivity and specificity."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.choices import CovariateValues
from pydta.errors import check_whole
from pydta.measures.moments import MARGINS
from pydta.measures.point import OperatingPoint
from pydta.measures.posterior_point import PosteriorPoint
from pydta.measures.quantities import gradients
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.participants.fit import ParticipantFit
from pydta.models.accuracy.participants.point import ParticipantPoint, PosteriorParticipantPoint
from pydta.models.accuracy.study_posteriors import study_predictors
from pydta.models.bayesian.fit import BayesFit

if TYPE_CHECKING:
    from pydta.models.accuracy.participants.plots import BayesParticipantPlots
    from pydta.models.accuracy.plots.fit import BayesFitPlots


class BayesAccuracyFit(BayesFit, AccuracyFit):
    """Its points have credible regions, and its studies have posteriors of their own."""

    @property
    def plot(self) -> BayesFitPlots:
        """The figures, each a method that takes `ax=`."""
        from pydta.models.accuracy.plots.fit import BayesFitPlots

        return BayesFitPlots(self)

    def at(self, values: CovariateValues | None = None, /, **more: object) -> OperatingPoint:
        point = super().at(values, **more)
        kind = PosteriorParticipantPoint if isinstance(point, ParticipantPoint) else PosteriorPoint
        return kind(*(getattr(point, field.name) for field in fields(point)))

    def new_study(self, at: Mapping[str, object] | None = None, seed: int = 0) -> pd.DataFrame:
        """Posterior predictive draws of a new study's true sensitivity and specificity."""
        check_whole("seed", seed, 0, 2**63)
        point = self.at(at)
        assert isinstance(point, PosteriorPoint)
        values = zip(MARGINS, self.links, point.new_studies(seed).T, strict=True)
        return pd.DataFrame({name: link.inverse(draws) for name, link, draws in values})

    def empirical_bayes(self) -> pd.DataFrame:
        """Each study's own accuracy: posterior medians and limits, with all the uncertainty."""
        frame = pd.DataFrame({"study": self.studies.labels})
        for name, values in zip(MARGINS, np.split(self._study_limits, 2, axis=1), strict=True):
            frame[[name, f"{name}_lower", f"{name}_upper"]] = values.T
        return frame

    def diagnostics(self) -> pd.DataFrame:
        """As for a likelihood fit, at the posterior medians."""
        frame = super().diagnostics()
        # A prior moves every study's effect the same way, which is no sign of an unusual study.
        effects = frame.filter(like="effect_").to_numpy()
        effects = effects - effects.mean(axis=0)
        spread = effects.T @ effects / max(len(effects) - 1, 1)
        precision = np.linalg.pinv(spread, 1e-10, hermitian=True)
        return frame.assign(mahalanobis=(effects @ precision * effects).sum(axis=1))

    def _centred(self) -> Self:
        """So that the curve passes through the summary point, the median of each margin."""
        part, margins = self.estimation.part, [each.quantity for each in self.measures().values()]
        params, fixed = part.solution.params.copy(), part.model.fixed
        medians = np.array([np.median(margin(self.posterior.params)) for margin in margins])
        for _ in range(3):
            values, slopes = map(
                np.concatenate, zip(*(gradients(m, params) for m in margins), strict=True)
            )
            params[0, :fixed] += np.linalg.lstsq(slopes[:, :fixed], medians - values)[0]
        part = replace(part, solution=part.solution._replace(params=params))
        return replace(self, estimation=replace(self.estimation, parts=(part,)))

    def _own_notes(self) -> list[str]:
        rows = self.layout.tables
        right, n = np.bincount(rows.margin, rows.y), np.bincount(rows.margin, rows.n)
        return super()._own_notes() + [
            f"Every study has a {name} of {right[m] / n[m]:.0f}, so how near it lies to that "
            "depends on the prior."
            for m, name in enumerate(MARGINS)
            if right[m] in (0, n[m])
        ]

    def _measures(self, params: Array, at: Mapping[str, object] | None) -> dict[str, Array]:
        m = self.at(at).locate(params)
        (tp, fn), (tn, fp) = self.links[0].logs(m.sens), self.links[1].logs(m.spec)
        logs = {"sensitivity": tp, "specificity": tn, "lr_positive": tp - fp}
        logs |= {"lr_negative": fn - tn, "dor": tp - fn + tn - fp}
        with np.errstate(over="ignore"):
            return {name: np.exp(values) for name, values in logs.items()}

    @cached_property
    def _study_limits(self) -> Array:
        tables, model, tail = self.layout.tables, self.estimation.model, (1 - self.level) / 2
        wanted = model.predictor(tables.x, tables.z, tables.scale)
        seed = self._settings["seed"]
        eta = study_predictors(model, self.posterior.params, wanted, tables.group, seed)
        return self.links[0].inverse(np.quantile(eta, [0.5, tail, 1 - tail], axis=1))


class BayesParticipantFit(BayesAccuracyFit, ParticipantFit):
    @property
    def plot(self) -> BayesParticipantPlots:
        """The figures, each a method that takes `ax=`."""
        from pydta.models.accuracy.participants.plots import BayesParticipantPlots

        return BayesParticipantPlots(self)
