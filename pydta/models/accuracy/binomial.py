"""Fitting rows by the exact binomial likelihood, for every model that uses it."""

from dataclasses import dataclass
from typing import get_args

import numpy as np

from pydta.arrays import Array
from pydta.choices import Information, LinkName
from pydta.data.names import listing
from pydta.engine.basis import binomial_basis, indicator_basis, orthogonal
from pydta.engine.covariance import KINDS
from pydta.engine.families import binomial
from pydta.errors import FitError, InputError, check_choice
from pydta.inference.methods import MAY_BE_INFORMED
from pydta.inference.model import Model
from pydta.measures.moments import MARGINS
from pydta.models.accuracy.rows import Rows

_ERRORS = ("false negative", "false positive")
_HITS = ("true positive", "true negative")


@dataclass(frozen=True, eq=False, kw_only=True)
class BinomialModel(Model):
    """Correct results, in the `margin` of each row."""

    margin: Array

    def has_maximum(self, y: Array, n: Array) -> Array:
        return self.all_or_nothing(y, n).sum(axis=0) == 0

    def all_or_nothing(self, y: Array, n: Array) -> Array:
        """Whether every study is all right or all wrong, but not all alike: (margins, data sets).

        A wider distribution then always fits better, so the exact likelihood has no maximum.
        """
        if self.nagq == 1 or not self.structure.size:
            return np.zeros((2, y.shape[1]), dtype=bool)
        unit = self.group if self.arm is None else self.arm
        cell = (2 * unit + self.margin)[self.used]
        sums = np.zeros((2 * unit.max() + 2, 2, y.shape[1]))
        np.add.at(sums, cell, np.stack([y[self.used], n[self.used]], axis=1))
        hits, totals = sums.reshape(-1, 2, 2, y.shape[1]).transpose(2, 0, 1, 3)
        mixed = ((hits > 0) & (hits < totals)).any(axis=0)
        return ~mixed & np.any(hits, axis=0) & np.any(hits < totals, axis=0)

    @property
    def _is_large(self) -> bool:
        # Random slopes come with rows of participants, of whom every study has many.
        return super()._is_large or self.structure.dimensions > 2


def check_options(link: str, covariance: str, laplace: str = "expected", **others: object) -> None:
    check_choice("link", link, get_args(LinkName))
    check_choice("covariance", covariance, KINDS)
    check_choice("laplace", laplace, get_args(Information))


def binomial_model(
    rows: Rows,
    link: str,
    nagq: int | None,
    covariance: str,
    laplace: str = "expected",
    constant: float = 0.0,
    bounded: bool = False,
    **others: object,
) -> BinomialModel:
    rows.check_rank()
    if bounded:
        basis = orthogonal(rows.x, rows.n > 0)
        if not (informed := rows.z[rows.n > 0].any(axis=0)).all():
            raise InputError(
                f"No participant informs {listing(np.array(rows.effects)[~informed])}. "
                "Give variance_by=None, or leave out that level."
            )
    elif rows.plain:
        basis = indicator_basis(rows.margin, rows.y, rows.n)
    else:
        basis = binomial_basis(rows.x, rows.y, rows.n)
    model = BinomialModel(
        family=binomial(link, expected=nagq == 1 and laplace == "expected"),
        y=rows.y,
        n=rows.n,
        margin=rows.margin,
        nagq=nagq,
        constant=constant,
        **rows.model_fields(basis, covariance),
    )
    if not bounded and others.get("ci") not in MAY_BE_INFORMED:
        check_has_maximum(model)
    return model


def check_has_maximum(model: BinomialModel) -> None:
    for margin in np.flatnonzero(model.all_or_nothing(model.y[:, None], model.n[:, None])):
        raise FitError(
            f"Every study has a {MARGINS[margin]} of exactly 0 or 1, so its between-study variance "
            'has no finite estimate. Use covariance="zero" to pool the counts, pydta.reitsma, or '
            "pydta.bayes."
        )


def separation_notes(model: BinomialModel) -> list[str]:
    notes: list[str] = []
    side = model.basis.side
    if not side.any():
        return notes
    for margin, name in enumerate(MARGINS):
        sides = side[(model.margin == margin) & (model.n > 0)]
        if abs(sides.sum()) == len(sides):
            cell = (_ERRORS if sides[0] > 0 else _HITS)[margin]
            notes.append(
                f"No study has a {cell}, so {name} is {int(sides[0] > 0)}, and the fit has its "
                "between-study variance fixed at 0. The interval reaches at least to the exact "
                "limit from the pooled counts."
            )
        elif sides.any():
            total = model.n[(model.margin == margin) & (side != 0)].sum()
            notes.append(
                f"The covariates predict the result perfectly for {total:,.0f} of the "
                f"participants who inform {name} (separation). There it is 0 or 1, with the exact "
                "limit from their pooled counts; the coefficients involved are infinite or "
                "undefined, and the rest come from the other participants."
            )
    return notes
