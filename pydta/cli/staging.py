"""`pydta staging`: the multinomial model for tables of test result against true stage."""

import re

import click

from pydta.cli.bayes import bayes_options, fitter_of
from pydta.cli.input import TABLE_NAMES, count_options, load_table, table_options, take_count
from pydta.cli.model import check_bootstrap, estimation_options, one_covariance_option
from pydta.cli.options import choice, given, repeatable, take
from pydta.cli.output import FIT_OUTPUT_NAMES, emit, fit_output_options
from pydta.models.staging.covariance import COVARIANCES
from pydta.models.staging.data import Order, read_staging
from pydta.models.staging.long_layout import Columns


def _labels(ctx: click.Context, param: click.Parameter, text: str | None) -> Order:
    """ "T1,T2" is an order, and "early=T1,late=T2" a mapping."""
    if text is None:
        return None
    pairs = [re.split(r"(?<![<>])=", item, maxsplit=1) for item in text.split(",")]
    if len({len(pair) for pair in pairs}) > 1:
        raise click.BadParameter("Give either A,B,C or A=X,B=Y.")
    return {pair[0]: pair[1] for pair in pairs} if len(pairs[0]) > 1 else text.split(",")


@click.command("staging")
@table_options
@click.option("--study", metavar="COL", help="The column that names the study.")
@click.option("--truth", metavar="COL", help="The column of true stages.")
@click.option("--result", metavar="COL", help="The column of test results.")
@count_options
@click.option("--stages", metavar="A,B,C", callback=_labels, help="Lowest first; or A=X.")
@click.option("--results", metavar="A,B,C", callback=_labels, help="Lowest first; or A=X.")
@choice("--first", ("truth", "result"), "Which comes first in wide column names such as T1_T2.")
@click.option("--pool", is_flag=True, help="Add up rows of one cell, though people may repeat.")
@click.option("--mods", metavar="FORMULA", help='Study-level covariates, as in "~ year".')
@one_covariance_option
@choice("--covariance", [*COVARIANCES, "none"], "Default: shared; unstructured for 2x2 tables.")
@repeatable("--pair", "A B", "A covariance, as in 'T3|T2' 'T2|T3'. Repeatable.", "pairs", nargs=2)
@click.option("--rank", type=int, help="Factors of a low-rank covariance. Default: 1.")
@click.option("--baseline", metavar="RESULT", help="Default: each stage's correct result.")
@estimation_options
@bayes_options
@fit_output_options
def command(**options: object) -> None:
    """Fit the multinomial staging model to FILE.

    FILE has one row a cell (study, truth, result, n), one row a participant, or one row a study.
    """
    options["count"] = take_count(options)
    outputs = take(options, FIT_OUTPUT_NAMES)
    columns = take(options, ("study", "truth", "result", "count"))
    layout = take(options, ("stages", "results", "first", "pool", "where"))
    table = load_table(
        **take(options, options.keys() & TABLE_NAMES), expect=Columns(**columns).is_header
    )
    options = given(options)
    check_bootstrap(options, "replicates")
    emit(
        fitter_of("staging", options)(read_staging(table, **columns, **layout), **options), outputs
    )
