"""`pydta crosscheck`: one analysis against live R, or against published figures."""

import re
import sys
from pathlib import Path
from typing import Any

import click

from pydta.cli.input import INPUT_NAMES, load_studies, studies_options
from pydta.cli.model import fit_model, model_options
from pydta.cli.options import OptionValues, flag, given, output_file, take
from pydta.cli.output import OUTPUT_NAMES, emit, output_options, save_option
from pydta.data.reading import READING_OPTIONS
from pydta.errors import InputError
from pydta.files import write_text
from pydta.parity.session import TIME_LIMIT, RSession

_WITH_POINT = re.compile(r"(?:\d*\.\d+|\d+)(?:\s*%)?")
_WITH_COMMA = re.compile(r"\d+(?:,\d+)?(?:\s*%)?")
_LEVEL = re.compile(r"\d+\s*%[\s-]*(?:CI|CrI|confidence|credible)", re.IGNORECASE)
_PUBLISHED_HELP = 'A published {}, as printed: 0.71, "71%" or "0.71 (0.63 to 0.79)".'


def _figures(ctx: click.Context, param: click.Parameter, text: str | None) -> list[str] | None:
    if text is None:
        return None
    text = _LEVEL.sub("", text).replace("·", ".")
    found = _WITH_COMMA.findall(text)
    # A comma parts the limits in "0.69 (0.55,0.80)" and in "69% (55,80)".
    if "." in text or len(found) == 2:
        found = _WITH_POINT.findall(text)
    # "71% (63 to 79)" has one sign for all three.
    return [figure.rstrip("% ") + "%" * any("%" in each for each in found) for figure in found]


@click.command("crosscheck")
@studies_options
@model_options
@click.option("--oracle", multiple=True, metavar="NAME", help="Only this oracle. Repeatable.")
@click.option("--timeout", default=float(TIME_LIMIT), show_default=True, help="Seconds an oracle.")
@output_file("--script", "Also write the R script that repeats the R side.", ".R")
@click.option("--data", type=Path, metavar="FILE", help="The rows that a saved fit was without.")
@save_option
@click.option("--sensitivity", callback=_figures, help=_PUBLISHED_HELP.format("sensitivity"))
@click.option("--specificity", callback=_figures, help=_PUBLISHED_HELP.format("specificity"))
@output_options
def command(**options: Any) -> None:
    """Fit a model to FILE in pydta and in live R, and explain any difference.

    If FILE is a saved fit, FILE.pydta, its stored numbers are checked and nothing is refitted.
    If it is a plan, FILE.toml, the whole review is run and checked.

    With --sensitivity or --specificity, say instead which method reproduces those published
    figures; that needs no R. Exit status 1 if the check fails, 2 without R, and 3 if it is
    incomplete: nothing fails, but no R package confirms the fit or too little was compared.
    """
    outputs = take(options, OUTPUT_NAMES)
    figures = take(options, ("sensitivity", "specificity"))
    if any(value is not None for value in figures.values()):
        result = _published(load_studies(**take(options, INPUT_NAMES)), figures, given(options))
        emit(result, outputs)
        sys.exit(0 if result.passed else 1)
    result = _live(**options)
    emit(result, outputs)
    sys.exit(0 if result.passed else 3 if result.status == "incomplete" else 1)


def _live(oracle: tuple[str, ...], timeout: float, script: Path | None, **options: Any) -> Any:
    from pydta.models.reviews.plan import is_plan
    from pydta.models.reviews.review import review
    from pydta.models.storage.saving import load
    from pydta.parity.crosscheck import crosscheck

    if saved := is_plan(options["file"]):
        for name in given(options).keys() - {"file", "save"}:
            raise InputError(f"{flag(name)} does not apply to a plan. Put the choice in the plan.")
        fit: Any = review(options["file"])
        if options["save"]:
            fit.save(options["save"])
    elif saved := options["file"] and options["file"].suffix.lower() == ".pydta":
        for name in given(options).keys() - {"file", "data", *READING_OPTIONS}:
            raise InputError(f"{flag(name)} does not apply to a saved fit.")
        fit = load(options["file"], options["data"], **take(options, READING_OPTIONS))
    elif options.pop("data"):
        raise InputError("--data applies only to a saved fit, FILE.pydta.")
    else:
        studies, save = load_studies(**take(options, INPUT_NAMES)), options.pop("save")
    with RSession() as session:
        if not saved:
            fit = fit_model(studies, **options)
            if save:
                fit.save(save)
        result = crosscheck(fit, oracles=oracle, timeout=timeout, session=session)
    if script is not None:
        write_text(script, result.script)
    return result


def _published(studies: object, figures: OptionValues, options: OptionValues) -> Any:
    from pydta.parity.published import check_published

    for name in sorted(options.keys() - {"level", "pool"}):
        raise InputError(
            f"{flag(name)} does not apply to published figures: every known method is tried."
        )
    return check_published(studies, **figures, **options)
