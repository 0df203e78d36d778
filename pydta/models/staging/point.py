"""What a staging fit says at one value of the covariates."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import expit

from pydta.arrays import Array, frozen
from pydta.choices import FirstInName, StagingCovariance
from pydta.data.model_frame import categorical_levels, covariate_values, values_label
from pydta.data.names import listing
from pydta.data.stages import Scale
from pydta.errors import FitError, InputError, check_choice
from pydta.inference.intervals import Wald
from pydta.inference.profile import Profile
from pydta.measures.estimate import Estimate, critical_value, estimate_columns, estimates_frame
from pydta.measures.quantities import Inference, Measure
from pydta.models.base import Fit
from pydta.models.specification import IntegralOptions
from pydta.models.spreads import ByCategory, StudySpreads
from pydta.models.staging.data import Order, StagingTables
from pydta.models.staging.design import StagingDesign
from pydta.models.staging.dichotomy import Dichotomy, all_cuts, dichotomy
from pydta.models.staging.measures import Share, StagingMatrix, outcome_cells
from pydta.models.staging.probabilities import Probabilities, cell_totals

KINDS = {
    "typical": "a typical study (random effects at zero)",
    "averaged": "the mean over studies",
    "pooled": "the raw pooled counts (heterogeneity ignored)",
}
Prevalence: TypeAlias = Mapping[Any, float] | pd.Series | list[float] | Array | None


class StagingOptions(IntegralOptions):
    """The options of `pydta.staging`."""

    mods: str | None
    study: str | None
    truth: str | None
    result: str | None
    count: str | bool | None
    stages: Order
    results: Order
    first: FirstInName | None
    pool: bool
    covariance: StagingCovariance | None
    pairs: Sequence[Sequence[str]]
    rank: int | None
    variance_by: ByCategory | StudySpreads
    baseline: object


@dataclass(frozen=True, eq=False, repr=False)
class StagingPoint(Fit[StagingDesign, StagingOptions]):
    """Matrices have the test results as rows and the true stages as columns, which sum to 1.

    A method's `kind` is "typical", "averaged" or "pooled". `prevalence` weights the true stages,
    by default as among all participants; the intervals take it as fixed.
    """

    _given: Mapping[str, object] = field(default_factory=dict)

    @property
    def tables(self) -> StagingTables:
        return self.layout.tables

    @property
    def stages(self) -> tuple[str, ...]:
        return self.tables.scale.stages

    @property
    def results(self) -> tuple[str, ...]:
        return self.tables.scale.results

    @property
    def values(self) -> dict[str, Any]:
        """The covariates: each category's first level and each number's mean, unless set."""
        coding, frame = self.layout.coding, self.tables.covariates
        columns = {name: frame[name] for name in coding.formula.variables}
        return covariate_values(self._given, columns, categorical_levels([coding], columns))

    @property
    def label(self) -> str:
        return values_label(self.values)

    @property
    def typical(self) -> pd.DataFrame:
        """P(result | true stage) in a study whose random effects are zero."""
        return self._frame(self.matrix("typical").values)

    @property
    def averaged(self) -> pd.DataFrame:
        """P(result | true stage), averaged over the distribution of studies."""
        return self._frame(self.matrix("averaged").values)

    @property
    def pooled(self) -> pd.DataFrame:
        """The proportions among all participants together, whatever their covariates."""
        return self._frame(self.matrix("pooled").values)

    @property
    def prevalence(self) -> pd.Series:
        """The share of each true stage among all participants."""
        return pd.Series(self.weights(None), pd.Index(self.stages, name="truth"), name="prevalence")

    def cell(self, result: object, truth: object, kind: str = "typical") -> Estimate:
        """P(result | truth), with its interval."""
        return self.matrix(kind).cell(self._scale.result(result), self._scale.stage(truth))

    def intervals(self, kind: str = "typical") -> pd.DataFrame:
        """Every cell with its interval, by result and truth; `.lower.unstack()` is a matrix."""
        matrix = self.matrix(kind)
        return self._listed(matrix.cells(np.ndindex(matrix.values.shape)))

    def outcomes(
        self, kind: str = "typical", prevalence: Prevalence = None
    ) -> dict[str, dict[str, Estimate]]:
        """`accuracy` as estimates: `outcomes()["T2"]["over"]`."""
        if not self._scale.matched:
            raise FitError(
                f"The results, {listing(self.results)}, are not the stages, so under- and "
                "overstaging are undefined. Use dichotomize or predictive_values."
            )
        matrix, cells = self.matrix(kind), outcome_cells(self._scale.side)
        weights = dict(zip(self.stages, np.eye(len(self.stages)), strict=True))
        weights["overall" if "overall" not in weights else "(overall)"] = self.weights(prevalence)
        found = iter(matrix.shares(Share(c, w) for w in weights.values() for c in cells.values()))
        return {row: {name: next(found) for name in cells} for row in weights}

    def accuracy(self, kind: str = "typical", prevalence: Prevalence = None) -> pd.DataFrame:
        """Understaging, correct staging and overstaging, for each true stage and overall."""
        rows = {k: estimate_columns(v) for k, v in self.outcomes(kind, prevalence).items()}
        frame = pd.DataFrame.from_dict(rows, orient="index").rename_axis("truth")
        return frame.assign(prevalence=[*self.weights(prevalence), 1.0])

    def predictive_values(
        self, kind: str = "typical", prevalence: Prevalence = None
    ) -> pd.DataFrame:
        """P(true stage | result) by Bayes' rule, indexed by result and truth."""
        matrix, weights = self.matrix(kind), self.weights(prevalence)
        result, stage = np.indices(matrix.values.shape)
        cells = np.ndindex(matrix.values.shape)
        return self._listed(
            matrix.shares(Share(stage == s, weights, result == r) for r, s in cells)
        )

    def prediction(self) -> pd.DataFrame:
        """The range of each cell's true probability in a new study, indexed by result and truth.

        The median is that of logits drawn from N(mean, Σ + V), widened to Student's t. A profile
        gives its own limits, and the other methods take those draws' percentiles. With fewer
        than 3 studies of a stage it is NaN. A Bayesian fit gives the posterior predictive range.
        """
        return self._prediction.copy()

    def dichotomize(
        self,
        stage: object,
        result: object = None,
        *,
        kind: str = "typical",
        prevalence: Prevalence = None,
        unstaged: str = "wrong",
    ) -> Dichotomy:
        """Sensitivity and specificity, with `stage` and above as diseased.

        The test is positive from `result` up, by default from that same stage. A result that is
        no stage counts as "wrong", "positive" or "negative", or is "excluded".
        """
        matrix, weights = self.matrix(kind), self.weights(prevalence)
        spreads = self.layout.spreads.spreads
        settings = {**self._settings, "variance_by": spreads if spreads.count > 1 else None}
        return dichotomy(
            self.tables, matrix, weights, stage, result, unstaged, settings, self.values
        )

    def dichotomies(
        self, kind: str = "typical", prevalence: Prevalence = None, unstaged: str = "wrong"
    ) -> pd.DataFrame:
        """Every cut, beside a separate bivariate fit of its 2x2 tables."""
        cuts = self.cuts(kind, prevalence, unstaged)
        return pd.DataFrame(
            [{"stage": c.stage, "result": c.result, **estimate_columns(c.beside())} for c in cuts]
        )

    def cuts(
        self, kind: str = "typical", prevalence: Prevalence = None, unstaged: str = "wrong"
    ) -> list[Dichotomy]:
        """`dichotomize` at every cut."""
        return [
            self.dichotomize(*cut, kind=kind, prevalence=prevalence, unstaged=unstaged)
            for cut in all_cuts(self._scale)
        ]

    def matrix(self, kind: str) -> StagingMatrix:
        check_choice("kind", kind, KINDS)
        if kind not in self._matrices:
            if kind == "pooled":
                self._matrices[kind] = _pooled(self.tables.counts.sum(axis=0), self.level)
            else:
                totals = cell_totals(self.layout, self.design_row)
                of = self._probabilities(averaged=kind == "averaged")
                self._matrices[kind] = StagingMatrix(
                    of, self.inference(), totals, self._inference_for
                )
        return self._matrices[kind]

    def _inference_for(self, weights: Array) -> Inference:
        """Stages that few studies have leave fewer degrees of freedom, as by Satterthwaite."""
        most, studies = self.layout.spreads.freedom(self._df, self._study_count, self.values)
        df: float = most
        if self.options["ci"] == "adjusted":
            each = np.maximum(self._studies_by_stage - len(self.design_row), 1)
            df = min(round(weights.sum() ** 2 / (weights**2 / each).sum(), 9), df)
        if df not in self._inferences:
            self._inferences[df] = self.inference(df=df, studies=df + studies - most)
        return self._inferences[df]

    @cached_property
    def _inferences(self) -> dict[float, Inference]:
        return {}

    @property
    def _studies_by_stage(self) -> Array:
        return self.tables.counts.any(axis=1).sum(axis=0)

    def _probabilities(self, averaged: bool) -> Probabilities:
        effects = self.layout.effects_at(self.values)
        return Probabilities(self.layout, self.estimation, self.design_row, effects, averaged)

    def weights(self, prevalence: Prevalence) -> Array:
        """One weight a true stage, scaled to sum to 1."""
        given: Any = self.tables.counts.sum(axis=(0, 1)) if prevalence is None else prevalence
        if isinstance(given, Mapping | pd.Series):
            named = {self._scale.stage(stage): weight for stage, weight in given.items()}
            given = [named.get(stage, np.nan) for stage in range(len(self.stages))]
        try:
            weights = np.array(given, dtype=float)
        except (TypeError, ValueError):
            weights = np.zeros(0)
        if (
            weights.shape != (len(self.stages),)
            or not (weights >= 0).all()
            or not 0 < weights.sum() < np.inf
        ):
            raise InputError(
                f"prevalence must give a share from 0 up for each of {listing(self.stages)}; got "
                f"{prevalence!r}."
            )
        return weights / weights.sum()

    @property
    def _study_spreads(self) -> StudySpreads:
        return self.layout.spreads

    @property
    def _scale(self) -> Scale:
        return self.tables.scale

    @cached_property
    def _prediction(self) -> pd.DataFrame:
        typical, new = self.matrix("typical"), self._probabilities(averaged=False)
        limits = np.full((3, *typical.values.shape), np.nan)
        tail = (1 - self.level) / 2
        for stage, studies in enumerate(self._studies_by_stage):
            if typical.inference.is_posterior and studies:
                draws = new.predictive(stage, typical.inference.sample())
                limits[:, :, stage] = np.quantile(draws, [0.5, tail, 1 - tail], axis=1)
                continue
            if (df := studies - len(self.design_row) - 1) < 1:
                continue
            inference = self._inference_for(np.eye(len(self.stages))[stage])
            widen = critical_value(self.level, df) / critical_value(self.level)
            draws = new.new_studies(stage, inference.cov, widen)
            limits[:, :, stage] = np.quantile(draws, [0.5, tail, 1 - tail], axis=1)
            values = typical.values[:, stage]
            found = {r: typical.cell(r, stage) for r, value in enumerate(values) if value in (0, 1)}
            inside = np.flatnonzero((values > 0) & (values < 1)).tolist()
            if inside and isinstance(inference, Profile):
                profile = inference.with_new_study(len(self.layout.of_stages([stage])))
                cells = [Measure(partial(new.in_new_study, r, stage), expit) for r in inside]
                found.update(zip(inside, profile.estimates(cells), strict=True))
            for result, each in found.items():
                limits[1:, result, stage] = each.lower, each.upper
        columns = zip(("median", "lower", "upper"), limits.reshape(3, -1), strict=True)
        return self._long(dict(columns))

    @cached_property
    def _matrices(self) -> dict[str, StagingMatrix]:
        return {}

    @cached_property
    def design_row(self) -> Array:
        """`values` as a row of the design matrix."""
        columns = {name: pd.Series([value]) for name, value in self.values.items()}
        return frozen(self.layout.coding.matrix(columns, 1)[0])

    def _frame(self, values: Array) -> pd.DataFrame:
        index, columns = pd.Index(self.results, name="result"), pd.Index(self.stages, name="truth")
        return pd.DataFrame(values, index, columns, copy=True)

    def _listed(self, cells: Iterable[Estimate]) -> pd.DataFrame:
        frame = estimates_frame({str(index): cell for index, cell in enumerate(cells)})
        return self._long(frame.drop(columns="term").to_dict("list"))

    def _long(self, cells: object) -> pd.DataFrame:
        # Explicit levels keep the stages in order when the frame is unstacked.
        codes = np.indices((len(self.results), len(self.stages))).reshape(2, -1).tolist()
        index = pd.MultiIndex([self.results, self.stages], codes, names=["result", "truth"])
        return pd.DataFrame(cells, index)


def _pooled(table: Array, level: float) -> StagingMatrix:
    """All participants as one study. Its errors are those of independent log counts."""
    seen = table > 0

    @np.errstate(invalid="ignore")
    def of(params: Array, stages: Array) -> Array:
        counts = np.zeros((len(params), *table.shape))
        counts[:, seen] = np.exp(params)
        return (counts / counts.sum(axis=1, keepdims=True))[..., stages]

    inference = Wald.of(np.log(table[seen]), np.diag(1 / table[seen]), level)
    return StagingMatrix(of, inference, np.broadcast_to(table.sum(axis=0), table.shape))
