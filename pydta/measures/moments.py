"""The five numbers that describe accuracy across studies, on the scale of the link."""

from typing import NamedTuple, get_args

import numpy as np

from pydta.arrays import Array
from pydta.choices import Margin

MARGINS = get_args(Margin)


class Moments(NamedTuple):
    """Means, variances and covariance of sensitivity and specificity; arrays of one shape."""

    sens: Array
    spec: Array
    var_sens: Array
    var_spec: Array
    cov: Array

    @property
    def sd_ratio(self) -> Array:
        """σ(sensitivity) / σ(specificity); NaN unless both are positive."""
        positive = (self.var_sens > 0) & (self.var_spec > 0)
        return np.sqrt(np.where(positive, self.var_sens, np.nan) / self.var_spec)

    @property
    def sd_product(self) -> Array:
        return np.sqrt(self.var_sens * self.var_spec)

    def in_new_study(self, first: Array, second: Array) -> Array:
        """Its two values, (2, n), from independent standard normal ones."""
        sd = np.sqrt(self.var_sens)
        shared = self.cov / np.where(sd > 0, sd, 1)
        own = np.sqrt(np.maximum(self.var_spec - shared**2, 0))
        return np.array([self.sens + sd * first, self.spec + shared * first + own * second])
