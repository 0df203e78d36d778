"""The fields of a scenario, and the methods, as a report or a figure names them."""

from pydta.inference.methods import INTERVAL_NAMES

FIELDS = {
    "studies": "Number of studies",
    "sensitivity": "Typical sensitivity",
    "specificity": "Typical specificity",
    "sd_sens": "SD of logit sensitivity",
    "sd_spec": "SD of logit specificity",
    "correlation": "Correlation",
    "diseased": "Median diseased",
    "healthy": "Median non-diseased",
    "size_spread": "SD of log size",
}
_MODELS = {
    "bivariate": "Bivariate binomial",
    "laplace": "Bivariate binomial (Laplace)",
    "reitsma": "Reitsma (REML)",
    "reitsma-ml": "Reitsma (ML)",
}


def method_words(name: str) -> str:
    """A method's code in words. Any other name is the caller's own, and is kept.

    >>> method_words("laplace:wald"), method_words("lme4")
    ('Bivariate binomial (Laplace), Wald interval', 'lme4')
    """
    model, _, ci = name.partition(":")
    if model not in _MODELS or ci not in ("", "auto", *INTERVAL_NAMES):
        return name
    return _MODELS[model] + (f", {INTERVAL_NAMES.get(ci, 'default')} interval" if ci else "")
