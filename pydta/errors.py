"""The errors pydta raises, and checks for options that every model shares."""

from collections.abc import Collection
from numbers import Integral, Real


class PydtaError(Exception):
    """Base of every error that pydta raises on purpose."""


class InputError(PydtaError, ValueError):
    """The data or an option cannot be used; the message says what to change."""


class NoCountsError(InputError):
    """No columns of the table hold the counts of 2x2 tables."""


class FitError(PydtaError, ValueError):
    """The data are valid, but do not define this model or quantity."""


class NotOfThisFitError(InputError, FitError, AttributeError):
    """An attribute that other fits of this class have. `hasattr` and `inspect` pass over it."""


class RUnavailableError(PydtaError):
    """R, rpy2 or a required R package is missing."""


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_fraction(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must be a number between 0 and 1 (0.95, not 95); got {value!r}.")


def check_whole(name: str, value: object, least: int, most: int) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise InputError(f"{name} must be a whole number from {least} to {most:,}; got {value!r}.")
