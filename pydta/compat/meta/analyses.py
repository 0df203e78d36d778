"""meta's `metaprop`, `metabin` and `metagen`."""

from collections.abc import Callable
from dataclasses import asdict, fields
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pydta.compat.arguments import matched, r_arguments
from pydta.compat.meta.effect_sizes import to_scale
from pydta.compat.meta.effects import (
    LOGARITHMS,
    PROPORTIONS,
    RATIOS,
    Effects,
    Options,
    Rows,
    effects_of,
    read,
)
from pydta.compat.meta.pooling import PREDICTION, Values, pool, subgroup_values, tau_limits
from pydta.compat.meta.result import Meta
from pydta.errors import InputError, check_choice, check_fraction
from pydta.measures.estimate import critical_value
from pydta.measures.proportion import proportion_interval
from pydta.models.classical.meta_regression import ESTIMATORS

OLDER = {
    "comb_fixed": "common",
    "fixed": "common",
    "comb_random": "random",
    "byvar": "subgroup",
    "adhoc_hakn": "adhoc_hakn_ci",
}
_COSMETIC = (
    "backtransf bylab byseparator col_* complab control detail_tau digits* keepdata keeprma "
    "label_* outclab overall overall_hetstat print_* pscale sep_subgroup subgroup_name "
    "test_subgroup text_* title warn warn_deprecated"
)
_INTERVALS = {"CP": "clopper-pearson", "WS": "wilson", "AC": "agresti-coull", "SA": "wald"}
_arguments = r_arguments(_COSMETIC, OLDER, ["methodci"])


@_arguments
def metaprop(
    event: ArrayLike,
    n: ArrayLike,
    studlab: ArrayLike | None = None,
    data: object = None,
    subset: ArrayLike | None = None,
    exclude: object = None,
    *,
    method: str | None = None,
    sm: str = "PLOGIT",
    incr: float = 0.5,
    method_incr: str = "only0",
    addincr: bool = False,
    allincr: bool = False,
    method_ci: str = "CP",
    method_tau: str | None = None,
    method_tau_ci: str | None = None,
    method_random_ci: str = "classic",
    adhoc_hakn_ci: str = "",
    hakn: bool = False,
    method_predict: str = "V",
    method_bias: str | None = None,
    subgroup: ArrayLike | None = None,
    tau_common: bool = False,
    tau_preset: float | None = None,
    level: float = 0.95,
    level_ma: float = 0.95,
    level_predict: float = 0.95,
    level_hetstat: float = 0.95,
    level_comb: float | None = None,
    common: bool = True,
    random: bool = True,
    prediction: bool = False,
) -> Meta:
    """Pool proportions (`meta::metaprop`).

    `event`, `n`, `studlab`, `subset` and `subgroup` are vectors, or columns of `data`, or
    arithmetic on them. `method` is by default "GLMM", the binomial model on 7 quadrature nodes,
    for "PLOGIT", and "Inverse" for "PLN", "PRAW", "PAS" and "PFT". `method_ci` is each study's
    interval: "CP", "WS", "AC", "SA" or "NAsm".

    >>> import pydta
    >>> metaprop("TP", "TP + FN", data=pydta.example("pet")).k
    43
    """
    again = partial(metaprop, **locals())
    sm = matched("sm", sm, PROPORTIONS)
    methods = ("GLMM", "Inverse") if sm == "PLOGIT" else ("Inverse",)
    method = matched(f"For {sm}, method", method or methods[0], methods)
    method_ci = matched("method_ci", method_ci, [*_INTERVALS, "NAsm"])
    call = dict(locals())
    return _analyse(read({"event": event, "n": n}, call), _options(call), again)


@r_arguments(_COSMETIC, OLDER, ["addincr", "allincr"])
def metabin(
    event_e: ArrayLike,
    n_e: ArrayLike,
    event_c: ArrayLike,
    n_c: ArrayLike,
    studlab: ArrayLike | None = None,
    data: object = None,
    subset: ArrayLike | None = None,
    exclude: object = None,
    *,
    sm: str = "RR",
    method: str | None = None,
    incr: float = 0.5,
    method_incr: str = "only0",
    allstudies: bool = False,
    MH_exact: bool = False,
    Q_Cochrane: bool = True,
    method_tau: str = "REML",
    method_tau_ci: str | None = None,
    method_random_ci: str = "classic",
    adhoc_hakn_ci: str = "",
    hakn: bool = False,
    method_predict: str = "V",
    method_bias: str | None = None,
    subgroup: ArrayLike | None = None,
    tau_common: bool = False,
    tau_preset: float | None = None,
    level: float = 0.95,
    level_ma: float = 0.95,
    level_predict: float = 0.95,
    level_hetstat: float = 0.95,
    level_comb: float | None = None,
    common: bool = True,
    random: bool = True,
    prediction: bool = False,
) -> Meta:
    """Pool ratios as logarithms (`meta::metabin`), from TP, TP + FN, FP and FP + TN.

    `sm` is "RR", which for these counts is the positive likelihood ratio, "OR" or "DOR". The common
    effect is by "MH", on corrected counts unless `MH_exact`, or "Inverse". With "MH" and "DL", Q is
    taken about the Mantel-Haenszel estimate unless `Q_Cochrane` is off.

    >>> import pydta
    >>> metabin("TP", "TP + FN", "FP", "FP + TN", data=pydta.example("pet"), sm="DOR").df_Q
    42
    """
    again = partial(metabin, **locals())
    sm = matched("sm", sm, RATIOS)
    method = matched("method", method or ("Inverse" if tau_common else "MH"), ("MH", "Inverse"))
    call = dict(locals())
    counts = {"event_e": event_e, "n_e": n_e, "event_c": event_c, "n_c": n_c}
    return _analyse(read(counts, call), _options(call), again)


@_arguments
def metagen(
    TE: ArrayLike,
    seTE: ArrayLike,
    studlab: ArrayLike | None = None,
    data: object = None,
    subset: ArrayLike | None = None,
    exclude: object = None,
    *,
    sm: str = "",
    method_tau: str = "REML",
    method_tau_ci: str | None = None,
    method_random_ci: str = "classic",
    adhoc_hakn_ci: str = "",
    hakn: bool = False,
    method_predict: str = "V",
    method_bias: str | None = None,
    subgroup: ArrayLike | None = None,
    tau_common: bool = False,
    tau_preset: float | None = None,
    level: float = 0.95,
    level_ma: float = 0.95,
    level_predict: float = 0.95,
    level_hetstat: float = 0.95,
    level_comb: float | None = None,
    common: bool = True,
    random: bool = True,
    prediction: bool = False,
) -> Meta:
    """Pool any estimates by inverse variance (`meta::metagen`). `sm` names their scale.

    >>> metagen([0.0, 1.0], [0.5, 0.5]).TE_common
    0.5
    """
    again = partial(metagen, **locals())
    sm = next((name for name in (*PROPORTIONS, *LOGARITHMS) if name == str(sm).upper()), sm)
    if sm in ("PFT", "ZCOR", "IRLN", "IRS", "IRFT", "MLN", "VE"):
        raise InputError(f'metagen cannot turn sm={sm!r} back. Use sm="" to stay on its scale.')
    call = dict(locals())
    return _analyse(read({"TE": TE, "seTE": seTE}, call), _options(call), again)


def _options(call: dict[str, Any]) -> Options:
    if call["level_comb"] is not None:
        call["level_ma"] = call["level_hetstat"] = call["level_comb"]
    for name in ("level", "level_ma", "level_predict", "level_hetstat"):
        check_fraction(name, call[name])
    if not isinstance(incr := call.get("incr", 0.5), Real) or not 0 < float(incr) < np.inf:
        raise InputError(f"incr must be a positive number; got {incr!r}.")
    preset, method = call["tau_preset"], call.setdefault("method", "Inverse")
    if preset is not None and not (isinstance(preset, Real) and 0 <= float(preset) < np.inf):
        raise InputError(f"tau_preset must be a number, zero or more; got {preset!r}.")
    if call["hakn"]:
        call["method_random_ci"] = "HK"
    if call.get("addincr") or call.get("allincr"):
        call["method_incr"] = "all" if call["addincr"] else "if0all"
    estimators = ("ML",) if method == "GLMM" else ESTIMATORS
    tau = matched(f"For {method}, method_tau", call["method_tau"] or estimators[0], estimators)
    is_exact = method == "GLMM"
    if is_exact and (call["tau_common"] or preset is not None or call["adhoc_hakn_ci"]):
        raise InputError('tau_common, tau_preset and adhoc_hakn_ci need method="Inverse".')
    if is_exact or preset is not None or (method == "MH" and tau == "DL" and call["Q_Cochrane"]):
        call["method_tau_ci"] = ""
    elif call["method_tau_ci"] is None:
        call["method_tau_ci"] = "J" if tau == "DL" else "QP"
    check_choice("method_tau_ci", call["method_tau_ci"], ("QP", "J", "BJ", ""))
    check_choice("adhoc_hakn_ci", call["adhoc_hakn_ci"], ("", "se"))
    choices = {"method_incr": ("only0", "if0all", "all"), "method_random_ci": ("classic", "HK")}
    for name, allowed in (*choices.items(), ("method_predict", tuple(PREDICTION))):
        call[name] = matched(name, call.get(name, allowed[0]), allowed)
    call["method_tau"] = tau
    return Options(**{f.name: call[f.name] for f in fields(Options) if f.name in call})


def _analyse(rows: Rows, options: Options, again: Callable[..., Meta]) -> Meta:
    effects, (pooled, notes) = effects_of(rows, options), pool(rows, options)
    settings = {name: value for name, value in asdict(options).items() if value is not None}
    for name in ("incr", "method_incr") if "TE" in rows.values else ():
        del settings[name]
    if "event" not in rows.values:
        del settings["method_ci"]
    if "event_e" not in rows.values:
        del settings["allstudies"], settings["MH_exact"]
    del settings["Q_Cochrane"]
    if pooled["k"] < 3:
        settings["method_tau_ci"] = ""
    values = settings | pooled | {"studlab": tuple(rows.labels), **rows.values}
    values |= _own(rows, effects, options) | tau_limits(effects, options)
    if ".subgroup" in rows.frame:
        by_level, more = subgroup_values(rows, options)
        values, notes = values | by_level, tuple(dict.fromkeys(notes + more))
    values |= {
        name.replace("_common", "_fixed"): value
        for name, value in values.items()
        if "_common" in name and name != "tau_common"
    }
    return Meta("Meta-analysis", values, notes=notes, rows=rows, options=options, again=again)


def _own(rows: Rows, effects: Effects, options: Options) -> Values:
    """Each study's estimate and limits."""
    y, se = effects.y, np.sqrt(effects.v)
    limits = y + np.array([[-1], [1]]) * critical_value(options.level) * se
    if options.method_ci != "NAsm":
        x, n = rows.values.values()
        ends = proportion_interval(x, n, options.level, _INTERVALS[options.method_ci])
        limits = np.array([to_scale(end, n, PROPORTIONS[options.sm]) for end in ends])
    if "event_e" in rows.values and options.sm != "RR":
        se = np.where(np.isnan(y) & np.isfinite(rows.tables).all(axis=1), np.inf, se)
    return {"TE": y, "seTE": se, "lower": limits[0], "upper": limits[1]}
