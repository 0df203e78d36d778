"""The t-alpha transform as R's link object."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from pydta.engine.links import Link, t_alpha
from pydta.errors import InputError


@dataclass(frozen=True)
class GlmLink:
    """`mu_eta` is the derivative of `linkinv`."""

    linkfun: Callable[[object], Any]
    linkinv: Callable[[object], Any]
    mu_eta: Callable[[object], Any]
    valideta: Callable[[Any], bool]
    name: str = "talpha"


def talpha(
    alpha: float,
    verbose: bool = False,
    splineinv: bool = True,
    eps: float = 2 * 2.0**-52,
    maxit: int = 100,
) -> GlmLink:
    """The link alpha log p - (2 - alpha) log(1 - p); alpha = 1 is the logit.

    The inverse is always solved to full precision, so the other arguments change nothing.

    >>> float(talpha(1).linkinv(0))
    0.5
    """
    link = checked_link("alpha", alpha)

    def mu_eta(eta: object) -> Any:
        eta = np.asarray(eta, dtype=float)
        return link.inverse(eta) * link.hazards(eta)[0]

    return GlmLink(
        lambda p: link.forward(np.asarray(p, dtype=float)),
        lambda eta: link.inverse(np.asarray(eta, dtype=float)),
        mu_eta,
        lambda eta: not np.isnan(eta).any(),
    )


def checked_link(name: str, alpha: object) -> Link:
    if not isinstance(alpha, Real) or not 0 <= float(alpha) <= 2:
        raise InputError(f"{name} must be a number from 0 to 2; got {alpha!r}.")
    return t_alpha(float(alpha))
