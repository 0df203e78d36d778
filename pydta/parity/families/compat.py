"""Results of `pydta.compat` have no cross-check of their own; say which fit has."""

from pydta.errors import InputError
from pydta.parity.checks import Plan


def accepts(fit: object) -> bool:
    return type(fit).__module__.startswith("pydta.compat.")


def plan(fit: object) -> Plan:
    native = getattr(fit, "native", None) is not None
    remedy = "its .native" if native else "a fit such as pydta.bivariate(studies, nagq=1)"
    raise InputError(
        f"crosscheck and to_r() take native fits, and this {type(fit).__name__} is from "
        f"pydta.compat, whose calls are R's own. Run the same call in R, or use {remedy}."
    )
