"""What a script prints, saves and draws, and whether its twin does the same."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydta.migration.proof import LEFT_OUT, RECORDED, Part

REPRODUCED, FROM_RECORDING, NOT_REPRODUCED = STATES = ("reproduced", "recorded", "not reproduced")


@dataclass(frozen=True)
class Output:
    """`action` is "prints", "saves" or "draws". A "recorded" one has R's stored values."""

    line: int
    action: str
    what: str
    state: str
    reason: str = ""


def outputs_of(parts: Sequence[Part]) -> Iterator[Output]:
    for index, part in enumerate(parts):
        statement = part.statement
        line, source = int(statement["line"]), textwrap.shorten(statement["source"], 60)
        state = {RECORDED: FROM_RECORDING, LEFT_OUT: NOT_REPRODUCED}.get(part.state, REPRODUCED)
        if part.unreached:
            part, state = replace(part, reason=part.unreached), NOT_REPRODUCED
        if statement["printed"] and not part.is_setup:
            shown = state if part.printed or not part.reason else NOT_REPRODUCED
            yield Output(line, "prints", source, shown, part.reason)
        if statement["draws"]:
            gaps = part.unreached or _gaps(parts[index:])
            yield Output(line, "draws", source, NOT_REPRODUCED if gaps else REPRODUCED, gaps)
        for file in statement["saved"]:
            path = file["path"]
            touching = [
                i for i, p in enumerate(parts) if path in (f["path"] for f in p.statement["saved"])
            ]
            if index == touching[-1]:
                span = parts[touching[0] : index + 1]
                gaps = "; ".join(
                    _gaps(parts[i:])
                    for i in range(touching[0], index + 1)
                    if parts[i].statement["draws"] and _gaps(parts[i:])
                )
                lost = next((each.reason for each in span if each.state == LEFT_OUT), "")
                written = not lost and any(path in each.saved for each in span)
                reason = (
                    gaps or lost or part.reason or ("" if written else "the twin does not write it")
                )
                kept = state if written and not (gaps and file["text"] is None) else NOT_REPRODUCED
                yield Output(line, "saves", Path(path).name, kept, reason * (kept != REPRODUCED))


def _gaps(parts: Sequence[Part]) -> str:
    """What is missing from the figure that the first of these begins."""
    found = [parts[0].reason] if parts[0].reason else []
    for index, part in enumerate(parts):
        if index and part.statement["draws"]:
            break
        found += part.undrawn if not index or part.adds_to_figure else []
        found += [part.reason] if index and part.reason and part.adds_to_figure else []
    return "; ".join(dict.fromkeys(found))
