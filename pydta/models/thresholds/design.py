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
from pydta.engine.covariance import Structure, structure
from pydta.engine.families import binomial
from pydta.engine.patterns import in_blocks
from pydta.errors import InputError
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

    @classmethod
    def of(
        cls,
        tables: ThresholdTables,
        scale: MarkerScale,
        random: str,
        formula: Formula | None,
        markers: Markers | None,
        given: CovariateValues | None,
    ) -> "ThresholdDesign":
        if formula is None:
            return cls(tables, scale, random, INTERCEPT_ONLY, {}, {}, markers, given)
        spelt = {name: _study_level(tables, name) for name in formula.variables}
        columns = {str(column.name): column for column in spelt.values()}
        coding = learn(formula.renamed({k: str(v.name) for k, v in spelt.items()}), columns)
        design = cls(
            tables,
            scale,
            random,
            coding,
            columns,
            categorical_levels([coding], columns),
            markers,
            given,
        )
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
        kinds = ("location",) if self.random == "location" else ("location", "log_scale")
        return tuple(f"{kind}_{group}" for kind in kinds for group in GROUPS)

    def rows(self, covariates: Array) -> tuple[Array, Array]:
        """The fixed and random designs of studies with these covariates, (studies, terms)."""
        count, means = len(covariates), 2 * covariates.shape[1]
        rows, others = 4 + self.scale.cuts.size, len(self.names) - means
        x = np.zeros((rows, count, means + others))
        x[0, :, 0:means:2] = x[1, :, 1:means:2] = covariates
        # Free cut points set the scale themselves, so the rows of the scales are then zero.
        x[rows - others :, :, means:] = np.eye(others)[:, None]
        return x.reshape(rows * count, -1), np.eye(rows, len(self.effects)).repeat(count, axis=0)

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
        x, z = self.rows(covariates)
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
            structure=_structure(covariance, len(self.effects)),
            rotation=np.diag([*units, 1, 1][: len(self.effects)]),
            nagq=nagq,
            search=search_by_size,
        )


def _structure(covariance: str, effects: int) -> Structure:
    if covariance == "linked" and effects == 4:
        return Linked()
    if covariance in ("block", "linked"):
        return in_blocks(effects, [(0, 1), (2, 3)][: effects // 2])
    return structure(covariance, (effects,))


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
