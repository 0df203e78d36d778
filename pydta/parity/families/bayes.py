"""A Bayesian fit against JAGS: the median and limits of every parameter."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from pydta.models.participant_fit import ParticipantFit
from pydta.models.sampling import quantile_errors
from pydta.parity.calls import Answer, RCall
from pydta.parity.checks import Check, Plan, compare, not_run
from pydta.parity.dispatch import model_of
from pydta.parity.families.ipd import participant_layout
from pydta.parity.layout import layout_of

# Gibbs sampling mixes slowly here, so it gets as many iterations as half a minute allows.
_ROW_ITERATIONS = 400_000


def accepts(fit: Any) -> bool:
    return model_of(fit) == "bayes"


def plan(fit: Any) -> Plan:
    rows = isinstance(fit, ParticipantFit)
    layout = participant_layout(fit) if rows else layout_of(fit)
    iterations = 10 * int(np.clip(_ROW_ITERATIONS / len(fit.layout.rows.y), 2_500, 25_000) / 10)
    arguments = {"spec": layout.spec, "priors": fit.settings["priors"], "iterations": iterations}
    effects = list(enumerate(fit.cov_re.index, 1))
    r_names = {**layout.r_names, **{f"sd({name})": f"sd {i}" for i, name in effects}}
    r_names |= {f"cor({a}, {b})": f"cor {i} {j}" for (i, a), (j, b) in combinations(effects, 2)}

    def judge(answers: Mapping[str, Answer]) -> Iterator[Check]:
        for oracle, answer in answers.items():
            if answer.problem:
                yield not_run(oracle, answer.problem)
            else:
                yield from _quantiles(oracle, fit, r_names, answer.values)

    call = RCall(f"{'participants_jags' if rows else 'jags'}:fit_jags", arguments)
    note = "Each limit is four times the combined Monte Carlo error of the two samplers."
    return Plan({"JAGS": call}, judge, layout.data, (note,))


def _quantiles(
    oracle: str, fit: Any, r_names: Mapping[str, str], values: Mapping[str, Any]
) -> Iterator[Check]:
    frame, tail = fit.draws(), (1 - fit.settings["level"]) / 2
    shape = fit.settings["chains"], fit.settings["draws"]
    draws = {name: frame[name].to_numpy().reshape(shape) for name in r_names if name in frame}
    levels = {"median": 0.5, "lower limit": tail, "upper limit": 1 - tail}
    for place, (label, probability) in enumerate(levels.items()):
        for name, error in quantile_errors(draws, probability).items():
            ours, theirs = np.quantile(draws[name], probability), values[r_names[name]]
            mcse = np.hypot(error, theirs["mcse"][place])
            reference = theirs["value"][place]
            yield compare(oracle, f"{label} of {name}", ours, reference, "monte_carlo", mcse=mcse)
