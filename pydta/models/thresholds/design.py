"""From tables at several thresholds, and study-level covariates, to the model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.choices import CovariateValues
from pydta.data.formula.terms import INTERCEPT_ONLY, Coding, Formula, learn
from pydta.data.model_frame import categorical_levels
from pydta.data.names import listing
from pydta.data.tables_at import Markers
from pydta.engine.basis import Basis, dependent_column, orthogonal
from pydta.engine.covariance import Structure, by_level, columns_by_level, structure
from pydta.engine.families import binomial
from pydta.engine.patterns import in_blocks
from pydta.errors import InputError
from pydta.models.spreads import ByCategory, StudySpreads
from pydta.models.thresholds.data import ThresholdTables
from pydta.models.thresholds.engine.cells import Cells
from pydta.models.thresholds.engine.cumulative import SCALES, Cumulative
from pydta.models.thresholds.engine.linked import Linked
from pydta.models.thresholds.marker_scale import MarkerScale
from pydta.models.thresholds.model import CumulativeModel, search_by_size

GROUPS = ("diseased", "healthy")
LINK_OF = {"logistic": "logit", "normal": "probit", "weibull": "cloglog"}


@dataclass(frozen=True, eq=False)
class ThresholdDesign:
    """`columns` has the covariates, one row a study. `random` is what varies between studies.

    From participants, `markers` has their rows and `given` the data as the call gave them. It
    has those too where tables were left out as not prespecified.
    """

    tables: ThresholdTables
    scale: MarkerScale
    random: str
    coding: Coding
    columns: Mapping[str, pd.Series]
    levels: Mapping[str, tuple[Any, ...]]
    markers: Markers | None
    given: CovariateValues | None
    spreads: StudySpreads

    @classmethod
    def of(
        cls,
        tables: ThresholdTables,
        scale: MarkerScale,
        random: str,
        formula: Formula | None,
        markers: Markers | None,
        given: CovariateValues | None,
        variance_by: ByCategory | StudySpreads,
    ) -> "ThresholdDesign":
        spelt = {n: _study_level(tables, n) for n in (formula.variables if formula else ())}
        columns = {str(column.name): column for column in spelt.values()}
        real = {name: str(column.name) for name, column in spelt.items()}
        coding = learn(formula.renamed(real), columns) if formula else INTERCEPT_ONLY
        levels = categorical_levels([coding], columns)
        spreads = StudySpreads.chosen(variance_by, levels, columns, len(tables.labels))
        design = cls(tables, scale, random, coding, columns, levels, markers, given, spreads)
        if formula is None:
            return design
        if not formula.intercept:
            raise InputError("The formula needs its intercept. Remove the 0 or -1.")
        for present in tables.totals[:, tables.first] > 0:
            if (index := dependent_column(design.covariates[present])) is not None:
                raise InputError(
                    f"{coding.names[index]} adds nothing to the terms before it, in one group or "
                    "both. Remove it from the formula."
                )
        return design

    @property
    def notes(self) -> tuple[str, ...]:
        """On the data."""
        return *self.tables.studies.notes, *self.tables.notes

    @property
    def study_count(self) -> int:
        return len(self.tables.labels)

    @property
    def covariates(self) -> Array:
        return self.coding.matrix(self.columns, self.study_count)

    def covariates_at(self, values: Mapping[str, object]) -> Array:
        """The one row of `covariates` for a study with these values."""
        return self.coding.matrix({name: pd.Series([value]) for name, value in values.items()}, 1)

    @property
    def names(self) -> tuple[str, ...]:
        locations = [
            f"location_{g}:{name}".rstrip(":") for name in self.coding.names for g in GROUPS
        ]
        if self.scale.is_ordinal:
            ends = self.scale.levels[1:]
            return (*locations, *(f"log_gap_{g}[{end:.15g}]" for g in GROUPS for end in ends))
        shapes = ["lambda"] if self.scale.transform == "box-cox" else []
        return (*locations, *(f"log_scale_{group}" for group in GROUPS), *shapes)

    @property
    def effects(self) -> tuple[str, ...]:
        locations = [f"location_{g}{own}" for own in self.spreads.spreads.names for g in GROUPS]
        return *locations, *(f"log_scale_{group}" for group in GROUPS if self.dimensions > 2)

    @property
    def dimensions(self) -> int:
        """The random effects of one study."""
        return 2 if self.random == "location" else 4

    def structure(self, covariance: str) -> Structure:
        """Of one study's random effects."""
        if covariance == "linked" and self.dimensions == 4:
            return Linked()
        if covariance in ("block", "linked"):
            return in_blocks(self.dimensions, [(0, 1), (2, 3)][: self.dimensions // 2])
        return structure(covariance, (self.dimensions,))

    def rows_at(self, values: Mapping[str, object]) -> tuple[Array, Array]:
        return self.rows(self.covariates_at(values), np.array([self.spreads.block_at(values)]))

    def rows(self, covariates: Array, block: Array) -> tuple[Array, Array]:
        """The fixed and random designs of studies with these covariates, (studies, terms)."""
        count, means = len(covariates), 2 * covariates.shape[1]
        rows, others = 4 + self.scale.cuts.size, len(self.names) - means
        x = np.zeros((rows, count, means + others))
        x[0, :, 0:means:2] = x[1, :, 1:means:2] = covariates
        # Free cut points set the scale themselves, so the rows of the scales are then zero.
        x[rows - others :, :, means:] = np.eye(others)[:, None]
        z = np.eye(rows, self.dimensions).repeat(count, axis=0)
        z = columns_by_level(z, 2, np.tile(block, rows), self.spreads.spreads.count)
        return x.reshape(rows * count, -1), z

    def model(self, distribution: str, covariance: str, nagq: int | None) -> CumulativeModel:
        """The working locations are in units of a rough scale, so the marker's do not matter."""
        from scipy.linalg import block_diag

        tables, covariates = self.tables, self.covariates
        cells = Cells(tables.study, self.scale.position(tables.threshold))
        totals = tables.totals[:, tables.first].astype(float)
        counts = cells.differences(tables.below, totals)
        family = Cumulative(
            binomial(LINK_OF[distribution]), self.scale.cuts, cells, counts[:, None]
        )
        units = np.exp(family.rough[SCALES, 0, 0])
        (x, z), blocks = self.rows(covariates, self.spreads.block), self.spreads.spreads.count
        terms = orthogonal(covariates, np.ones(len(covariates), dtype=bool)).transform * np.sqrt(2)
        locations = np.kron(terms, np.diag(units))
        transform = block_diag(locations, np.eye(x.shape[1] - len(locations)))
        nothing = np.zeros((len(transform), 0))
        return CumulativeModel(
            family=family,
            y=counts,
            n=totals.ravel()[cells.series],
            group=np.arange(len(x)) % self.study_count,
            x=x,
            names=self.names,
            z=z,
            effects=self.effects,
            basis=Basis(transform, nothing, np.zeros(len(x), dtype=int), nothing[:0]),
            structure=by_level(self.structure(covariance), 2, blocks),
            rotation=np.diag([*np.tile(units, blocks), 1, 1][: len(self.effects)]),
            nagq=nagq,
            search=search_by_size,
        )


def _study_level(tables: ThresholdTables, name: str) -> pd.Series:
    column = tables.studies.column(name)
    codes = pd.factorize(column)[0][tables.row]
    if (varying := codes != codes[tables.first][tables.study]).any():
        labels = [tables.labels[i] for i in np.unique(tables.study[varying])]
        tables.refuse(
            f"column {column.name!r} varies within {listing(labels, 5)}. A covariate must have "
            "one value a study."
        )
    return column.take(tables.row[tables.first]).reset_index(drop=True)
