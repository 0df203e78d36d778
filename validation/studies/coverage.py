"""Coverage, width, false positives and power of every default interval and test.

    python validation/studies/coverage.py FOLDER [SCALE [STUDY ...]]

Each study's rows are kept in FOLDER, so a run resumes. SCALE multiplies every count of replicates.
A STUDY is the start of a name, and runs on one core.
The rows go to `coverage.csv` beside this script, and their overview into docs/coverage.md.
"""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path

import heterogeneous_coverage
import pandas as pd
from joblib import Parallel, delayed
from tallies import Row

# The replicates of each design, by "module.function".
STUDIES = {
    "review_coverage.summaries": 330,
    "review_coverage.derived": 150,
    "review_coverage.hsroc": 150,
    "review_coverage.subgroups": 330,
    "paired.comparisons": 330,
    "paired.inconsistency": 100,
    "participant_coverage.participants": 150,
    "participant_coverage.staging": 80,
    "thresholds_coverage.overview": 150,
    "univariate_coverage.pooling": 200,
    "univariate_coverage.hazards": 200,
    "univariate_coverage.regressions": 200,
    "single_study_coverage.curves": 200,
    "single_study_coverage.comparisons": 100,
    "single_study_coverage.subgroups": 100,
    "single_study_coverage.tables": 400,
}
# The truths of heterogeneous_coverage.py are listed one by one. The first few of each family get
# replicates enough for an error of 1.2 points, and the others a third as many.
HETEROGENEOUS = {
    "subgroups": 4,
    "networks": 1,
    "markers": 2,
    "participants": 5,
    "thresholds": 1,
    "staging": 1,
    "levels": 0,
    "latent": 2,
}
ENOUGH = 330
LEAST_COVERAGE, MOST_COVERAGE, MOST_REJECTED = 0.93, 0.98, 0.07
KINDS = {"coverage": "Coverage", "rejection": "False positives", "power": "Power"}
HERE = Path(__file__).parent
PAGE = HERE.parents[1] / "docs" / "coverage.md"


def jobs(scale: float) -> Iterator[tuple[str, Callable[[], Iterable[Row]]]]:
    for study, replicates in STUDIES.items():
        module, name = study.split(".")
        yield study, partial(getattr(import_module(module), name), round(scale * replicates))
    for family, leading in HETEROGENEOUS.items():
        study, designs = (getattr(heterogeneous_coverage, n) for n in (family, family.upper()))
        for place, design in enumerate(designs):
            replicates = round(scale * ENOUGH / (1 if place < leading else 3))
            yield f"truth.{family}.{place}", partial(study, replicates, {design: designs[design]})


def run(job: Callable[[], Iterable[Row]], file: Path) -> None:
    pd.DataFrame(job(), columns=Row._fields).to_csv(file, index=False)


def with_misses(rows: pd.DataFrame) -> pd.DataFrame:
    """An interval of three or four studies may be as wide as it needs."""
    covers, rate = rows["kind"] == "coverage", rows["rate"]
    few = rows["design"].str.match(r"[34] (studies|groups)")
    miss = pd.Series("", rows.index)
    miss[covers & (rate < LEAST_COVERAGE)] = "too narrow"
    miss[covers & ~few & (rate > MOST_COVERAGE)] = "too wide"
    miss[(rows["kind"] == "rejection") & (rate > MOST_REJECTED)] = "too many"
    return rows.assign(miss=miss)


def overview(rows: pd.DataFrame) -> str:
    lines = [["Quantity", "Measured", "Designs", "Replicates", "Per cent", "Width", "Misses"]]
    lines.append(["---"] * len(lines[0]))
    for (quantity, kind), part in rows.groupby(["quantity", "kind"], sort=False):
        ends = dict.fromkeys(f"{100 * part['rate'].agg(end):.1f}" for end in ("min", "max"))
        misses = part["miss"][part["miss"] != ""].value_counts()
        lines.append(
            [
                str(quantity),
                KINDS[str(kind)],
                str(len(part)),
                str(part["replicates"].max()),
                "–".join(ends),
                f"{part['width'].median():.2f}" if part["width"].notna().any() else "",
                ", ".join(f"{count} {miss}" for miss, count in misses.items()),
            ]
        )
    return _markdown(lines)


def each_truth(rows: pd.DataFrame) -> str:
    lines = [["Truth", "Quantity", "Measured", "Replicates", "Per cent", "Width", "Miss"]]
    lines.append(["---"] * len(lines[0]))
    for row, repeated in zip(rows.itertuples(), rows["design"].duplicated(), strict=True):
        width = "" if pd.isna(row.width) else f"{row.width:.2f}"
        named = ["" if repeated else row.design, row.quantity, KINDS[row.kind]]
        lines.append([*named, str(row.replicates), f"{100 * row.rate:.1f}", width, row.miss])
    return _markdown(lines)


def _markdown(lines: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def main(folder: Path, scale: float, chosen: Sequence[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    every = dict(jobs(scale))
    files = {name: folder / f"{name}.csv" for name in every}
    wanted = [name for start in chosen or [""] for name in every if name.startswith(start)]
    Parallel(1 if chosen else -1)(
        delayed(run)(every[name], files[name]) for name in wanted if not files[name].exists()
    )
    if all(file.exists() for file in files.values()):
        parts = [pd.read_csv(file).assign(study=name) for name, file in files.items()]
        rows = with_misses(pd.concat([part for part in parts if len(part)], ignore_index=True))
        rows.to_csv(HERE / "coverage.csv", index=False, float_format="%.4g")
        listed, page = rows["study"].str.startswith("truth."), PAGE.read_text(encoding="utf-8")
        for first, text in (
            ("Quantity", overview(rows[~listed])),
            ("Truth", each_truth(rows[listed])),
        ):
            page = re.sub(rf"(?m)^\| {first} \|.*\n(^\|.*\n)*", text, page)
        PAGE.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else 1, sys.argv[3:])
