"""The progress bar of any long computation."""

import sys
from typing import Any


def progress_bar(description: str, unit: str, total: int | None = None) -> Any:
    """A tqdm bar in a terminal or a notebook. It appears after two seconds, and is cleared."""
    # Most fits show no bar, and the import is slow. The bar of text needs no widgets.
    from tqdm import tqdm

    # A notebook's stream is no terminal, but it redraws a line as one does.
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    hidden = False if in_notebook else None
    return tqdm(desc=description, unit=unit, total=total, delay=2, leave=False, disable=hidden)
