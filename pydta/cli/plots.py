"""Saving the plots of any result, for `--plots`."""

import statistics
from collections.abc import Mapping, Sequence
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any

import click
from matplotlib.pyplot import close

from pydta.document.percent import drawing_percentages
from pydta.errors import InputError, PydtaError, check_choice
from pydta.files import write_together
from pydta.models.export import check_not_source
from pydta.plots.style import figure_of, rendered

_RECORD = ".pydta-files"
_MAIN = ("forest", "sroc")


def plot_names(result: Any) -> list[str]:
    """The plots that need no argument, as the command line spells them."""
    methods = (name for name in dir(type(result.plot)) if not name.startswith("_"))
    return [name.replace("_", "-") for name in methods if _needs_nothing(result.plot, name)]


def chosen_plots(result: object, asked: Sequence[str]) -> dict[str, bool]:
    """Each plot to save, and whether it was asked for by name."""
    known, asked = plot_names(result), [name.lower() for name in asked]
    for name in asked:
        check_choice("--plot", name, [*known, "all"])
    if asked and "all" not in asked:
        return dict.fromkeys(asked, True)
    main = set(_MAIN) <= set(known) and not asked
    return dict.fromkeys(_MAIN if main else known, False)


def save_plots(
    result: Any, folder: Path, names: Mapping[str, bool], formats: Sequence[str], **shown: Any
) -> list[Path]:
    """A plot that the data do not define is an error only if it was asked for by name."""
    try:
        folder.expanduser().mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    if "prevalence" in shown:
        shown["prevalence"] = statistics.median_low(shown["prevalence"])
    folder, writers = folder.expanduser(), {}
    for name, required in names.items():
        targets = [folder / f"{name}.{kind}" for kind in dict.fromkeys(formats)]
        check_not_source(targets, *result.provenance.sources)
        draw = getattr(result.plot, name.replace("-", "_"))
        # The cumulative plot's `by` is the order of the studies, not their subgroups.
        taken = signature(draw).parameters.keys() - ({"by"} if name == "cumulative" else set())
        try:
            with drawing_percentages(bool(shown.get("percent"))):
                plot = draw(**{option: shown[option] for option in shown.keys() & taken})
        except PydtaError as error:
            if required:
                raise
            click.echo(f"No {name} plot. {error}", err=True)
            continue
        for target in targets:
            writers[target] = partial(Path.write_bytes, data=rendered(plot, target.suffix[1:]))
        close(figure_of(plot))
    return write_together(writers, folder / _RECORD, whole_set=False)


def _needs_nothing(plots: object, name: str) -> bool:
    method = getattr(plots, name)
    return callable(method) and all(
        each.default is not each.empty or each.kind == each.VAR_KEYWORD
        for each in signature(method).parameters.values()
    )
