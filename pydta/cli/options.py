"""Building blocks for the options of every command."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from pydta.errors import InputError

# What click passes to a command, by name.
OptionValues = dict[str, Any]
Command = Callable[..., Any]
Option = Callable[[Command], Command]


def group(*options: Option) -> Option:
    """Several options as one decorator, in the order of the help page."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def choice(name: str, values: Iterable[str], help: str | None = None, **more: Any) -> Option:
    kind = click.Choice(list(values), case_sensitive=False)
    return click.option(name, type=kind, help=help, **more)


def repeatable(name: str, metavar: str, help: str, *key: str, **more: Any) -> Option:
    return click.option(name, *key, multiple=True, metavar=metavar, help=help, **more)


def output_file(name: str, help: str, *suffixes: str) -> Option:
    """A file to write. Its suffix is checked at once, so that a long job is not run first."""

    def check(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
        if path is not None and path.suffix.lower() not in map(str.lower, suffixes):
            raise click.BadParameter(f"{path} must end in {' or '.join(suffixes)}.")
        return path

    kind, metavar = click.Path(dir_okay=False, path_type=Path), f"FILE{suffixes[0]}"
    return click.option(name, type=kind, callback=check, metavar=metavar, help=help)


def take(options: dict[str, object], names: Iterable[str]) -> OptionValues:
    """Remove these options, and return them."""
    return {name: options.pop(name) for name in names}


def given(options: OptionValues) -> OptionValues:
    """The options that the user typed. The others are left to the library's defaults."""
    source = click.get_current_context().get_parameter_source
    return {k: v for k, v in options.items() if source(k) != click.core.ParameterSource.DEFAULT}


def flag(name: str) -> str:
    """An option of the running command, as the user spells it."""
    return next(p.opts[0] for p in click.get_current_context().command.params if p.name == name)


def numbers_of(name: str, text: str) -> object:
    """One number, or several that colons part."""
    try:
        values = tuple(map(float, text.split(":")))
    except ValueError:
        raise InputError(f"{name} must be a number, such as 1.5; got {text!r}.") from None
    return values if len(values) > 1 else values[0]
