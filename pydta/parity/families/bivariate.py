"""The bivariate binomial model against lme4, glmmTMB and quadrature.

Each oracle meets a pydta fit that uses the oracle's own approximation of the integral.
"""

from functools import cache, partial
from typing import Any

from pydta.parity.calls import RCall
from pydta.parity.checks import Plan
from pydta.parity.dispatch import model_of
from pydta.parity.layout import Layout, layout_of
from pydta.parity.two_by_two import Oracle, judge_answers, start_from


def accepts(fit: Any) -> bool:
    return model_of(fit) == "bivariate"


def plan(fit: Any) -> Plan:
    layout = layout_of(fit)
    settings = fit.settings
    calls: dict[str, RCall] = {}
    oracles: dict[str, Oracle] = {}

    def add(name: str, like: Any, limits: str, target: str, **args: Any) -> None:
        referee = target.startswith("direct:")
        hints = start_from(like, layout) if referee else {}
        calls[name] = RCall(target, {"spec": layout.spec, **args}, hints)
        oracles[name] = Oracle(like, limits, referee)

    @cache
    def laplace(information: str) -> Any:
        # Under the logit link the observed and the expected information are the same.
        same = settings["link"] == "logit" or settings["laplace"] == information
        return fit if settings["nagq"] == 1 and same else fit.refit(nagq=1, laplace=information)

    notes = [
        "The direct oracles are R code that ships with pydta and shares no code with it. They "
        "search from neutral starts and from pydta's estimate, and keep the higher maximum."
    ]
    direct = "direct:fit_direct"
    if settings["covariance"] == "zero":
        add("direct Laplace", fit, "strict", direct, nodes=1)
        # glm's standard errors use the expected information, and pydta's the observed.
        if settings["link"] == "logit":
            add("glm", fit, "strict", "glm_bivariate:fit_glm")
        add("glmmTMB", fit, "strict", "glmmtmb:fit_glmmtmb")
    else:
        if settings["nagq"] is None:
            add("direct integration", fit, "quadrature", direct, nodes=0)
            # GLMMadaptive has one covariance matrix.
            if len(layout.blocks) == 1:
                add("GLMMadaptive", fit, "quadrature", "glmmadaptive:fit_glmmadaptive")
        elif settings["nagq"] > 1:
            add("direct Gauss-Hermite", fit, "quadrature", direct, nodes=settings["nagq"])
        expected = laplace("expected")
        add("lme4 default", expected, "lme4_default", "lme4:fit_lme4", strict=False)
        add("lme4 strict", expected, "strict", "lme4:fit_lme4", strict=True)
        add("direct Laplace", expected, "strict", direct, nodes=1, expected=True)
        observed = expected if settings["link"] == "logit" else laplace("observed")
        add("glmmTMB", observed, "strict", "glmmtmb:fit_glmmtmb")
        if observed is not expected:
            add("direct Laplace, observed", observed, "strict", direct, nodes=1)
        if expected is not fit and observed is not fit:
            notes.append(_laplace_note(fit, expected, layout))
    return Plan(calls, partial(judge_answers, layout, oracles), layout.data, tuple(notes))


def _laplace_note(fit: Any, laplace: Any, layout: Layout) -> str:
    shifts = "; ".join(
        f"{name} from {fit.params[name]:.5f} to {laplace.params[name]:.5f}"
        for name in layout.leading
    )
    return (
        "lme4 and glmmTMB offer only Laplace's approximation for this model, so they are compared "
        f"with the same model refitted with nagq=1. That approximation moves {shifts}."
    )
