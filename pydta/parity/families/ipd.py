"""Participant-level fits against lme4, glmmTMB and direct integration."""

from pydta.models.accuracy.participants.fit import ParticipantFit
from pydta.models.result import Result
from pydta.parity.accuracy import DIRECT_NOTE, AccuracyPlan
from pydta.parity.checks import Plan
from pydta.parity.dispatch import model_of
from pydta.parity.participant_layout import participant_layout

_DIRECT = "participants:fit_participants_direct"


def accepts(fit: Result) -> bool:
    return model_of(fit) == "ipd"


def plan(given: ParticipantFit) -> Plan:
    asked = AccuracyPlan(given, participant_layout(given))
    fit, settings = asked.wald, given.settings
    asked.notes.append(DIRECT_NOTE)
    varies, logit = settings["covariance"] != "zero", settings["link"] == "logit"
    expected = observed = fit
    if varies and fit.estimation.model.nagq != 1:
        expected = observed = fit.refit(nagq=1, laplace="expected")
        asked.notes.append(
            "lme4 and glmmTMB offer only Laplace's approximation for this model, so they are "
            "compared with the same model refitted with nagq=1."
        )
        if (given.layout.slopes or given.layout.spreads.spreads.count > 1) and settings["nagq"]:
            asked.notes.append(
                "With random slopes or several covariances, no oracle checks a stated number of "
                "nodes. Leave out nagq to have the integral itself checked."
            )
        else:
            name = "direct Gauss-Hermite" if settings["nagq"] else "direct integration"
            asked.direct(name, fit, "quadrature", _DIRECT, nodes=settings["nagq"] or 0)
    if varies and not logit:
        expected, observed = (
            expected if expected.settings["laplace"] == kind else fit.refit(nagq=1, laplace=kind)
            for kind in ("expected", "observed")
        )
        asked.direct("direct Laplace, observed", observed, "strict", _DIRECT, nodes=1)
    asked.direct("direct Laplace", expected, "strict", _DIRECT, nodes=1, expected=True)
    if varies:
        asked.package("lme4 strict", expected, "strict", "participants_lme4:fit_participants_lme4")
    asked.package("glmmTMB", observed, "strict", "participants_glmmtmb:fit_participants_glmmtmb")
    return asked.plan()
