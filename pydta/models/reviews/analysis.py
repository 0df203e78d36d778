"""One analysis of a review: some studies, and the fullest model that they can bear."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pydta.choices import Settings
from pydta.data.studies import Studies
from pydta.errors import FitError
from pydta.measures.estimate import UNDEFINED, Estimate
from pydta.measures.moments import MARGINS
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.simpler import fullest
from pydta.models.registry import KINDS, fitter_named
from pydta.models.single_study.two_by_two import TwoByTwo, two_by_two

EXACT = "One study, exact limits"
NO_CORRELATION = "Separate sensitivity and specificity"
NO_MODEL = "None"


@dataclass(frozen=True, eq=False)
class Analysis:
    """`fit` is None if no model could be fitted, and `problem` then says why."""

    studies: Studies
    fit: AccuracyFit | TwoByTwo | None
    problem: str = ""

    @property
    def model(self) -> str:
        """The model's name, as a table prints it."""
        if not isinstance(self.fit, AccuracyFit):
            return NO_MODEL if self.fit is None else EXACT
        settings = self.fit.settings
        if settings.get("covariance") == "diagonal":
            return NO_CORRELATION
        common = ", common effect" if self.fit.covariance == "zero" else ""
        return KINDS[settings["model"]].title.removesuffix(" model") + common

    def rates(self, **at: Any) -> dict[str, Estimate]:
        """Sensitivity and specificity, at these covariate values."""
        point = self.fit.at(at) if at and isinstance(self.fit, AccuracyFit) else self.fit
        return {name: getattr(point, name, UNDEFINED) for name in MARGINS}


def analyse(studies: Studies, options: Settings, by: str | None = None) -> Analysis:
    """`options` are the model's, with its name under "model". `by` is a column to adjust for."""
    if len(studies) == 1:
        return one_study(studies, options["level"])
    name, given = options["model"], {k: v for k, v in options.items() if k != "model"}
    if by is not None:
        given["mods"] = f"~ C(`{by}`)"
    fitter = partial(fitter_named(name), studies)
    try:
        return Analysis(studies, fullest(fitter, **given))
    except FitError as error:
        if name == "hsroc":
            # The bivariate model needs no curve, and can be simplified further.
            return analyse(
                studies, {**options, "model": "bivariate", "covariance": "unstructured"}, by
            )
        return Analysis(studies, None, str(error).split(" Use ")[0])


def one_study(studies: Studies, level: float) -> Analysis:
    counts = studies.counts[0].tolist()
    return Analysis(studies, two_by_two(*counts, interval="clopper-pearson", level=level))


def sizes(studies: Studies) -> dict[str, int]:
    diseased = int(np.sum(studies.tp + studies.fn))
    total = int(studies.counts.sum())
    return {"studies": len(studies), "participants": total, "diseased": diseased}
