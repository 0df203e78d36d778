"""Every printed profile limit on real tables, against a slow search and with the groups swapped.

    python validation/studies/profile_limits.py DATA FOLDER [MODEL [EVERY]]

DATA holds `cochrane/tables.csv`, `hard/` and `tables/`. FOLDER keeps the slow search's limits, so a
second run is quick. EVERY takes each n-th table. A limit is off if it differs by more than 1% of
the interval's width; where the interval is open, of the limit's distance from the estimate. The
slow search can fall short too. So where a limit is off it runs again, with pydta's end as one more
start. HSROC is the bivariate model in other parameters, so it meets that model's slow limits.
"""

import json
import sys
import time
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
from slow_profile import SlowProfile

import pydta
from pydta.measures.point import OperatingPoint

CELLS = ["TP", "FP", "FN", "TN"]
COLUMNS = ["table", "studies", "groups", "limit", "pydta", "slow", "error"]
Limits = dict[str, list[float]]


def tables(data: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    yield from pd.read_csv(data / "cochrane/tables.csv").groupby("table")
    for path in sorted([*data.glob("hard/*.csv"), *data.glob("tables/*.csv")]):
        yield path.stem, pd.read_csv(path)


def printed(point: OperatingPoint) -> Limits:
    """Each estimate with its limits. A limit that is not determined is at the end of its range."""
    found = point.estimates() | {"partial_auc": point.partial_auc}
    for group in (point.hsroc, point.heterogeneity):
        found |= {each.name: getattr(group, each.name) for each in fields(group)}
    return {name: [each.estimate, each.lower, each.upper] for name, each in found.items()}


def slowly(point: OperatingPoint, kept: Path, hinted: bool = False) -> Limits:
    if not kept.exists():
        kept.write_text(json.dumps(printed(point.using(SlowProfile.like(point.inference, hinted)))))
    return json.loads(kept.read_text())


def swapped_back(found: Limits) -> Limits:
    """The limits of a table whose groups were swapped, as those of the table itself."""
    words = {"sensitivity": "specificity", "specificity": "sensitivity"}
    back = {"_".join(words.get(w, w) for w in name.split("_")): v for name, v in found.items()}
    for name, other in (("lr_positive", "lr_negative"), ("lr_negative", "lr_positive")):
        back[name] = 1 / np.array(found[other])[[0, 2, 1]]
    for name in ("threshold", "shape"):
        back[name] = -np.array(found[name])[[0, 2, 1]]
    del back["partial_auc"]  # Its range is that of the false positive rates.
    return back


def errors(found: Limits, slow: Limits) -> Iterator[tuple[str, float, float, float]]:
    for name, (_, *ours) in found.items():
        estimate, *theirs = slow[name]
        for end, a, b in zip(("lower", "upper"), ours, theirs, strict=True):
            if not np.isnan([a, b]).all():
                width = np.ptp(theirs) if np.isfinite(theirs).all() else abs(b - estimate)
                error = 0 if a == b else np.nan_to_num(np.abs(a - b) / width, nan=np.inf)
                yield f"{name}.{end}", a, b, error


@np.errstate(all="ignore")
def main(data: str, folder: str, model: str = "bivariate", every: str = "1") -> None:
    rows, spent, searched = [], [], "bivariate" if model == "hsroc" else model
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, table in list(tables(Path(data)))[:: int(every)]:
        counts, kept = table[CELLS].dropna(), Path(folder) / f"{searched}-{name}.json"
        try:
            own, swapped = (
                getattr(pydta, model)(counts.set_axis(cells, axis=1), ci="adjusted").point
                for cells in (CELLS, CELLS[::-1])
            )
        except pydta.PydtaError as error:
            print(f"{name} is not fitted: {error}")
            continue
        start = time.process_time()
        sides = {"as given": printed(own), "swapped": swapped_back(printed(swapped))}
        spent.append((time.process_time() - start) / 2)
        own = own if searched == model else pydta.bivariate(counts, ci="adjusted").point
        slow = slowly(own, kept)
        if any(row[-1] > 0.01 for found in sides.values() for row in errors(found, slow)):
            slow = slowly(own, kept.with_suffix(".hinted.json"), hinted=True)
            print(f"{name} was searched again.")
        for side, found in sides.items():
            for row in errors(found, slow):
                rows.append((name, len(counts), side, *row))
                if row[-1] > 0.01:
                    print(*rows[-1], flush=True)
        result = pd.DataFrame(rows, columns=COLUMNS)
        if len(spent) % 10 == 0:
            result.to_csv(Path(folder) / f"{model}.csv", index=False)
    result.to_csv(Path(folder) / f"{model}.csv", index=False)
    print(f"{len(spent)} tables, {len(result)} limits, {(result['error'] > 0.01).sum()} off.")
    print(f"CPU seconds a table: mean {np.mean(spent):.2f}, most {max(spent):.2f}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
