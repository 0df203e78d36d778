"""`pydta ipd`: summary accuracy from one row a participant."""

from pathlib import Path
from typing import Any, get_args

import click

from pydta.cli.bayes import bayes_options, fitter_of
from pydta.cli.input import (
    TABLE_NAMES,
    count_options,
    load_table,
    single_pairs,
    table_options,
    take_count,
)
from pydta.cli.model import binomial_options, covariate_setting, formulas, one_covariance_option
from pydta.cli.options import choice, flag, given, repeatable, take
from pydta.cli.output import FIT_OUTPUT_NAMES, emit, fit_output_options
from pydta.data.outcomes import DIRECTIONS
from pydta.errors import InputError
from pydta.models.accuracy.participants.design import EFFECTS
from pydta.models.accuracy.participants.options import MissingCovariates


@click.command("ipd")
@table_options
@click.option("--study", metavar="COL", default="study", show_default=True)
@click.option("--truth", metavar="COL", default="truth", show_default=True, help="True status.")
@click.option("--result", metavar="COL", default="result", show_default=True, help="Or a marker.")
@count_options
@click.option(
    "--result-positive",
    "--positive",
    "positive",
    multiple=True,
    metavar="LABEL",
    help="The positive result.",
)
@click.option("--truth-positive", multiple=True, metavar="LABEL", help="The diseased status.")
@click.option("--threshold", type=float, help="For a marker. The threshold itself is positive.")
@choice("--direction", DIRECTIONS, "Positive side. Default: higher.")
@repeatable("--covariate", "COL", 'Repeat it, or give "~ age", "sensitivity ~ size".', "covariates")
@choice("--effects", EFFECTS, "Default: mixed, if there are covariates.")
@click.option("--mods", multiple=True, metavar="COL", help="Of studies, in the same forms.")
@one_covariance_option
@click.option("--slope", "slopes", multiple=True, metavar="COL", help="Only these effects vary.")
@click.option("--common-slopes", is_flag=True, help="Effects are the same in every study.")
@choice("--missing", get_args(MissingCovariates), "Rows that lack a covariate. Default: keep.")
@click.option("--with-tables", type=Path, metavar="FILE", help="Studies with only a 2x2 table.")
@binomial_options
@repeatable("--at", "COL=VALUE", "Report accuracy here. Repeatable.", callback=single_pairs)
@bayes_options
@fit_output_options
@click.option("--save-rows", is_flag=True, help="With --save, store the participants' rows too.")
def command(at: dict[str, str], save_rows: bool, **options: Any) -> None:
    """Pool the participants in FILE, which has a study, a true status and a result for each.

    Try: pydta ipd --example simulated_ipd --covariate age
    """
    source, outputs = take(options, TABLE_NAMES), take(options, FIT_OUTPUT_NAMES)
    count = take_count(options)
    roles, options = take(options, ("study", "truth", "result")), given(options)
    if save_rows and not outputs["save"]:
        raise InputError("--save-rows applies only with --save.")
    fitter = fitter_of("ipd", options)
    for name in options.keys() & {"covariates", "mods", "slopes"}:
        options[name] = _terms(options[name], flag(name))
    if options.pop("common_slopes", False):
        if "slopes" in options:
            raise InputError("Give --slope or --common-slopes, not both.")
        options["slopes"] = False
    table, tables = load_table(**source, expect=[*roles.values()]), options.pop("with_tables", None)
    fit = fitter(table, tables=tables, count=count, **roles, **options)
    if at:
        fit = fit.reported_at(covariate_setting(at, fit.layout.levels))
    emit(fit, outputs, save_rows)


def _terms(texts: tuple[str, ...], option: str) -> Any:
    """Column names, one formula, or a formula for each margin."""
    return formulas(texts, option) if any("~" in text for text in texts) else list(texts)
