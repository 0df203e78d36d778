"""compat.meta, called as r/compat_meta.R calls meta."""

from scipy.special import expit

from pydta.compat import meta


def _labels(data):
    return [f"s{row + 1}" for row in range(len(data))]


def proportions(data, tight=False, **options):
    return meta.metaprop("TP", "TP + FN", _labels(data), data, **options)


def odds_ratios(data, tight=False, **options):
    counts = data.TP, data.TP + data.FN, data.FP, data.FP + data.TN
    return meta.metabin(*counts, _labels(data), data, **options)


def bias(data, test=None, **options):
    return meta.metabias(odds_ratios(data, **options), **test or {})


def perfect(data):
    return meta.metaprop("TN", "TN + FP", data=data)


def rounded_one(check, result, r):
    """The two limits must be the same proportions."""
    if (
        check.quantity.startswith("upper (")
        and abs(expit(result.upper) - expit(r["upper"])).max() < 1e-12
    ):
        return check.explained("The logit of a rounded 1 is finite in R.", "meta-wilson-logit")
    return None


def exact_limit(check, result, r):
    """R's logit has run off, and pydta's limit is that of binom.test."""
    is_exact = abs(expit(result.lower_common) - r["evidence"]["exact"]) < 1e-9
    if is_exact and r["TE.common"] > 15 and expit(result.TE_common) == 1:
        reason = "Every proportion is 1. meta reports the logit at which its search gave up."
        return check.explained(reason, "meta-perfect-proportion")
    return None
