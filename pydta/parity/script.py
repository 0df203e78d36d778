"""A standalone R script that repeats the R side of a cross-check."""

import math
from collections.abc import Mapping
from typing import Any

from pydta._version import __version__
from pydta.models.result import Result
from pydta.parity.calls import RCall, portable
from pydta.parity.dispatch import plan_for

_RUNNER = """\
results <- list()
attempt <- function(name, packages, value) {
  cat("\\n==", name, "\\n")
  tryCatch({
    for (package in packages) loadNamespace(package)
    set.seed(1)
    results[[name]] <<- value
    print(cbind(value = unlist(value)), digits = 10)
  }, error = function(e) cat("Not run:", conditionMessage(e), "\\n"))
}
"""


def r_script(fit: Result) -> str:
    """R code, with the data in it, that fits this model with every oracle. Needs no R to make.

    Run it with `Rscript`, or `source` it and look at the list `results`.
    """
    return script_of(plan_for(fit).calls)


def script_of(calls: Mapping[str, RCall]) -> str:
    files = dict.fromkeys(file for call in calls.values() for file in call.files)
    inputs: dict[str, str] = {}
    lines = []
    for name, call in calls.items():
        arguments = []
        for key, value in {**call.args, **call.hints}.items():
            text = literal(portable(value))
            if len(text) > 40:
                text = inputs.setdefault(text, f"input{len(inputs) + 1}")
            arguments.append(f"{key} = {text}")
        lines.append(
            f"attempt({literal(name)}, {literal(call.packages)}, "
            f"{call.function}({', '.join(arguments)}))"
        )
    parts = [
        f"# The R side of a cross-check by pydta {__version__}. It needs R alone.\n",
        *(file.read_text(encoding="utf-8") for file in files),
        *(f"{name} <- {text}\n" for text, name in inputs.items()),
        _RUNNER,
        *lines,
    ]
    return "\n".join(parts) + "\n"


def literal(value: Any) -> str:
    """R source for the output of `portable`. Text is escaped, so it stays text."""
    if value is None:
        return "NULL"
    if isinstance(value, dict):
        function, items = (value["$call"], value["args"]) if "$call" in value else ("list", value)
        pairs = [
            f"{literal(key)} = {literal(item)}" if key else literal(item)
            for key, item in items.items()
        ]
        return f"{function}({_join(pairs)})"
    if isinstance(value, list):
        if any(isinstance(item, list | dict) for item in value):
            return f"list({_join([literal(item) for item in value])})"
        return f"c({_join(['NA' if item is None else literal(item) for item in value])})"
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, str):
        safe = (c if " " <= c <= "~" and c not in '"\\' else f"\\U{{{ord(c):x}}}" for c in value)
        return f'"{"".join(safe)}"'
    return repr(value) if math.isfinite(value) else "Inf" if value > 0 else "-Inf"


def _join(items: list[str]) -> str:
    # R's console cuts lines at 4,095 bytes.
    lines = [""]
    for item in items:
        if lines[-1] and len(lines[-1]) + len(item) > 88:
            lines.append("")
        lines[-1] += f"{item}, "
    return "\n  ".join(line.rstrip() for line in lines).removesuffix(",")
