"""What participant-level fits add to the summary of a review."""

from typing import Any

import pandas as pd

from pydta.document.blocks import Document, Section, Table
from pydta.errors import FitError
from pydta.measures.estimate import estimates_in
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.participants.fit import ParticipantFit
from pydta.models.accuracy.views import summary as fit_summary


def content(fit: AccuracyFit) -> dict[str, Any]:
    if not isinstance(fit, ParticipantFit):
        return fit_summary.content(fit)
    own = {"n_participants": len(fit.participants), "ecological_bias": bias_table(fit)}
    return fit_summary.content(fit) | own


def summary(fit: AccuracyFit) -> Document:
    added = bias_sections(fit) if isinstance(fit, ParticipantFit) else []
    return fit_summary.summary(fit, added)


def bias_sections(fit: ParticipantFit) -> list[Section]:
    found = bias_table(fit)
    if not len(found):
        return []
    gaps = estimates_in(found, "difference")
    frame = found[["margin", "term", "within", "across"]].rename(columns=str.capitalize)
    heading = f"Across less within ({100 * fit.point.level:g}% interval)"
    frame[heading] = gaps
    names = {"Within": ".within", "Across": ".across", heading: ""}
    if not fit.point.is_posterior:
        frame["p"] = found["p"]
        names["p"] = ".p"
    caption = f"Effects on the {fit.links[0].name} scale, per unit. A difference is ecological bias"
    keys = {column: f"ecological_bias.{{row}}{name}" for column, name in names.items()}
    return [Section("Within and across studies", [Table(frame, caption, keys)])]


def bias_table(fit: ParticipantFit) -> pd.DataFrame:
    try:
        return fit.ecological_bias()
    except FitError:
        return pd.DataFrame()
