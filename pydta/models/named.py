"""What the single-study results share: a model's name, settings, notes and named estimates."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from types import MappingProxyType
from typing import Any, ClassVar

import pandas as pd

from pydta.measures.estimate import Estimate, estimates_frame
from pydta.models.result import Result
from pydta.report.document import Table


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NamedResult(Result):
    """Exports its public fields, then the properties listed in `_EXPORTED`."""

    _EXPORTED: ClassVar[tuple[str, ...]] = ()

    notes: tuple[str, ...]
    _settings: dict[str, Any]

    @property
    def settings(self) -> Mapping[str, Any]:
        return MappingProxyType(self._settings)

    def tidy(self) -> pd.DataFrame:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return estimates_frame({k: v for k, v in values.items() if isinstance(v, Estimate)})

    def _content(self) -> Mapping[str, Any]:
        public = [field.name for field in fields(self) if not field.name.startswith("_")]
        values = {name: getattr(self, name) for name in ("settings", *public, *self._EXPORTED)}
        return {"model": self._settings["model"]} | {
            name: value._content() if isinstance(value, Result) else value
            for name, value in values.items()
        }

    def _heading(self) -> str:
        return f"Estimate ({100 * self._settings['level']:g}% CI)"

    def _listed(self, estimates: Mapping[str, Estimate]) -> Table:
        return Table(pd.DataFrame(list(estimates.items()), columns=["Measure", self._heading()]))
