"""The default covariance: a study's tendency to each kind of error, and each logit's own effect."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pydta.arrays import Array
from pydta.data.stages import Scale
from pydta.engine.covariance import Structure
from pydta.engine.patterns import in_blocks

TENDENCIES = ("understaging", "overstaging", "no stage")


def tendency_loadings(scale: Scale, stage: int, result: int, baseline: int) -> Array:
    """How one logit moves with each tendency.

    Where the test has a scale of its own, the baseline result stands for the correct one.
    """

    def kinds(result: int) -> Array:
        side = scale.side[result, stage] if scale.matched else np.sign(result - baseline)
        graded = scale.graded[result]
        return np.array([graded and side < 0, graded and side > 0, not graded], dtype=float)

    return kinds(result) - kinds(baseline)


@dataclass(frozen=True, eq=False)
class Shared:
    """`loadings` is (logits, tendencies). `stages` has each logit's true stage, or else -1.

    The tendencies are freely correlated. A stage's logits also have independent effects of one
    variance, unless the stage's only logit is a tendency's only one too.
    """

    loadings: Array
    stages: Array

    @classmethod
    def of(cls, loadings: Sequence[Array], stages: Sequence[int]) -> "Shared":
        own = np.array(stages)
        matrix = np.array(loadings) * (own >= 0)[:, None]
        matrix = matrix[:, matrix.any(axis=0)]
        alone = matrix[:, np.count_nonzero(matrix, axis=0) == 1].any(axis=1)
        return cls(matrix, np.where(alone & ((own == own[:, None]).sum(axis=1) == 1), -1, own))

    @property
    def rotation(self) -> Array:
        """From the tendencies, and then the logits' own effects, to the logits."""
        return np.hstack([self.loadings, np.eye(len(self.stages))[:, self.stages >= 0]])

    @property
    def structure(self) -> Structure:
        count, stages = self.loadings.shape[1], self.stages[self.stages >= 0]
        size = count + len(stages)
        blocks = [tuple(range(count))] * bool(count) + [(i,) for i in range(count, size)]
        free, own = np.split(in_blocks(size, blocks).basis, [count * (count + 1) // 2])
        merged = [own[stages == stage].sum(axis=0) for stage in np.unique(stages)]
        return Structure(np.array([*free, *merged]), tuple(blocks))

    def components(self, between: Array) -> Array:
        """The covariance of the structure's effects that comes nearest to that of the logits."""
        basis, rotation = self.structure.basis, self.rotation
        patterns = (rotation @ basis @ rotation.T).reshape(len(basis), -1)
        return np.tensordot(np.linalg.lstsq(patterns.T, between.ravel())[0], basis, 1)
