"""Accuracy and its ratios, as a fit reports them and as they follow from two intercepts."""

import numpy as np
from scipy.special import expit, ndtr

from pydta.arrays import Array
from pydta.measures.estimate import critical_value
from pydta.models.accuracy.fit import AccuracyFit

_MARGINS = ("sensitivity", "specificity")
_RATIOS = {"log DOR": "dor", "log LR+": "lr_positive", "log LR-": "lr_negative"}
# Each link's probability of a correct result, of a wrong one, and the slope of the first.
_LINKS = {
    "logit": lambda x: (expit(x), expit(-x), expit(x) * expit(-x)),
    "probit": lambda x: (ndtr(x), ndtr(-x), np.exp(-x * x / 2) / np.sqrt(2 * np.pi)),
    "cloglog": lambda x: (-np.expm1(-np.exp(x)), np.exp(-np.exp(x)), np.exp(x - np.exp(x))),
}


@np.errstate(all="ignore")
def reported(fit: AccuracyFit) -> dict[str, float]:
    """Under the names that `accuracy` in r/design.R uses."""
    values: dict[str, float] = {}
    for name in _MARGINS:
        each = getattr(fit, name)
        values[name] = each.estimate
        values[f"{name} lower limit"], values[f"{name} upper limit"] = each.lower, each.upper
    for name, attribute in _RATIOS.items():
        each = getattr(fit, attribute)
        values[name] = np.log(each.estimate)
        values[f"SE of {name}"] = np.divide(each.se, each.estimate)
    return values


@np.errstate(all="ignore")
def implied(
    beta: Array, se: Array, correlation: float, link: str, level: float
) -> dict[str, float]:
    """The same quantities by the textbook formulas, apart from the code that a fit uses."""
    right, wrong, slope = _LINKS[link](beta)
    values = dict(zip(_MARGINS, right, strict=True))
    for side, sign in (("lower", -1), ("upper", 1)):
        limits = _LINKS[link](beta + sign * critical_value(level) * se)[0]
        values |= {f"{name} {side} limit": limits[i] for i, name in enumerate(_MARGINS)}
    ratios = {
        "log DOR": (np.prod(right / wrong), right * wrong),
        "log LR+": (right[0] / wrong[1], [right[0], wrong[1]]),
        "log LR-": (wrong[0] / right[1], [wrong[0], right[1]]),
    }
    for name, (ratio, divisors) in ratios.items():
        first, second = se * slope / divisors
        values[name] = np.log(ratio)
        values[f"SE of {name}"] = np.sqrt(first**2 + second**2 + 2 * correlation * first * second)
    return values
