"""What every result can do: summarise, tabulate, export and report itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

import pandas as pd

from pydta._version import __version__
from pydta.data.account import Account
from pydta.document.blocks import Document, Table
from pydta.document.percent import as_percentages
from pydta.document.plain import plain
from pydta.document.text import Summary
from pydta.files import PathLike
from pydta.models.registry import KINDS, SERVICES, Kind, resolve

FORMAT_VERSION = 1


class Result(ABC):
    """Base of all results. Subclasses are frozen dataclasses with `repr=False, eq=False`.

    A subclass keeps its options in `_settings`, with its name in the registry under "model". It
    defines `_summary` and `_content` itself, or has them in that entry's `views`.
    """

    @abstractmethod
    def tidy(self) -> pd.DataFrame:
        """The estimates, one a row."""

    @property
    def settings(self) -> Mapping[str, Any]:
        """The model's name and every option of the call."""
        own = vars(self).get("_settings", {})
        return MappingProxyType({k: dict(v) if isinstance(v, dict) else v for k, v in own.items()})

    @property
    def plot(self) -> Any:
        """The figures, each a method that takes `ax=`."""
        if self._kind is None or not self._kind.plots:
            raise AttributeError(f"A {type(self).__name__} has no figures.")
        return resolve(self._kind.plots)(self)

    @property
    def account(self) -> Account | None:
        """What became of every column and row of the data; None if they were not a table."""
        return next(iter(self._accounts()), None)

    def summary(self, *, percent: bool = False) -> Summary:
        """The main results as text; a notebook shows them as tables.

        `percent` prints sensitivity, specificity and predictive values as percentages.
        """
        document = self._summary()
        return Summary.of(as_percentages(document) if percent else document)

    def to_dict(self) -> dict[str, Any]:
        """The results as standard JSON values; undefined and infinite numbers are None."""
        content: dict[str, Any] = {"format_version": FORMAT_VERSION, "pydta_version": __version__}
        if "model" in (settings := self.settings):
            notes = getattr(self, "notes", ())
            content |= {"model": settings["model"], "settings": settings, "notes": notes}
        return plain({**content, **self._content()})

    def report(self, path: PathLike, *, percent: bool = False, **options: Any) -> Path:
        """Write one self-contained page, .html, or a Word file, .docx, with its audit trail.

        A meta-analysis also takes `prevalence`, for its findings per 1000, and `by`, a column of
        subgroups for its forest plot.
        """
        return resolve(SERVICES["report"])(self, path, percent, **options)

    def export(self, path: PathLike) -> list[Path]:
        """Write the tables to an Excel workbook or to CSV, and return the files."""
        return resolve(SERVICES["export"])(self, path)

    def to_r(self) -> str:
        """An R script that holds the data and fits the same model."""
        return resolve(SERVICES["r_script"])(self)

    @property
    def _kind(self) -> Kind | None:
        return KINDS.get(self.settings.get("model", ""))

    def _view(self, name: str) -> Callable[..., Any] | None:
        modules = map(resolve, self._kind.views if self._kind else ())
        return next((getattr(module, name) for module in modules if hasattr(module, name)), None)

    def _content(self) -> Mapping[str, Any]:
        """What `to_dict` exports, keyed as the attributes are named."""
        view = self._view("content")
        return view(self) if view else {}

    def _summary(self) -> Document:
        """The short account that `summary` shows."""
        view = self._view("summary")
        assert view, "A result defines _summary, or has one among its views."
        return view(self)

    def _report(self) -> Document:
        """The full account, with figures, that `report` writes."""
        view = self._view("report")
        return view(self) if view else self._summary()

    def _tables(self, prevalence: Sequence[float] = ()) -> Mapping[str, Table]:
        """The tables that `export` writes at full precision, by name."""
        if view := self._view("tables"):
            return view(self, prevalence)
        notes = pd.DataFrame({"note": list(getattr(self, "notes", ()))}, dtype=object)
        frame = self.tidy()
        rows = frame.get("term", frame.index)
        return {
            "estimates": Table(frame.set_axis(rows), keys="{row}.{column}"),
            "notes": Table(notes),
        }

    def _call(self) -> tuple[str, Mapping[str, Any]]:
        """The function that gives this result, and its arguments with the data among them."""
        return resolve(SERVICES["call"])(self, **self._arguments())

    def _accounts(self) -> list[Account]:
        """One for each table that was read."""
        data = {**self._arguments(), **self._call()[1]}.values()
        accounts = (
            getattr(each, "account", None) for each in data if not isinstance(each, pd.DataFrame)
        )
        return list(dict.fromkeys(each for each in accounts if isinstance(each, Account)))

    def _arguments(self) -> Mapping[str, Any]:
        """The arguments of that call which are neither in `settings` nor `studies`."""
        return {}

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
