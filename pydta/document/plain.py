"""Results as values that standard JSON and XML can hold."""

import math
import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def in_xml(text: object) -> str:
    """The text, with a space for each character that XML forbids."""
    return _NOT_IN_XML.sub(" ", str(text))


def plain(value: object) -> Any:
    """Convert recursively. NaN and infinities, which JSON lacks, become None."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if value is None or value is pd.NA:
        return None
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str | int):
        return value
    if isinstance(value, pd.DataFrame):
        labelled = not isinstance(value.index, pd.RangeIndex)
        return plain(value.to_dict("index" if labelled else "records"))
    if isinstance(value, Mapping | pd.Series):
        return {str(key): plain(item) for key, item in value.items()}
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return str(value)
