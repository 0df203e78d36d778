"""A forest plot of the differences between tests."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from pydta.plots import rows
from pydta.plots.style import Panels


def differences(
    table: Sequence[rows.Row],
    header: Sequence[str],
    interval: str,
    ax: Panels | None = None,
    notes: Sequence[str] = (),
) -> Figure:
    """Each row has a difference in sensitivity and one in specificity. Both share one scale."""
    values = np.abs([row.values for row in table if row.values], dtype=float)
    reach = min(1.0, 1.08 * float(np.nanmax(values, initial=0.01)))
    scales = [
        rows.Scale(
            f"{name} difference ({interval})", reference=0, span=(-reach, reach), signed=True
        )
        for name in ("Sensitivity", "Specificity")
    ]
    note = "Absolute differences. To the right of zero, the first test is the better."
    return rows.draw(table, header, scales, [note, *notes], ax, digits=3)
