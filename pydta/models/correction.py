"""A review's counts after a continuity correction, with the note that says so."""

from numbers import Real

import numpy as np

from pydta.arrays import Array
from pydta.data.names import listing
from pydta.data.studies import Studies
from pydta.document.numbers import fill
from pydta.errors import InputError, check_choice
from pydta.measures.correction import CONTROLS, add_correction


def corrected(studies: Studies, correction: float, control: str) -> tuple[Array, tuple[str, ...]]:
    """Counts with no zero left in any group that has participants, and the note that says so."""
    check_choice("correction_control", control, CONTROLS)
    if not isinstance(correction, Real) or not 0 <= float(correction) < np.inf:
        raise InputError(f"correction must be a number, zero or more; got {correction!r}.")
    counts, zero = add_correction(studies.counts, correction, control)
    if not zero.any():
        return counts, ()
    names = listing([studies.labels[row] for row in np.flatnonzero(zero)], 30)
    if control == "none" or not correction:
        raise InputError(
            f"{studies.source}: a zero cell has no logit ({names}). Allow a continuity "
            "correction, or use pydta.bivariate, which needs none."
        )
    scope = "the studies with a zero" if zero.sum() > 1 else "the study with a zero"
    if control == "all":
        scope = f"every study, because of {scope}"
    note = "Continuity correction: {added} was added to each cell of {scope}: {names}."
    return counts, (fill(note, added=f"{correction:g}", scope=scope, names=names),)
