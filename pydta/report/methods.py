"""The methods paragraph of a result."""

from typing import Protocol

from pydta._version import __version__

SOFTWARE = f"The analysis used pydta {__version__}."
ADJUSTED_LIMITS = (
    "likelihood-ratio limits, whose critical value allows for the number of studies as Student's t "
    "does in the normal linear model"
)
ADJUSTED_SOURCE = (
    "Profile intervals are an established method (Hardy and Thompson 1996); the adjustment is "
    "pydta's own, and rests on simulation."
)


class _Describing(Protocol):
    def methods(self) -> str: ...


class _Described(Protocol):
    def views(self) -> _Describing: ...


def paragraph(*sentences: str) -> str:
    """A methods paragraph, which ends with the software."""
    return " ".join(filter(None, [*sentences, SOFTWARE]))


def interval_meaning(ci: str) -> str:
    """Ends a sentence that has named the intervals. A reader cannot look up pydta's own."""
    return f": {ADJUSTED_LIMITS}. {ADJUSTED_SOURCE}" if ci == "adjusted" else "."


def methods(fit: _Described) -> str:
    """What was fitted and how, for a manuscript.

    >>> import pydta
    >>> methods(pydta.bivariate(pydta.example("pet"))).startswith("We pooled 43 studies")
    True
    """
    return fit.views().methods()
