"""The input options that subcommands share, and the loaders that take them."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import click

from pydta.choices import Rounding
from pydta.cli.options import OptionValues, choice, group, repeatable
from pydta.data.examples import example as load_example
from pydta.data.examples import find_example
from pydta.data.io.grid import HeaderTest
from pydta.data.origin import derived
from pydta.data.read import read
from pydta.data.reading import READING_OPTIONS, open_table
from pydta.data.studies import Studies
from pydta.data.table import Table
from pydta.errors import InputError

INPUT_NAMES = ("file", "example", *READING_OPTIONS)
TABLE_NAMES = tuple(name for name in INPUT_NAMES if name != "rounding")


def single_pairs(ctx: click.Context, param: click.Parameter, given: list[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in given:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals):
            raise click.BadParameter(f"{text!r} must have the form {param.metavar}.")
        if name.casefold() in map(str.casefold, pairs):
            raise click.BadParameter(f"{name} is given more than once.")
        pairs[name] = value
    return pairs


def conditions(
    ctx: click.Context, param: click.Parameter, given: list[str]
) -> dict[str, list[str]]:
    """ "year>=2005" becomes the key "year>=" of `where`, and "test=CT" the key "test"."""
    chosen: dict[str, list[str]] = {}
    spellings: dict[str, str] = {}
    for text in given:
        found = re.fullmatch(r"(.+?)\s*(!=|<=|>=|=|<|>)(.*)", text.strip())
        if not found:
            raise click.BadParameter(f"{text!r} must have the form {param.metavar}.")
        key = found[1] if found[2] == "=" else found[1] + found[2]
        key = spellings.setdefault(key.casefold(), key)
        chosen.setdefault(key, []).append(found[3].strip())
    return chosen


def _rules(ctx: click.Context, param: click.Parameter, given: list[str]) -> dict[str, bool]:
    pairs = single_pairs(ctx, param, given).items()
    return {rule.lower().replace("-", "_"): click.BOOL(value, param, ctx) for rule, value in pairs}


table_options = group(
    click.argument("file", required=False, type=click.Path(path_type=Path)),
    click.option("--example", metavar="NAME", help="Use a bundled data set, not FILE."),
    click.option("--sheet", metavar="NAME", help="Sheet or R object, by name or from 1."),
    click.option("--encoding", metavar="NAME", help="Of a text file, if the guess is wrong."),
    repeatable(
        "--where",
        "COL=VALUE",
        "Keep these rows; also !=, <, <=, > or >=. Repeatable.",
        callback=conditions,
    ),
    repeatable(
        "--column",
        "NAME=COL",
        "The file's column for a name such as TP or study. Repeatable.",
        "columns",
        callback=single_pairs,
    ),
    repeatable("--ignore", "COL", "Pass over this column. Repeatable."),
    repeatable("--assume", "RULE=no", "Switch a rule of reading. Repeatable.", callback=_rules),
)
studies_options = group(
    table_options, choice("--rounding", get_args(Rounding), "Make fractional counts whole.")
)
count_options = group(
    click.option("--count", metavar="COL", help="The column that counts each row's participants."),
    click.option("--participants", is_flag=True, help="Each row is one participant."),
)


def take_count(options: OptionValues) -> str | bool | None:
    """Remove the options of `count_options`, and return the `count` that they describe."""
    count, participants = options.pop("count"), options.pop("participants")
    if count and participants:
        raise InputError("Give --count or --participants, not both.")
    return False if participants else count


def load_studies(file: Path | None = None, example: str | None = None, **reading: Any) -> Studies:
    """The studies that `studies_options` describe."""
    path = input_path(file, example)
    if example is not None and (found := find_example(example)).kind != "studies":
        raise InputError(f"Example {example} holds {found.kind} data, not 2x2 tables. Try pet.")
    studies = read(path, **reading)
    if example is None:
        return studies
    return replace(studies, source=derived(studies.source, name=load_example(example).source))


def load_table(
    file: Path | None = None,
    example: str | None = None,
    *,
    expect: Collection[str] | HeaderTest = (),
    **reading: object,
) -> Table:
    """The table that `table_options` describe; `expect` is as in `read_table`."""
    table = open_table(input_path(file, example), expect, **reading)
    if example is not None:
        table = replace(table, source=derived(table.source, name=f"Example {example}"))
    return table


def input_path(file: Path | None, example: str | None) -> Path:
    if file is not None and example is None:
        return file
    if file is None and example is not None:
        return find_example(example).path
    raise InputError("Give either a FILE or --example NAME.")
