"""The fullest model that a set of studies can bear."""

from collections.abc import Callable, Mapping

from pydta.errors import FitError
from pydta.models.accuracy.fit import AccuracyFit


def fullest(fitter: Callable[..., AccuracyFit], **options: object) -> AccuracyFit:
    """The model asked for or, if it cannot be fitted, the one without a correlation.

    A common effect is never fallen back on: its intervals are too narrow when studies differ.
    """
    try:
        fit = fitter(**options)
        if fit.converged:
            return fit
        problem = FitError("The optimiser did not converge.")
    except FitError as error:
        problem = error
    if options.get("covariance") != "unstructured":
        raise problem
    return fullest(fitter, **options | {"covariance": "diagonal"})


def covariance_option(settings: Mapping[str, object]) -> dict[str, object]:
    """What `fullest` needs of a model's settings. HSROC has no covariance to simplify."""
    return {"covariance": settings["covariance"]} if "covariance" in settings else {}
