"""`pydta analyze`: summary accuracy from a table of 2x2 counts."""

from typing import Any

import click

from pydta.cli.input import INPUT_NAMES, load_studies, studies_options
from pydta.cli.model import fit_model, model_options
from pydta.cli.options import OptionValues, repeatable, take
from pydta.cli.output import FIT_OUTPUT_NAMES, emit, fit_output_options
from pydta.errors import InputError, check_fraction


@click.command("analyze")
@studies_options
@model_options
@fit_output_options
@click.option("--by", metavar="COL", help="Subgroups for the forest plot.")
@repeatable("--prevalence", "P", "For clinical tables; repeat it. Default: quartiles.", type=float)
def command(by: str | None, prevalence: tuple[float, ...], **options: Any) -> None:
    """Pool the studies in FILE, which has TP, FP, FN and TN for each.

    Try: pydta analyze --example pet --report review.html
    """
    outputs = take(options, FIT_OUTPUT_NAMES)
    report, tables, plots = outputs["report"], outputs["tables"], outputs["plots"]
    for chosen, option, needed, uses in (
        (by, "--by", "--plots or --report", [plots, report]),
        (prevalence, "--prevalence", "--plots, --report or --tables", [plots, report, tables]),
    ):
        if chosen and not any(uses):
            raise InputError(f"{option} applies only with {needed}.")
    for value in prevalence:
        check_fraction("--prevalence", value)
    fit = fit_model(load_studies(**take(options, INPUT_NAMES)), **options)
    if by is not None:
        fit.studies.column(by)
    shown: OptionValues = {"by": by, "prevalence": prevalence}
    emit(fit, outputs, **{name: value for name, value in shown.items() if value})
