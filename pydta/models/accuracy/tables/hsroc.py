"""The hierarchical summary ROC model of Rutter and Gatsonis."""

from dataclasses import replace
from typing import Unpack

import numpy as np

from pydta.arrays import Array
from pydta.choices import ArmEffects, LinkName, TableCi
from pydta.data.reading import Data, Reading
from pydta.engine.basis import binomial_basis
from pydta.engine.integration import LAPLACE
from pydta.engine.starts import BoundarySearch
from pydta.errors import FitError, InputError
from pydta.inference.estimation import Estimation, Part
from pydta.inference.model import Model
from pydta.measures.moments import MARGINS
from pydta.models.accuracy.binomial import binomial_model, check_options
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.informed import maximum_or_centre
from pydta.models.accuracy.options import HsrocOptions, VarianceBy
from pydta.models.accuracy.rows import Rows
from pydta.models.accuracy.tables.design import Form, Mods, Term, check_enough_studies, study_design
from pydta.models.accuracy.tables.hsroc_twin import bivariate_rows, hsroc_variances, twin_of
from pydta.models.specification import Specification, fit_model

CAN_BE_INFORMED = True
_ACCURACY = Term("accuracy", "accuracy", (0.5, 0.5))
_THRESHOLD = Term("threshold", "threshold", (1, -1))
_SHAPE = Term("shape", "shape", (-0.5, 0.5), scales=True)
_FORM = Form((_ACCURACY, _THRESHOLD, _SHAPE), (_ACCURACY, _THRESHOLD))
_STEEPEST_SHAPE = 7.0  # One standard deviation is then a thousand times the other.
_OTHER_SHAPES = (-1.5, 1.5)
_SURE_SD = 0.1  # Below this, the ratio of the standard deviations is a poor start for the shape.
_SYMMETRIC = 'Fit a symmetric curve with mods={"shape": "~ 0"}, or use pydta.bivariate.'


def hsroc(
    data: Data,
    mods: Mods = None,
    *,
    paired: str | None = None,
    arm_effects: ArmEffects = "independent",
    variance_by: VarianceBy = "auto",
    direct: bool = False,
    pool: bool = False,
    link: LinkName = "logit",
    nagq: int | None = None,
    level: float = 0.95,
    ci: TableCi = "auto",
    replicates: int = 2000,
    seed: int = 0,
    **reading: Unpack[Reading],
) -> AccuracyFit:
    """Fit the HSROC model (Rutter and Gatsonis 2001) by maximum likelihood.

    logit Se = (θ + α/2) exp(-β/2) and logit(1 - Sp) = (θ - α/2) exp(β/2), where each study's
    accuracy α and threshold θ are independent and normal, and β is the shape. Without covariates it
    is `pydta.bivariate` in other terms.

    Parameters:
        mods: "~ test" acts on accuracy and threshold. A mapping gives "accuracy", "threshold" and
            "shape" their own formulas; {"shape": "~ 0"} makes the curve symmetric.
        arm_effects: As in `pydta.bivariate`, but on accuracy and threshold.
        data, paired, variance_by, direct, pool, link, nagq: As in `pydta.bivariate`.
        level, ci, replicates, seed, reading: As in `pydta.bivariate`.

    Returns:
        The fit, whose `params` are "accuracy" (Λ), "threshold" (Θ) and "shape" (β).

    >>> import pydta
    >>> print(f"{pydta.hsroc(pydta.example('pet')).auc.estimate:.3f}")
    0.944
    """
    return fit_model("hsroc", **locals())


def specify(data: Data, bounded: bool = False, **options: Unpack[HsrocOptions]) -> Specification:
    check_options(covariance="diagonal", **options)
    if options["arm_effects"] == "correlated":
        raise InputError(
            "Accuracy and threshold are independent in the HSROC model. For "
            'arm_effects="correlated", use pydta.bivariate.'
        )
    design = study_design(data, _FORM, **options)
    rows = design.rows
    assert rows.scale is not None
    if not bounded:
        kind = "unstructured" if rows.scale.size else "diagonal"
        check_enough_studies(design, kind, _simpler, options["ci"])
    model = binomial_model(rows, covariance="diagonal", bounded=bounded, **options)
    if model.basis.side.any():
        # `estimate` refuses this, unless a prior bounds it.
        model = binomial_model(rows, covariance="diagonal", bounded=True, **options)
    elif not bounded:
        model = replace(model, twin=twin_of(model, rows, options))
    return Specification(AccuracyFit, design, [model], design.notes, design.settled(options))


def estimate(specification: Specification) -> Estimation:
    return maximum_or_centre(specification, _maximum)


def _maximum(specification: Specification) -> Estimation:
    (model,), rows = specification.models, specification.layout.rows
    _check_both_margins_vary(rows)
    if binomial_basis(rows.x, rows.y, rows.n).side.any():
        raise FitError(
            "The SROC curve is undefined: the covariates predict some results perfectly. "
            "pydta.bivariate gives the summary points."
        )
    if rows.scale.size:
        # Without covariates the bivariate maximum is this one, and needs no second search.
        plain = len(rows.names) <= 3 and len(rows.sizes) == 1
        starts = _starts(model, rows, (specification.settings or {})["link"], plain)
        search = BoundarySearch(starts, thorough=not plain)
        if len(starts) > 1 and model.nagq != 1:
            # A shape that runs off does so slowly under quadrature, so look for that first.
            found = search(model.likelihood, [LAPLACE]).optima
            _check_steepness(model, found.best().params[0])
            search = BoundarySearch(found.params, thorough=False)
        model = replace(model, search=search)
    part = Part.of(model)
    _check_shape(part)
    return Estimation.of(part)


def _starts(model: Model, rows: Rows, link: str, plain: bool) -> Array:
    """The bivariate maximum, which is easier to find, in HSROC terms; and other shapes."""
    assert rows.scale is not None
    twin = bivariate_rows(rows)
    fitted = Part.of(binomial_model(twin, link, 1, "unstructured"))
    means = twin.x @ fitted.model.coefficients(fitted.params)
    sigma = fitted.model.between(fitted.params)
    sd = np.sqrt(np.diag(sigma))
    own_shape, variances = hsroc_variances(sigma + np.diag(np.maximum(1e-8 - sd**2, 0)))
    between = np.diag(np.tile(np.maximum(variances, [2e-6, 5e-7]), len(rows.sizes)))
    starts = []
    only = plain and fitted.solution.maxima[0] == 1 and sd.min() > _SURE_SD
    for shape in (own_shape, *(() if only else _OTHER_SHAPES)):
        delta = np.linalg.lstsq(rows.scale, shape * (rows.margin - 0.5))[0]
        beta = np.linalg.lstsq(rows.x * np.exp(rows.scale @ delta)[:, None], means)[0]
        starts.append(model.pack(np.concatenate([beta, delta]), between))
    return np.array(starts)


def _check_both_margins_vary(rows: Rows) -> None:
    for margin, name in enumerate(MARGINS):
        hits, total = rows.y[rows.margin == margin].sum(), rows.n[rows.margin == margin].sum()
        if hits in (0, total):
            raise FitError(
                f"The SROC curve is undefined: every study has a {name} of {int(hits > 0)}. "
                "pydta.bivariate gives the summary point."
            )


def _check_shape(part: Part) -> None:
    model = part.model
    variances, axes = np.linalg.eigh(part.cov[0])
    uninformed = axes[model.x.shape[1] : model.fixed, (variances < 1e-14) | (variances > 1e5)]
    _check_steepness(model, part.params)
    if (np.abs(uninformed) > 1e-3).any() or _means_absorb_shape(part):
        raise FitError(
            "The shape of the SROC curve is undefined: the studies vary too little in sensitivity "
            f"or specificity to trace out a curve. {_SYMMETRIC}"
        )


def _means_absorb_shape(part: Part) -> bool:
    """Whether accuracy and threshold can undo a change of shape, where studies do not vary."""
    model, used = part.model, part.model.used
    assert model.scale is not None
    x, scale = model.x[used], model.scale[used]
    mean = x @ model.coefficients(part.params)[: x.shape[1]]
    varies = model.z[used] ** 2 @ np.diag(model.between(part.params)) > 0
    slopes = np.block([[x, mean[:, None] * scale], [0 * x[varies], scale[varies]]])
    slopes /= np.maximum(np.linalg.norm(slopes, axis=0), 1e-300)
    return bool(np.linalg.matrix_rank(slopes, tol=1e-10) < slopes.shape[1])


def _check_steepness(model: Model, params: Array) -> None:
    delta = model.coefficients(params)[model.x.shape[1] :]
    if np.abs(2 * model.scale @ delta).max() > _STEEPEST_SHAPE:  # type: ignore[operator]
        raise FitError(
            "The shape of the SROC curve has no finite estimate: only one of sensitivity and "
            f"specificity varies between studies. {_SYMMETRIC}"
        )


def _simpler(kind: str) -> str:
    if kind == "diagonal":
        return 'a symmetric curve, mods={"shape": "~ 0"}'
    return f'pydta.bivariate with covariance="{kind}"'
