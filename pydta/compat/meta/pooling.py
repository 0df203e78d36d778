"""meta's summaries of a set of studies: pooled estimates, the prediction interval, τ², H and I²."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import chdtrc, logit, ndtr, stdtr

from pydta.arrays import Array
from pydta.compat.meta import tau2_limits
from pydta.compat.meta.effects import PROPORTIONS, RATIOS, Effects, Options, Rows, effects_of
from pydta.data.names import listing
from pydta.errors import FitError
from pydta.inference.estimation import Part
from pydta.measures import pooling, ratios
from pydta.measures.estimate import critical_value
from pydta.measures.pooling import Homogeneity, Pooled
from pydta.measures.proportion import proportion_interval
from pydta.models.classical import pooled_proportion
from pydta.models.classical.meta_regression import residual_tau2
from pydta.models.classical.moderators import tau2_moments
from pydta.models.random_effects import logit_model, pooled_of

# What each prediction interval takes from the number of studies, for its degrees of freedom.
PREDICTION = {"V": 1, "HTS": 2}
NODES = 7  # As metafor::rma.glmm, which meta calls.
Values = dict[str, Any]
_BY_SUBGROUP = (
    *("k", "k_all", "n", "event", "n_harmonic_mean", "tau2", "tau", "Q", "pval_Q"),
    *(end + name for name in ("H", "I2") for end in ("", "lower_", "upper_")),
    *(
        f"{name}_{model}"
        for model in ("common", "random")
        for name in ("TE", "seTE", "lower", "upper", "statistic", "pval")
    ),
)


def pool(rows: Rows, options: Options) -> tuple[Values, tuple[str, ...]]:
    """The components that describe these studies together, and the notes."""
    effects = effects_of(rows, options)
    used, notes = effects.used, effects.notes
    if not used.any():
        raise FitError("No study can be pooled. Check the counts and subset. " + " ".join(notes))
    y, v, k = effects.y[used], effects.v[used], int(used.sum())
    weights = np.zeros((2, len(rows)))
    if options.method == "GLMM":
        fixed, mixed, tests, more = binomial_fits(
            rows.tables[used], rows.labels[used], options.random
        )
        weights[:], notes = np.nan, notes + more
    else:
        fixed, weights[0, used], q = _common(rows, effects, options)
        mixed = pooling.inverse_variance(y, v, _tau2(y, v, q, options))
        tests, weights[1, used] = [Homogeneity.of(q, k - 1)], 1 / (v + mixed.tau2)
    values = {"k": k, "k_all": len(rows), "w_common": weights[0], "w_random": weights[1]}
    values |= heterogeneity_values(options.level_hetstat, *tests) | ({"Q": 0.0} if k == 1 else {})
    values |= _estimate("common", fixed, None, options) | _spread(mixed, k, options)
    if options.method_random_ci == "HK" and k > 1:
        scale = 1 if options.method == "GLMM" else pooling.cochran_q(y, v + mixed.tau2) / (k - 1)
        scale = max(scale, 1) if options.adhoc_hakn_ci == "se" else scale
        values |= _estimate("random", mixed._replace(se=mixed.se * scale**0.5), k - 1, options)
    else:
        values |= _estimate("random", mixed, None, options)
    if "event" in rows.values:
        x, n = (column[used] for column in rows.values.values())
        values |= {"event": x.sum(), "n": n.sum(), "n_harmonic_mean": 1 / np.mean(1 / n)}
        if np.isinf(fixed.mean):
            ends = logit(proportion_interval(x.sum(), n.sum(), options.level_ma, "clopper-pearson"))
            for name in ("common", "random"):
                values[f"lower_{name}"], values[f"upper_{name}"] = ends.tolist()
    return values, notes


def tau_limits(effects: Effects, options: Options) -> Values:
    y, v, method = effects.y[effects.used], effects.v[effects.used], options.method_tau_ci
    ends = [np.nan, np.nan]
    if len(y) > 2 and method == "QP":
        ends = tau2_limits.q_profile(y, v, options.level_hetstat)
    elif len(y) > 2 and method:
        ends = tau2_limits.generalised_q(
            y, v, v**-0.5 if method == "J" else 1 / v, options.level_hetstat
        )
    squares = {"lower_tau2": ends[0], "upper_tau2": ends[1]}
    return squares | {name.removesuffix("2"): value**0.5 for name, value in squares.items()}


def subgroup_values(rows: Rows, options: Options) -> tuple[Values, tuple[str, ...]]:
    """Each level's own analysis, as `TE_random_w` and so on, and the tests between the levels."""
    groups, effects = rows.frame[".subgroup"], effects_of(rows, options)
    levels = groups.drop_duplicates()
    levels = (levels.sort_values() if levels.dtype == "category" else levels).tolist()
    members = np.array([groups == level for level in levels])
    present = (members & effects.used).any(axis=1)
    if options.tau_common and options.tau_preset is None:
        y, v, x = (a[effects.used] for a in (effects.y, effects.v, 1.0 * members[present].T))
        options = replace(options, tau_preset=residual_tau2(y, v, x, options.method_tau) ** 0.5)
    found, notes = list[Values](), list[str]()
    for level, own, has_studies in zip(levels, members, present, strict=True):
        try:
            part, said = pool(rows.take(own), options) if has_studies else ({"k": 0}, ())
        except FitError as error:
            part, said = pool(rows.take(own), replace(options, random=False))[0], (str(error),)
        found.append(part)
        notes += [f"{level}: {n}" for n in said if not n.startswith(("Left", "Cont", "A prop"))]
    values: Values = {
        f"{name}_w": np.array([np.ravel(part.get(name, np.nan))[0] for part in found])
        for name in _BY_SUBGROUP
        if any(name in part for part in found)
    }
    for model in ("common", "random"):
        y, se = (values[f"{name}_{model}_w"][present] for name in ("TE", "seTE"))
        df = len(y) - 1
        q = pooling.cochran_q(y, se**2) if (se > 0).all() else np.nan
        if np.isnan(q) and getattr(options, model):
            notes.append("A subgroup has no standard error, so the levels cannot be compared.")
        p = float(chdtrc(df, q)) if df else np.nan
        values |= {f"Q_b_{model}": q, f"df_Q_b_{model}": df, f"pval_Q_b_{model}": p, "df_Q_b": df}
    values["subgroup"] = tuple(groups.tolist())
    return values | {"subgroup_levels": tuple(levels)}, tuple(notes)


def _common(rows: Rows, effects: Effects, options: Options) -> tuple[Pooled, Array, float]:
    """The common effect, the studies' weights in it, and Q."""
    y, v = effects.y[effects.used], effects.v[effects.used]
    q = pooling.cochran_q(y, v)
    if options.method != "MH":
        return pooling.inverse_variance(y, v), 1 / v, q
    tables = (rows.tables if options.MH_exact else effects.tables)[effects.used]
    fixed, (tp, fp, fn, _) = ratios.mantel_haenszel(tables, RATIOS[options.sm]), tables.T
    if options.Q_Cochrane and options.method_tau == "DL" and np.isfinite(fixed.mean):
        q = float(((y - fixed.mean) ** 2 / v).sum())
    return fixed, fp * (tp + fn if options.sm == "RR" else fn) / tables.sum(axis=1), q


def _tau2(y: Array, v: Array, q: float, options: Options) -> float:
    """The moment estimate starts from `q`, which need not be the inverse-variance one."""
    if options.tau_preset is not None:
        return options.tau_preset**2
    ones = np.ones((len(y), 1))
    if len(y) > 1 and options.method_tau == "DL":
        return tau2_moments(q, v, ones)
    return residual_tau2(y, v, ones, options.method_tau)


def binomial_fits(
    cells: Array, labels: Array, needs_random: bool
) -> tuple[Pooled, Pooled, list[Homogeneity], tuple[str, ...]]:
    x, n = cells[:, 0], cells[:, 0] + cells[:, 2]
    fixed = mixed = pooled_proportion.common_logit(x, n)
    tests = [pooled_proportion.wald_homogeneity(x, n), pooled_proportion.deviance_homogeneity(x, n)]
    extreme, notes = (x == 0) | (x == n), tuple[str, ...]()
    if np.isinf(fixed.mean):
        notes = (f"Every proportion is {int(fixed.mean > 0)}; the limit is exact, and τ² is 0.",)
    elif extreme.all():
        if needs_random:
            raise FitError("Every proportion is 0 or 1, so τ² has no estimate. Use random=False.")
        mixed = Pooled(np.nan, np.nan, np.nan, fixed.weights)
    elif len(x) > 1:
        mixed = pooled_of(part := Part.of(logit_model(x, n, NODES)))
        if not part.solution.converged[0]:
            notes = ("The random-effects fit did not converge.",)
        if extreme.any():
            notes += (
                "A proportion of 0 or 1 adds nothing to Wald's Q, so it and I² understate the "
                f"heterogeneity; the LRT and τ² use every study: {listing(labels[extreme], 30)}.",
            )
    return fixed, mixed, tests if len(x) > 1 else tests[:1], notes


def _estimate(name: str, pooled: Pooled, df: int | None, options: Options) -> Values:
    """A proportion has no value to be tested against."""
    half = critical_value(options.level_ma, df) * pooled.se
    z = pooled.mean / pooled.se if pooled.se and options.sm not in PROPORTIONS else np.nan
    p = 2 * (ndtr(-abs(z)) if df is None else stdtr(df, -abs(z)))
    values = {"TE": pooled.mean, "seTE": pooled.se, "statistic": z, "pval": p}
    values |= {"lower": pooled.mean - half, "upper": pooled.mean + half}
    return {f"{key}_{name}": float(value) for key, value in values.items()}


def _spread(random: Pooled, k: int, options: Options) -> Values:
    tau2 = random.tau2 if k > 1 or options.tau_preset is not None else np.nan
    se, df = float(np.sqrt(random.se**2 + tau2)), k - PREDICTION[options.method_predict]
    half = critical_value(options.level_predict, df) * se if df > 0 else np.nan
    limits = {"lower_predict": random.mean - half, "upper_predict": random.mean + half}
    return {"tau2": tau2, "tau": tau2**0.5, "seTE_predict": se, **limits}


def heterogeneity_values(level: float, *tests: Homogeneity) -> dict[str, object]:
    """H and I² come from the first test, with Higgins and Thompson's limits on ln H."""
    q, k = tests[0].q, tests[0].df + 1
    se = np.nan
    if q > k:
        se = 0.5 * np.log(q / (k - 1)) / (np.sqrt(2 * q) - np.sqrt(2 * k - 3))
    elif k > 2:
        se = np.sqrt((1 - 1 / (3 * (k - 2) ** 2)) / (2 * (k - 2)))
    centre = np.sqrt(np.maximum(q / max(k - 1, 1), 1))
    values: dict[str, object] = {}
    for prefix, step in (("", 0.0), ("lower_", -se), ("upper_", se)):
        h = float(np.maximum(centre * np.exp(critical_value(level) * step), 1))
        values |= {f"{prefix}H": h, f"{prefix}I2": 1 - h**-2}
    for name, field in (("Q", "q"), ("df_Q", "df"), ("pval_Q", "p")):
        found = tuple(getattr(test, field) for test in tests)
        values[name] = found if len(tests) > 1 else found[0]
    return values
