"""The HSROC model against its likelihood written in R, and lme4 where a bivariate twin exists."""

from dataclasses import replace

import numpy as np

from pydta.arrays import Array
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.result import Result
from pydta.parity.accuracy import DIRECT_NOTE, AccuracyPlan
from pydta.parity.calls import RList
from pydta.parity.checks import Plan
from pydta.parity.dispatch import model_of
from pydta.parity.layout import layout_of

_NOTE = (
    "No R package fits this model by maximum likelihood. Where it is also a bivariate one, lme4 "
    "is compared with a refit at nagq=1."
)


def accepts(fit: Result) -> bool:
    return model_of(fit) == "hsroc"


def plan(fit: AccuracyFit) -> Plan:
    asked = AccuracyPlan(fit, replace(layout_of(fit), read=_variances))
    fit, nodes, terms = asked.wald, fit.settings["nagq"] or 0, asked.layout.spec["terms"]
    asked.notes += [_NOTE, DIRECT_NOTE]
    limits = "strict" if nodes == 1 else "quadrature"
    asked.direct("direct HSROC", fit, limits, "hsroc:fit_hsroc", nodes=nodes)
    one_shape = terms["shape"] == [["1"]] and len(fit.cov_re) == 2
    if one_shape and terms["accuracy"] == terms["threshold"]:
        laplace = fit if nodes == 1 else asked.refit(nagq=1)
        asked.package("lme4 strict", laplace, "strict", "hsroc_lme4:hsroc_by_lme4")
    return asked.plan()


def _variances(values: RList) -> Array:
    return np.diag(np.ravel(values["variances"]))
