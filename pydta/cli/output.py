"""The output options that every subcommand shares."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from pydta.models.result import Result


def _html_path(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
    # Checked here too, so that a long job is not run first.
    if path is not None and path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter(f"{path} must end in .html.")
    return path


def output_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add `--json` and `--report`, passed on as `as_json` and `report`."""
    command = click.option(
        "--report",
        type=click.Path(dir_okay=False, path_type=Path),
        callback=_html_path,
        metavar="FILE.html",
        help="Also write a self-contained HTML report.",
    )(command)
    return click.option("--json", "as_json", is_flag=True, help="Print JSON, not text.")(command)


def emit(result: Result, as_json: bool, report: Path | None) -> None:
    if report is not None:
        result.report(report)
    text = json.dumps(result.to_dict(), indent=2, allow_nan=False) if as_json else result.summary()
    click.echo(str(text))
