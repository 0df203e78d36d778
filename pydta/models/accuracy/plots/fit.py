"""The plots of a fit, as `fit.plot`."""

from typing import TypeVar

from pydta.data.studies import Studies
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.network import plots as network
from pydta.models.accuracy.plots import boxplot, clinical, diagnostics, forest, quadas, sroc
from pydta.models.bayesian.plots import PriorPlots
from pydta.plots.methods import Plot, Plots

F = TypeVar("F", bound=AccuracyFit, covariant=True)


class FitPlots(Plots[F]):
    """Each method draws on `ax` or a new figure, and returns the Axes; the Figure for panels.

    >>> import pydta
    >>> pydta.bivariate(pydta.example("pet")).plot.sroc().get_ylabel()
    'Sensitivity'
    """

    leave_one_out = Plot(forest.leave_one_out)
    cumulative = Plot(forest.cumulative)
    forest = Plot(forest.forest)
    roc = Plot(sroc.roc)
    crosshair = Plot(sroc.crosshair)
    sroc_panels = Plot(sroc.sroc_panels)
    sroc = Plot(sroc.sroc)
    fagan = Plot(clinical.fagan)
    conditional_probability = Plot(clinical.conditional_probability)
    lr_matrix = Plot(clinical.lr_matrix)
    boxplot = Plot(boxplot.boxplot)
    funnel = Plot(diagnostics.funnel)
    diagnostics = Plot(diagnostics.diagnostics)
    traffic_lights = Plot(quadas.traffic_lights)
    differences = Plot(network.differences)
    network = Plot(network.network)
    quadas = Plot(quadas.quadas)


class StudyPlots(Plots[Studies]):
    """The plots that need no fit, as `studies.plot`.

    >>> import pydta
    >>> pydta.example("pet").plot.roc().get_ylabel()
    'Sensitivity'
    """

    forest = Plot(forest.forest)
    roc = Plot(sroc.roc)
    crosshair = Plot(sroc.crosshair)
    traffic_lights = Plot(quadas.traffic_lights)
    quadas = Plot(quadas.quadas)


class BayesFitPlots(FitPlots[AccuracyFit], PriorPlots[AccuracyFit]):
    """The same, with `priors`."""
