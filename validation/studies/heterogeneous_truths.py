"""Reviews in which something varies that a simpler model would take to be constant."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit, softmax

PARTICIPANT_LOGITS = (1.2, 1.7)


def participants(
    rng: np.random.Generator,
    studies: int = 10,
    size: int = 400,
    effect: float = 0.0,
    sd: float = 0.5,
    correlation: float = 0.0,
    continuous: bool = False,
    missing: tuple[float, float] = (0.0, 0.0),
) -> pd.DataFrame:
    """The effect of x on each logit has this mean and SD across studies.

    `missing` gives the shares of positive and of negative results that lack x.
    """
    study = np.arange(studies).repeat((size * rng.lognormal(0, 0.6, studies)).astype(int) + 20)
    healthy = (rng.random(len(study)) >= 0.35).astype(int)
    if continuous:
        centre = rng.normal(0, 0.4, studies)[study]
        x = np.round(2 * rng.normal(centre)) / 2
    else:
        centre = rng.uniform(0.3, 0.7, studies)[study]
        x = rng.binomial(1, centre).astype(float)
    level = rng.normal(PARTICIPANT_LOGITS, 0.6, (studies, 2))
    slope = effect + sd * rng.multivariate_normal(
        [0, 0], [[1, correlation], [correlation, 1]], studies
    )
    right = rng.binomial(1, expit(level[study, healthy] + slope[study, healthy] * (x - centre)))
    result = right ^ healthy
    x[rng.random(len(x)) < np.where(result, *missing)] = np.nan
    return pd.DataFrame({"study": study, "truth": 1 - healthy, "result": result, "x": x})


# Halfway between the groups' medians, where sensitivity and specificity are both expit(1).
MIDDLE_THRESHOLD = 20 * np.exp(0.45)


def best_cutoffs(
    rng: np.random.Generator, studies: int = 24, prespecified: int = 4, step: float = 0
) -> pd.DataFrame:
    """Some studies report 20, 30 and 50, and the others only the best by Youden's index.

    They choose among the multiples of `step`, or among all their values.
    """
    rows = []
    for study in range(studies):
        sizes = np.maximum(8, np.array([30, 60]) * rng.lognormal(0, 0.5)).astype(int)
        centres = np.log(20) + np.array([0.9, 0]) + rng.normal(0, 0.175) + rng.normal(0, 0.175, 2)
        ill, well = (np.exp(rng.logistic(c, 0.45, n)) for c, n in zip(centres, sizes, strict=True))
        cuts = np.arange(step, 200, step) if step else ill
        cuts = np.array([20, 30, 50]) if study < prespecified else cuts
        tp, fp = ((values >= cuts[:, None]).sum(axis=1) for values in (ill, well))
        shown = range(3) if study < prespecified else [np.argmax(tp / len(ill) - fp / len(well))]
        rows += [(study, cuts[i], tp[i], fp[i], len(ill) - tp[i], len(well) - fp[i]) for i in shown]
    return pd.DataFrame(rows, columns=["study", "threshold", "TP", "FP", "FN", "TN"])


STAGING = np.array([[0.80, 0.15, 0.04], [0.16, 0.70, 0.16], [0.04, 0.15, 0.80]])


def stages(
    rng: np.random.Generator,
    studies: int = 15,
    size: int = 30,
    skill: float = 0.7,
    lean: float = 0.0,
    own: float | tuple[float, ...] = 0.2,
) -> np.ndarray:
    """Counts by study, result and true stage. Each option is a standard deviation.

    `skill` moves every error's logit, `lean` trades under- for overstaging, and `own` moves one
    cell, with one value for each true stage or for all.
    """
    side = np.sign(np.arange(3)[:, None] - np.arange(3))
    errors = rng.normal(0, skill, (studies, 1, 1)) + rng.normal(0, own, (studies, 3, 3))
    logits = np.log(STAGING) + abs(side) * errors + side * rng.normal(0, lean, (studies, 1, 1))
    sizes = np.maximum(5, size * rng.lognormal(0, 0.5, (studies, 1))).astype(int)
    return rng.multinomial(sizes, softmax(logits, axis=1).swapaxes(1, 2)).swapaxes(1, 2)


INDEX_ACCURACY = (0.8, 0.9)


def imperfect_reference(
    rng: np.random.Generator, studies: int = 12, dependence: float = 0.0, sd: float = 0.0
) -> pd.DataFrame:
    """The reference finds 75% of the diseased, with this SD on the logit scale, and no others."""
    typical = logit([*INDEX_ACCURACY, 0.3, 0.75])
    se, sp, ill, found = expit(rng.normal(typical, [0.5, 0.5, 0.6, sd], (studies, 4))).T
    both = se * found + dependence * (np.minimum(se, found) - se * found)
    cells = ill * np.array([both, se - both, found - both, 1 - se - found + both])
    cells[[1, 3]] += (1 - ill) * np.array([1 - sp, sp])
    counts = rng.multinomial((200 * rng.lognormal(0, 0.5, studies)).astype(int), cells.T)
    return pd.DataFrame(counts, columns=["TP", "FP", "FN", "TN"])


TABLE_LOGITS = (1.4, 2.0)
_CORRELATION = [[1, -0.3], [-0.3, 1]]


def _tables(rng: np.random.Generator, logits: np.ndarray, size: np.ndarray) -> pd.DataFrame:
    sizes = np.maximum(5, np.outer(size, [40, 100])).astype(int)
    right = rng.binomial(sizes, expit(logits))
    return pd.DataFrame(np.hstack([right, sizes - right]), columns=["TP", "TN", "FN", "FP"])


def subgroups(
    rng: np.random.Generator, studies: tuple[int, int], sds: tuple[float, float], shift: float = 0
) -> pd.DataFrame:
    """Groups a and b. `shift` raises the logit sensitivity of b."""
    second = np.repeat([0, 1], studies)
    effects = rng.multivariate_normal([0, 0], _CORRELATION, len(second)) * np.c_[list(sds)][second]
    logits = TABLE_LOGITS + effects + np.outer(second, [shift, 0])
    table = _tables(rng, logits, rng.lognormal(0, 0.6, len(second)))
    return table.assign(group=np.array(["a", "b"])[second])


def participants_in_groups(rng: np.random.Generator, **design: tuple) -> pd.DataFrame:
    """The same reviews, with one row for the participants of each cell."""
    tables = subgroups(rng, **design).rename_axis("study").reset_index()
    cells = tables.melt(["study", "group"], value_name="count")
    diseased, positive = cells["variable"].isin(["TP", "FN"]), cells.pop("variable").str[1] == "P"
    return cells.assign(truth=diseased, result=positive).query("count > 0")


def thresholds_in_groups(
    rng: np.random.Generator, studies: tuple[int, int], sds: tuple[float, float]
) -> pd.DataFrame:
    """Every study reports 20, 30 and 50. The SDs are those of the logits."""
    rows, cuts = [], np.array([20, 30, 50])
    for study, second in enumerate(np.repeat([0, 1], studies)):
        sizes = np.maximum(8, np.array([40, 100]) * rng.lognormal(0, 0.6)).astype(int)
        effects = 0.45 * sds[second] * rng.multivariate_normal([0, 0], _CORRELATION) * [1, -1]
        centres = np.log(20) + np.array([0.9, 0]) + effects
        ill, well = (np.exp(rng.logistic(c, 0.45, n)) for c, n in zip(centres, sizes, strict=True))
        tp, fp = ((values >= cuts[:, None]).sum(axis=1) for values in (ill, well))
        counts = {"TP": tp, "FP": fp, "FN": len(ill) - tp, "TN": len(well) - fp}
        rows.append(pd.DataFrame({"study": study, "threshold": cuts, **counts}))
        rows[-1]["group"] = "ab"[second]
    return pd.concat(rows, ignore_index=True)


def stages_in_groups(
    rng: np.random.Generator, studies: tuple[int, int], sds: tuple[float, float]
) -> pd.DataFrame:
    """The SDs are those of `skill`."""
    counts = np.concatenate([stages(rng, k, skill=sd) for k, sd in zip(studies, sds, strict=True)])
    study, result, truth = np.indices(counts.shape).reshape(3, -1)
    cells = pd.DataFrame({"study": study, "truth": truth, "result": result, "n": counts.ravel()})
    return cells.assign(group=np.where(study < studies[0], "a", "b"))


def network(rng: np.random.Generator, designs: list[str], noisy: str = "AB") -> pd.DataFrame:
    """Equal tests, a letter each. The SD of arm effects is 0.9 for the noisy ones, else 0.2."""
    study = np.arange(len(designs)).repeat([len(each) for each in designs])
    test = np.array([*"".join(designs)])
    shared = TABLE_LOGITS + 0.7 * rng.multivariate_normal([0, 0], _CORRELATION, len(designs))
    own = rng.normal(size=(len(test), 2)) * np.where(np.isin(test, [*noisy]), 0.9, 0.2)[:, None]
    table = _tables(rng, shared[study] + own, rng.lognormal(0, 0.6, len(designs))[study])
    return table.assign(study=study, test=test)


def two_markers(rng: np.random.Generator, studies: int) -> pd.DataFrame:
    """Markers that are equally good on average, though not in each study, nor on one scale."""
    study = np.arange(studies).repeat(120)
    truth = rng.random(len(study)) < rng.uniform(0.2, 0.7, studies)[study]
    level, gain = rng.normal([[[0]], [[1]]], [[[1]], [[0.3]]], (2, studies, 2))[:, study]
    noise = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], len(study))
    markers = pd.DataFrame(level + gain * truth[:, None] + noise, columns=["first", "second"])
    return markers.assign(study=study, truth=truth)
