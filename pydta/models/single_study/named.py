"""What the simpler results share: a model's name, settings, notes and tables of estimates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

import pandas as pd

from pydta.document.blocks import Document, Section, Table
from pydta.document.numbers import Text, fill, join
from pydta.measures.estimate import Estimate, estimate_columns, estimates_frame
from pydta.models.result import Result
from pydta.report.methods import paragraph


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NamedResult(Result):
    """Exports its public fields, then the properties listed in `_EXPORTED`."""

    _EXPORTED: ClassVar[tuple[str, ...]] = ()

    notes: tuple[str, ...]
    _settings: dict[str, Any]
    _given: Mapping[str, object] = field(default_factory=dict)

    def tidy(self) -> pd.DataFrame:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return estimates_frame({k: v for k, v in values.items() if isinstance(v, Estimate)})

    def _arguments(self) -> Mapping[str, Any]:
        return self._given

    def _content(self) -> Mapping[str, Any]:
        public = [each.name for each in fields(self) if not each.name.startswith("_")]
        values = {name: getattr(self, name) for name in ("settings", *public, *self._EXPORTED)}
        return {"model": self._settings["model"]} | {
            name: value._content() if isinstance(value, Result) else value
            for name, value in values.items()
        }

    def _method(self) -> str:
        """What was done, for a report that is otherwise the summary."""
        return ""

    def _report(self) -> Document:
        return self._with_methods(self.views().summary())

    def _with_methods(self, document: Document) -> Document:
        text = self._method()
        methods = [Section("Methods", [fill("{text}", text=paragraph(text))])] if text else []
        return Document(document.title, [*document.sections, *methods])

    def _heading(self) -> str:
        return f"Estimate ({100 * self._settings['level']:g}% CI)"

    def _listed(
        self, estimates: Mapping[str, Estimate], keys: Sequence[str] = (), title: str = "Estimates"
    ) -> Table:
        """One labelled estimate a row, with the key of each."""
        columns = ["Measure", self._heading()]
        frame = pd.DataFrame(list(estimates.items()), index=list(keys) or None, columns=columns)
        return Table(frame, keys="{row}" if keys else "", title=title)


def wide_frame(rows: Sequence[Mapping[str, Any]], estimates: Sequence[str]) -> pd.DataFrame:
    """The rows, with each of the named estimates spread over columns with its limits."""
    return pd.DataFrame(
        {key: value for key, value in row.items() if key not in estimates}
        | estimate_columns({name: row[name] for name in estimates})
        for row in rows
    )


def records_table(
    frame: pd.DataFrame, header: Sequence[str], prefix: str, caption: str = ""
) -> Table:
    """A frame that `to_dict` holds under `prefix`, printed under other headings."""
    pairs = zip(header, frame.columns, strict=True)
    keys = {heading: join(prefix, "{row}", name) for heading, name in pairs}
    return Table(frame.set_axis(list(header), axis=1), caption, keys)


def measure_name(name: str) -> str:
    return name.upper() if name == "auc" else name.capitalize()


def count_subjects(result: object) -> Text:
    return fill(
        "Subjects: {n_diseased:,} with the condition, {n_healthy:,} without it, "
        "{n_missing:,} left out.",
        **{name: getattr(result, name) for name in ("n_diseased", "n_healthy", "n_missing")},
    )
