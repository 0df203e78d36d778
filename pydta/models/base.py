"""What every fitted mixed model can do, whatever its family and design."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from types import MappingProxyType
from typing import Any, Generic, Self, TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pydta.arrays import Array
from pydta.choices import Settings
from pydta.data.formula.terms import level_name
from pydta.errors import InputError, check_choice, check_whole
from pydta.inference.estimation import Estimation, OptimizerRecord, Part
from pydta.inference.informed import wording
from pydta.inference.informed.intervals import CENTRE, Informed, Projected
from pydta.inference.informed.sample import InformedSample
from pydta.inference.intervals import Wald
from pydta.inference.methods import INFORMED_BELOW_DF, INTERVALS, MAY_BE_INFORMED, from_likelihood
from pydta.inference.profile import Profile
from pydta.inference.replicates import bootstrap, from_own_model
from pydta.inference.small_sample import Freedom
from pydta.measures.estimate import Estimate, estimates_frame
from pydta.measures.quantities import Inference, Measure
from pydta.models import refits
from pydta.models.contract import Contract, StudyData
from pydta.models.coverage import coverage
from pydta.models.likelihood_ratio import OTHER_DATA, LikelihoodRatioTest, lrtest, spans
from pydta.models.registry import fitter_named
from pydta.models.result import Result, Savable, Views
from pydta.models.specification import REPLICATES
from pydta.models.spreads import StudySpreads

Layout = TypeVar("Layout", covariant=True)
Options = TypeVar("Options", bound=Mapping[str, object], covariant=True)
SMALL_REVIEW = 20
_NOTABLE_ERROR = 1e-3


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Savable, Generic[Layout, Options]):
    """A model at its maximum. `layout` is what the model knows of its data.

    As it stands, this class takes `layout` to be the studies, and reports the coefficients. A
    subclass names its own quantities in `measures`.
    """

    layout: Layout
    estimation: Estimation
    _settings: Settings
    _notes: tuple[str, ...]

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Everything that was left out, corrected, or deserves care in reading."""
        record, notes = self.estimation.record, [*self._notes, *self.estimation.notes]
        if not record.converged:
            notes.append(
                "The optimiser did not converge. Do not report this fit; try a simpler model."
            )
        if self._integration_change > _NOTABLE_ERROR * max(1, self._study_count / 50):
            notes.append(
                f"The log-likelihood still moved by {self._integration_change:.2g} at "
                f"{record.nodes} quadrature nodes, the most that are tried."
            )
        notes += [*self._own_notes(), *self._lone_level_notes]
        if self.ci == "informed" and self.informed_sample:
            notes += [wording.NOTE, *wording.conflict_notes(self.informed_sample)]
        if self.ci == "bootstrap":
            wanted = self._settings.get("replicates", REPLICATES)
            if failed := wanted - len(self.inference().sample()):
                notes.append(f"{failed} of {wanted} bootstrap replicates could not be fitted.")
        return tuple(notes)

    @property
    def level(self) -> float:
        return float(self._settings["level"])

    @cached_property
    def ci(self) -> str:
        """The kind of interval that this fit has: `ci=`, or what "auto" chose."""
        asked = str(self._settings["ci"])
        if asked not in MAY_BE_INFORMED:
            return asked
        wanted = asked == "informed" or self.estimation.method == CENTRE or self._has_few_studies
        return "informed" if wanted and self.informed_sample else "adjusted"

    @property
    def params(self) -> pd.Series:
        """The fixed effects, on the scale of the link."""
        return pd.Series(self.estimation.coefficients(self.estimation.params), self._names)

    @property
    def bse(self) -> pd.Series:
        return pd.Series(np.sqrt(np.diag(self.cov_params())), self._names)

    def cov_params(self) -> pd.DataFrame:
        """The sampling covariance of `params`; NaN for one that is not finite."""
        means, finite = self.estimation.is_mean, self.estimation.coefficient_limits == 0
        transform = np.where(finite[:, None], self.estimation.transform[:, means], np.nan)
        cov = transform @ self.inference().cov[np.ix_(means, means)] @ transform.T
        return pd.DataFrame(np.where(finite, cov, np.nan), self._names, self._names)

    def coefficients(self) -> pd.DataFrame:
        """`params` with their standard errors and intervals."""
        return estimates_frame(self._coefficients)

    def confint(self) -> pd.DataFrame:
        return self.coefficients().set_index("term").rename_axis(None)[["lower", "upper"]]

    @property
    def cov_re(self) -> pd.DataFrame:
        """The between-study covariance of the random effects."""
        names = list(self.estimation.effects)
        return pd.DataFrame(self.estimation.between(self.estimation.params), names, names)

    @property
    def llf(self) -> float:
        return self.estimation.llf

    @property
    def df_model(self) -> int:
        """The number of parameters, fixed and covariance."""
        return self.estimation.parameter_count

    @property
    def nobs(self) -> int:
        """The sample size in BIC: the rows that have participants."""
        return sum(int((part.model.n > 0).sum()) for part in self.estimation.parts)

    @property
    def aic(self) -> float:
        return 2 * self.df_model - 2 * self.llf

    @property
    def bic(self) -> float:
        return self.df_model * float(np.log(self.nobs)) - 2 * self.llf

    @property
    def converged(self) -> bool:
        return self.estimation.record.converged

    @property
    def boundary(self) -> bool:
        """Whether a variance is 0, a correlation is ±1, or a probability is 0 or 1."""
        return self.estimation.boundary

    @property
    def optimizer(self) -> OptimizerRecord:
        return self.estimation.record

    def inference(
        self, ci: str | None = None, df: float | None = None, studies: float | None = None
    ) -> Inference:
        """The way intervals and tests are formed: the fit's own, or another."""
        ci, settings = ci or self.ci, self._settings
        if ci == "informed" and self.informed_sample:
            return self._informed(self.estimation, self._projected, self.freedom(df, studies))
        check_choice("ci", ci, INTERVALS)
        if ci == "bootstrap":
            replicates, seed = settings.get("replicates", REPLICATES), settings.get("seed", 0)
            return bootstrap(self.estimation, self.level, replicates, seed)
        return from_likelihood(self.estimation, ci, self.level, self.freedom(df, studies))

    def freedom(self, df: float | None = None, studies: float | None = None) -> Freedom:
        """For the fit as a whole, or for a quantity with `df` degrees of freedom from `studies`."""
        if df is None and self._study_spreads:
            df, studies = self._study_spreads.freedom(self._df, self._study_count)
        df = self._df if df is None else df
        means = self._study_count - self._df if studies is None else studies - df
        return Freedom(max(df, 1), max(means, 1))

    def measures(self) -> dict[str, Measure]:
        """The main quantities, as functions of the working parameters."""
        return self._coefficient_measures

    def estimates(self) -> dict[str, Estimate]:
        """Those quantities with their intervals."""
        measures = self.measures()
        return dict(zip(measures, self.inference().estimates([*measures.values()]), strict=True))

    def tidy(self) -> pd.DataFrame:
        return estimates_frame(self.estimates() | self._coefficients)

    def loglik_at(self, params: ArrayLike, cov_re: ArrayLike) -> float:
        """This model's log-likelihood, with the same integration, at any parameters."""
        coefficients, between = np.asarray(params, dtype=float), np.asarray(cov_re, dtype=float)
        shapes = (len(self.estimation.names),), (len(self.estimation.effects),) * 2
        if (coefficients.shape, between.shape) != shapes:
            raise InputError("Give params and cov_re in the shapes that this fit has them.")
        return self.estimation.loglik_at(coefficients, between)

    def lrtest(self, other: Self) -> LikelihoodRatioTest:
        """The likelihood-ratio test between this fit and one that it contains or is part of."""
        return lrtest(self, other)

    def refit(self, data: object = None, **changes: object) -> Self:
        """The same model with other options, or on other data."""
        options = dict(self.settings)
        fitter = fitter_named(options.pop("model"))
        if "result_positive" in changes:
            options.pop("positive", None)
        return fitter(self._data if data is None else data, **options | changes)

    def subset(self, kept: ArrayLike, **changes: object) -> Self:
        """The same model on some of the studies, given as positions or a mask."""
        return self.refit(self._data.take(kept), **changes)

    def leave_one_out(self) -> pd.DataFrame:
        """The main estimates without each study in turn."""
        return refits.leave_one_out(self)

    def simulate(self, replicates: int = 1, seed: int = 0) -> Array:
        """New outcomes from the fit, (replicates, rows), for the rows of its model."""
        check_whole("replicates", replicates, 1, 1_000_000)
        check_whole("seed", seed, 0, 2**63)
        rng, parts = np.random.default_rng(seed), self.estimation.parts
        return np.vstack([from_own_model(part, replicates, rng)[0] for part in parts]).T

    def coverage(self, replicates: int = 1000, seed: int = 0) -> pd.DataFrame:
        """How often each interval covers, in reviews simulated from this fit at its own sizes."""
        return coverage(self, replicates, seed)

    def views(self) -> Views[Result]:
        from pydta.models.views import PlainViews

        return PlainViews(self)

    @property
    def options(self) -> Options:
        """`settings`, with the types of this model's options."""
        return cast(Options, MappingProxyType(self._settings))

    @property
    def contract(self) -> Contract[Self]:
        """What the code that serves every model may ask of this fit."""
        return Contract(
            self._data,
            self._pair,
            self._df,
            self._arguments(),
            self._model_options(),
            self._notes,
            self._lone_coefficients,
            self._reported_values(),
            self._reporting,
            self._estimates_like,
            self._study_spreads,
        )

    def _model_options(self) -> dict[str, Any]:
        return {name: value for name, value in self.settings.items() if name != "model"}

    def _reported_values(self) -> Mapping[str, object]:
        return {}

    def _reporting(self, values: Mapping[str, object]) -> Self:
        return self

    def _at_covariates(self, values: Mapping[str, object]) -> Self:
        return self._reporting(values)

    @property
    def _data(self) -> StudyData:
        return cast(StudyData, self.layout)

    @property
    def _pair(self) -> Array:
        return np.arange(len(self._data))

    @property
    def _study_count(self) -> int:
        return int(self._pair.max()) + 1

    @property
    def _df(self) -> int:
        return self._study_count - max(len(self._names) // max(len(self.estimation.effects), 1), 1)

    @property
    def _study_spreads(self) -> StudySpreads | None:
        """Of a model with one row of covariates a study."""
        return None

    @property
    def _names(self) -> list[str]:
        return list(self.estimation.names)

    @property
    def _integration_change(self) -> float:
        return self.estimation.record.integration_error

    @property
    def _coefficient_measures(self) -> dict[str, Measure]:
        coefficient = self.estimation.coefficient
        return {name: Measure(partial(coefficient, i)) for i, name in enumerate(self._names)}

    @cached_property
    def _coefficients(self) -> dict[str, Estimate]:
        found = self.inference().estimates([*self._coefficient_measures.values()])
        return {
            name: value.without_limits() if name in self._lone_coefficients else value
            for name, value in zip(self._names, found, strict=True)
        }

    @property
    def _lone_levels(self) -> Sequence[tuple[str, Any]]:
        """Covariates, each with a level that is a single study and so is not tested."""
        return ()

    @property
    def _lone_coefficients(self) -> Sequence[str]:
        return ()

    @property
    def _lone_level_notes(self) -> list[str]:
        return [
            f"Only one study has {name} = {level_name(level)}, so the effect of that level cannot "
            "be told from that study's own, and is not tested. Merge the level with another, or "
            "leave the study out."
            for name, level in self._lone_levels
        ]

    def _own_notes(self) -> list[str]:
        """What a reader must be told about where this kind of fit ended."""
        if not self.boundary:
            return []
        return ["The estimate lies on a boundary. The truth need not be there."]

    def _estimates_like(self, whole: Any) -> dict[str, Estimate]:
        return self.estimates()

    def _intervals_to_simulate(self) -> list[str]:
        return ["wald"] if self.ci == "bootstrap" else ["wald", self.ci]

    def _inference_of(self, replicates: Estimation, ci: str) -> Wald:
        """The way that `measures` get their limits, for other data sets on this design."""
        if ci != "informed" or not (sample := self.informed_sample):
            return from_likelihood(replicates, ci, self.level, self.freedom())
        drawn = [
            Projected(each, replicates.model) for each in sample.of_replicates(replicates.part)
        ]
        return self._informed(replicates, drawn, self.freedom())

    @cached_property
    def informed_sample(self) -> InformedSample | None:
        """The sample behind informed limits; None if earlier reviews inform no variance here."""
        return None

    @property
    def _has_few_studies(self) -> bool:
        return self._df < INFORMED_BELOW_DF

    @cached_property
    def _projected(self) -> list[Projected]:
        sample = self.informed_sample
        return [Projected(sample, part.model) for part in self.estimation.parts] if sample else []

    def _informed(self, estimation: Estimation, drawn: list[Projected], freedom: Freedom) -> Wald:
        profile = from_likelihood(estimation, "adjusted", self.level, freedom)
        assert isinstance(profile, Profile)
        estimates = estimation.all_params, estimation.all_cov
        return Informed(*estimates, self.level, drawn=drawn, profile=profile)

    def _simulate(self, part: Part, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """The data of a coverage study."""
        return from_own_model(part, count, rng)

    def _exact_limits(self, name: str, replicates: Estimation) -> Array | None:
        """Limits, (data sets, 2), where a replicate gets exact ones; NaN where it does not."""
        return None

    def _nested_pair(self, other: Self) -> tuple[Self, Self]:
        """The fits that a test compares, which differ only in what the caller changed.

        A test of covariates is of the means, so both fits get the larger one's covariances.
        """
        small, large = sorted((self, other), key=lambda fit: len(fit.params))
        own, wanted = small.contract.spreads, large.contract.spreads
        if own and wanted and len(small.params) < len(large.params):
            if len(own.level) != len(wanted.level):
                raise InputError(OTHER_DATA)
            if small.settings["variance_by"] and not np.array_equal(own.block, wanted.block):
                small = small.refit(variance_by=wanted)
        return small, large

    def _nesting_notes(self, larger: Any) -> tuple[str, ...] | None:
        """Cautions on the test against a larger fit; None if that does not contain this one."""
        a, b = self.estimation.model, larger.estimation.model
        if not (np.array_equal(a.y, b.y) and np.array_equal(a.n, b.n)):
            raise InputError(OTHER_DATA)
        same_effects = a.effects == b.effects and a.structure.size == b.structure.size
        return () if spans(b.x, a.x) and same_effects else None

    def _arguments(self) -> Mapping[str, Any]:
        return {"data": self._data}

    def __getstate__(self) -> dict[str, Any]:
        # Cached values are cheap to remake, and hold read-only views that cannot be pickled.
        return {name: getattr(self, name) for name in self.__dataclass_fields__}
