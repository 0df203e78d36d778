"""A fitted staging model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.choices import CovariateValues
from pydta.data.names import listing
from pydta.data.reading import Data
from pydta.engine.integration import SAMPLING
from pydta.errors import InputError
from pydta.measures.estimate import Estimate
from pydta.measures.quantities import Measure
from pydta.models.likelihood_ratio import spans
from pydta.models.result import Result, Views
from pydta.models.staging.covariance import pieces_in
from pydta.models.staging.data import StagingTables
from pydta.models.staging.measures import outcome_cells
from pydta.models.staging.point import KINDS, StagingPoint

if TYPE_CHECKING:
    from pydta.models.staging.plots import StagingPlots

_WIDE_SD = 5.0
COMPARED = ("zero", "common", "diagonal", "shared", "low-rank", "block")


@dataclass(frozen=True, eq=False, repr=False)
class StagingFit(StagingPoint):
    """The multinomial model at its maximum. With covariates, probabilities are at `values`.

    A logit such as "T2|T3" is log P(result T2 | stage T3) / P(baseline | stage T3).
    """

    def views(self) -> Views[Result]:
        from pydta.models.staging.views import StagingViews

        return StagingViews(self)

    @property
    def plot(self) -> StagingPlots:
        """The figures, each a method that takes `ax=`."""
        from pydta.models.staging.plots import StagingPlots

        return StagingPlots(self)

    @property
    def baselines(self) -> dict[str, str]:
        """The baseline result of each true stage."""
        pairs = zip(self.stages, self.layout.baselines, strict=True)
        return {stage: self.results[base] for stage, base in pairs if base >= 0}

    @property
    def pairs(self) -> tuple[tuple[str, str], ...]:
        """The logits whose covariance is estimated."""
        names = np.reshape(self.layout.effects, (self.layout.spreads.spreads.count, -1)).tolist()
        return tuple((own[a], own[b]) for own in names for a, b in sorted(_free_covariances(self)))

    @property
    def nobs(self) -> int:
        """The multinomials: each study's true stages that have participants."""
        return int(self.tables.counts.any(axis=1).sum())

    @property
    def integration(self) -> pd.DataFrame:
        """How each independent set of true stages was integrated, and the log-likelihood's error.

        That is its change from the previous grid, or its standard error under sampling.
        """
        rows = [
            (
                ", ".join(self.stages[stage] for stage in piece.stages),
                part.model.structure.dimensions if part.model.structure.size else 0,
                part.integration.method if part.model.structure.size else "none",
                part.integration.nodes,
                float(part.solution.error[0]),
            )
            for part, piece in zip(self.estimation.parts, pieces_in(self.estimation), strict=True)
        ]
        return pd.DataFrame(rows, columns=["stages", "dimensions", "method", "nodes", "error"])

    @property
    def integration_error(self) -> float:
        """The sum of those errors; NaN if `nagq` fixed the nodes."""
        return self.optimizer.integration_error

    def at(self, values: CovariateValues | None = None, /, **more: object) -> StagingFit:
        """This fit, with its probabilities at other values of the covariates."""
        moved = replace(self, _given={**self.values, **(values or {}), **more})
        moved.matrix("typical")
        return moved

    def refit(self, data: Data | None = None, **changes: object) -> StagingFit:
        """The same model with other options or data."""
        unset: dict[str, object] = {"pairs": (), "rank": None} if "covariance" in changes else {}
        if changes.get("pairs") and self.options["covariance"] == "shared":
            unset["covariance"] = None
        return super().refit(data, **unset | changes)

    def measures(self) -> dict[str, Measure]:
        """Overall under-, correct and overstaging in a typical study; else each of its cells."""
        matrix = self.matrix("typical")
        return {name: matrix.measure(*share) for name, share in self._main_shares().items()}

    def estimates(self) -> dict[str, Estimate]:
        return self._estimates_like(self)

    def compare_covariances(self, kinds: Sequence[str] = COMPARED) -> pd.DataFrame:
        """Each structure's AIC, and its likelihood-ratio test against this fit if nested."""
        own, rows = self.options["covariance"], {}
        for kind in dict.fromkeys([*([kinds] if isinstance(kinds, str) else kinds), own]):
            fit = self if kind == own else self.refit(covariance=kind)
            row = {name: getattr(fit, name) for name in ("df_model", "llf", "aic", "bic")}
            small, large = sorted((self, fit), key=lambda each: each.df_model)
            if small.df_model < large.df_model and _nested(small, large):
                test = self.lrtest(fit)
                row |= {"statistic": test.statistic, "df": test.df, "p": test.p}
            rows[kind] = row | {"converged": fit.converged, "error": fit.integration_error}
        columns = ["df_model", "llf", "aic", "bic", "statistic", "df", "p", "converged", "error"]
        frame = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="covariance"), columns)
        return frame.sort_values("df_model", kind="stable")

    def tidy(self) -> pd.DataFrame:
        """Every cell of the three matrices."""
        return pd.concat(
            {kind: self.intervals(kind) for kind in KINDS}, names=["kind"]
        ).reset_index()

    def _model_options(self) -> dict[str, Any]:
        selected = {"pairs": self.pairs} if self.options["covariance"] == "selected" else {}
        return super()._model_options() | selected

    def _reported_values(self) -> Mapping[str, object]:
        return self._given

    def _reporting(self, values: Mapping[str, object]) -> StagingFit:
        return self.at(values)

    def _main_shares(self) -> dict[str, tuple[Array, Array]]:
        if self._scale.matched:
            return {n: (c, self.weights(None)) for n, c in outcome_cells(self._scale.side).items()}
        result, stages = np.indices(self._scale.side.shape)[0], np.eye(len(self.stages))
        return {
            f"{self.results[r]}|{self.stages[s]}": (result == r, stages[s])
            for r, s in np.ndindex(result.shape)
        }

    def _estimates_like(self, whole: StagingFit) -> dict[str, Estimate]:
        matrix = (self if whole is self else self.at(whole.values)).matrix("typical")
        return {name: matrix.share(*share) for name, share in whole._main_shares().items()}

    @property
    def _data(self) -> StagingTables:
        return self.tables

    @property
    def _df(self) -> int:
        return len(self.tables) - len(self.design_row)

    @property
    def _integration_change(self) -> float:
        # Several rare cells always leave some error, and sampling reports its own.
        grids = (p for p in self.estimation.parts if p.integration.method != SAMPLING)
        return change if (change := sum(float(p.solution.error[0]) for p in grids)) > 0.01 else 0.0

    def _own_notes(self) -> list[str]:
        design, notes = self.layout, []
        names, sd = np.array(design.effects), np.sqrt(np.diag(self.cov_re))
        if separated := [
            n for n, e in zip(design.names, design.logits, strict=True) if e.basis.side.any()
        ]:
            notes.append(
                f"The covariates pick out studies that never have {listing(separated, 12)} "
                "(separation). There the probability is 0, with an exact upper limit, and the "
                "coefficients involved are infinite or undefined."
            )
        if self.boundary:
            varies = np.resize([logit.varies for logit in design.logits], len(sd))
            still = names[varies & (sd == 0)].tolist()
            what = f"the variance of {listing(still, 12)} is 0" if still else "it is singular"
            notes.append(f"The covariance is on its boundary: {what}. The truth need not be there.")
        if (sd > _WIDE_SD).any():
            advice = 'Few studies have that result; covariance="common" is steadier'
            if self.options.get("nagq") == 1 and self.options["covariance"] != "shared":
                advice = "Laplace's approximation is poor there; leave nagq out"
            notes.append(
                f"The standard deviation of {listing(names[sd > _WIDE_SD], 12)} is above "
                f"{_WIDE_SD:g} logits. {advice}."
            )
        return notes

    def _nesting_notes(self, larger: StagingFit) -> tuple[str, ...] | None:
        if not np.array_equal(self.tables.counts, larger.tables.counts):
            raise InputError(
                "Give two staging fits of the same data. If a missing covariate cost studies, "
                "refit the smaller model with smaller.refit(larger.tables)."
            )
        if not _nested(self, larger):
            return None
        notes, kinds = [], {fit.options["covariance"] for fit in (self, larger)}
        edge = "low-rank" in kinds or ("shared" in kinds and len(kinds) > 1)
        if larger.estimation.varies and (not self.estimation.varies or edge):
            notes.append("The smaller model is on the boundary, so this p-value is approximate.")
        if "selected" in kinds:
            notes.append("The covariances were chosen on these data, so this p-value is too small.")
        return tuple(notes)


def _free_covariances(fit: StagingFit) -> set[tuple[int, int]]:
    blocks = [
        b for piece in pieces_in(fit.estimation) if piece.kind != "common" for b in piece.blocks
    ]
    return {pair for block in blocks for pair in combinations(block, 2)}


def _nested(small: StagingFit, large: StagingFit) -> bool:
    inner, outer = small.layout, large.layout
    if not (spans(outer.x, inner.x) and outer.spreads.refines(inner.spreads)):
        return False
    if not small.estimation.varies:
        return True
    if not large.estimation.varies or small.baselines != large.baselines:
        return False
    a, b = small.settings, large.settings
    if b["covariance"] == "shared":
        return a["covariance"] in ("common", "shared")
    if b["covariance"] in ("common", "low-rank"):
        return a["covariance"] == b["covariance"] and (a["rank"] or 1) <= (b["rank"] or 1)
    return _free_covariances(small) <= _free_covariances(large)
