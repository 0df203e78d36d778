"""`pydta roc`: the accuracy of a marker in one study."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from pydta.cli.input import TABLE_NAMES, count_options, load_table, table_options, take_count
from pydta.cli.options import choice, repeatable, take
from pydta.cli.output import FIT_OUTPUT_NAMES, emit, fit_output_options
from pydta.data.formula.terms import parse
from pydta.data.frequencies import counted
from pydta.data.outcomes import DIRECTIONS
from pydta.errors import InputError
from pydta.files import write_text
from pydta.models.single_study.markers import markers
from pydta.models.single_study.roc import INTERVALS

_TARGETS = ("threshold", "sensitivity", "specificity", "cost_ratio")
_PASSED_ON = ("positive", "ci", "level", "draws", "seed", "by", "prevalence", "partial", "mods")
MOST_MARKERS = 30


@click.command()
@table_options
@click.option("--truth", default="truth", metavar="COL", help="True status. Default: truth.")
@click.option("--marker", multiple=True, metavar="COL", help="Default: marker. Repeat to compare.")
@count_options
@click.option(
    "--truth-positive",
    "--positive",
    "positive",
    multiple=True,
    metavar="VALUE",
    help="The condition's label.",
)
@choice("--direction", DIRECTIONS, "Which values are positive. Default: higher.")
@choice(
    "--second-direction",
    DIRECTIONS,
    "For the other markers: once, or once for each.",
    multiple=True,
)
@choice("--cutoff", ("youden", "equal"), "The rule for the cut-off. Default: youden.")
@click.option("--threshold", type=float, help="A stated cut-off, which is itself positive.")
@click.option("--sensitivity", type=float, help="Cut off for at least this sensitivity.")
@click.option("--specificity", type=float, help="Cut off for at least this specificity.")
@click.option("--cost-ratio", type=float, help="Cut off by cost: a false negative's, in FPs.")
@click.option("--prevalence", type=float, help="For costs and predictive values.")
@click.option("--by", metavar="COL", help="Results by subgroup.")
@click.option("--partial", type=(float, float), metavar="LOW HIGH", help="Range of specificity.")
@click.option("--mods", metavar="FORMULA", help='The marker\'s added value over, say, "~ age".')
@repeatable("--risk-threshold", "RISK", "With --mods: a risk band's edge.", type=float)
@choice("--ci", INTERVALS, "Interval of the AUC. Default: score; wald is DeLong's.")
@click.option("--level", type=float, default=0.95, help="Confidence level. Default: 0.95.")
@click.option("--draws", type=int, default=2000, help="Bootstrap draws. Default: 2000.")
@click.option("--seed", type=int, default=0, help="Of the bootstrap. Default: 0.")
@click.option(
    "--table",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.csv",
    help="Also write every cut-off.",
)
@fit_output_options
@click.option("--save-rows", is_flag=True, help="With --save, store the subjects' rows too.")
def command(save_rows: bool, table: Path | None, **options: Any) -> None:
    """ROC curve, area and cut-off of a marker, from one row a subject."""
    count, outputs = take_count(options), take(options, FIT_OUTPUT_NAMES)
    if save_rows and not outputs["save"]:
        raise InputError("--save-rows applies only with --save.")
    given = {name: value for name, value in options.items() if value not in (None, ())}
    truth, names = given["truth"], given.get("marker", ("marker",))
    _check(given, names, table)
    covariates = parse(given["mods"]).variables if "mods" in given else []
    expect = [truth, *names, *covariates, *([given["by"]] if "by" in given else [])]
    rows = load_table(**{name: options[name] for name in TABLE_NAMES}, expect=expect)
    rows = counted(rows, count, {*map(rows.find, expect)})

    first = given.get("direction", "higher")
    directions = [first, *given.get("second_direction", [first]) * len(names)]
    cutoff = {name: given[name] for name in _TARGETS if name in given} or given.get("cutoff")
    found = markers(
        rows,
        truth,
        names,
        directions[: len(names)],
        cutoff=cutoff or "youden",
        risk_thresholds=options["risk_threshold"],
        **{name: given[name] for name in _PASSED_ON if name in given},
    )
    if table is not None:
        write_text(table, found.curves[0].table.to_csv(index=False, lineterminator="\n"))
    emit(found, outputs, save_rows)


def _check(given: Mapping[str, Any], names: tuple[str, ...], table: Path | None) -> None:
    if len(names) > MOST_MARKERS:
        raise InputError(f"Up to {MOST_MARKERS} markers are compared; got {len(names)}.")
    if len(given.get("second_direction", ())) not in (0, 1, len(names) - 1):
        raise InputError("Give --second-direction once, or once for each marker after the first.")
    if len(given.keys() & {"cutoff", *_TARGETS}) > 1:
        raise InputError("Choose the cut-off by one rule only.")
    if "risk_threshold" in given and "mods" not in given:
        raise InputError('--risk-threshold needs --mods; "~ 1" is a model with no risk factors.')
    if "second_direction" in given and len(names) < 2:
        raise InputError("--second-direction needs a second --marker.")
    if table is not None:
        paths = [Path(path).expanduser() for path in (table, given.get("file", ""))]
        if table.suffix.lower() != ".csv" or (
            all(map(Path.exists, paths)) and paths[0].samefile(paths[1])
        ):
            raise InputError(f"--table must name a .csv file that is not the data; got {table}.")
