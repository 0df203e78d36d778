"""Every kind of result, and where its parts are.

Results reach the layers above them only through these paths, which are imported on first use.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any


@dataclass(frozen=True)
class Kind:
    """`module` holds the result, and the function called `name` if that is public.

    For a `Fit` it also holds `specify`, and may hold `estimate`; see `models.specification`.
    `views` are modules that hold any of `summary`, `content`, `tables` and `report`, each a
    function of the result; the lightest comes first. `plots` is a class, and `description` a
    function that opens a methods paragraph. A `Fit` with `priors` can be sampled by `pydta.bayes`;
    see `models.bayesian.model_priors`.
    """

    name: str
    title: str
    module: str
    views: tuple[str, ...] = ()
    plots: str = ""
    description: str = ""
    priors: str = ""


KINDS: dict[str, Kind] = {}
SERVICES = {
    "call": "pydta.models.audit:call_from_settings",
    "checksum": "pydta.models.audit:data_checksum",
    "save": "pydta.models.storage.saving:save",
    "report": "pydta.models.audit:write_report",
    "export": "pydta.models.export:export",
    "r_script": "pydta.parity.script:r_script",
}


def register(kind: Kind) -> None:
    """Make a kind of result known, under `settings["model"]`."""
    KINDS[kind.name] = kind


def fitted_model(settings: Mapping[str, Any]) -> str:
    """The name of the model, which for a Bayesian fit is the one that was sampled."""
    if settings["model"] != "bayes":
        return settings["model"]
    return settings.get("of") or ("ipd" if "truth" in settings else "bivariate")


def resolve(path: str) -> Any:
    """The module, or the name in it, that "module" or "module:name" stands for."""
    module, _, name = path.partition(":")
    return getattr(import_module(module), name) if name else import_module(module)


_REVIEW = (
    "pydta.models.accuracy.views.summary",
    "pydta.models.accuracy.views.tables",
    "pydta.models.accuracy.views.report",
)
_PARTICIPANTS = (
    "pydta.report.participant_summary",
    "pydta.models.accuracy.participants.views",
    "pydta.models.accuracy.views.report",
)
_PLOTS = "pydta.models.accuracy.plots.fit:FitPlots"
_PRIORS = "pydta.models.accuracy.priors"
_BINOMIAL = "pydta.models.accuracy.views.methods:binomial_text"
for _kind in (
    Kind(
        "bivariate",
        "Bivariate binomial model",
        "pydta.models.accuracy.tables.bivariate",
        _REVIEW,
        _PLOTS,
        _BINOMIAL,
        f"{_PRIORS}:bivariate",
    ),
    Kind(
        "reitsma",
        "Reitsma model",
        "pydta.models.accuracy.tables.reitsma",
        _REVIEW,
        _PLOTS,
        "pydta.models.accuracy.views.methods:reitsma_text",
    ),
    Kind(
        "hsroc",
        "HSROC model",
        "pydta.models.accuracy.tables.hsroc",
        _REVIEW,
        _PLOTS,
        "pydta.models.accuracy.views.methods:hsroc_text",
        f"{_PRIORS}:hsroc",
    ),
    Kind(
        "ipd",
        "Bivariate model of individual participants",
        "pydta.models.accuracy.participants.ipd",
        _PARTICIPANTS,
        "pydta.models.accuracy.participants.plots:ParticipantPlots",
        _BINOMIAL,
        f"{_PRIORS}:bivariate",
    ),
    Kind("bayes", "Bayesian model", "pydta.models.bayes"),
    Kind(
        "latent_class",
        "Latent class model",
        "pydta.models.latent.latent_class",
        ("pydta.models.latent.views",),
        "pydta.models.latent.plots:LatentClassPlots",
        priors="pydta.models.latent.model:priors",
    ),
    Kind(
        "staging",
        "Multinomial staging model",
        "pydta.models.staging.staging",
        ("pydta.models.staging.views",),
        "pydta.models.staging.plots:StagingPlots",
        priors=f"{_PRIORS}:staging",
    ),
    Kind(
        "thresholds",
        "Model of several thresholds",
        "pydta.models.thresholds.thresholds",
        ("pydta.models.thresholds.views",),
        "pydta.models.thresholds.plots:ThresholdPlots",
        priors="pydta.models.thresholds.priors:thresholds",
    ),
    Kind(
        "review",
        "Review",
        "pydta.models.reviews.review",
        ("pydta.models.reviews.views",),
        "pydta.models.reviews.plots:ReviewPlots",
    ),
    Kind(
        "univariate",
        "Pooled measure",
        "pydta.models.classical.univariate",
        ("pydta.models.classical.views",),
        "pydta.models.classical.plots:UnivariatePlots",
    ),
):
    register(_kind)

for _name, _title, _module, _plots in (
    (
        "deeks",
        "Deeks' test for funnel plot asymmetry",
        "classical.deeks",
        "pydta.models.classical.funnel_plot:DeeksPlots",
    ),
    ("moses_littenberg", "Moses-Littenberg line", "classical.moses", ""),
    ("phm", "Proportional hazards model", "classical.phm", ""),
    ("rucker_schumacher", "Rücker-Schumacher curve", "accuracy.tables.rucker", ""),
    ("threshold_effect", "Threshold effect", "classical.threshold", ""),
):
    register(Kind(_name, _title, f"pydta.models.{_module}", plots=_plots))

_ROC = ("pydta.models.single_study.views",)
_CURVES = "pydta.models.single_study.plots:CurvePlots"
_TABLE = "pydta.models.single_study.plots:TwoByTwoPlots"
for _name, _title, _module, _views, _plots in (
    ("roc", "ROC curve", "roc", _ROC, "pydta.models.single_study.plots:RocPlots"),
    ("cutoff", "Cut-off", "cutoff", _ROC, ""),
    ("roc_comparison", "Comparison of two areas", "roc_comparison", _ROC, _CURVES),
    ("pooled_comparison", "Comparison within groups", "pooled_comparison", _ROC, _CURVES),
    ("roc_subgroups", "Subgroups", "roc_subgroups", _ROC, _CURVES),
    ("added_value", "Added value", "added_value", _ROC, _CURVES),
    ("markers", "Markers", "markers", (), "pydta.models.single_study.plots:MarkersPlots"),
    ("marker_quantiles", "By quantile of the marker", "marker_quantiles", (), ""),
    ("two_by_two", "Accuracy from a 2×2 table", "two_by_two", (), _TABLE),
    ("compare_tests", "Two tests on the same subjects", "paired_tests", (), ""),
    ("sample_size", "Sample size", "sample_size", (), ""),
):
    register(Kind(_name, _title, f"pydta.models.single_study.{_module}", _views, _plots))
