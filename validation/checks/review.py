"""pydta's side of the review cases, under the names that the R oracles use."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import pydta
from pydta.measures.ratios import RATIOS
from pydta.measures.sroc import SLOPES
from pydta.parity.checks import Check

_META_OPTIONS = {
    "mantel_haenszel": ("MH.exact = TRUE", "meta-corrects-mantel-haenszel"),
    "study_ratios": ("RR.Cochrane = TRUE", "meta-ratio-correction"),
    "prediction": ('method.predict = "HTS"', "meta-prediction-df"),
}


def per_study_logs(data: pd.DataFrame, **options: Any) -> pd.DataFrame:
    table = pydta.per_study(data, **options)
    return table.assign(**{name: np.log(table[name]) for name in table if name.startswith(RATIOS)})


def meta_defaults(data: pd.DataFrame) -> dict[str, Any]:
    dor = pydta.univariate(data, "dor", method="dl", ci="wald")
    return {
        "mantel_haenszel": dor.params["common"],
        "study_ratios": np.log(pydta.univariate(data, "lr_positive").table["estimate"]),
        "prediction": np.log(dor.prediction.upper),
    }


def meta_option(check: Check, result: dict[str, Any], r: dict[str, Any]) -> Check | None:
    name = check.quantity.split()[0]
    option, known = _META_OPTIONS[name]
    if np.abs(np.subtract(result[name], r["evidence"][name])).max() <= check.limit:
        return check.explained(f"meta gives pydta's value with {option}.", known)
    return None


def madauni_dl(data: pd.DataFrame) -> dict[str, Any]:
    fits = {
        m: pydta.univariate(data, m, method="dl", ci="wald", correction_control="all")
        for m in RATIOS
    }
    return {
        name: {"random": fit.params["random"], "se": fit.bse["random"], "tau2": fit.tau2}
        for name, fit in fits.items()
    }


def reitsma_curves(data: pd.DataFrame, fpr: list[float]) -> dict[str, Any]:
    return _lines(pydta.reitsma(data, ci="wald"), fpr)


def measures(
    data: pd.DataFrame, fpr: list[float], prevalence: float, range: list[float]
) -> dict[str, Any]:
    fit = pydta.bivariate(data, nagq=1, ci="wald")
    return {
        "fit": fit,
        "lines": _lines(fit, fpr),
        "areas": {line: fit.area(line=line) for line in SLOPES},
        "confidence_extent": _extent(fit.confidence_region(points=5000)),
        "prediction_extent": _extent(fit.prediction_region(points=5000)),
        "post_test": fit.post_test(prevalence),
        "predictive_values": fit.predictive_values(prevalence),
        "unconditional": fit.unconditional_predictive_values(*range),
        "per_1000": fit.per_1000(prevalence),
        "revman": fit.revman(),
    }


def refits(data: pd.DataFrame, by: str, fewest: int) -> dict[str, pd.DataFrame]:
    fit = pydta.bivariate(data, nagq=1, ci="wald")
    steps = fit.cumulative(by)
    return {"leave_one_out": fit.leave_one_out(), "cumulative": steps[steps["studies"] >= fewest]}


def comparison(data: pd.DataFrame, test: str, paired: str | None = None) -> dict[str, Any]:
    fit = pydta.bivariate(
        data, mods=f"~ {test}", paired=paired, arm_effects="none", nagq=1, ci="wald"
    )
    return {
        "compare": fit.compare(),
        "both_margins": fit.lrtest(fit.refit(mods=None, pool=True)),
        "sensitivity_only": fit.lrtest(fit.refit(mods={"specificity": f"~ {test}"})),
    }


def prediction(data: pd.DataFrame, ages: list[float]) -> pd.DataFrame:
    return pydta.bivariate(data, mods="~ age", nagq=1, ci="wald").predict(age=ages)


def either_level_order(data: pd.DataFrame) -> dict[str, float]:
    options: dict[str, Any] = {"mods": "~ Test", "paired": "study", "variance_by": "Test"}
    orders = {"ct_first": data, "mri_first": data[::-1].replace({"Test": {"MRI": "A MRI"}})}
    options["arm_effects"] = "none"
    return {name: pydta.bivariate(rows, nagq=1, **options).llf for name, rows in orders.items()}


def tutorial_areas(data: pd.DataFrame) -> dict[str, float]:
    fit = pydta.bivariate(data, nagq=1, ci="wald")
    return {
        "auc": fit.area(line="sens_on_fpr").estimate,
        "partial_auc": fit.area(*fit.point.fpr_range, line="sens_on_fpr").estimate,
        "correlation": fit.point.correlation,
    }


def unconditional(data: pd.DataFrame, low: float, high: float) -> Any:
    return pydta.bivariate(data, ci="wald").unconditional_predictive_values(low, high)


def _lines(fit: Any, fpr: list[float]) -> dict[str, Any]:
    return {line: fit.sroc(fpr, line)["sensitivity"] for line in SLOPES}


def _extent(outline: pd.DataFrame) -> Any:
    logits = logit(outline[["sensitivity", "specificity"]].to_numpy())
    return (logits @ [[1, 0, 1], [0, 1, 1]]).max(axis=0)


def tied_sensitivities() -> pd.DataFrame:
    rows = [[5, 1, 5, 9], [5, 2, 5, 8], [9, 3, 1, 7], [7, 5, 3, 5]]
    return pd.DataFrame(rows, columns=["TP", "FP", "FN", "TN"])


def level_of_one_study() -> pd.DataFrame:
    counts = pydta.Scenario(studies=9).draw(seed=1)[0]
    return pd.DataFrame(counts, columns=["TP", "FP", "FN", "TN"]).assign(group=list("aaaabbbbc"))


def appraised() -> pd.DataFrame:
    """Ten studies of test B; six of them also gave A, and four of those C."""
    rng, study = np.random.default_rng(3), np.r_[0:6, 0:10, 2:6]
    test = np.repeat(list("ABC"), [6, 10, 4])
    logits = 1.5 + rng.normal(0, 0.6, (10, 2))[study] + rng.normal(0, 0.5, (len(study), 2))
    sizes = rng.integers(40, 160, (10, 2))[study]
    right = rng.binomial(sizes, expit(logits))
    frame = pd.DataFrame({"study": [f"S{i}" for i in study], "test": test})
    frame[["TP", "TN"]], frame[["FN", "FP"]] = right, sizes - right
    frame["setting"] = np.where(study == 9, "home", np.where(study > 5, "ward", "clinic"))
    frame["rob_PS"], frame["ac_PS"] = np.where(study > 7, "high", "low"), "unclear"
    for group, number in (("diseased", study % 3), ("healthy", study % 4)):
        frame[f"non-evaluable {group}"] = number * (test == "A")
    return frame


def no_diseased() -> pd.DataFrame:
    return pd.DataFrame({"TP": 0, "FN": 0, "FP": [1, 12, 3, 20, 6], "TN": [60, 70, 49, 65, 90]})
