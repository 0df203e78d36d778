"""What `metaprop`, `metabin` and `metagen` return, under the names of meta's list elements."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.compat.arguments import r_arguments
from pydta.compat.meta.effects import PROPORTIONS, Options, Rows
from pydta.compat.objects import RList, Summarised, rounded
from pydta.document.blocks import Document, Section, Table, notes_section
from pydta.document.text import Summary
from pydta.errors import InputError, check_whole
from pydta.measures.estimate import Estimate, estimates_frame, number

_METHODS = {"GLMM": "binomial likelihood", "MH": "Mantel-Haenszel", "Inverse": "inverse variance"}
_PRINTING = r_arguments("backtransf big_mark details* digits_* header print_* pscale *_pval")
MODELS = {"common": "Common effect", "random": "Random effects"}
LIMITS = ["estimate", "lower", "upper"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Meta(RList):
    """Estimates are on the scale of `sm`, as in R; `tidy()` and the tables turn them back.

    For a binomial model `Q`, `df_Q` and `pval_Q` have two entries: Wald's and the likelihood
    ratio's.
    """

    rows: Rows
    options: Options
    # Makes the same call, with any arguments changed.
    again: Callable[..., "Meta"]

    @property
    def measure(self) -> str:
        return "Proportion" if self.sm in PROPORTIONS else self.sm or "Estimate"

    @property
    def counts(self) -> Mapping[str, Array]:
        return {name: self[name] for name in self.rows.values}

    @property
    def table(self) -> pd.DataFrame:
        """Each study's counts, and its estimate with limits on the natural scale."""
        n = self.rows.values.get("n", np.nan)
        own = dict(
            zip(LIMITS, self.options.natural([self.TE, self.lower, self.upper], n), strict=True)
        )
        if "n" in self.rows.values:
            own["estimate"] = pd.Series(self.event) / n
        return pd.DataFrame({"study": self.studlab, **self.counts, **own})

    @property
    def models(self) -> list[str]:
        return [name for name in MODELS if self[name]]

    def tidy(self) -> pd.DataFrame:
        """The rows that `common`, `random` and `prediction` ask for, on the natural scale."""
        rows = {name: self.pooled(name) for name in self.models}
        return estimates_frame(
            rows | ({"prediction": self.pooled("predict")} if self.prediction else {})
        )

    def pooled(self, model: str) -> Estimate:
        """The "common", "random" or "predict" row. The standard error is by the delta method."""
        mean = self["TE_random" if model == "predict" else f"TE_{model}"]
        ends = [mean, self[f"lower_{model}"], self[f"upper_{model}"], mean - 1e-6, mean + 1e-6]
        value, lower, upper, *near = self.options.natural(
            ends, self._values.get("n_harmonic_mean", np.nan)
        )
        se = np.nan if model == "predict" else self[f"seTE_{model}"] * (near[1] - near[0]) / 2e-6
        return Estimate(float(value), float(se), float(lower), float(upper))

    def subgroups(self, model: str) -> pd.DataFrame:
        """Each level's "common" or "random" estimate on the natural scale."""
        ends = [self[f"{name}_{model}_w"] for name in ("TE", "lower", "upper")]
        natural = self.options.natural(ends, self._values.get("n_harmonic_mean_w", np.nan))
        columns = {"subgroup": self.subgroup_levels, "k": self.k_w}
        spread = {"Q": self.Q_w, "I²": self.I2_w, "tau²": self.tau2_w}
        return pd.DataFrame(columns | dict(zip(LIMITS, natural, strict=True)) | spread)

    def subgroup_test(self, model: str) -> str:
        q, p = (number(self[f"{name}_b_{model}"]) for name in ("Q", "pval_Q"))
        return (
            f"Subgroup differences ({MODELS[model].lower()}): Q = {q} on {self.df_Q_b} df, p = {p}."
        )

    def document(self, digits: int | None = None) -> Document:
        tau2 = Estimate(self.tau2, np.nan, self.lower_tau2, self.upper_tau2)
        i2 = Estimate(self.I2, np.nan, self.lower_I2, self.upper_I2)
        text = (
            f"k = {self.k:,}; {_METHODS[self.method]}; {100 * self.level_ma:g}% limits. "
            f"tau² = {tau2} by {self.method_tau}; I² = {i2}; H = {number(self.H)}."
        )
        if self.method_random_ci == "HK":
            text += " The random-effects limits are Hartung and Knapp's."
        tests = {"Q": self.Q, "df": self.df_Q, "p": self.pval_Q}
        table = pd.DataFrame({name: np.ravel(values) for name, values in tests.items()})
        table.insert(0, "Test", ["Wald", "LRT"][: len(table)])
        sections = [
            Section("", [text, Table(rounded(self.tidy(), digits), title="The pooled estimates")]),
            Section("Heterogeneity", [Table(table, title="Tests that the studies are alike")]),
        ]
        for model in self.models if "subgroup" in self._values else ():
            blocks: list[Any] = [
                Table(rounded(self.subgroups(model), digits)),
                self.subgroup_test(model),
            ]
            sections.append(Section(f"Subgroups: {MODELS[model].lower()}", blocks))
        return Document(f"{self.title}: {self.measure}", sections + notes_section(self.notes))

    def _report(self, digits: int | None = None) -> Document:
        short, table = self.document(digits), self.table
        for name in self.counts.keys() - {"TE", "seTE"}:
            table[name] = table[name].astype("Int64").astype(object)
        studies = Section("Studies", [Table(rounded(table, digits), title="Each study's estimate")])
        pooled, *others = short.sections
        return Document(
            short.title, [studies, replace(pooled, heading="Pooled estimates"), *others]
        )


def require_meta(x: object, function: str) -> None:
    if not isinstance(x, Meta):
        raise InputError(
            f"{function} takes the result of metaprop, metabin or metagen; got {type(x).__name__}."
        )


@_PRINTING
def summary(object: RList) -> Summarised:
    """Each study, above the pooled results. It has the components of `object`."""
    return Summarised.about(object, object._report())


@_PRINTING
def print_(x: RList | Summarised, digits: int = 4) -> None:
    """Print a result, or its summary, with this many decimals in the estimates."""
    check_whole("digits", digits, 0, 17)
    result = x.result if isinstance(x, Summarised) else x
    is_full = result is not x and isinstance(result, Meta)
    print(Summary.of((result._report if is_full else result.document)(digits)))  # type: ignore[call-arg]
