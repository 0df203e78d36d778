"""`pydta inspect`: how a file is read, before any model is fitted."""

import json
import shutil
from pathlib import Path

import click
import numpy as np

from pydta.cli.input import INPUT_NAMES, count_options, input_path, studies_options, take_count
from pydta.cli.options import OptionValues, given, output_file, repeatable, take
from pydta.cli.output import announce
from pydta.data import subjects
from pydta.data.account import Account
from pydta.data.read import read
from pydta.data.studies import pooling_notes
from pydta.document.blocks import Document, Section, notes_section
from pydta.document.plain import plain
from pydta.document.text import Summary
from pydta.errors import InputError, NoCountsError
from pydta.models.result import FORMAT_VERSION
from pydta.models.staging.data import read_staging
from pydta.report.account import account_blocks


@click.command("inspect")
@studies_options
@click.option("--study", metavar="COL", help="The column that names the study.")
@click.option("--truth", metavar="COL", help="For participants or cells: the true status.")
@click.option("--result", metavar="COL", help="For participants or cells: the test's result.")
@repeatable("--marker", "COL", "For participants: a marker. Repeatable.", "markers")
@count_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON, not text.")
@output_file("--plan", "Also write the first draft of a review's plan.", ".toml")
def command(as_json: bool, plan: Path | None, markers: tuple[str, ...], **options: object) -> None:
    """Say what each column of FILE is taken for, and what becomes of each row.

    Try: pydta inspect --example coeliac
    """
    count, reading = take_count(options), take(options, INPUT_NAMES)
    path, roles = input_path(reading.pop("file"), example := reading.pop("example")), given(options)
    if plan is not None:
        announce(_draft(path, example is not None, roles, reading, plan))
    if markers or "truth" in roles:
        account, notes = _of_participants(path, roles, markers, count, reading)
    else:
        account, notes = _of_tables(path, roles, count, reading)
    if as_json:
        content = {"format_version": FORMAT_VERSION, **account.to_dict(), "notes": notes}
        click.echo(json.dumps(plain(content), indent=2, allow_nan=False))
        return
    notes = [note for note in notes if note not in account.remarks]
    sections = [Section("", account_blocks(account)), *notes_section(notes)]
    click.echo(str(Summary.of(Document("Account of the data", sections))))


def _draft(
    path: Path, is_example: bool, roles: dict[str, str], reading: OptionValues, plan: Path
) -> list[Path]:
    """An example is copied beside its plan, so that the two can be moved together."""
    from pydta.models.reviews.draft import write_draft

    if roles.keys() - {"study"}:
        raise InputError("A plan is for 2x2 tables, so --truth and --result do not apply.")
    reading = reading | {"columns": reading["columns"] | roles}
    studies, data = read(path, **reading), plan.expanduser().with_name(path.name)
    copied = is_example and not data.exists()
    if is_example and not copied and data.read_bytes() != path.read_bytes():
        raise InputError(f"{data} exists, and is not the example. Write the plan elsewhere.")
    written = [write_draft(studies, data if is_example else path, reading, plan)]
    return [*written, Path(shutil.copyfile(path, data))] if copied else written


def _of_tables(
    path: Path, roles: dict[str, str], count: str | bool | None, reading: OptionValues
) -> tuple[Account, list[str]]:
    """2x2 tables; or, where no columns hold their counts, the cells of larger ones."""
    try:
        columns = reading["columns"] | {role: roles[role] for role in roles.keys() & {"study"}}
        studies = read(path, **reading | {"columns": columns})
    except NoCountsError as error:
        try:
            tables = read_staging(path, count=count, **roles, **reading)  # type: ignore[arg-type]
        except InputError:
            raise InputError(
                f"{error} For one row a participant, name --truth with --result or --marker."
            ) from error
        return tables.account, list(tables.notes)
    try:
        pooled = pooling_notes(studies)
    except InputError as error:
        pooled = (f"One model cannot pool all of these rows. {error}",)
    return studies.account, [*studies.account.cautions(), *pooled]


def _of_participants(
    path: Path,
    roles: dict[str, str],
    markers: tuple[str, ...],
    count: str | bool | None,
    reading: dict[str, object],
) -> tuple[Account, list[str]]:
    numbered = {"marker" + " " * place: name for place, name in enumerate(markers)}
    table, names = subjects.subject_table(
        path, {"truth": "truth", **roles, **numbered}, count, **reading
    )
    absent = {
        name: np.isnan(subjects.marker_values(table, name)[0])
        if role in numbered
        else subjects.category_values(table, name)[0].isna().to_numpy()
        for role, name in names.items()
    }
    return table.without(subjects.lacking(absent)).account, list(table.notes)
