"""Reitsma's model: a normal approximation to the logits of sensitivity and specificity."""

import inspect
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Unpack, get_args

import numpy as np

from pydta.arrays import Array
from pydta.choices import ArmEffects, CorrectionControl, Covariance, ReitsmaMethod, TableCi
from pydta.data.names import listing
from pydta.data.reading import Data, Reading
from pydta.data.studies import Studies
from pydta.engine import lmm
from pydta.engine.basis import Basis, orthogonal
from pydta.engine.covariance import KINDS
from pydta.errors import FitError, InputError, PydtaError, check_choice
from pydta.inference.estimation import Estimation
from pydta.inference.normal import NormalModel
from pydta.measures.moments import MARGINS
from pydta.measures.point import OperatingPoint
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.normal import transformed
from pydta.models.accuracy.options import ReitsmaOptions, VarianceBy
from pydta.models.accuracy.tables.bivariate import bivariate
from pydta.models.accuracy.tables.design import Form, Mods, check_enough_studies, study_design
from pydta.models.correction import corrected
from pydta.models.result import Result, Views
from pydta.models.specification import Specification, each_model, fit_model
from pydta.models.spreads import AUTO

CAN_BE_INFORMED = True
_MATERIAL = 0.02
_MOMENTS = ("mm", "vc")
METHODS = get_args(ReitsmaMethod)


@dataclass(frozen=True, eq=False, repr=False)
class ReitsmaFit(AccuracyFit):
    """A fit that says when its normal approximation has moved the answer."""

    def views(self) -> Views[Result]:
        from pydta.models.accuracy.views.reitsma import ReitsmaViews

        return ReitsmaViews(self)

    @cached_property
    def binomial(self) -> AccuracyFit | None:
        """`pydta.bivariate` with the same options, or None if it cannot be fitted."""
        names = inspect.signature(bivariate).parameters.keys() & self._settings.keys()
        options = {name: self._settings[name] for name in names}
        options["covariance"] = self.covariance
        try:
            return bivariate(self.studies, **options)
        except PydtaError:
            return None

    @property
    def shown_beside(self) -> AccuracyFit | None:
        """`binomial`, unless the intervals were asked for as the R packages form them."""
        return None if self.options["ci"] in ("wald", "t", "bootstrap") else self.binomial

    def _own_notes(self) -> list[str]:
        if (exact := self.binomial) is None:
            return super()._own_notes()
        gaps = np.array([_rates(p) - _rates(exact.at(p.values)) for p in self.points])
        moved = [
            f"{name} is {'lower' if gap[np.nanargmax(abs(gap))] < 0 else 'higher'}"
            for name, gap in zip(MARGINS, gaps.T, strict=True)
            if (abs(gap) > _MATERIAL).any()
        ]
        note = (
            f"Here {' and '.join(moved)} than in the binomial model, by more than "
            f"{100 * _MATERIAL:.0f} percentage points. The normal approximation is biased by small "
            "counts; report pydta.bivariate, which does not need it."
        )
        return [note, *super()._own_notes()] if moved else super()._own_notes()


def _rates(point: OperatingPoint) -> Array:
    return np.array([link.inverse(m) for link, m in zip(point.links, point.mean, strict=True)])


def reitsma(
    data: Data,
    mods: Mods = None,
    *,
    method: ReitsmaMethod = "reml",
    correction: float = 0.5,
    correction_control: CorrectionControl = "all",
    paired: str | None = None,
    arm_effects: ArmEffects = "independent",
    variance_by: VarianceBy = "auto",
    direct: bool = False,
    pool: bool = False,
    covariance: Covariance = "unstructured",
    alpha: tuple[float, float] = (1, 1),
    level: float = 0.95,
    ci: TableCi = "auto",
    replicates: int = 2000,
    seed: int = 0,
    **reading: Unpack[Reading],
) -> AccuracyFit:
    """Fit the linear mixed model of Reitsma and others (2005).

    Each study's observed (logit Se, logit Sp) is normal around its true pair, with variances
    1/TP + 1/FN and 1/TN + 1/FP, and the true pairs are normal across studies. In R:
    `mada::reitsma`, whose log-likelihood, of the proportions, this also gives.

    Parameters:
        method: "reml", "ml", "fixed" (common effect), "mm" (method of moments) or "vc" (variance
            components). The last two have no likelihood.
        correction, correction_control: What to add where there are zero cells: to "all" studies, to
            the "single" studies that have one, or to "none".
        alpha: Of Doebler's transform, alpha log p - (2 - alpha) log(1 - p), for sensitivity and for
            specificity; 1 is the logit.
        data, mods, paired, arm_effects, variance_by, direct, pool: As in `pydta.bivariate`.
        covariance, level, ci, replicates, seed, reading: As in `pydta.bivariate`.

    Returns:
        The fit, whose measures are the typical study's.

    >>> import pydta
    >>> pydta.reitsma(pydta.example("pet")).converged
    True
    """
    return fit_model("reitsma", **locals())


def specify(
    data: Data, allow_two: bool = False, **options: Unpack[ReitsmaOptions]
) -> Specification:
    """`allow_two` fits a correlation that one study beyond the means cannot estimate, as R does."""
    method, ci, alpha = options["method"], options["ci"], options["alpha"]
    check_choice("method", method, METHODS)
    check_choice("covariance", options["covariance"], KINDS)
    if method == "fixed" and options["covariance"] == "diagonal":
        raise InputError('method="fixed" estimates no between-study variance. Remove covariance.')
    if ci == "bootstrap" and method in _MOMENTS:
        raise InputError(f'ci="{ci}" is not defined for method="{method}". Use method="ml".')
    if np.shape(alpha) != (2,) or not all(
        isinstance(a, Real) and 0 <= float(a) <= 2 for a in alpha
    ):
        raise InputError(f"alpha must be two numbers from 0 to 2; got {alpha!r}.")
    form = Form.bivariate("logit" if tuple(alpha) == (1, 1) else "talpha")
    kind = "zero" if method == "fixed" else options["covariance"]
    if method in _MOMENTS and options["variance_by"] == AUTO:
        options["variance_by"] = None
    resolved: dict[str, Any] = {**options, "covariance": kind}
    design = study_design(data, form, **resolved)
    rows = design.rows
    needs = "diagonal" if allow_two and kind != "zero" else kind
    check_enough_studies(design, needs, _simpler, "wald" if method in _MOMENTS else ci)
    rows.check_rank()

    counts, notes = corrected(design.studies, options["correction"], options["correction_control"])
    y, weight, jacobian = transformed(counts, alpha)
    if rows.plain:
        basis = Basis(np.eye(2), np.zeros((2, 0)), np.zeros(len(y), dtype=int), np.zeros((0, 0)))
    else:
        basis = orthogonal(rows.x, rows.n > 0)
    fields = rows.model_fields(basis, kind)
    model = NormalModel(
        y=y, n=weight, restricted=method == "reml", constant=float(jacobian), **fields
    )
    notes = (*design.notes, *notes, *_perfect_margin_notes(design.studies))
    # allow_two is kept so that a saved fit opens.
    settings = {**design.settled(options), "alpha": tuple(alpha)}
    settings |= {"allow_two": True} if allow_two else {}
    return Specification(ReitsmaFit, design, [model], notes, settings)


def estimate(specification: Specification) -> Estimation:
    (model,), settings = specification.models, specification.settings or {}
    if (method := settings["method"]) not in _MOMENTS or not model.structure.size:
        return each_model(specification)
    assert isinstance(model, NormalModel)
    rows, studies = specification.layout.rows, specification.layout.studies
    k = len(studies)
    if rows.group.max() + 1 < k or len(rows.sizes) > 1 or settings["covariance"] != "unstructured":
        raise InputError(
            f'method="{method}" estimates one unstructured covariance from unpaired studies. '
            'Use method="reml" with paired, variance_by or covariance.'
        )
    parts = (
        (rows.x @ model.transform).reshape(2, k, -1),
        model.y.reshape(2, k),
        model.n.reshape(2, k),
    )
    if method == "vc" and not rows.n.all():
        empty = [studies.labels[row % k] for row in np.flatnonzero(rows.n == 0)]
        raise FitError(f'method="vc" needs both groups in {listing(empty)}. Use "reml" or "mm".')
    sigma, converged = (
        (lmm.method_of_moments(*parts), True) if method == "mm" else lmm.variance_components(*parts)
    )
    theta, boundary = model.structure.snap(model.structure.parameters(sigma)[None])
    note = "Standard errors treat the moment estimate of the between-study covariance as known."
    part = model.at_covariance(theta[0], bool(boundary[0]), converged)
    return Estimation.of(part, method="moments", notes=(note,))


def _simpler(kind: str) -> str:
    return 'method="fixed"' if kind == "zero" else f'covariance="{kind}"'


def _perfect_margin_notes(studies: Studies) -> list[str]:
    errors = np.any(studies.counts[:, [2, 1]], axis=0)
    return [
        f"Every study has a {name} of 1, so this estimate reflects the continuity correction "
        "alone. pydta.bivariate needs no correction."
        for name, seen in zip(MARGINS, errors, strict=True)
        if not seen
    ]
