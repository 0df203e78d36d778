"""Laplace fits to four real reviews, against those of dtametaTMB and of a TMB template."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pydta

if "PYDTA_DATA" not in os.environ:
    pytest.skip("The reviews may not be redistributed.", allow_module_level=True)

FOLDER = Path(os.environ["PYDTA_DATA"])
MEASURED = pd.read_csv(FOLDER / "thresholds_measured.csv").dropna(subset="loglik")
MEASURED = MEASURED[~MEASURED["source"].str.startswith("diagmeta")]
CONSTANTS = {
    row.data: float(row.loglik_kind.split()[-1])
    for row in MEASURED.itertuples()
    if row.loglik_kind.startswith("with ")
}
OPTIONS = {
    "loglogistic": {"random": "location"},
    "lognormal": {"random": "location", "distribution": "normal"},
    "weibull": {"random": "location", "distribution": "weibull"},
    "log": {},
    "identity": {"transform": "identity"},
    "Box-Cox": {"transform": "box-cox"},
    "free cut points": {"transform": "ordinal"},
    "location": {"random": "location"},
    "location-scale": {"random": "location-scale"},
    "linked": {"random": "location-scale", "covariance": "linked"},
    "full": {"random": "location-scale", "covariance": "unstructured"},
}


def fitted(row):
    tables = pd.read_csv(FOLDER / f"{row.data}.csv")
    if row.input == "Ramlall 2013 at 25 dropped":
        tables = tables[~(tables["study"].str.startswith("Ramlall") & (tables["threshold"] == 25))]
    options = {k: v for part in row.model.split(", ") for k, v in OPTIONS[part].items()}
    direction = "lower" if row.data.endswith(("mmse", "heart_rate")) else "higher"
    options |= {"repair": True, "prespecified": True, "nagq": 1, "ci": "wald"}
    return pydta.thresholds(tables, direction=direction, **options)


ROWS = {f"{row.data}, {row.model}": row for row in MEASURED.itertuples()}
OPPOSITE_SIGNS = ROWS.pop("thresholds/heart_rate, identity, linked")


@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)
def test_laplace_fits_reproduce_the_measured_values(row):
    fit = fitted(row)
    point = fit.at(row.at)
    found = [(e.estimate, e.lower, e.upper) for e in (point.sensitivity, point.specificity)]
    expected = row.se, row.se_lower, row.se_upper, row.sp, row.sp_lower, row.sp_upper
    np.testing.assert_allclose(np.ravel(found), expected, rtol=0, atol=1e-4)
    if row.source.startswith("dtametaTMB"):
        # It holds the correlation to 0.9999. The constant and the log-likelihood are both rounded.
        sigma = fit.cov_re.to_numpy().copy()
        sigma[0, 1] = sigma[1, 0] = min(sigma[0, 1], 0.9999 * np.sqrt(sigma[0, 0] * sigma[1, 1]))
        held = fit.loglik_at(fit.params.to_numpy(), sigma)
        assert held == pytest.approx(row.loglik + CONSTANTS[row.data], abs=2e-4)
        return
    assert fit.llf == pytest.approx(row.loglik, abs=1e-4)
    assert np.isnan(row.auc) or fit.auc.estimate == pytest.approx(row.auc, abs=1e-4)
    # The measured optimum has about four digits, so ours must be near it and no worse.
    ours, theirs = fit.optimal().point, fit.at(row.optimum)
    assert ours.threshold == pytest.approx(row.optimum, rel=1e-3)
    youden = [each.sensitivity.estimate + each.specificity.estimate for each in (ours, theirs)]
    assert youden[0] >= youden[1]


def test_the_one_higher_measured_fit_is_outside_the_linked_structure():
    """Its link has a different sign in each group. With one sign, its printed values fit worse."""
    fit = fitted(OPPOSITE_SIGNS)
    free = fit.refit(covariance="unstructured")
    means = np.array([126.3520, 139.9284, np.log(13.3205), np.log(14.2256)])
    lines = ([8.0280, 12.9135, sign * 0.0091, -0.1760] for sign in (1, -1))
    opposite, same = (free.loglik_at(means, np.outer(line, line)) for line in lines)
    assert opposite == pytest.approx(OPPOSITE_SIGNS.loglik, abs=1e-4)
    assert same < fit.llf < opposite


def test_each_feno_studys_middle_row_gives_glmmtmbs_likelihood():
    tables = pydta.thresholds(FOLDER / "thresholds/feno.csv", repair=True, covariance="zero")
    studies = tables.fitted().iloc[:, :6].groupby("study")
    middle = pd.concat([rows.iloc[[(len(rows) - 1) // 2]] for _, rows in studies])
    assert pydta.thresholds(middle, nagq=1, prespecified=True).llf == pytest.approx(
        -189.0697, abs=1e-4
    )
