import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pydta

NAMES = ["=1+1", "+cmd", "@x", "-2+3", "#N/A", "Müller <b>"]


@pytest.fixture(scope="module")
def fit():
    counts = [50, 70, 45, 97, 20, 3], [0] * 6, [50, 30, 4, 3, 9, 20], [97, 90, 70, 40, 25, 80]
    covariates = {"=A1": ["bell\x07", *"bcdef"]}
    return pydta.bivariate(pydta.Studies.from_counts(*counts, NAMES, covariates), nagq=1)


def test_a_workbook_holds_text_as_text_and_numbers_in_full(fit, tmp_path):
    (path,) = fit.export(tmp_path / "tables.XLSX")
    with path.open("rb") as file:
        book = openpyxl.load_workbook(file)
    assert {c.data_type for sheet in book for row in sheet for c in row} == {"s", "n", "b"}
    assert [cell.value for cell in book["studies"]["A"]][1:] == NAMES
    estimates = {row[0]: row[1] for row in book["estimates"].values}
    assert estimates["sensitivity"] == pytest.approx(fit.sensitivity.estimate, abs=1e-14)
    assert estimates["lr_positive"] == "inf" and estimates["auc"] == pytest.approx(fit.auc.estimate)
    assert [row[0] for row in book["notes"].values][2:] == list(fit.notes)


def test_csv_guards_formulas_but_not_negative_numbers(fit, tmp_path):
    paths = fit.export(tmp_path / "out.csv")
    assert set(paths) == set(tmp_path.glob("[!.]*"))
    assert_allclose(pd.read_csv(tmp_path / "out.csv")["estimate"], fit.tidy()["estimate"])
    data = pd.read_csv(tmp_path / "out-studies.csv", keep_default_na=False)
    assert data["study"].tolist() == [f"'{name}" for name in NAMES[:4]] + NAMES[4:]
    assert data.columns[-1] == "'=A1"
    effects = pd.read_csv(tmp_path / "out-diagnostics.csv")["effect_sensitivity"]
    assert effects.min() < 0
    assert_allclose(effects, fit.diagnostics()["effect_sensitivity"])


@pytest.mark.parametrize(
    ("data", "target"), [("a, b.csv", "a, b.csv"), ("a-studies.csv", "a.csv"), ("a.xlsx", "a.xlsx")]
)
def test_the_data_file_is_never_replaced(data, target, tmp_path):
    frame, path = pydta.example("pet").to_frame(), tmp_path / data
    (frame.to_csv if path.suffix == ".csv" else frame.to_excel)(path, index=False)
    before = path.read_bytes()
    with pytest.raises(pydta.InputError, match="holds the data"):
        pydta.reitsma(path).export(tmp_path / target)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["tables.txt", "absent/tables.xlsx", "absent/tables.csv"])
def test_a_bad_path_writes_nothing(fit, name, tmp_path):
    with pytest.raises(pydta.InputError, match="Cannot write"):
        fit.export(tmp_path / name)
    assert not list(tmp_path.iterdir())
