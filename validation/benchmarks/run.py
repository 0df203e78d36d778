"""Run the benchmarks and print them as Markdown: `python validation/benchmarks/run.py [NAME ...]`.

Needs R. Exits with 1 if a target is missed.
"""

import math
import sys
from importlib import import_module
from pathlib import Path

from timing import Cost, Race


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def race_cells(race: Race) -> list[str]:
    if math.isnan(race.theirs):
        return [race.job, duration(race.ours), race.peer, "not installed", "", "not run"]
    ratio = race.theirs / race.ours
    target = (
        f"{race.target:g}: {'met' if ratio >= race.target else 'MISSED'}" if race.target else ""
    )
    return [race.job, duration(race.ours), race.peer, duration(race.theirs), f"{ratio:.1f}", target]


def cost_cells(cost: Cost) -> list[str]:
    limits = ((cost.seconds, cost.most_seconds, "s"), (cost.megabytes, cost.most_megabytes, "MB"))
    targets = [
        f"{most:g} {unit}: {'met' if got < most else 'MISSED'}"
        for got, most, unit in limits
        if most
    ]
    return [cost.job, duration(cost.seconds), f"{cost.megabytes:.0f} MB", "; ".join(targets)]


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *rows])


def main(names: list[str]) -> int:
    every = sorted({path.stem for path in Path(__file__).parent.glob("*.py")} - {"run", "timing"})
    rows = [row for name in names or every for row in import_module(name).run()]
    races = [race_cells(row) for row in rows if isinstance(row, Race)]
    costs = [cost_cells(row) for row in rows if isinstance(row, Cost)]
    text = table(["Job", "pydta", "Peer", "Its time", "Ratio", "Target"], races)
    text += "\n\n" + table(["Job", "Time", "Peak memory", "Target"], costs)
    print(text)
    return int("MISSED" in text)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
