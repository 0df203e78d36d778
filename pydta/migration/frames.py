"""R's data frames as JSON tables, which keep the type of each column and the order of levels."""

import json
from typing import Any

from pydta.parity.calls import RList

_TYPES = {"number": "number", "logical": "boolean", "text": "string", "factor": "any"}


def listed(value: Any) -> list[Any]:
    """R's vector, which arrives as a scalar if it has one element."""
    return value if isinstance(value, list) else [value]


def values_of(column: RList) -> list[Any]:
    """The column's values, with None for NA, and with integers if all are whole."""
    missing = {int(row) - 1 for row in column["missing"]}
    values = [None if row in missing else v for row, v in enumerate(listed(column["values"]))]
    present = [value for value in values if value is not None]
    if column["type"] == "logical":
        return [None if value is None else bool(value) for value in values]
    if column["type"] == "number" and all(abs(v) < 2**53 and v == int(v) for v in present):
        return [None if value is None else int(value) for value in values]
    return values


def table_text(frame: RList) -> str:
    """For `pandas.read_json(orient="table")`, with one row a line."""
    fields, columns = [], {}
    for name, column in zip(frame["names"], frame["columns"], strict=True):
        if name not in columns:
            columns[name] = values_of(column)
            fields.append({"name": name, **_field(column, columns[name])})
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    schema, data = (
        ",\n".join(json.dumps(item, ensure_ascii=False) for item in part) for part in (fields, rows)
    )
    return f'{{"schema": {{"fields": [\n{schema}\n]}},\n"data": [\n{data}\n]}}\n'


def _field(column: RList, values: list[object]) -> dict[str, object]:
    field: dict[str, object] = {"type": _TYPES[column["type"]]}
    if column["type"] == "factor":
        field |= {"constraints": {"enum": column["levels"]}, "ordered": bool(column["ordered"])}
    elif column["type"] == "logical" and None in values:
        field["extDtype"] = "boolean"
    elif all(type(value) is int for value in values):
        field["type"] = "integer"
    return field
