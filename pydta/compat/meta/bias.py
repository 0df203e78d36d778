"""meta's tests for asymmetry of the funnel plot."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr

from pydta.compat.arguments import matched, r_arguments
from pydta.compat.meta import asymmetry
from pydta.compat.meta.effects import effects_of
from pydta.compat.meta.result import Meta, require_meta
from pydta.compat.objects import RList
from pydta.data.names import CELLS
from pydta.errors import FitError, InputError, check_whole
from pydta.measures.estimate import estimates_frame, wald
from pydta.models.classical.deeks import DeeksTest, deeks

_TESTS = ("Egger", "Harbord", "Peters", "Deeks", "Begg")
_TOO_OFTEN = 'For diagnostic odds ratios this test rejects too often; use "Deeks".'
_OLDER = {"linreg": "Egger", "score": "Harbord", "rank": "Begg"}


class Metabias(RList):
    """`estimate` holds the slope, `bias`, and its standard error, `se.bias`."""

    def tidy(self) -> pd.DataFrame:
        lines = {"intercept": (self.intercept, self.se_intercept), "slope": tuple(self.estimate)}
        return estimates_frame({k: wald(b, se, 0.95, self.df) for k, (b, se) in lines.items()})


@r_arguments("plotit digits*", {"method": "method_bias"})
def metabias(x: Meta, method_bias: str | None = None, *, k_min: int = 10) -> RList:
    """Test by "Egger", "Harbord", "Peters", "Deeks" or "Begg" (`meta::metabias`).

    The default is Deeks' for "DOR", Harbord's for "OR", and otherwise Egger's.
    """
    require_meta(x, "metabias")
    check_whole("k_min", k_min, 3, 10**6)
    is_binary = "event_e" in x.rows.values
    default = {"DOR": "Deeks", "OR": "Harbord"}.get(x.sm if is_binary else "", "Egger")
    given = method_bias or x.options.method_bias or default
    name = matched("method_bias", _OLDER.get(given, given), _TESTS)
    if "subgroup" in x.keys():  # noqa: SIM118 (not a dict)
        raise InputError("meta tests no analysis with subgroups. Pool without subgroup first.")
    if name not in ("Egger", "Begg") and not (is_binary and (name == "Peters" or x.sm != "RR")):
        raise InputError(f'{name}\'s test needs the result of metabin(sm="OR") or sm="DOR".')
    native = deeks_test(x) if name == "Deeks" else None
    if x.k < k_min:
        raise FitError(f"There are {x.k} studies, and k_min is {k_min}. Lower it to run the test.")
    effects, notes = effects_of(x.rows, x.options), x.notes
    y, v = effects.y[effects.used], effects.v[effects.used]
    if name == "Begg":
        score, error = asymmetry.begg(y, v)
        found = {"statistic": score / error, "pval": float(2 * ndtr(-abs(score / error)))}
        found |= {"estimate": pd.Series({"ks": score, "se.ks": error})}
        return RList("Test of funnel plot asymmetry: Begg", found, notes=(*notes, _TOO_OFTEN))
    if native is not None:
        ends, notes = (native.intercept, native.slope), native.notes
        line = np.array([end.estimate for end in ends]), np.diag([end.se**2 for end in ends])
    elif name == "Egger":
        line = asymmetry.egger(y, v)
    else:
        tables = x.rows.tables[effects.used]
        if not (tables[:, :2].any(axis=1) & tables[:, 2:].any(axis=1)).all():
            raise FitError(f"{name}'s test cannot use a ratio of 0/0. Leave out allstudies.")
        sizes = tables[:, :2].sum(axis=1), tables.sum(axis=1)
        line = asymmetry.harbord(tables) if name == "Harbord" else asymmetry.peters(y, *sizes)
    if native is None and x.sm in ("OR", "DOR"):
        notes += (_TOO_OFTEN,)
    (intercept, slope), se = line[0].tolist(), np.sqrt(np.diag(line[1])).tolist()
    statistic = slope / se[1] if se[1] else np.nan
    p = float(2 * stdtr(x.k - 2, -abs(statistic)))
    values = {"statistic": statistic, "df": x.k - 2, "pval": p, "p_value": p, "method_bias": name}
    values |= {"intercept": intercept, "se_intercept": se[0]}
    values["estimate"] = pd.Series({"bias": slope, "se.bias": se[1]})
    shown = "estimate", "statistic", "df", "pval"
    return Metabias(f"Test of funnel plot asymmetry: {name}", values, shown, notes, native)


def deeks_test(x: Meta) -> DeeksTest:
    if "event_e" not in x.rows.values or x.sm == "RR":
        raise InputError('Deeks\' test and funnel plot need the result of metabin(sm="DOR").')
    if x.allstudies or x.method_incr == "all":
        raise InputError('Deeks\' test is not offered with allstudies or method_incr="all".')
    rows = x.rows.take(np.isfinite(x.rows.tables).all(axis=1) & ~x.rows.excluded)
    studies = {"study": rows.labels, **dict(zip(CELLS, rows.tables.T, strict=True))}
    control = "single" if x.method_incr == "only0" else "all"
    return deeks(studies, pool=True, correction=x.incr, correction_control=control)  # type: ignore[arg-type]
