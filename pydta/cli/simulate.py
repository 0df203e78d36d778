"""`pydta simulate`."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from pydta.cli.input import INPUT_NAMES, load_studies, studies_options
from pydta.cli.options import take
from pydta.cli.output import OUTPUT_NAMES, PLOT_NAMES, emit, output_options, plot_options
from pydta.errors import InputError
from pydta.models.accuracy.tables.bivariate import bivariate
from pydta.simulation.reviews import Scenario
from pydta.simulation.study import simulate


def _scenario_options(command: Any) -> Any:
    for field in reversed(fields(Scenario)):
        command = click.option(
            f"--{field.name.replace('_', '-')}",
            type=int if field.name == "studies" else float,
            multiple=True,
            help=f"Repeat for a grid. Default: {field.default}.",
        )(command)
    return command


@click.command()
@studies_options
@_scenario_options
@click.option(
    "--method",
    "methods",
    multiple=True,
    default=["bivariate", "bivariate:t"],
    metavar="NAME[:CI]",
    help="bivariate, laplace, reitsma, reitsma-ml, or R's lme4, glmmTMB, mada. Repeatable.",
)
@click.option("--replicates", default=1000, show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--level", default=0.95, show_default=True)
@click.option("--workers", type=int, help="Processes. Default: one a core for a large study.")
@click.option("--checkpoint", type=click.Path(path_type=Path), help="A folder to resume from.")
@output_options
@plot_options
def command(**options: Any) -> None:
    """Measure bias and coverage by simulation.

    The truth is a grid of stated values or, given FILE or --example, that review's own estimates
    and sample sizes.
    """
    outputs = take(options, (*OUTPUT_NAMES, *PLOT_NAMES))
    source = take(options, INPUT_NAMES)
    grid = {f.name: values for f in fields(Scenario) if (values := options.pop(f.name))}
    if grid and any(source.values()):
        raise InputError("Give either a review to imitate or stated values, not both.")
    truth = bivariate(load_studies(**source)) if any(source.values()) else grid
    emit(simulate(truth, **options), outputs)
