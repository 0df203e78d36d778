"""The summary and the report of a `UnivariateFit`."""

from collections.abc import Sequence

import pandas as pd

from pydta.document.blocks import Document, Figure, Section, Table, notes_section
from pydta.document.numbers import Text, fill
from pydta.inference.methods import INTERVAL_NAMES
from pydta.measures.estimate import Estimate
from pydta.measures.point import MEASURES
from pydta.models.classical.result import count_studies
from pydta.models.classical.univariate_fit import UnivariateFit
from pydta.models.result import Views
from pydta.models.single_study.named import records_table

_METHODS = {
    "ml": "binomial",
    "mh": "Mantel-Haenszel",
    "iv": "inverse variance",
    "reml": "inverse variance, REML",
    "dl": "inverse variance, DerSimonian-Laird",
}


class UnivariateViews(Views[UnivariateFit]):
    def summary(self) -> Document:
        fit = self.result
        sections = [
            Section("", [count_studies(fit.studies), _estimates(fit)]),
            Section("Heterogeneity", [_variance(fit), _tests(fit)]),
            *notes_section(fit.notes),
        ]
        return Document(f"Pooled {MEASURES[fit.measure].lower()}", sections)

    def report(self, prevalence: Sequence[float] = (), by: str | None = None) -> Document:
        fit = self.result
        short = self.summary()
        forest = Figure(lambda: fit.plot.forest().figure, "Each study, and the pooled estimates.")
        names = {"weight_common": "Weight, common (%)", "weight_random": "Weight, random (%)"}
        names |= {name: name.capitalize() for name in ("study", "estimate", "lower", "upper")}
        table = records_table(fit.table, [names.get(name, name) for name in fit.table], "table")
        studies = Section("Studies", [forest, table])
        return Document(
            short.title, [*short.sections, studies, Section("Methods", [_methods(fit)])]
        )


def _estimates(fit: UnivariateFit) -> Table:
    settings = fit.settings
    rows: dict[str, tuple[str, Estimate | str]] = {
        "common": (f"Common effect ({_METHODS[settings['common_method']]})", fit.common),
        "random": (f"Random effects ({_METHODS[settings['method']]})", fit.random),
    }
    if settings["ci"] != "wald" and fit.random.se > 0:
        rows["wald"] = "As meta and metafor print it (Wald)", fit.wald
    if fit.prediction.defined:
        rows["prediction"] = "Prediction interval for a new study", _limits(fit.prediction)
    header = ["Model", f"Estimate ({100 * fit.level:g}% interval)"]
    return Table(pd.DataFrame(list(rows.values()), list(rows), header, object), keys="{row}")


def _limits(value: Estimate) -> Text | Estimate:
    if value.undetermined:
        return value
    return fill("{lower} to {upper}", lower=value.lower, upper=value.upper)


def _variance(fit: UnivariateFit) -> Text:
    text = "Between-study variance τ² on the {scale} scale: {tau2}."
    return fill(text, scale="log" if fit.is_ratio else "logit", tau2=fit.tau2)


def _tests(fit: UnivariateFit) -> Table:
    rows = {"homogeneity": ("Cochran", *fit.homogeneity)}
    if fit.likelihood_ratio:
        rows["likelihood_ratio"] = ("Likelihood ratio", *fit.likelihood_ratio)
    keys = {"Q": "{row}.q", "df": "{row}.df", "p": "{row}.p", "I²": "{row}.i2"}
    return Table(pd.DataFrame(list(rows.values()), list(rows), ["Test", *keys]), keys=keys)


def _methods(fit: UnivariateFit) -> str:
    settings, name = fit.settings, MEASURES[fit.measure]
    if fit.is_ratio:
        common = {"mh": "the Mantel-Haenszel method", "iv": "inverse-variance weights"}
        variance = {"reml": "restricted maximum likelihood", "dl": "DerSimonian and Laird's method"}
        text = (
            f"The {name.lower()} was pooled on the log scale. The common effect used "
            f"{common[settings['common_method']]}."
        )
        random = f"inverse-variance weights, with τ² by {variance[settings['method']]}"
        if settings["weighting"] == "size":
            random += " and each study's variance taken at the mean rates"
    else:
        text = f"{name} was pooled on the logit scale by the binomial likelihood, uncorrected."
        nodes = fit.optimizer.nodes if fit.optimizer else 1
        rule = f"adaptive quadrature on {nodes} nodes" if nodes > 1 else "Laplace's approximation"
        random = f"normal logits, fitted by maximum likelihood with {rule}"
    if not fit.random.se > 0:
        return f"{text} No between-study variance was estimated; the notes say why."
    kind = INTERVAL_NAMES[settings["ci"]]
    return f"{text} The random effects used {random}, and have the {kind} interval."
