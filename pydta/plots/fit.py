"""The plots of a fit of sensitivity and specificity."""

from pydta.models.accuracy.plots.fit import FitPlots as FitPlots
