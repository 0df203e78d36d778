"""Which studies report which tests."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.data.formula.terms import level_name
from pydta.data.names import is_test_column

if TYPE_CHECKING:
    from pydta.models.accuracy.fit import AccuracyFit


@dataclass(frozen=True, eq=False)
class Network:
    """The `tests` are the levels of the covariate `name`. Each row has a `study` and a `test`."""

    name: str
    tests: tuple[Any, ...]
    study: Array
    test: Array

    @classmethod
    def of(cls, fit: AccuracyFit, name: str) -> Network:
        tests = fit.layout.levels[name]
        test = pd.Index(tests, dtype=object).get_indexer(fit.studies.column(name).astype(object))
        return cls(name, tests, fit.layout.pair, test)

    @classmethod
    def find(cls, fit: AccuracyFit) -> Network | None:
        """Of a paired fit's category that is named as a test, or else that varies in studies."""
        if not fit.options.get("paired"):
            return None
        names = sorted(fit.layout.levels, key=lambda name: not is_test_column(name))
        networks = (cls.of(fit, name) for name in names)
        return next((n for n in networks if n.has_comparisons or is_test_column(n.name)), None)

    @classmethod
    def of_many(cls, fit: AccuracyFit) -> Network | None:
        """For a fit with arm effects and three or more tests, which is reported as a network."""
        network = cls.find(fit) if fit.layout.rows.arm is not None else None
        return network if network and len(network.tests) > 2 else None

    @cached_property
    def reports(self) -> Array:
        """Whether each study reports each test, (studies, tests)."""
        reports = np.zeros((self.study.max() + 1, len(self.tests)), dtype=bool)
        reports[self.study, self.test] = True
        return reports

    @cached_property
    def counts(self) -> Array:
        """The studies that report both of two tests; on the diagonal, those that report one."""
        return self.reports.T.astype(int) @ self.reports

    @property
    def has_comparisons(self) -> bool:
        return bool(np.triu(self.counts, 1).any())

    @cached_property
    def component(self) -> Array:
        """Tests that a chain of comparative studies links have the same number."""
        linked = self.counts > 0
        for _ in range(len(self.tests).bit_length()):
            linked = linked @ linked
        return pd.factorize(linked.argmax(axis=1))[0]

    @property
    def labels(self) -> list[str]:
        return [level_name(test) for test in self.tests]

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """Each test with its reference, which has more studies. The commonest reference leads."""
        order = np.argsort(-self.counts.diagonal(), kind="stable").tolist()
        return [(test, reference) for reference, test in combinations(order, 2)]

    @property
    def notes(self) -> list[str]:
        if not self.component.any():
            return []
        labels = np.array(self.labels)
        parts = (", ".join(labels[self.component == part]) for part in np.unique(self.component))
        return [
            f"The network is disconnected: no study links these groups of tests: {'; '.join(parts)}"
            ". Comparisons across them, and any ranking, set different studies side by side, so "
            "they may reflect those studies and not the tests."
        ]

    def contrast_df(self, studies: int) -> int:
        """One fewer than the `studies` that inform the variances of the two tests.

        It is at most the degrees of freedom within studies, from which alone the variation of a
        difference is learnt.
        """
        differences = len(self.tests) - (self.component.max() + 1)
        return int(max(min(studies - 1, len(self.study) - len(self.reports) - differences), 1))
