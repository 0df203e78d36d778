"""What the results of the classical analyses of a review share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pydta.arrays import Array
from pydta.data.studies import Studies
from pydta.document.blocks import Document, Section, Table, notes_section
from pydta.document.numbers import Text, fill
from pydta.errors import InputError
from pydta.models.single_study.named import NamedResult

_WORDS = {
    "se": "SE",
    "q_star": "Q*",
    "auc": "Area under the curve",
    "partial_auc": "Partial area, as a share of the observed range",
    "theta": "Exponent θ",
    "tau2": "Variance of θ between studies",
    "weight": "Weight λ of sensitivity",
}


@dataclass(frozen=True, eq=False, repr=False)
class ReviewResult(NamedResult):
    """Exports the number of its `studies` in place of their counts."""

    studies: Studies

    def _content(self) -> Mapping[str, Any]:
        content = {name: v for name, v in super()._content().items() if name != "studies"}
        return {"n_studies": len(self.studies), **content}

    def _limits(self) -> str:
        """Completes the title of a table of terms."""
        return f", with standard errors (SE) and {100 * self._settings['level']:g}% limits"

    def _document(self, text: str, table: Table, *more: Section) -> Document:
        """A summary: the number of studies, then `text`, `table`, `more` and the notes."""
        opening = Section("", [count_studies(self.studies) + text, table])
        return Document(self.model_title, [opening, *more, *notes_section(self.notes)])


def count_studies(studies: Studies) -> Text:
    """The sentence that opens a summary."""
    count = len(studies)
    noun = "study" if count == 1 else "studies"
    return fill(
        "{source}: {n_studies:,} {noun}.", source=studies.source, n_studies=count, noun=noun
    )


def terms_table(tidy: pd.DataFrame, title: str, keys: str = "{row}.{column}") -> Table:
    """A `tidy()` frame in words, whose terms are the keys of its rows."""
    frame = tidy.set_axis(list(tidy["term"]))
    frame["term"] = [_WORDS.get(term, term.capitalize()) for term in frame.index]
    header = {name: _WORDS.get(name, name.capitalize()) for name in frame.columns}
    own = {heading: keys.replace("{column}", name) for name, heading in list(header.items())[1:]}
    return Table(frame.rename(columns=header), keys=own, title=title)


def curve_rates(studies: Studies, fpr: ArrayLike | None) -> Array:
    """The false positive rates given, checked; else a grid over those observed."""
    rates = np.linspace(*fpr_range(studies), 201) if fpr is None else np.array(fpr, float, ndmin=1)
    if not ((rates >= 0) & (rates <= 1)).all():
        raise InputError("False positive rates must lie between 0 and 1.")
    return rates


def fpr_range(studies: Studies) -> tuple[float, float]:
    observed = studies.fp / (studies.fp + studies.tn)
    return float(observed.min()), float(observed.max())


def curve_frame(fpr: Array, sensitivity: Array) -> pd.DataFrame:
    return pd.DataFrame({"fpr": fpr, "specificity": 1 - fpr, "sensitivity": sensitivity})
