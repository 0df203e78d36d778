"""What a script prints, saves and draws, and whether its twin does the same."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from pydta.migration.proof import LEFT_OUT, RECORDED, Part
from pydta.migration.translator.syntax import Call

REPRODUCED, FROM_RECORDING, NOT_REPRODUCED = STATES = ("reproduced", "recorded", "not reproduced")
# Given no file, these write to the console without passing the recorder.
_WRITERS = ("str", "glimpse", "dput", "printCoefmat", "write", "write.table", "write.csv")


@dataclass(frozen=True)
class Output:
    """`action` is "prints", "saves" or "draws". A "recorded" one rests on R's stored values."""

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
        is_unheard = Call.of(statement["tree"]).name in _WRITERS and not statement["saved"]
        if (statement["printed"] or is_unheard) and not part.is_setup:
            shown = state if part.printed or not part.reason else NOT_REPRODUCED
            yield _qualified(Output(line, "prints", source, shown, part.reason), [part])
        if statement["draws"]:
            gaps = part.unreached or _gaps(parts[index:])
            drawn = Output(line, "draws", source, NOT_REPRODUCED if gaps else REPRODUCED, gaps)
            yield _qualified(drawn, _figure(parts[index:]))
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
                saved = Output(line, "saves", Path(path).name, kept, reason * (kept != REPRODUCED))
                writers = [parts[i] for i in touching]
                for i in range(touching[0], index + 1):
                    is_drawn = parts[i].statement["draws"] and file["text"] is None
                    writers += _figure(parts[i:]) if is_drawn else []
                yield _qualified(saved, writers)


def _qualified(output: Output, makers: Sequence[Part]) -> Output:
    """What is made from a recorded step's values is not Python's own work."""
    lines = sorted({line for part in makers for line in part.rests_on})
    if output.state != REPRODUCED or not lines:
        return output
    reason = f"it uses R's values from line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}"
    return replace(output, state=FROM_RECORDING, reason=reason)


def _figure(parts: Sequence[Part]) -> list[Part]:
    """The first of these, which begins a figure, and those that add to it."""
    later = takewhile(lambda part: not part.statement["draws"], parts[1:])
    return [parts[0], *(part for part in later if part.adds_to_figure)]


def _gaps(parts: Sequence[Part]) -> str:
    """What is missing from the figure that the first of these begins."""
    found = (gap for part in _figure(parts) for gap in (part.reason, *part.undrawn) if gap)
    return "; ".join(dict.fromkeys(found))
