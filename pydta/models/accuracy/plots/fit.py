"""The plots of a fit, as `fit.plot`."""

from collections.abc import Callable
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from pydta.data.studies import Studies
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.network import plots as network
from pydta.models.accuracy.plots import boxplot, clinical, diagnostics, forest, quadas, sroc
from pydta.models.classical import funnel_plot as funnel

P = ParamSpec("P")
R = TypeVar("R")


class Plot(Generic[P, R]):
    """Makes a function of a fit or of studies into a method, with its signature and help."""

    def __init__(self, function: Callable[Concatenate[Any, P], R]) -> None:
        self.function, self.__doc__ = function, function.__doc__

    def __get__(self, plots: Any, owner: type | None = None) -> Callable[P, R]:
        return self.function if plots is None else MethodType(self.function, plots.subject)  # type: ignore[return-value]


class FitPlots:
    """Each method draws on `ax` or a new figure, and returns the Axes; the Figure for panels.

    >>> import pydta
    >>> pydta.bivariate(pydta.example("pet")).plot.sroc().get_ylabel()
    'Sensitivity'
    """

    def __init__(self, fit: AccuracyFit) -> None:
        self.fit = self.subject = fit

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
    diagnostics = Plot(diagnostics.diagnostics)
    funnel = Plot(funnel.funnel_of_fit)
    traffic_lights = Plot(quadas.traffic_lights)
    network = Plot(network.network)
    quadas = Plot(quadas.quadas)


class StudyPlots:
    """The plots that need no fit, as `studies.plot`.

    >>> import pydta
    >>> pydta.example("pet").plot.roc().get_ylabel()
    'Sensitivity'
    """

    def __init__(self, studies: Studies) -> None:
        self.subject = studies

    forest = Plot(forest.forest)
    roc = Plot(sroc.roc)
    crosshair = Plot(sroc.crosshair)
    traffic_lights = Plot(quadas.traffic_lights)
    quadas = Plot(quadas.quadas)
