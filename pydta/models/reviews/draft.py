"""The first draft of a review's plan, from what a file holds."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path

import pandas as pd

from pydta.choices import Settings
from pydta.data.account import NOT_USED
from pydta.data.groups import group_name, heading_of, natural_levels
from pydta.data.names import is_threshold, is_year
from pydta.data.pooling import names_a_test
from pydta.data.studies import Studies, pooling_notes, threshold_of
from pydta.errors import InputError
from pydta.measures.prevalence import observed_prevalence
from pydta.models.reviews.plan import FORMAT_VERSION

_MOST_LEVELS = 8


def write_draft(studies: Studies, data: Path, reading: Settings, path: Path) -> Path:
    """`reading` are the options that gave these studies. A plan that exists is never replaced."""
    path = path.expanduser()
    try:
        where = Path(os.path.relpath(data.expanduser(), path.parent)).as_posix()
    except ValueError:  # On Windows, they are on different drives.
        where = data.expanduser().resolve().as_posix()
    content = "\n".join([*_lines(studies, where, reading), ""]).encode(errors="replace")
    try:
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        raise InputError(f"{path} exists, and is not replaced. Choose another name.") from None
    return path


def _lines(studies: Studies, data: str, reading: Settings) -> Iterator[str]:
    columns, threshold = dict(studies.covariates.items()), threshold_of(studies)
    tests = [n for n, v in columns.items() if names_a_test(n, v) and not is_threshold(n)]
    tests = _distinct(columns, [name for name in tests if columns[name].nunique() > 1])
    unused = [name for name in studies.account.having(NOT_USED) if name in columns]
    few = [
        n
        for n in unused
        if not names_a_test(n, columns[n]) and 1 < columns[n].nunique() <= _MOST_LEVELS
    ]
    few = [name for name in few if columns[name].nunique() < len(studies) and not is_year(name)]
    by, curves = _grouping(studies, tests, few, threshold)
    few = [name for name in few if name not in by]
    paired = bool(tests) and not curves and _varies_in_a_study(studies, tests[0])

    def entry(key: str, value: object, on: object = True) -> str:
        return f"{'' if on else '# '}{key} = {_toml(value)}"

    yield "# The plan of a review. Run it with: pydta review PLAN --report review.docx"
    yield "# To use a line that starts with #, remove the #. Paths are relative to this file."
    yield entry("format_version", FORMAT_VERSION)
    yield entry("title", "Review of diagnostic test accuracy")
    yield entry("data", data)
    yield from (entry(name, value) for name, value in reading.items() if value)
    if not reading.get("where"):
        yield "\n# The rows to analyse. A key may end in !=, <, <=, > or >=."
        yield entry("where", _example(studies, [*by, *few], ""), False)
    yield "\n# The columns whose values make the groups. Each group gets its own summary."
    yield from (f"#   {_toml(name)} has {_levels(columns[name])}" for name in [*by, *few])
    yield entry("by", by)
    if tests and not curves:
        yield "\n# Compare the tests within the studies that gave more than one, and over all."
        yield entry("compare", tests[0], paired)
    if threshold is not None:
        yield "\n# The column of thresholds. Their model fits one curve through all of a"
        yield "# study's thresholds, and reads it at those you choose."
        yield entry("threshold", threshold)
        yield entry("model", "thresholds", curves)
        numbers = pd.to_numeric(columns[threshold], errors="coerce").dropna()
        yield entry("at", sorted(numbers.value_counts().index[:2]) or [25, 50], False)
    if not curves:
        yield "\n# Columns to compare within each group, by meta-regression."
        yield entry("subgroups", few or ["design"], False)
    yield "\n# One sensitivity analysis for each entry. One without high risk of bias needs none."
    yield entry("without", _example(studies, few, "<"), False)
    yield '\n# Under five studies: "informed" by other reviews, "separate", "common" or "listed".'
    yield entry("small_groups", "listed" if curves else "informed", False)
    yield "# Fewer studies than this are listed, and not pooled."
    yield entry("min_studies", 3, False)
    yield "\n# Where the test will be used. By default it is the median of the studies, as here."
    yield entry("prevalence", [observed_prevalence(studies.counts)], False)
    yield "\n# A review that was saved with --save. The report then says what has changed."
    yield entry("previous", "last_year.pydta", False)
    yield "\n# What to print for a column or a value. Add other keys above this heading."
    yield "[labels]"
    yield from (entry(_toml(name), heading_of(name), False) for name in [*by, *few])
    first = ", ".join(group_name(columns[name].iloc[0]) for name in by)
    yield "\n# Your GRADE judgements: 0, or -1 or -2 to rate down, under a heading for each group."
    yield "# They hold for both margins, unless the heading ends in .sensitivity or .specificity."
    yield f"# [grade{f'.{_toml(first)}' if by else ''}]"
    yield '# risk_of_bias = { rating = -1, reason = "Most studies enrolled selected patients" }'
    yield from (f"# {name} = 0" for name in ("indirectness", "inconsistency", "imprecision"))
    yield "# publication_bias = 0"


def _distinct(columns: Mapping[str, pd.Series], names: Sequence[str]) -> list[str]:
    """Without a column that parts the rows no further, as a test's number beside its name."""
    kept: list[str] = []
    for name in sorted(names, key=lambda name: pd.api.types.is_numeric_dtype(columns[name])):
        frame = pd.DataFrame({each: columns[each] for each in (*kept, name)})
        if not kept or frame.duplicated().sum() < frame.duplicated(kept).sum():
            kept.append(name)
    return kept


def _grouping(
    studies: Studies, tests: Sequence[str], others: Sequence[str], threshold: str | None
) -> tuple[list[str], bool]:
    """The fewest columns under which no participant counts twice; and whether it takes curves."""
    for extra in ([], *([name] for name in others), *map(list, combinations(others[:6], 2))):
        by = [*tests, *extra]
        keys = [studies.column(name) for name in by] or [[0] * len(studies)]
        parts = pd.Series(range(len(studies))).groupby(keys, dropna=False, observed=True)
        for curve in dict.fromkeys(["", threshold or ""]):
            try:
                for _, rows in parts:
                    pooling_notes(studies.take(rows.to_numpy()), curve=curve)
            except InputError:
                continue
            return by, bool(curve)
    return list(tests), False


def _varies_in_a_study(studies: Studies, test: str) -> bool:
    """Whether some study gave two tests, and none gave one test twice."""
    pairs = pd.DataFrame({"study": studies.labels, "test": studies.column(test)})
    return bool(pairs["study"].duplicated().any() and not pairs.duplicated().any())


def _example(studies: Studies, names: Sequence[str], sign: str) -> dict[str, object]:
    years = (studies.column(name) for name in studies.covariate_names if is_year(name))
    for column in years:
        if pd.api.types.is_numeric_dtype(column) and column.nunique() > 1:
            return {f"{column.name}{sign or '>='}": int(column.quantile(0.25)) + 1}
    if names:
        return {names[0]: group_name(natural_levels(studies.column(names[0]))[0])}
    return {f"study{'' if sign else '!='}": studies.labels[0]}


def _levels(column: pd.Series) -> str:
    names = [_toml(group_name(level)) for level in natural_levels(column)]
    return ", ".join(names[: 2 * _MOST_LEVELS]) + ", ..." * (len(names) > 2 * _MOST_LEVELS)


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{_toml(str(k))} = {_toml(v)}' for k, v in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    # JSON's text, numbers and booleans are TOML's, but for one control character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
