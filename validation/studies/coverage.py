"""Coverage, width, false positives and power of every default interval and test.

    python validation/studies/coverage.py FOLDER [SCALE [STUDY ...]]

Each study's rows are kept in FOLDER, so a run resumes. SCALE multiplies every count of replicates.
The rows go to `coverage.csv` beside this script, and their overview into docs/coverage.md.
"""

import re
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed

# The replicates of each design, by "module.function".
STUDIES = {
    "review_coverage.summaries": 400,
    "review_coverage.derived": 150,
    "review_coverage.hsroc": 150,
    "review_coverage.subgroups": 600,
    "paired.comparisons": 400,
    "paired.inconsistency": 100,
    "participant_coverage.participants": 150,
    "participant_coverage.staging": 80,
    "thresholds_coverage.overview": 1500,
    "univariate_coverage.pooling": 200,
    "univariate_coverage.hazards": 200,
    "univariate_coverage.regressions": 200,
    "single_study_coverage.curves": 200,
    "single_study_coverage.comparisons": 100,
    "single_study_coverage.subgroups": 100,
    "single_study_coverage.tables": 400,
}
LEAST_COVERAGE, MOST_COVERAGE, MOST_REJECTED = 0.93, 0.98, 0.07
KINDS = {"coverage": "Coverage", "rejection": "False positives", "power": "Power"}
HERE = Path(__file__).parent
PAGE = HERE.parents[1] / "docs" / "coverage.md"


def run(study: str, replicates: int, file: Path) -> None:
    module, name = study.split(".")
    pd.DataFrame(getattr(import_module(module), name)(replicates)).to_csv(file, index=False)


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
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def main(folder: Path, scale: float, chosen: Sequence[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    files = {study: folder / f"{study}.csv" for study in STUDIES}
    Parallel(-1 if len(chosen) != 1 else 1)(
        delayed(run)(study, round(scale * STUDIES[study]), files[study])
        for study in chosen or STUDIES
        if not files[study].exists()
    )
    if all(file.exists() for file in files.values()):
        rows = with_misses(pd.concat(map(pd.read_csv, files.values()), ignore_index=True))
        rows.to_csv(HERE / "coverage.csv", index=False, float_format="%.4g")
        table = re.compile(r"(^\| Quantity \|.*\n)(^\|.*\n)*", re.MULTILINE)
        page = table.sub(lambda _: overview(rows), PAGE.read_text(encoding="utf-8"))
        PAGE.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else 1, sys.argv[3:])
