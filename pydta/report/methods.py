"""The methods paragraph of a result."""

from typing import Protocol


class _Describing(Protocol):
    def methods(self) -> str: ...


class _Described(Protocol):
    def views(self) -> _Describing: ...


def methods(fit: _Described) -> str:
    """What was fitted and how, for a manuscript.

    >>> import pydta
    >>> methods(pydta.bivariate(pydta.example("pet"))).startswith("We pooled 43 studies")
    True
    """
    return fit.views().methods()
