"""What a paired fit says of its tests as a network."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from pydta.errors import InputError
from pydta.models.accuracy.graph import Network
from pydta.models.accuracy.network import direct, inconsistency, ranking
from pydta.models.accuracy.network.inconsistency import REPLICATES, InconsistencyTest

if TYPE_CHECKING:
    from pydta.models.accuracy.fit import AccuracyFit


class AsNetwork:
    """Methods of `AccuracyFit`. Other covariates are held at `point.values`."""

    @cached_property
    def network(self: Any) -> Network:
        """The tests, and in `counts` how many studies report each pair."""
        if (network := Network.find(self)) is None:
            raise InputError(
                'There is no network of tests. Fit with mods="~ test", paired="study".'
            )
        return network

    def ranking(self: Any, seed: int = 0) -> pd.DataFrame:
        """Each test's Youden index, its rank, and its superiority index: medians and limits."""
        return ranking.ranking(self, self.network, seed).reset_index(drop=True)

    def dominance(self: Any, seed: int = 0) -> pd.DataFrame:
        """The probability that the row's test beats the column's on both margins."""
        return ranking.dominance(self, self.network, seed)

    def direct_evidence(self: Any) -> pd.DataFrame:
        """Differences from the studies that report both tests, beside those from all studies."""
        return direct.direct_evidence(self, self.network, self._direct_fits)

    def inconsistency(self: Any, replicates: int = REPLICATES, seed: int = 0) -> InconsistencyTest:
        """Test whether the differences depend on which tests a study compared."""
        key = "inconsistency", replicates, seed
        if key not in self._results:
            self._results[key] = inconsistency.inconsistency(self, self.network, replicates, seed)
        return self._results[key]

    @cached_property
    def _direct_fits(self: Any) -> "dict[tuple[int, int], AccuracyFit]":
        return direct.direct_fits(self, self.network)

    @cached_property
    def _results(self) -> dict[tuple[Any, ...], Any]:
        """Slow results that the summary, the report and the tables all ask for."""
        return {}
