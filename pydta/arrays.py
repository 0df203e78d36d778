"""The array type used in annotations, and read-only arrays for immutable results."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]


def frozen(values: ArrayLike, dtype: DTypeLike = float) -> Array:
    """A read-only copy."""
    copy = np.array(values, dtype=dtype)
    copy.flags.writeable = False
    return copy
