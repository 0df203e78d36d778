"""Generating reviews of 2x2 tables, from stated parameters or from a fit."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import expit, logit

from pydta.arrays import Array
from pydta.errors import InputError, check_fraction, check_whole
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.normal import as_tables

MOST_TABLES = 20_000_000
Seed = int | np.random.SeedSequence
Sizes = float | tuple[int, ...]


@dataclass(frozen=True)
class Scenario:
    """The truth behind a simulated review.

    The true logits of each study are normal around the typical `sensitivity` and `specificity`,
    with these standard deviations and correlation. `diseased` and `healthy` are each study's
    group sizes, or their median: sizes are then log-normal, with one factor a study whose
    logarithm has the standard deviation `size_spread`.

    >>> Scenario(studies=5, sensitivity=0.9).draw(replicates=100, seed=1).shape
    (100, 5, 4)
    """

    studies: int = 10
    sensitivity: float = 0.8
    specificity: float = 0.9
    sd_sens: float = 0.5
    sd_spec: float = 0.5
    correlation: float = -0.3
    diseased: Sizes = 50
    healthy: Sizes = 150
    size_spread: float = 0.6

    def __post_init__(self) -> None:
        check_whole("studies", self.studies, 1, 100_000)
        check_fraction("sensitivity", self.sensitivity)
        check_fraction("specificity", self.specificity)
        ranges = {
            "sd_sens": (0, 20),
            "sd_spec": (0, 20),
            "correlation": (-1, 1),
            "size_spread": (0, 3),
        }
        for name in ("diseased", "healthy"):
            sizes = getattr(self, name)
            if not isinstance(sizes, Sequence | np.ndarray) or isinstance(sizes, str):
                ranges[name] = (1, 10**7)
                continue
            if len(sizes) != self.studies:
                raise InputError(f"{name} needs one size a study, or one number for the median.")
            for size in sizes:
                check_whole(name, size, 0, 10**9)
            object.__setattr__(self, name, tuple(map(int, sizes)))
        for name, (least, most) in ranges.items():
            value = getattr(self, name)
            if not isinstance(value, Real) or not least <= float(value) <= most:
                raise InputError(f"{name} must be a number from {least} to {most}; got {value!r}.")

    @classmethod
    def like(cls, fit: AccuracyFit) -> "Scenario":
        """The estimates of a logit fit without covariates, at its own sample sizes."""
        if (
            fit.point.values
            or any(fit.point.exact)
            or {link.name for link in fit.links} != {"logit"}
        ):
            raise InputError(
                "A scenario needs a logit fit without covariates, and neither margin at 0 or 1. "
                "For others use fit.coverage(), or draw_like(fit)."
            )
        counts, point = fit.studies.counts, fit.point
        diseased, healthy = (counts[:, :2] + counts[:, 2:]).T.tolist()
        sd_sens, sd_spec = np.sqrt(np.diag(point.cov_between)).tolist()
        accuracy = point.sensitivity.estimate, point.specificity.estimate
        correlation = float(np.nan_to_num(point.correlation))
        return cls(len(counts), *accuracy, sd_sens, sd_spec, correlation, diseased, healthy, 0)

    def draw(self, replicates: int = 1, seed: Seed = 0) -> Array:
        """Counts shaped (replicates, studies, 4), in the order TP, FP, FN, TN."""
        rng = _generator(replicates, self.studies, seed)
        first, second, size = rng.standard_normal((3, replicates, self.studies))
        second = self.correlation * first + np.sqrt(1 - self.correlation**2) * second
        diseased, healthy = (
            np.array(sizes)
            if isinstance(sizes, tuple)
            else np.maximum(np.rint(sizes * np.exp(self.size_spread * size)), 1).astype(np.int64)
            for sizes in (self.diseased, self.healthy)
        )
        tp = rng.binomial(diseased, expit(logit(self.sensitivity) + self.sd_sens * first))
        tn = rng.binomial(healthy, expit(logit(self.specificity) + self.sd_spec * second))
        return np.stack([tp, healthy - tn, diseased - tp, tn], axis=-1)

    def describe(self) -> dict[str, Any]:
        """The fields as numbers; a list of sizes is shown by its median."""
        return {
            name: float(np.median(value)) if isinstance(value, tuple) else value
            for name, value in asdict(self).items()
        }


def draw_like(fit: AccuracyFit, replicates: int = 1, seed: Seed = 0) -> Array:
    """New counts for a fit's own tables, (replicates, tables, 4), with its covariates and pairs."""
    rows = fit.layout.rows
    if rows is not fit.layout.tables:
        raise InputError("This fit is of participants. Use simulation.participants.simulate_from.")
    rng = _generator(replicates, len(fit.studies), seed)
    tables = as_tables(fit.draw_counts(replicates, rng), rows.n[:, None])
    return tables.transpose(2, 0, 1).astype(np.int64)


def _generator(replicates: int, studies: int, seed: Seed) -> np.random.Generator:
    check_whole("replicates", replicates, 1, MOST_TABLES // studies)
    if not isinstance(seed, np.random.SeedSequence):
        check_whole("seed", seed, 0, 2**63)
    return np.random.default_rng(seed)
