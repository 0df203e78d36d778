"""Every kind of result by name, so that a saved fit or an option can name its model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any


@dataclass(frozen=True)
class Kind:
    """`module` holds the result, and the function called `name` if that is public.

    For a `Fit` it also holds `specify`, and may hold `estimate`; see `models.specification`. A
    `Fit` can be sampled by `pydta.bayes` if `priors` names a function of them, as "module:name".
    """

    name: str
    title: str
    module: str
    priors: str = ""


KINDS: dict[str, Kind] = {}


def register(kind: Kind) -> None:
    """Make a kind of result known, under `settings["model"]`."""
    KINDS[kind.name] = kind


def fitted_model(settings: Mapping[str, object]) -> str:
    """The name of the model, which for a Bayesian fit is the one that was sampled."""
    if settings["model"] != "bayes":
        return str(settings["model"])
    return str(settings.get("of") or ("ipd" if "truth" in settings else "bivariate"))


def fitter_named(model: str) -> Callable[..., Any]:
    """The public function of a model."""
    return getattr(import_module(KINDS[model].module), model)


def priors_named(model: str) -> Callable[..., Any]:
    module, _, name = KINDS[model].priors.partition(":")
    return getattr(import_module(module), name)


_PRIORS = {
    "bivariate": "accuracy.priors:bivariate",
    "hsroc": "accuracy.priors:hsroc",
    "ipd": "accuracy.priors:bivariate",
    "latent_class": "latent.model:priors",
    "staging": "staging.priors:staging",
    "thresholds": "thresholds.priors:thresholds",
}
for _name, _title, _module in (
    ("bivariate", "Bivariate binomial model", "accuracy.tables.bivariate"),
    ("reitsma", "Reitsma model", "accuracy.tables.reitsma"),
    ("hsroc", "HSROC model", "accuracy.tables.hsroc"),
    ("ipd", "Bivariate model of individual participants", "accuracy.participants.ipd"),
    ("rucker_schumacher", "Rücker-Schumacher curve", "accuracy.tables.rucker"),
    ("bayes", "Bayesian model", "bayes"),
    ("latent_class", "Latent class model", "latent.latent_class"),
    ("staging", "Multinomial staging model", "staging.staging"),
    ("thresholds", "Model of several thresholds", "thresholds.thresholds"),
    ("review", "Review", "reviews.review"),
    ("univariate", "Pooled measure", "classical.univariate"),
    ("deeks", "Deeks' test for funnel plot asymmetry", "classical.deeks"),
    ("moses_littenberg", "Moses-Littenberg line", "classical.moses"),
    ("phm", "Proportional hazards model", "classical.phm"),
    ("threshold_effect", "Threshold effect", "classical.threshold"),
    ("roc", "ROC curve", "single_study.roc"),
    ("added_value", "Added value", "single_study.added_value"),
    ("two_by_two", "Accuracy from a 2×2 table", "single_study.two_by_two"),
    ("compare_tests", "Two tests on the same subjects", "single_study.paired_tests"),
    ("sample_size", "Sample size", "single_study.sample_size"),
):
    _priors = f"pydta.models.{_PRIORS[_name]}" if _name in _PRIORS else ""
    register(Kind(_name, _title, f"pydta.models.{_module}", _priors))
