"""Every option of every registered model changes the result, or is refused.

The few that may do neither are in `HARMLESS`, each with the reason.
"""

from collections.abc import Callable
from functools import cache
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytest

import pydta
from pydta.models.registry import KINDS


def estimates(result):
    return result.tidy().select_dtypes("number")


def likelihood(result):
    return [result.llf]


class Case(NamedTuple):
    """`value` changes the `aspect` of a call with `given`, or makes that call possible."""

    value: Any
    given: dict
    aspect: Callable | None


def changes(value, aspect=estimates, **given):
    return Case(value, given, aspect)


def refused(value, **given):
    return Case(value, given, None)


TABLES = pydta.example("pet").to_frame().head(16).assign(arm=["a", "b"] * 8)
TABLES["trial"] = np.arange(16) // 2
TWO_TESTS = TABLES.rename(columns={"arm": "test"}).assign(study=TABLES["trial"])
PEOPLE = pydta.example("simulated_ipd").iloc[::3].reset_index(drop=True)
PEOPLE["marker"] = PEOPLE["result"] + np.random.default_rng(0).normal(0, 0.6, len(PEOPLE))
PEOPLE["other"] = (PEOPLE["marker"] > 0.5).astype(int)
PEOPLE["older"] = (PEOPLE["age"] > PEOPLE["age"].median()).astype(int)
PEOPLE["site"] = pd.factorize(PEOPLE["study"])[0] // 2
CELLS = pydta.simulate_staging(
    0.7 * np.eye(3) + 0.1, sd=0.7, studies=8, sizes=30, stages=["T1", "T2", "T3"], seed=3
)
CELLS["year"] = pd.factorize(CELLS["study"])[0]
SITES = pydta.simulate_staging(0.7 * np.eye(3) + 0.1, sd=0.7, studies=12, sizes=30, seed=3)
SITES["site"] = np.where(pd.factorize(SITES["study"])[0] < 6, "a", "b")
WIDE = CELLS.assign(cell=CELLS["truth"].astype(str) + "_" + CELLS["result"].astype(str))
WIDE = WIDE.pivot(index="study", columns="cell", values="n").reset_index()
QUICK = {"nagq": 1, "ci": "wald"}
BOOTSTRAP = {"ci": "bootstrap", "replicates": 100}

LEVEL = {"level": changes(0.8)}
POOL = {"pool": changes(True, data=TWO_TESTS)}
CORRECTION = {"correction": changes(0.1), "correction_control": changes("all")}
CORRECTION_OF_ALL = CORRECTION | {"correction_control": changes("single")}
INTERVALS = LEVEL | {
    "ci": [changes(ci, replicates=100) for ci in ("t", "profile", "adjusted", "bootstrap")],
    "replicates": changes(120, **BOOTSTRAP),
    "seed": changes(1, **BOOTSTRAP),
}
DESIGN = POOL | {
    "mods": changes("~ arm"),
    "paired": changes("trial", mods="~ arm"),
    "arm_effects": [changes("none", mods="~ arm", paired="trial"), refused("correlated")],
    "variance_by": changes("arm"),
    "direct": [changes(True, data=TWO_TESTS.iloc[1:], mods="~ test"), refused(True)],
}
COVARIANCE = {"covariance": [changes("diagonal"), changes("zero")]}
LINK = {"link": [changes("probit"), changes("cloglog")]}
NODES = {"nagq": changes(3, nagq=1)}
LAPLACE = {"laplace": changes("observed", link="probit", nagq=1)}
COUNT = {"count": changes("m", data=PEOPLE.assign(m=1 + PEOPLE["other"]))}
PARTICIPANTS = COUNT | {
    "study": changes("site"),
    "truth": changes("other"),
    "result": changes("other"),
    "covariates": changes(["age"]),
    "effects": [changes("within", covariates=["age"]), refused("within")],
    "mods": changes("~ setting"),
    "slopes": [
        changes(False, covariates=["age"]),
        changes(["age"], covariates=["age"]),
        refused(["age"]),
    ],
    "missing": changes(
        "drop", covariates=["age"], data=PEOPLE.assign(age=PEOPLE["age"].mask(PEOPLE.index < 20))
    ),
    "tables": changes(TABLES),
    "positive": [changes(0), refused(0, result="marker", threshold=0.5)],
    "result_positive": [changes(0), refused(0, positive=0)],
    "truth_positive": changes(0),
    "threshold": changes(0.7, result="marker", threshold=0.5),
    "direction": [changes("lower", result="marker", threshold=0.5), refused("lower")],
}
BOOTSTRAPPED_AREA = {"ci": "bootstrap", "draws": 200}
CURVES = pydta.example("simulated_thresholds").to_frame()
ONE_TABLE = CURVES.head(1).assign(study="other", threshold=1)
MARKED = {"data": PEOPLE, "marker": "marker", "transform": "identity", "covariance": "zero"}

# For each model, the arguments of its plainest call, and the cases of each option.
MODELS = {
    "bivariate": (
        {"data": TABLES, **QUICK},
        DESIGN | COVARIANCE | LINK | NODES | LAPLACE | INTERVALS,
    ),
    "hsroc": ({"data": TABLES, **QUICK}, DESIGN | LINK | NODES | INTERVALS),
    "reitsma": (
        {"data": TABLES, "method": "ml", "ci": "wald"},
        DESIGN | CORRECTION_OF_ALL | INTERVALS | {
            "method": [*map(changes, ("reml", "fixed", "mm", "vc")), refused("mm", **BOOTSTRAP)],
            "covariance": [*COVARIANCE["covariance"], refused("diagonal", method="fixed")],
            "alpha": changes((0.5, 1.5)),
        },
    ),
    "ipd": (
        {"data": PEOPLE, **QUICK},
        PARTICIPANTS | COVARIANCE | LINK | NODES | LAPLACE | INTERVALS | {
            "variance_by": [changes(True, likelihood, mods="~ setting"), refused("setting")],
        },
    ),
    "bayes": (
        {"data": TABLES, "burn_in": 50, "draws": 50, "chains": 2},
        DESIGN | COVARIANCE | LINK | LEVEL | {
            "priors": changes({"between_sd": 0.2}),
            "burn_in": changes(60),
            "draws": changes(60),
            "thin": changes(12),  # So few draws are thinned unasked, up to about ten.
            "chains": changes(3),
            "seed": changes(1),
            "of": changes("hsroc"),
            "sampler": refused("gibbs"),
            "target_accept": changes(0.6),
            "nagq": refused(1),
            "laplace": refused("observed"),
            "ci": refused("profile"),
            "replicates": refused(100),
        },
    ),
    "latent_class": (
        {"data": TABLES.head(3), "reference_sensitivity": 0.9, "reference_specificity": 1,
         "dependence": 0, "reference_sd": 0, "burn_in": 50, "draws": 50, "chains": 2},
        LEVEL | {
            "reference_sensitivity": changes((0.7, 0.9)),
            "reference_specificity": changes(0.9),
            "reference": refused(3),
            "dependence": [changes(0.5), changes((0, 0.3))],
            "reference_sd": changes(0.3),
            "pool": changes(True, data=TWO_TESTS.head(4)),
            "priors": changes({"between_sd": 0.2}),
            "burn_in": changes(60),
            "draws": changes(600),
            "thin": changes(12),  # So few draws are thinned unasked, up to about ten.
            "chains": changes(3),
            "seed": changes(1),
            "sampler": refused("gibbs"),
            "target_accept": refused(2),
        },
    ),
    "staging": (
        {"data": CELLS, **QUICK},
        NODES | INTERVALS | {
            "mods": changes("~ year", likelihood),
            "variance_by": [changes(True, likelihood, data=SITES, mods="~ site"), refused("site")],
            "study": changes("a", data=CELLS.drop(columns="year").rename(columns={"study": "a"})),
            "truth": changes("a", data=CELLS.rename(columns={"truth": "a"})),
            "result": changes("a", data=CELLS.rename(columns={"result": "a"})),
            "count": changes("m", data=CELLS.assign(m=2 * CELLS["n"])),
            "stages": changes(["T3", "T2", "T1"]),
            "results": changes(["T3", "T2", "T1"], stages=["T1", "T2", "T3"]),
            "first": changes("result", data=WIDE),
            "pool": changes(True, data=pd.concat([CELLS, CELLS])),
            "covariance": [*map(changes, ("zero", "common", "block", "low-rank"))],
            "pairs": [
                changes([("T2|T1", "T3|T1")]),
                refused([("T2|T1", "T3|T1")], covariance="block"),
            ],
            "rank": [changes(2, covariance="low-rank"), refused(2, covariance="block")],
            "baseline": changes("T1"),
        },
    ),
    "thresholds": (
        {"data": CURVES, **QUICK, "random": "location"},
        NODES | INTERVALS | {
            "mods": changes("~ assay"),
            "variance_by": [changes(True, likelihood, mods="~ assay"), refused("assay")],
            "threshold": changes("dose", data=CURVES.assign(dose=CURVES["threshold"] + 9)),
            "direction": [changes("lower", **MARKED), refused("lower")],
            "rule": [changes(">"), refused("<")],
            "transform": [*map(changes, ("identity", "box-cox", "ordinal"))],
            "distribution": [changes("normal"), changes("weibull")],
            "random": changes("location-scale"),
            "covariance": [*COVARIANCE["covariance"], changes("unstructured", random=None)],
            "repair": changes(True, data=CURVES.assign(TN=CURVES["TN"] + (CURVES.index == 3))),
            "prespecified": changes("fixed", data=CURVES.assign(fixed=CURVES.index != 3)),
            "study": changes("site", **MARKED | {"covariance": "diagonal", "cutoffs": 3}),
            "truth": [changes("older", **MARKED), refused("truth")],
            "marker": changes("age", **MARKED),
            "truth_positive": [changes(0, **MARKED), refused(0)],
            "count": changes("m", **MARKED | {"data": PEOPLE.assign(m=1 + PEOPLE["other"])}),
            "cutoffs": [changes(4, **MARKED), changes([0, 1], **MARKED), refused(4)],
            "tables": [changes(ONE_TABLE, **MARKED), refused(ONE_TABLE)],
        },
    ),
    "univariate": (
        {"data": TABLES, "measure": "dor"},
        POOL | LEVEL | {
            "measure": changes("lr_positive"),
            "effect": changes("common", lambda fit: [fit.estimate], measure="sensitivity"),
            "method": [changes("dl", measure="lr_negative"), refused("dl", measure="sensitivity")],
            "common_method": [changes("iv"), refused("iv", measure="sensitivity")],
            "nagq": [changes(1, measure="sensitivity"), refused(1)],
            "correction": [changes(0.1), refused(0.1, measure="sensitivity")],
            "correction_control": [
                changes("all", weighting="own"),
                refused("all", measure="sensitivity"),
            ],
            "interval": [
                changes("clopper-pearson", lambda fit: fit.table["lower"], measure="sensitivity"),
                refused("clopper-pearson"),
            ],
            "weighting": [changes("own"), refused("own", measure="sensitivity")],
            "ci": [
                *(changes(ci, replicates=100) for ci in ("wald", "t", "profile", "bootstrap")),
                refused("bootstrap", method="dl"),
            ],
            "replicates": changes(120, **BOOTSTRAP),
            "seed": changes(1, **BOOTSTRAP),
        },
    ),
    "review": (
        {"data": TABLES, **QUICK},
        {
            "by": changes("arm"),
            "compare": changes("arm", lambda whole: [len(whole.comparisons())]),
            "at": refused([25]),
            "grade": changes({"imprecision": -1}, lambda w: w.findings()["certainty"].str.len()),
            "title": changes("CT", lambda whole: [len(whole.summary())]),
            "labels": refused({"no column": "Label"}),
            "small_groups": refused("pooled"),
            "min_studies": changes(100, lambda whole: [whole.fits[()] is None]),
            "previous": refused(2020),
            "subgroups": changes("arm", lambda whole: [len(whole.subgroups())]),
            "without": changes({"arm": "a"}, lambda whole: [len(whole.sensitivity_analyses())]),
            "prevalence": changes(0.01, lambda whole: whole.findings()["TP"]),
            "threshold": changes("arm", lambda whole: whole.findings()["threshold"].str.len()),
            "quadas": refused({"rob_PS": "quadas"}),
            "model": changes("hsroc", lambda whole: [len(whole.fits[()].params)]),
            "options": refused(True),
        },
    ),
    "deeks": ({"data": TABLES}, POOL | CORRECTION | LEVEL),
    "moses_littenberg": ({"data": TABLES}, POOL | CORRECTION | LEVEL | {"weighted": changes(True)}),
    "phm": (
        {"data": TABLES},
        POOL | CORRECTION_OF_ALL | LEVEL | {"heterogeneity": changes(False), "ci": changes("wald")},
    ),
    "rucker_schumacher": ({"data": TABLES}, POOL | CORRECTION_OF_ALL | {"weight": changes(0.3)}),
    "threshold_effect": ({"data": TABLES}, POOL),
    "two_by_two": (
        {"tp": 20, "fp": 5, "fn": 4, "tn": 30},
        LEVEL | dict.fromkeys(("tp", "fp", "fn", "tn"), changes(9)) | {
            "prevalence": [changes(0.1), refused(0.1, reference=False)],
            "reference": changes(False),
            "equivocal": changes((2, 3), lambda table: [table.equivocal is None]),
            "interval": changes("clopper-pearson"),
            "ratio_interval": [changes("wald"), refused("wald", reference=False)],
        },
    ),
    "roc": (
        {"truth": "truth", "marker": "marker", "data": PEOPLE},
        LEVEL | COUNT | {
            "truth": changes("result"),
            "marker": changes("age"),
            "positive": changes(0),
            "truth_positive": [changes(0), refused(0, positive=0)],
            "direction": changes("lower"),
            "cutoff": changes(0.9, lambda curve: estimates(curve.cutoff())),
            "prevalence": changes(0.05, lambda curve: estimates(curve.cutoff())),
            "by": changes("sex", lambda curve: [curve.subgroups is None]),
            "ci": [changes("wald"), changes("logit"), changes("bootstrap", draws=200)],
            "draws": changes(300, **BOOTSTRAPPED_AREA),
            "seed": changes(1, **BOOTSTRAPPED_AREA),
        },
    ),
    "compare_tests": (
        {"truth": "truth", "first": "result", "second": "other", "data": PEOPLE},
        LEVEL | COUNT | {
            "truth": changes("older"),
            "first": changes("older"),
            "second": changes("older"),
            "positive": changes(0),
            "truth_positive": [changes(0), refused(0, positive=0)],
            "result_positive": changes(0),
            "interval": changes("newcombe"),
            "diseased": refused([30, 12, 5, 3]),
            "healthy": refused([3, 5, 12, 30]),
        },
    ),
    "added_value": (
        {"truth": "truth", "marker": "marker", "data": PEOPLE, "mods": "~ age"},
        LEVEL | COUNT | {
            "truth": changes("result"),
            "marker": changes("other"),
            "mods": changes("~ sex"),
            "positive": changes(0),
            "truth_positive": [changes(0), refused(0, positive=0)],
            "quantiles": changes(3, lambda fit: estimates(fit.quantiles)),
            "risk_thresholds": changes([0.3], lambda fit: [fit.reclassification is None]),
        },
    ),
    "sample_size": (
        {"width": 0.1, "sensitivity": 0.8},
        LEVEL | {
            "width": changes(0.2),
            "sensitivity": changes(0.9),
            "specificity": changes(0.6),
            "auc": changes(0.8, sensitivity=None),
            "prevalence": changes(0.2),
            "interval": changes("clopper-pearson"),
        },
    ),
}  # fmt: skip

# Options that leave the numbers alone in some calls, without misleading the caller.
HARMLESS = [
    # They are kept for a later refit(ci="bootstrap") or inference("bootstrap").
    ("bivariate", "replicates", 100, {}),
    ("bivariate", "seed", 1, {}),
    # The two informations are equal under the logit, and quadrature always uses the observed.
    ("bivariate", "laplace", "observed", {}),
    ("bivariate", "laplace", "observed", {"link": "probit", "nagq": 3}),
    # With no random effect, any number of nodes is exact.
    ("bivariate", "nagq", 7, {"covariance": "zero"}),
    # It is a permission, and these data do not need it.
    ("bivariate", "pool", True, {}),
]
CASES = [
    pytest.param(model, option, case, id=f"{model}-{option}-{i}")
    for model, (_, options) in MODELS.items()
    for option, cases in options.items()
    for i, case in enumerate(cases if isinstance(cases, list) else [cases])
]


def call(model, /, **options):
    return getattr(pydta, model)(**MODELS[model][0] | options)


@cache
def plainest(model):
    return call(model)


def same(first, second):
    first, second = np.asarray(first, dtype=float), np.asarray(second, dtype=float)
    return first.shape == second.shape and np.allclose(first, second, 1e-5, 1e-6, equal_nan=True)


def test_every_model_and_option_has_a_case():
    # Other kinds are returned by methods, and have no function of their own.
    public = {name for name in KINDS if hasattr(pydta, name)} - {"lrtest"}
    assert public <= MODELS.keys()
    for model, (_, options) in MODELS.items():
        names = set(signature(getattr(pydta, model)).parameters) - {"data", "reading"}
        if model == "bayes":
            names = names - {"options"} | MODELS["bivariate"][1].keys()
        assert options.keys() == names, model


@pytest.mark.parametrize(("model", "option", "case"), CASES)
def test_an_option_is_honoured_or_refused(model, option, case):
    options = case.given | {option: case.value}
    if case.aspect is None:
        with pytest.raises(pydta.InputError, match=option.split("_")[0]):
            call(model, **options)
        return
    found = case.aspect(call(model, **options))
    try:
        without = call(model, **case.given) if case.given else plainest(model)
    except pydta.InputError:
        assert "data" in case.given or option == "auc", "only these calls need their option"
    else:
        assert not same(found, case.aspect(without))


@pytest.mark.parametrize(("model", "option", "value", "given"), HARMLESS)
def test_a_harmless_option_changes_no_number(model, option, value, given):
    assert same(estimates(call(model, **given | {option: value})), estimates(call(model, **given)))


def test_a_later_bootstrap_uses_the_replicates_and_seed_of_a_wald_fit():
    later = call("bivariate", replicates=100, seed=1).refit(ci="bootstrap")
    assert same(estimates(later), estimates(call("bivariate", seed=1, **BOOTSTRAP)))
