"""The output options that commands share."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import click

from pydta.cli.options import choice, group, output_file, repeatable
from pydta.errors import InputError

_FORMATS = ("png", "tiff", "svg", "pdf")
output_options = group(
    click.option("--json", "as_json", is_flag=True, help="Print JSON, not text."),
    output_file("--report", "Also write a report: one page, or Word.", ".html", ".htm", ".docx"),
    output_file("--tables", "Also write the tables: a workbook, or CSV files.", ".xlsx", ".csv"),
)
save_option = output_file("--save", "Also save the fit, for pydta.load or crosscheck.", ".pydta")
plot_options = group(
    click.option(
        "--plots",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="DIR",
        help="Also save the main plots here.",
    ),
    repeatable("--plot", "NAME", "Save this plot instead, or all. Repeatable.", "plot_names"),
    choice("--format", _FORMATS, "Of the plots. Repeatable. Default: png.", multiple=True),
)
fit_output_options = group(
    output_options,
    plot_options,
    save_option,
    click.option("--percent", is_flag=True, help="Print accuracy as percentages."),
)
OUTPUT_NAMES = ("as_json", "report", "tables")
PLOT_NAMES = ("plots", "plot_names", "format")
FIT_OUTPUT_NAMES = (*OUTPUT_NAMES, *PLOT_NAMES, "save", "percent")


def emit(fit: Any, outputs: Mapping[str, Any], rows: bool = False, **shown: Any) -> None:
    """Write the files that `outputs` name, and print the result.

    `shown` are options of its report, such as `prevalence`; its tables and plots take them too.
    """
    outputs = {**dict.fromkeys(FIT_OUTPUT_NAMES), **outputs}
    report, tables, plots, save = (outputs[name] for name in ("report", "tables", "plots", "save"))
    percent = bool(outputs["percent"])
    for name, option in (("plot_names", "--plot"), ("format", "--format")):
        if outputs[name] and not plots:
            raise InputError(f"{option} applies only with --plots DIR.")
    if tables or report or plots:
        import matplotlib

        from pydta.cli.plots import chosen_plots, save_plots
        from pydta.models.export import check_not_source, export

        matplotlib.use("agg")
        check_not_source([report] if report else [], *fit.provenance.sources)
        names = chosen_plots(fit, outputs["plot_names"]) if plots else {}
        if tables:
            announce(export(fit, tables, shown.get("prevalence", ())))
        if report:
            announce([fit.report(report, percent=percent, **shown)])
        if plots:
            formats = outputs["format"] or ("png",)
            announce(save_plots(fit, plots, names, formats, percent=percent, **shown))
    if save:
        announce([fit.save(save, rows=True) if rows else fit.save(save)])
    if outputs["as_json"]:
        click.echo(json.dumps(fit.to_dict(), indent=2, allow_nan=False))
    else:
        click.echo(str(fit.summary(percent=percent)))


def announce(written: Iterable[Path]) -> None:
    for path in written:
        click.echo(f"Wrote {path}", err=True)
