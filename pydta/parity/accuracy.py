"""The plan that every model of sensitivity and specificity shares."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pydta.errors import FitError
from pydta.inference.informed.intervals import CENTRE
from pydta.inference.methods import MAY_BE_INFORMED, PROFILED
from pydta.measures.prevalence import prevalence_quartiles
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.graph import Network
from pydta.parity import informed
from pydta.parity.calls import Answer, RArguments, RCall, RList
from pydta.parity.checks import CONFIRMS, Check, Plan, Reference
from pydta.parity.layout import Layout
from pydta.parity.network import with_network
from pydta.parity.two_by_two import Oracle, completed, judge_answers

DIRECT_NOTE = (
    "The direct oracles are R code that ships with pydta and shares no code with it. They report "
    "the maximum that they reach from neutral starts. Where pydta's estimate is elsewhere, they "
    "also start from there, and must stay. GLMMadaptive, where it runs, starts at their maximum."
)
_BY_PROP_TEST = ("sensitivity", "specificity", "ppv", "npv", "accuracy", "prevalence")


class AccuracyPlan:
    """Collects the oracles of one fit. `wald` is the fit whose standard errors R can repeat."""

    def __init__(self, fit: AccuracyFit, layout: Layout) -> None:
        self.fit, self.layout = fit, layout
        self.wald = _with_wald(fit)
        self.calls: dict[str, RCall] = {}
        self.oracles: dict[str, Oracle] = {}
        self.notes: list[str] = []
        self._limits: dict[str, str] = {}

    def refit(self, **changes: object) -> AccuracyFit:
        """With Wald's intervals."""
        if self.fit.settings["ci"] in MAY_BE_INFORMED:
            return _with_wald(self.fit.refit(**changes))
        return self.wald.refit(**changes)

    def package(self, name: str, like: object, limits: str, target: str, **args: object) -> None:
        """An oracle that we did not write, to be compared with the fit `like`."""
        # The packages refuse a covariance that so few studies cannot identify.
        if self.fit.ci != "informed" or self.fit.layout.study_count > 2:
            self._ask(name, like, limits, target, **args)

    def vouching(self, name: str, like: object, limits: str, target: str, **args: object) -> None:
        """A package that also vouches for printed numbers, if `like` is the user's own fit."""
        self.package(name, like, limits, target, **args)
        if like is self.wald and name in self.calls:
            hints = {"shown": what_is_shown(self.fit, self.layout)}
            self.calls[name] = replace(self.calls[name], hints=hints)

    def _ask(self, name: str, like: object, limits: str, target: str, **args: object) -> None:
        self.calls[name] = RCall(target, {"spec": self.layout.spec, **args})
        self.oracles[name] = Oracle(like, limits)

    def direct(
        self, name: str, like: Any, limits: str, target: str, own: bool = True, **args: object
    ) -> None:
        """An oracle built on r/maximum.R. The first for this very fit gives the printed numbers."""
        self._ask(name, like, limits, target, **args)
        prints = like is self.wald and not self._limits
        source = self.fit if prints else like
        beta = completed(source).rename(self.layout.r_names).to_dict()
        start = {"beta": beta, "Sigma": self.layout.write(source.cov_re.to_numpy())}
        call = self.calls[name] = replace(self.calls[name], hints={"start": start}, own=own)
        if prints:
            shown = what_is_shown(self.fit, self.layout)
            details = in_detail(self.fit, shown) | {"expected": False, "nodes": 0} | args
            for key, wanted in ((name, shown), (f"{name}, report", details)):
                # The constraints come from pydta's own search of the design, so they are hints.
                hints = {**call.hints, "shown": wanted | _constraints(self.fit, self.layout)}
                args = {**call.args, "shown": wanted}
                self.calls[key] = replace(
                    call, args=args, hints=hints, verifies=self.fit.ci in PROFILED
                )
                self._limits[key] = limits

    def judge(self, answers: Mapping[str, Answer]) -> list[Check]:
        own = {name: answer for name, answer in answers.items() if name != informed.JAGS}
        checks = judge_answers(self.fit, self.layout, self.oracles, own)
        return checks + informed.jags_problems(answers)

    def plan(self) -> Plan:
        detailed = [name for name in self._limits if name not in self.oracles]
        fit, layout, calls, notes = self.fit, self.layout, self.calls, tuple(self.notes)
        if fit.estimation.method == CENTRE:
            calls, detailed, notes = {}, [], ()
        if informed.draws_on_reviews(fit):
            shown = what_is_shown(fit, layout)
            tested = shown | _constraints(fit, layout)
            calls = calls | {
                informed.JAGS: informed.jags_call(fit, layout, tested, in_detail(fit, shown))
            }
            notes += (informed.NOTE,)
        return with_network(
            fit, layout, Plan(calls, self.judge, layout.data, notes, self._found, detailed)
        )

    def _found(self, answers: Mapping[str, Answer]) -> Iterator[Reference]:
        yield from informed.jags_references(answers)
        for found in references(self._limits, answers):
            # Even in a package's call, these numbers come from r/accuracy.R.
            yield found if self.calls[found.oracle].own else replace(found, own=".")
        for name, answer in answers.items():
            if name in self.calls and not answer.problem:
                yield from _confirmations(name, answer.values)


def _with_wald(fit: AccuracyFit) -> AccuracyFit:
    if fit.settings["ci"] in MAY_BE_INFORMED:
        # A refit would refuse the fewest studies.
        return replace(fit, _settings={**fit.settings, "ci": "wald"})
    return fit if fit.settings["ci"] == "wald" else fit.refit(ci="wald")


def what_is_shown(fit: Any, layout: Layout) -> dict[str, object]:
    """Which numbers the fit prints, as r/accuracy.R takes it. It holds no result."""
    values = [dict(point.values) for point in fit.points]
    shown: RArguments = {"summarised": np.arange(len(values)) + 1, "compared": {}}
    for name, levels in fit.layout.levels.items():
        shown["compared"][name] = len(values) + np.arange(len(levels)) + 1
        values += [dict(fit.at({name: level}).values) for level in levels]
    settings = fit.settings
    if network := Network.of_many(fit):
        shown["network"] = {"name": network.name, "labels": network.labels}
    if supplied := [i + 1 for i, point in enumerate(fit.points) if point.curve_is_informed]:
        shown["supplied"] = supplied
    if fit.contract.untested:
        shown["untested"] = [layout.r_names[name] for name in fit.contract.untested]
    return shown | {
        "points": layout.points(values),
        "categories": layout.categories,
        "coefficients": {r_name: name for name, r_name in layout.r_names.items()},
        "effects": list(fit.cov_re.index),
        "bias": _bias_pairs(fit, layout),
        "ci": fit.ci,
        "level": settings["level"],
        # R does not read this, but the checksums of the recordings cover it.
        "small_sample": None,
        "effective": settings.get("replicates"),
    }


def _constraints(fit: AccuracyFit, layout: Layout) -> dict[str, object]:
    names = [layout.r_names[name] for name in fit.params.index]
    tests = {
        str(index): pd.DataFrame(matrix, columns=names)
        for index, matrix in enumerate(fit.covariate_constraints.values())
        if len(matrix)
    }
    return {"tests": tests} if tests else {}


def in_detail(fit: Any, shown: Mapping[str, object]) -> dict[str, object]:
    return {**shown, "detailed": True, "prevalences": prevalence_quartiles(fit.studies.counts)}


def references(limits: Mapping[str, str], answers: Mapping[str, Answer]) -> Iterator[Reference]:
    """R's printed numbers. The JSON also has the first point's, and the criteria, at its top."""
    for name, answer in answers.items():
        if name not in limits or answer.problem:
            continue
        values, at_ours = answer.values["printed"], answer.values.get("printed_at_ours") or {}
        points = at_ours.get("points", {})
        yield Reference(name, values, limits[name], at_ours)
        yield Reference(name, values["points"][0], limits[name], points.get("0"))
        yield Reference(name, values.get("criteria", {}), limits[name], at_ours.get("criteria"))


def _confirmations(name: str, values: RList) -> Iterator[Reference]:
    """What r/confirmed.R took from a package's fit, and r/studies.R from R's own tests."""
    sources = {name: (values.get("confirmed") or {}).get("package")}
    sources["emmeans"] = (values.get("confirmed") or {}).get("emmeans")
    if printed := values.get("printed"):
        sources["stats"] = {
            "per_study": [_only(row, _BY_PROP_TEST) for row in printed.get("per_study") or ()],
            "points": [_only(point, ("threshold_effect", "deeks")) for point in printed["points"]],
        }
    for package, found in sources.items():
        for part in (found, found["points"][0]) if found else ():
            yield Reference(package, part, CONFIRMS)


def _only(values: RList, names: Collection[str]) -> RList:
    return {name: value for name, value in values.items() if name in names}


def _bias_pairs(fit: Any, layout: Layout) -> dict[str, list[str]]:
    try:
        rows = fit.ecological_bias()[["margin", "term"]].to_numpy()
    except (AttributeError, FitError):
        return {}
    prefixes = dict(zip(("sensitivity", "specificity"), layout.leading, strict=True))
    return {
        str(index): [
            layout.r_names[f"{prefixes[m]}:{kind}({term})"] for kind in ("within", "across")
        ]
        for index, (m, term) in enumerate(rows)
    }
