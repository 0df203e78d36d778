"""QUADAS-2 and QUADAS-3 judgements among a review's columns."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pydta.data.cells import as_text
from pydta.data.names import abridged
from pydta.data.quadas import (
    JUDGEMENTS,
    NOT_STATED,
    Domain,
    find_domains,
    heading_parts,
    in_order,
    judgement,
    tool_of,
)
from pydta.data.studies import Studies
from pydta.errors import InputError

Columns = Mapping[str, str] | None
_USUAL_NAMES = "rob_PS, rob_IT, rob_RS, rob_FT, ac_PS, ac_IT and ac_RS"


def quadas_columns(studies: Studies, columns: Columns = None) -> dict[str, Domain]:
    """The aspect and domain of each column that holds judgements, in the tool's order.

    `columns` maps domains, such as "rob_PS" or "Risk of bias: index test", to the data's columns.
    Only those are then used.
    """
    if not isinstance(columns, Mapping | None):
        raise InputError('columns must map domains to columns, as in {"rob_PS": "D1"}.')
    given = {}
    for place, name in (columns or {}).items():
        aspect, domain = heading_parts(str(place))
        if not (aspect and domain):
            raise InputError(f"{place!r} is not a QUADAS domain. Use {_USUAL_NAMES}.")
        given[str(studies.column(name).name)] = Domain(aspect, domain)
    return (
        find_domains(dict(studies.covariates.items())).domains
        if columns is None
        else in_order(given)
    )


def quadas_tool(studies: Studies, columns: Columns = None) -> str:
    """ "QUADAS-2" or "QUADAS-3", by the names of the domains."""
    return tool_of(quadas_columns(studies, columns).values())


def judgements(studies: Studies, columns: Columns = None, odd: str = NOT_STATED) -> pd.DataFrame:
    """Each row's judgement under its aspect and domain. A word that is none becomes `odd`."""
    found = quadas_columns(studies, columns)
    if not found:
        raise InputError(
            f"{studies.source} has no QUADAS columns. Name them {_USUAL_NAMES}, or say which "
            'they are, as in columns={"rob_PS": "D1"}.'
        )
    words = [[judgement(cell, name) or odd for cell in studies.column(name)] for name in found]
    places = pd.MultiIndex.from_tuples(map(tuple, found.values()))
    return pd.DataFrame(np.array(words, dtype=object).T, columns=places)


def odd_judgements(studies: Studies, columns: Columns = None) -> tuple[str, ...]:
    """A note that names the words which are no judgement, if there are any."""
    odd = [
        f"{as_text(cell)!r} ({label}, column {name!r})"
        for name in quadas_columns(studies, columns)
        for label, cell in zip(studies.labels, studies.column(name), strict=True)
        if judgement(cell, name) is None
    ]
    note = f"Not low, high or unclear, and so shown as not stated: {abridged(odd, 3)}."
    return (note,) if odd else ()


def quadas_summary(studies: Studies, columns: Columns = None) -> pd.DataFrame:
    """How many rows have each judgement, by aspect and domain.

    Columns are named as in MetaDTA (rob_PS, ac_IT, ...; 1 low, 2 high, 3 unclear) or in words
    ("Risk of bias: index test"; low, high or unclear).

    >>> studies = Studies.from_counts([9, 8], [1, 2], [1, 2], [9, 8], covariates={"rob_PS": [1, 2]})
    >>> quadas_summary(studies).iloc[0].tolist()[:2]
    ['Risk of bias', 'Patient selection']
    """
    found = judgements(studies, columns)
    places = pd.DataFrame(list(found.columns), columns=["aspect", "domain"])
    return places.assign(**{word: (found == word).sum().to_numpy() for word in JUDGEMENTS})
