"""One analysis of a review: some studies, and the fullest model that they can bear."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from pydta.choices import Settings
from pydta.data.studies import Studies
from pydta.errors import FitError
from pydta.measures.estimate import UNDEFINED, Estimate
from pydta.measures.moments import MARGINS
from pydta.measures.point import OperatingPoint
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.simpler import fullest
from pydta.models.classical.univariate import univariate
from pydta.models.classical.univariate_fit import UnivariateFit
from pydta.models.registry import KINDS, fitter_named
from pydta.models.reviews.options import SMALL, ReviewOptions, model_defaults
from pydta.models.single_study.two_by_two import TwoByTwo, two_by_two
from pydta.models.thresholds.fit import ThresholdFit
from pydta.models.thresholds.point import ThresholdPoint

EXACT = "One study, exact limits"
NO_CORRELATION = "Separate sensitivity and specificity"
ONE_MARGIN = "One margin only"
LISTED = "Not pooled"
NO_MODEL = "None"
RATIOS = ("lr_positive", "lr_negative")
_ERRORS = ("level", "ci", "nagq", "replicates", "seed")
GroupFit = AccuracyFit | ThresholdFit | UnivariateFit | TwoByTwo


@dataclass(frozen=True, eq=False)
class Analysis:
    """`fit` is None if the studies are only `listed`, or if there is a `problem` with every model.

    One study may also have the fit that tells of the `typical` study. In `curves`, each study has
    a row for each of its thresholds.
    """

    studies: Studies
    fit: GroupFit | None
    problem: str = ""
    typical: "Analysis | None" = None
    listed: bool = False
    curves: bool = False
    _points: dict[float, ThresholdPoint] = field(default_factory=dict, init=False)

    @property
    def model(self) -> str:
        """The model's name, as a table prints it."""
        fit = self.fit
        if fit is None:
            return LISTED if self.listed else NO_MODEL
        if isinstance(fit, TwoByTwo | UnivariateFit):
            return EXACT if isinstance(fit, TwoByTwo) else ONE_MARGIN
        if isinstance(fit, AccuracyFit) and fit.settings.get("covariance") == "diagonal":
            return NO_CORRELATION
        title = KINDS[fit.settings["model"]].title.removesuffix(" model")
        return title + ", common effect" * self.is_common

    @property
    def is_common(self) -> bool:
        """Whether the model takes every study to have the same accuracy."""
        fit = self.fit
        if isinstance(fit, AccuracyFit):
            return fit.covariance == "zero"
        options = {} if fit is None else fit.settings
        return options.get("covariance") == "zero" or options.get("effect") == "common"

    @property
    def is_informed(self) -> bool:
        """Whether its intervals draw on earlier reviews."""
        return getattr(self.fit, "ci", "") == "informed"

    @cached_property
    def independent(self) -> Studies:
        """One row for each set of participants."""
        if not self.curves:
            return self.studies
        return self.studies.take(~pd.Index(self.studies.labels).duplicated())

    def point(self, at: float | None = None) -> OperatingPoint | ThresholdPoint | TwoByTwo | None:
        """What has the ratios too. `at` is a threshold, for a curve."""
        fit = self.fit
        if isinstance(fit, ThresholdFit):
            assert at is not None
            if at not in self._points:
                self._points[at] = fit.at(at)
            return self._points[at]
        if isinstance(fit, AccuracyFit):
            return fit.point
        return fit if isinstance(fit, TwoByTwo) else None

    def rates(self, at: float | None = None) -> dict[str, Estimate]:
        """Sensitivity and specificity."""
        found = {name: getattr(self.point(at), name, UNDEFINED) for name in MARGINS}
        if isinstance(self.fit, UnivariateFit):
            found[self.fit.measure] = self.fit.headline
        return found

    def ratios(self, at: float | None = None) -> dict[str, Estimate]:
        return {name: getattr(self.point(at), name, UNDEFINED) for name in RATIOS}

    def __getstate__(self) -> dict[str, object]:
        # A curve's points are cheap to remake, and cannot be pickled.
        return vars(self) | {"_points": {}}


def analyse(
    studies: Studies, review: ReviewOptions, by: str | None = None, paired: bool = False
) -> Analysis:
    """`by` is a column to adjust for. If `paired`, rows with the same label are one study."""
    options = dict(review["each"])
    curves = options["model"] == "thresholds"
    count = len(set(studies.labels)) if paired or curves else len(studies)
    if len(studies) == 1 and not curves:
        return replace(one_study(studies, options["level"]), typical=_typical(studies, review))
    if count < fewest_pooled(review) or (curves and count == 1):
        return Analysis(studies, None, listed=True, curves=curves)
    if count < SMALL:
        options = _for_few(options, review)
    if by is not None:
        options["mods"] = f"~ C(`{by}`)"
    if paired:
        options["paired"] = "study"
    if curves:
        options["threshold"] = review["threshold"]
    return replace(_fitted(studies, options), curves=curves)


def fewest_pooled(review: ReviewOptions) -> int:
    return max(review["min_studies"], SMALL if review["small_groups"] == "listed" else 1)


def one_study(studies: Studies, level: float) -> Analysis:
    counts = studies.counts[0].tolist()
    return Analysis(studies, two_by_two(*counts, interval="clopper-pearson", level=level))


def sizes(studies: Studies | None) -> dict[str, int]:
    counts = np.zeros((0, 4), dtype=int) if studies is None else studies.counts
    total, diseased = int(counts.sum()), int(counts[:, [0, 2]].sum())
    return {"studies": len(counts), "participants": total, "diseased": diseased}


def _for_few(options: Settings, review: ReviewOptions) -> dict[str, object]:
    rule, model = review["small_groups"], options["model"]
    if rule in ("separate", "common"):
        covariance = "diagonal" if rule == "separate" else "zero"
        # HSROC has no covariance to simplify.
        simpler = {"model": "bivariate" if model == "hsroc" else model, "covariance": covariance}
        named = options.get("ci", "auto") not in ("auto", "informed")
        return {**options, **simpler, "ci": options["ci"] if named else "adjusted"}
    return {**options, "ci": "informed"} if rule == "informed" else dict(options)


def _typical(studies: Studies, review: ReviewOptions) -> Analysis | None:
    options = _for_few(review["each"], review)
    if options.get("ci", "auto") not in ("auto", "informed") or fewest_pooled(review) > 1:
        return None
    found = _fitted(studies, options)
    return found if found.is_informed else None


def _fitted(studies: Studies, options: Settings) -> Analysis:
    name, given = options["model"], {k: v for k, v in options.items() if k != "model"}
    fitter = partial(fitter_named(name), studies)
    observed = (studies.counts[:, :2] + studies.counts[:, 2:]).any(axis=0)
    try:
        if name == "thresholds":
            return _curve(fitter(**given))
        if not observed.all() and "mods" not in given:
            return Analysis(studies, _one_margin(studies, int(observed.argmax()), given))
        return Analysis(studies, fullest(fitter, **given))
    except FitError as error:
        problem = str(error).split(" Use ")[0]
    if name == "hsroc":
        # The bivariate model needs no curve, and can be simplified further.
        shared = {k: v for k, v in options.items() if k in model_defaults("bivariate")}
        own = {k: options[k] for k in ("mods", "paired") if k in options}
        return _fitted(studies, shared | own | {"model": "bivariate", "covariance": "unstructured"})
    if name == "thresholds" and options["covariance"] not in ("diagonal", "zero"):
        with suppress(FitError):
            return _curve(fitter(**given | {"covariance": "diagonal"}))
    return Analysis(studies, None, problem)


def _curve(fit: ThresholdFit) -> Analysis:
    """Of the tables that the model used."""
    if not fit.converged:
        raise FitError("The optimiser did not converge.")
    return Analysis(fit.studies, fit)


def _one_margin(studies: Studies, margin: int, options: Settings) -> UnivariateFit:
    """Where no study has participants of the other kind."""
    shared = {name: options[name] for name in (*_ERRORS, "pool") if name in options}
    if options.get("covariance") == "zero":
        shared["effect"] = "common"
    return univariate(studies, "specificity" if margin else "sensitivity", **shared)
