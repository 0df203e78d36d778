"""`pydta migrate`: an R script against pydta, and its Python twin."""

import sys
from pathlib import Path
from typing import Any

import click

from pydta.cli.options import given, output_file, take
from pydta.cli.output import OUTPUT_NAMES, announce, emit, output_options
from pydta.parity.status import INCOMPLETE


@click.command("migrate")
@click.argument("script", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@output_file("--python", "Also write the Python twin, which reads the same files.", ".py")
@output_file("--tests", "Also write a pytest file that holds the twin to R's numbers.", ".py")
@click.option(
    "--check",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="EXECUTE this Python port too, and hold it to R's results.",
)
@click.option(
    "--folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder that the script expects to run in. [default: its own]",
)
@click.option("--timeout", type=float, help="Seconds that R may take. [default: 600]")
@click.option("--encoding", help="Of the script, such as cp1252. [default: UTF-8]")
@output_options
def command(script: Path, **options: Any) -> None:
    """EXECUTE an R script, repeat its statistical calls in pydta, and compare the two.

    R works in a scratch copy of the script's folder and installs nothing, but this is no sandbox:
    run only a script that you trust. Exit status 1 if a call differs or nothing was checked, 2
    without R, and 3 if a line failed in R or some statistical call could not be checked.
    """
    import matplotlib

    from pydta.migration.run import migrate

    outputs = take(options, OUTPUT_NAMES)
    matplotlib.use("agg")
    click.echo(f"Executing {script} in R, in a scratch copy of its folder.", err=True)
    result = migrate(script, **given(options))
    announce(path for path in (options["python"], options["tests"]) if path and path.exists())
    emit(result, outputs)
    sys.exit(0 if result.passed else 3 if result.status == INCOMPLETE else 1)
