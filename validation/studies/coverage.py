"""Coverage of each interval and region, as Markdown.

    python validation/studies/coverage.py FOLDER

FOLDER keeps finished blocks, so the run resumes; `figures.csv` there gets every figure.
The overview in `coverage.csv`, beside this script, is rewritten for the validation report.
"""

import sys
from itertools import product
from pathlib import Path

import pandas as pd

import pydta

REPLICATES = 1000
BOOTSTRAP_REVIEWS, BOOTSTRAP_DRAWS = 200, 199
BAND = 0.93, 0.975
SCENARIOS = [
    pydta.Scenario(studies, sens, spec, sd, sd, -0.3, size, 3 * size)
    for studies, size, (sens, spec), sd in product(
        (3, 5, 10, 20, 50), (25, 200), ((0.8, 0.9), (0.95, 0.99)), (0.25, 1.0)
    )
]
METHODS = [
    *(
        f"{model}:{ci}"
        for model in ("bivariate", "laplace")
        for ci in ("wald", "t", "profile", "adjusted")
    ),
    *("reitsma:wald", "reitsma:t", "reitsma-ml:profile", "reitsma-ml:adjusted"),
]


def markdown(frame: pd.DataFrame) -> str:
    rows = [list(frame.columns), ["---"] * frame.shape[1], *frame.astype(str).to_numpy().tolist()]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows) + "\n"


def ranges(rows: pd.DataFrame, by: str) -> pd.DataFrame:
    """The extreme percentages for each number of studies, and how many are in the band."""
    groups = rows.groupby([by, "studies"], sort=False)["estimate"]
    table = groups.agg(lambda v: f"{100 * v.min():.1f}–{100 * v.max():.1f}").unstack(sort=False)
    table.columns = [f"{studies} studies" for studies in table.columns]
    inside = rows[rows["studies"] >= 5].groupby(by)["estimate"]
    table["In the band, from 5"] = inside.agg(lambda v: f"{v.between(*BAND).sum()} of {len(v)}")
    return table.reset_index(names=by.capitalize())


def overview(tidy: pd.DataFrame) -> pd.DataFrame:
    """What the validation report shows: the extremes over scenarios and margins."""
    shown = tidy["method"].isin(["bivariate:wald", "bivariate:adjusted", "reitsma:wald"])
    rows = tidy[shown & tidy["target"].isin(["sensitivity", "specificity"])]
    groups = rows[rows["metric"].isin(["bias", "coverage"])].groupby(
        ["method", "studies", "metric"]
    )
    return groups.agg(
        least=("estimate", "min"), most=("estimate", "max"), mcse=("mcse", "max")
    ).reset_index()


def main(folder: Path) -> None:
    options = {"workers": -1, "checkpoint": folder, "seed": 2026}
    # The plain profile under quadrature is dear, and from 20 studies all but equals Laplace's.
    fewer = [method for method in METHODS if method != "bivariate:profile"]
    parts = [
        pydta.simulate(
            [s for s in SCENARIOS if (s.studies < 20) == small],
            methods,
            replicates=REPLICATES,
            **options,
        ).tidy()  # type: ignore[arg-type]
        for small, methods in ((True, METHODS), (False, fewer))
    ]
    bootstrap = {"laplace:bootstrap": {"nagq": 1, "ci": "bootstrap", "replicates": BOOTSTRAP_DRAWS}}
    some = [s for s in SCENARIOS if s.studies in (5, 10) and s.sensitivity == 0.8]
    extra = pydta.simulate(some, bootstrap, replicates=BOOTSTRAP_REVIEWS, **options).tidy()  # type: ignore[arg-type]
    tidy = pd.concat([*parts, extra], ignore_index=True)
    tidy.to_csv(folder / "figures.csv", index=False)
    overview(tidy).to_csv(Path(__file__).with_suffix(".csv"), index=False, float_format="%.4f")

    coverage = tidy[tidy["metric"] == "coverage"]
    region = coverage["target"].str.startswith("region")
    print(markdown(ranges(coverage[~region], "method").fillna("")))
    regions = coverage[region & coverage["method"].str.endswith(":wald")]
    names = (
        regions["method"].str.removesuffix(":wald")
        + ", "
        + regions["target"].str.removeprefix("region_")
    )
    print(markdown(ranges(regions.assign(region=names), "region")))

    best = coverage[
        ~region & (coverage["method"] == "bivariate:adjusted") & (coverage["studies"] >= 5)
    ]
    missed = best[~best["estimate"].between(*BAND)]
    columns = {
        "Studies": missed["studies"],
        "Median diseased": missed["diseased"],
        "SD": missed["sd_sens"],
        "Measure": [f"{row.target} {getattr(row, row.target)}" for row in missed.itertuples()],
        "Coverage": [
            f"{100 * row.estimate:.1f} ± {100 * row.mcse:.1f}" for row in missed.itertuples()
        ],
    }
    print(markdown(pd.DataFrame(columns)))
    failures = tidy[(tidy["metric"] == "failure") & tidy["method"].str.endswith(":wald")]
    print(markdown(ranges(failures, "method").iloc[:, :-1]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
