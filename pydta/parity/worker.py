"""The process that holds R. Run as a script by `session.py`; imports nothing of pydta.

It reads pickled requests on standard input and writes pickled replies on standard output.
"""

import os
import pickle
import sys
from pathlib import Path
from typing import Any


def _to_r(value: Any, ri: Any) -> object:
    """Build an R value from the output of `calls.portable`."""
    if value is None:
        return ri.NULL
    if isinstance(value, dict):
        if "$call" in value:
            arguments = {name: _to_r(item, ri) for name, item in value["args"].items()}
            return ri.baseenv[value["$call"]](**arguments)
        named = ri.ListSexpVector([_to_r(item, ri) for item in value.values()])
        named.names = ri.StrSexpVector(list(value))
        return named
    items = value if isinstance(value, list) else [value]
    kinds = {type(item) for item in items if item is not None}
    if kinds <= {int, float}:
        return ri.FloatSexpVector([ri.NA_Real if item is None else float(item) for item in items])
    if kinds == {bool}:
        return ri.BoolSexpVector([ri.NA_Logical if item is None else item for item in items])
    if kinds == {str}:
        return ri.StrSexpVector([ri.NA_Character if item is None else item for item in items])
    return ri.ListSexpVector([_to_r(item, ri) for item in items])


def _from_r(value: Any, ri: Any) -> object:
    """Read a value that `plain` in harness.R has reduced to lists, numbers and text."""
    if value.typeof == ri.RTYPES.NILSXP:
        return None
    if value.typeof != ri.RTYPES.VECSXP:
        items = list(value)
        return items[0] if len(items) == 1 else items
    items = [_from_r(item, ri) for item in value]
    return dict(zip(value.names, items, strict=True)) if "names" in value.list_attrs() else items


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    requests = os.fdopen(os.dup(0), "rb")
    # Whatever R prints or prompts for must not touch the two pipes.
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def reply(message: object) -> None:
        pickle.dump(message, replies)
        replies.flush()

    try:
        import rpy2.rinterface as ri

        ri.initr()
        harness = Path(__file__).parent / "r" / "harness.R"
        ri.baseenv["sys.source"](str(harness), envir=ri.globalenv)
    except Exception as error:
        reply({"unavailable": f"{type(error).__name__}: {error}"})
        sys.exit(1)
    reply(_from_r(ri.globalenv[".platform"](), ri))
    while True:
        try:
            request = pickle.load(requests)
        except EOFError:
            return
        reply(_from_r(ri.globalenv[".run"](_to_r(request, ri)), ri))


if __name__ == "__main__":
    main()
