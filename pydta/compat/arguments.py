"""R's ways of naming arguments: with dots, by older names, and by the start of a choice."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import wraps
from keyword import iskeyword
from typing import Any, TypeVar, cast

from pydta.data.names import listing
from pydta.errors import InputError, check_choice
from pydta.models.calls import Call, as_kept, made_by
from pydta.models.result import Result

F = TypeVar("F", bound=Callable[..., Any])

# The parameters of R's base graphics that say nothing of what is drawn.
GRAPHICAL = "adj ann asp axes bg bty cex cex_* col col_* family fg font font_* frame_plot las lty"
GRAPHICAL += " lwd mgp pch sub tck tcl xaxs xaxt xpd yaxs yaxt"


class UnknownArgumentError(InputError):
    """A function was given an argument, `name`, that it does not take."""

    name = ""


def python_name(name: str) -> str:
    """`method.tau` is `method_tau`, and `lambda` is `lambda_`."""
    return f"{name}_" if iskeyword(name) else name.replace(".", "_")


def r_arguments(
    cosmetic: str = "", older: Mapping[str, str] = {}, unread: Collection[str] = ()
) -> Callable[[F], F]:
    """Lets a function take R's spellings, and refuses by name an argument that it lacks.

    `cosmetic` has patterns, apart by spaces, for arguments that change no number; they are dropped
    unless the function names them. `older` maps former names to today's. `unread` are names that
    R passes over though they look as if they change a number, so the result's notes say so.
    """

    def decorate(function: F) -> F:
        known = inspect.signature(function).parameters
        is_open = any(p.kind is p.VAR_KEYWORD for p in known.values())

        @wraps(function)
        def call(*args: object, **given: object) -> Any:
            options, notes = dict[str, Any](), []
            for spelling, value in given.items():
                name = python_name(spelling)
                name = older.get(name, name)
                if name in options:
                    raise InputError(f"{name} is given twice, under two names. Remove one.")
                if name in unread:
                    notes.append(f"{spelling} has no effect, here or in R.")
                elif name not in known and any(fnmatchcase(name, p) for p in cosmetic.split()):
                    continue
                elif name in known or is_open:
                    options[name] = value
                else:
                    error = UnknownArgumentError(
                        f"{function.__name__.strip('_')} does not support the argument "
                        f"{spelling!r}. It takes {listing(known, 60)}."
                    )
                    error.name = spelling
                    raise error
            result = function(*args, **options)
            if notes:
                result = replace(result, notes=(*result.notes, *notes))
            if not isinstance(result, Result):
                return result
            # A copy, since a function may hand back one of its arguments.
            return made_by(copy(result), _call_of(function, known, args, options))

        return cast(F, call)

    return decorate


def _call_of(
    function: Callable[..., Any],
    parameters: Mapping[str, inspect.Parameter],
    args: Sequence[object],
    options: Mapping[str, object],
) -> Call:
    """As it is written after `from pydta.compat import ...`."""
    package = function.__module__.split(".")[2].partition("_")[0]
    if not any(each.kind is each.VAR_POSITIONAL for each in parameters.values()):
        args, options = (), {**dict(zip(parameters, args, strict=False)), **options}
    kept = {name: as_kept(value) for name, value in options.items()}
    return Call(f"{package}.{function.__name__}", tuple(args), kept)


def matched(name: str, value: Any, choices: Collection[str]) -> str:
    """The choice that `value` is, or that it alone begins, in any letter case."""
    text = value.casefold() if isinstance(value, str) else "?"
    found = [choice for choice in choices if choice.casefold() == text]
    found = found or [choice for choice in choices if choice.casefold().startswith(text)]
    check_choice(name, choice := found[0] if len(found) == 1 else value, choices)
    return choice
