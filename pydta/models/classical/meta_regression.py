"""One effect a study, regressed on moderators, with a normal random effect."""

import numpy as np

from pydta.arrays import Array
from pydta.engine.families import Gaussian, binomial
from pydta.errors import FitError, check_choice
from pydta.inference.estimation import Part
from pydta.inference.model import Model
from pydta.inference.normal import NormalModel
from pydta.models.classical.moderators import regress, tau2_at, tau2_moments

ESTIMATORS = ("REML", "ML", "DL", "PM")


def residual_tau2(y: Array, v: Array, x: Array, estimator: str) -> float:
    """The between-study variance that the design `x` leaves; 0 if it leaves no freedom."""
    check_choice("The estimator of τ²", estimator, ESTIMATORS)
    common = regress(y, v, x)
    if common.df < 1:
        return 0.0
    if estimator == "DL":
        return tau2_moments(common.q, v, x)
    if estimator == "PM":
        return tau2_at(y, v, x, common.df)
    # The search is made for effects that vary about as much as logits do.
    residuals = y - x @ common.params
    unit = residuals.var() + np.median(v)
    names, restricted = tuple(map(str, range(x.shape[1]))), estimator == "REML"
    fields = {"z": np.ones((len(y), 1)), "effects": ("study",), "restricted": restricted}
    model = NormalModel.of(Gaussian(), residuals / np.sqrt(unit), unit / v, names, x=x, **fields)  # type: ignore[arg-type]
    return float(unit * model.between(Part.of(model).params)[0, 0])


def logit_regression(events: Array, n: Array, x: Array, nagq: int) -> tuple[Array, Array, float]:
    """The binomial model's coefficients, their covariance, and τ²."""
    names, ones = tuple(map(str, range(x.shape[1]))), np.ones((len(n), 1))
    model = Model.of(
        binomial("logit"), events, n, names, x=x, z=ones, effects=("study",), nagq=nagq
    )
    if model.basis.side.any() or ((events == 0) | (events == n)).all():
        raise FitError(
            "Some proportions of 0 or 1 are predicted perfectly, so an estimate is infinite. "
            "Merge levels of the moderator, or weight by inverse variance."
        )
    part = Part.of(model)
    if not part.solution.converged[0]:
        raise FitError("The binomial meta-regression did not converge. Use fewer moderators.")
    cov = model.transform @ part.cov[0, : model.fixed, : model.fixed] @ model.transform.T
    return model.coefficients(part.params), cov, float(model.between(part.params)[0, 0])
