"""The result of a simulation study."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from pydta.document.blocks import Block, Document, Figure, Section, Table, notes_section
from pydta.document.numbers import fill
from pydta.models.result import Result
from pydta.report.methods import paragraph
from pydta.report.words import within_sentence
from pydta.simulation.performance import performance, succeeded
from pydta.simulation.reviews import Scenario
from pydta.simulation.words import FIELDS, method_words

if TYPE_CHECKING:
    from pydta.simulation.plots import SimulationPlots

_PERCENT = ("coverage", "failure", "boundary")
_MEANINGS = {"bias": "Bias", "rmse": "Root mean squared error", "coverage": "Coverage"}
_MEANINGS["width"] = "Mean interval width"
_NOTE = "rmse, root mean squared error. Coverage and width are those of the intervals."
_HEADINGS = {"sensitivity": "Sensitivity", "specificity": "Specificity", "fit": "Failed fits"}
_COLUMNS = (
    FIELDS | _MEANINGS | {"method": "Method", "failure": "Failed", "boundary": "On a boundary"}
)
_SHOWN = {
    "sensitivity": ("bias", "rmse", "coverage", "width"),
    "specificity": ("bias", "rmse", "coverage", "width"),
    "fit": ("failure", "boundary"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Result):
    """Bias, RMSE, coverage and width are on the probability scale, over the fits that succeeded.

    `failure` is the share that did not, and `coverage_of_all` counts those as misses.
    """

    scenarios: tuple[Scenario, ...]
    replicates: int
    seed: int
    level: float
    _fits: pd.DataFrame

    @property
    def fits(self) -> pd.DataFrame:
        """Every replicate, failed ones too, with the columns of `pydta.fit_many`."""
        return self._fits.copy()

    @property
    def varied(self) -> list[str]:
        """The fields in which the scenarios differ."""
        frame = pd.DataFrame([scenario.describe() for scenario in self.scenarios])
        return [name for name in frame if frame[name].nunique() > 1]

    @property
    def notes(self) -> tuple[str, ...]:
        failed = self._fits[~succeeded(self._fits)]
        reasons = failed["error"].replace("", "No convergence, or no interval.")
        return tuple(
            f"{method}: {len(own):,} of {self.replicates * len(self.scenarios):,} fits failed. "
            f"The commonest reason: {own.mode()[0]}"
            for method, own in reasons.groupby(failed["method"], observed=True)
        )

    @property
    def plot(self) -> SimulationPlots:
        from pydta.simulation.plots import SimulationPlots

        return SimulationPlots(self)

    def tidy(self) -> pd.DataFrame:
        """One row a scenario, method, target and metric, with its Monte Carlo error `mcse`."""
        return self._tidy.copy()

    @cached_property
    def _tidy(self) -> pd.DataFrame:
        rows = []
        for (number, method), fits in self._fits.groupby(["scenario", "method"], observed=True):
            scenario, failed = self.scenarios[number], int((~succeeded(fits)).sum())
            label = {"scenario": number, **scenario.describe(), "method": method}
            for figure in performance(fits, scenario, self.level):
                values = dict(zip(("target", "metric", "estimate", "mcse"), figure, strict=True))
                rows.append(label | values | {"replicates": len(fits), "failed": failed})
        return pd.DataFrame(rows)

    def _content(self) -> Mapping[str, Any]:
        names = ("scenarios", "replicates", "seed", "level", "notes")
        return {name: getattr(self, name) for name in names} | {"performance": self._tidy}

    def _summary(self) -> Document:
        common = {k: v for k, v in self.scenarios[0].describe().items() if k not in self.varied}
        intro = (
            f"{self.replicates:,} replicates of each scenario, seed {self.seed}, "
            f"{100 * self.level:g}% intervals. In every scenario: "
            f"{', '.join(f'{name} {value:.4g}' for name, value in common.items())}. "
            "Monte Carlo standard errors are in brackets."
        )
        sections = [Section(target.capitalize(), [self._table(target)]) for target in _SHOWN]
        return Document(
            "Simulation study", [Section("", [intro]), *sections, *notes_section(self.notes)]
        )

    def _report(self) -> Document:
        figures: list[Block] = [
            Figure(
                partial(self.plot.metric, name),
                f"{_MEANINGS[name]} of each method, with 95% Monte Carlo limits.",
            )
            for name in _SHOWN["sensitivity"]
        ]
        each = f" in each of {len(self.scenarios):,} scenarios" * (len(self.scenarios) > 1)
        opening = f"We simulated {self.replicates:,} reviews{each}."
        sections = [
            Section("", [f"{opening} Brackets hold Monte Carlo standard errors."]),
            *(Section(_HEADINGS[name], [_worded(self._table(name))]) for name in _SHOWN),
            Section("Figures", figures),
            *notes_section(self.notes),
            Section("Methods", [self._methods()]),
        ]
        return Document("Simulation study", sections)

    def _methods(self) -> str:
        described = [scenario.describe() for scenario in self.scenarios]
        names = [method_words(str(name)) for name in self._fits["method"].unique()]
        common = [
            f"{within_sentence(FIELDS[name])} {value:.4g}"
            for name, value in described[0].items()
            if name not in self.varied
        ]
        varied = [within_sentence(FIELDS[name]) for name in self.varied]
        listed = {isinstance(n, tuple) for s in self.scenarios for n in (s.diseased, s.healthy)}
        text = paragraph(
            "In each simulated review, the studies' true logits of sensitivity and specificity "
            "were bivariate normal around the typical values, and their counts were binomial.",
            "Group sizes were log-normal around their medians, with one factor for each study."
            * (False in listed),
            "Group sizes that were given study by study were fixed, and are described by their "
            "median." * (True in listed),
            f"Every scenario had these values: {'; '.join(common)}." if common else "",
            f"The scenarios differed in: {'; '.join(varied)}." if varied else "",
            f"Each had {self.replicates:,} reviews (seed {self.seed}), and the same reviews were "
            f"analysed by every method: {'; '.join(names)}.",
            f"Bias, root mean squared error, and the coverage and width of {100 * self.level:g}% "
            "intervals are on the probability scale, against the typical values, among the fits "
            "that succeeded. A fit failed if it stopped with an error, did not converge, or lacked "
            "an estimate or a limit.",
        )
        return fill("{text}", text=text)

    def _table(self, target: str) -> Table:
        rows = self._tidy[self._tidy["target"] == target]
        table = rows[rows["metric"] == _SHOWN[target][0]][[*self.varied, "method"]].copy()
        for metric in _SHOWN[target]:
            form = "{:.1%} ({:.1%})" if metric in _PERCENT else "{:.4f} ({:.4f})"
            pairs = rows.loc[rows["metric"] == metric, ["estimate", "mcse"]].to_numpy()
            table[metric] = [form.format(*pair) if pd.notna(pair[0]) else "n/a" for pair in pairs]
        title = f"Performance of each method in estimating {target}"
        if target == "fit":
            title = "The share of fits that failed, and that ended on a boundary"
        return Table(table, title=title, note=_NOTE * (target != "fit"))


def _worded(table: Table) -> Table:
    frame = table.frame.assign(method=[method_words(str(name)) for name in table.frame["method"]])
    return replace(table, frame=frame.rename(columns=_COLUMNS), note="")
