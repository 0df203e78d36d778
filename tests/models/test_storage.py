"""Saved fits: round trips, the committed files that every release must open, and refusals."""

import json
import zipfile
from inspect import signature
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import pydta
from pydta.cli.main import main
from pydta.inference.estimation import Part
from pydta.models.audit import audit_trail
from pydta.models.storage import archive as storage_archive
from pydta.models.storage import saving as storage

SAVED = Path(__file__).parent / "saved"
EXPECTED = json.loads((SAVED / "expected.json").read_text())


def studies():
    frame = pydta.example("pet").to_frame().iloc[:12, :5]
    return frame.assign(
        arm=pd.Categorical(["a", "z"] * 6, ["z", "a"], ordered=True),
        year=np.arange(2000, 2012),
        size=pd.array([None, *range(11)], "Int64"),
        day=pd.date_range("2020-01-01", periods=12),
    )


def separated():
    frame = studies()
    return frame.assign(FP=frame["FP"].where(frame["arm"] == "a", 0))


def people():
    rows = pydta.to_rows(pydta.example("pet").take(range(6)))[["study", "truth", "result"]]
    age = np.random.default_rng(0).normal(60, 9, len(rows)).round(1)
    age[36] = np.nan
    return rows.assign(age=age, name=[f"secret{i}" for i in range(len(rows))])


def stages():
    rng = np.random.default_rng(1)
    shares = rng.dirichlet([2, 2, 2], (10, 1)) + np.eye(3)
    tables = pydta.read_staging(rng.multinomial(40, shares / 2).swapaxes(1, 2)).to_frame()
    return tables.assign(year=pd.factorize(tables["study"])[0])


CASES = {
    "covariates": lambda: pydta.bivariate(studies(), "~ arm + year", ci="wald"),
    "dropped": lambda: pydta.bivariate(studies(), "~ size", ci="t"),
    "profile": lambda: pydta.bivariate(studies(), ci="profile"),
    "separated": lambda: pydta.bivariate(separated(), "~ arm", ci="wald"),
    "perfect": lambda: pydta.bivariate(studies().assign(FP=0, FN=0), ci="wald"),
    "bootstrap": lambda: pydta.bivariate(studies(), ci="bootstrap", replicates=100, nagq=1),
    "reml": lambda: pydta.reitsma(studies(), ci="wald"),
    "moments": lambda: pydta.reitsma(studies(), method="mm", ci="wald"),
    "hsroc": lambda: pydta.hsroc(pydta.example("pet"), ci="wald"),
    "ratio": lambda: pydta.univariate(studies(), "dor", ci="wald"),
    "proportion": lambda: pydta.univariate(studies(), "sensitivity", ci="wald"),
    "one study": lambda: pydta.univariate(studies()[:1], "dor", effect="common", ci="wald"),
    "selected": lambda: pydta.staging(stages(), covariance="selected", nagq=1, ci="wald"),
    "low rank": lambda: pydta.staging(stages(), covariance="low-rank", nagq=1, ci="wald"),
    "staging at": lambda: pydta.staging(stages(), "~ year", nagq=1, ci="wald").at(year=2),
    "thresholds at": lambda: pydta.thresholds(
        pydta.example("simulated_thresholds"), "~ assay", nagq=1, ci="wald"
    ).reported_at(30, values={"assay": "B"}, sensitivity=0.9),
    "ipd at": lambda: pydta.ipd(
        people(), covariates=["age"], effects="mixed", ci="wald"
    ).reported_at(age=200),
}


@pytest.mark.parametrize("case", CASES)
def test_a_loaded_fit_is_the_same_without_a_search(case, tmp_path, monkeypatch):
    fit = CASES[case]()
    path, summary = fit.save(tmp_path / "fit.pydta", rows=True), str(fit.summary())
    monkeypatch.delattr(Part, "of")
    loaded = pydta.load(path)
    monkeypatch.undo()  # A staging summary fits bivariate models to print beside its own.
    assert str(loaded.summary()) == summary
    assert (loaded.settings, loaded.notes) == (fit.settings, fit.notes)
    pd.testing.assert_frame_equal(loaded.tidy(), fit.tidy(), rtol=1e-6)
    pd.testing.assert_frame_equal(loaded._data.to_frame(), fit._data.to_frame())
    assert audit_trail(loaded) | {"date": ""} == audit_trail(fit) | {"date": ""}


@pytest.mark.parametrize("name", EXPECTED)
def test_every_release_opens_the_committed_files(name):
    if name in ("bayes", "latent_class"):
        pytest.importorskip("arviz")
    fit = pydta.load(SAVED / f"{name}.pydta")
    found = fit.coefficients()[["estimate", "lower", "upper"]]
    np.testing.assert_allclose(found, EXPECTED[name]["coefficients"], rtol=1e-6)
    np.testing.assert_allclose(fit.cov_re, EXPECTED[name]["cov_re"], atol=1e-9)
    assert fit.settings["ci"] == EXPECTED[name]["ci"]
    assert str(fit.summary())


@pytest.mark.parametrize("name", ["bivariate", "reitsma", "hsroc", "ipd"])
def test_an_option_added_later_has_its_earlier_behaviour_recorded(name):
    options = signature(getattr(pydta, name)).parameters.keys() - {"data", "tables"}
    assert (
        options - {"reading", "result_positive"}
        <= pydta.load(SAVED / f"{name}.pydta").settings.keys()
    ), "See ADDED_OPTIONS."


def edited(tmp_path, old, new):
    path = tmp_path / "edited.pydta"
    with zipfile.ZipFile(SAVED / "bivariate.pydta") as source, zipfile.ZipFile(path, "w") as copy:
        assert old in source.read("fit.json")
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(old, new))
    return path


def test_a_file_without_an_option_gets_the_earlier_behaviour(tmp_path, monkeypatch):
    monkeypatch.setitem(storage.ADDED_OPTIONS, "bivariate", {"link": "logit", "level": 0.5})
    fit = pydta.load(edited(tmp_path, b'["link", "logit"], ', b""))
    assert (fit.settings["link"], fit.level) == ("logit", 0.95)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"format_version": 1', b'"format_version": 99', "Upgrade pydta"),
        (b'"logit"', b'"probit"', "other coefficients"),
        (b'"loglik", -', b'"loglik", -1', "stores a log-likelihood"),
        (b'"bivariate"', b'"other"', "does not have"),
        (b'"estimation"', b'"lost"', "damaged"),
    ],
)
def test_an_altered_file_is_refused(tmp_path, old, new, message):
    with pytest.raises(pydta.InputError, match=message):
        pydta.load(edited(tmp_path, old, new))


def test_a_cut_or_oversized_file_is_refused_and_other_files_stay(tmp_path, monkeypatch):
    fit, cut = pydta.load(SAVED / "bivariate.pydta"), tmp_path / "cut.pydta"
    cut.write_bytes((SAVED / "bivariate.pydta").read_bytes()[:900])
    with pytest.raises(pydta.InputError, match="damaged"):
        pydta.load(cut)
    with pytest.raises(pydta.InputError, match="not a saved fit"):
        fit.save(cut)
    monkeypatch.setattr(storage_archive, "MOST_BYTES", 100)
    with pytest.raises(pydta.InputError, match="limit"):
        pydta.load(SAVED / "bivariate.pydta")
    with pytest.raises(pydta.InputError, match="limit"):
        fit.save(tmp_path / "large.pydta")
    assert list(tmp_path.iterdir()) == [cut]


def test_rows_are_withheld_unless_asked_for(tmp_path):
    fit = pydta.ipd(people(), covariates=["age"], effects="mixed", slopes=False, ci="wald")
    path = fit.save(tmp_path / "fit.pydta")
    document, arrays = storage_archive.read_archive(path)
    assert "secret" not in str(document)
    assert "37" in str(fit.notes)
    assert document["notes"] == {"tuple": []}
    assert max(max(array.shape) for array in arrays.values()) < 20
    assert str(pydta.load(path, data=people()).summary()) == str(fit.summary())
    with pytest.raises(pydta.InputError, match="without its participants' rows"):
        pydta.load(path)
    with pytest.raises(pydta.InputError, match="checksum differs"):
        pydta.load(path, data=people()[1:])


@pytest.mark.parametrize(
    "command",
    [
        "analyze --example pet",
        "staging --example eus --covariance zero --ci t",
        "ipd --example simulated_ipd --save-rows",
    ],
)
def test_commands_save_and_write_tables(command, tmp_path):
    path, tables = tmp_path / "fit.pydta", tmp_path / "tables.csv"
    run = CliRunner().invoke(main, [*command.split(), "--save", str(path), "--tables", str(tables)])
    assert run.stdout.strip() == str(pydta.load(path).summary()).strip()
    assert tables.exists()
    refused = CliRunner().invoke(main, ["crosscheck", str(path), "--link", "probit"])
    assert "--link does not apply to a saved fit" in refused.output


def test_every_release_opens_the_committed_review_and_markers():
    whole = pydta.load(SAVED / "review.pydta")
    assert whole.findings()["sensitivity"].tolist() == pytest.approx([0.8995582, 11 / 28])
    assert whole.subgroups()["studies"].tolist() == [4, 3, 2]
    assert len(whole.sensitivity_analyses()) == 4
    assert pydta.load(SAVED / "markers.pydta").pairs["difference"][0].estimate == 0.3125


@pytest.mark.parametrize("source", ["new", "committed"])
@pytest.mark.parametrize(("old", "new"), [(b'"logit"', b'"probit"'), (b"0.95", b"0.5")])
def test_edited_settings_are_refused(source, old, new, tmp_path):
    path = Path(__file__).with_name("saved") / "bivariate.pydta"
    if source == "new":
        path = pydta.load(path).save(tmp_path / "fit.pydta")
    with zipfile.ZipFile(path) as given, zipfile.ZipFile(tmp_path / "edited.pydta", "w") as edited:
        for name in given.namelist():
            content = given.read(name)
            edited.writestr(name, content.replace(old, new, 1) if name == "fit.json" else content)
    with pytest.raises(pydta.InputError, match="cannot be trusted"):
        pydta.load(tmp_path / "edited.pydta")
