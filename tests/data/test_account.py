"""Every row, column and participant of a file is accounted for, however the rows are chosen."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import pydta
from pydta.cli.main import main

CELLS = ["TP", "FP", "FN", "TN"]
QUICK = {"covariance": "zero", "ci": "wald"}
COUNT = st.one_of(st.integers(0, 60), st.integers(0, 60), st.just(0), st.none())
ROW = st.tuples(st.sampled_from(["CT", "MRI", "ct", None]), st.integers(1998, 2003), *[COUNT] * 4)
CHOICES = [{}, {"test": "CT"}, {"test!=": "MRI"}, {"year>=": 2000}, {"test": "CT", "TP<": 40}]


@settings(max_examples=150)
@given(
    st.lists(ROW, min_size=1, max_size=12), st.booleans(), st.sampled_from(CHOICES), st.randoms()
)
def test_rows_and_participants_add_up(rows, with_total, where, random):
    frame = pd.DataFrame(rows, columns=["test", "year", *CELLS])
    frame = frame.astype(dict.fromkeys(CELLS, float))
    frame.insert(0, "study", [f"Author{'abcdefghijkl'[i]} {2000 + i}" for i in frame.index])
    if with_total:
        frame.loc[len(frame)] = {"study": "Total", **frame[CELLS].sum()}
    shuffled = frame.take(random.sample(range(len(frame)), len(frame))).reset_index(drop=True)
    try:
        later = pydta.read(frame).where(where)
    except pydta.InputError:
        with pytest.raises(pydta.InputError):
            pydta.read(shuffled).where(where)
        return
    for data in (shuffled, frame):
        studies = pydta.read(data, where=where)
        totals, listed = studies.account.totals, studies.account.rows
        assert totals["rows"].sum() == len(data)
        assert totals["participants"].sum() == data[CELLS].sum().sum()
        assert listed["row"].tolist() == list(range(1, len(data) + 1))
        analysed = listed[listed["status"] == "analysed"]
        assert analysed["study"].tolist() == list(studies.labels)
        assert analysed["participants"].tolist() == studies.counts.sum(axis=1).tolist()
        assert (listed["why"] != "").tolist() == (listed["status"] != "analysed").tolist()
        assert sorted(studies.labels) == sorted(later.labels)
        assert studies.account.columns["column"].tolist() == list(data)
    assert studies.notes == later.notes and studies.to_frame().equals(later.to_frame())
    assert studies.account.to_dict() == later.account.to_dict()


@given(st.integers(0, 1000), st.booleans(), st.booleans())
def test_participants_add_up(seed, counted, chosen):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.integers(0, 2, (200, 4)), columns=["truth", "result", "wave", "x"])
    rows = rows.assign(study=rng.choice(list("ABC"), 200)).mask(rng.random((200, 5)) < 0.05)
    data = rows.value_counts(dropna=False).reset_index(name="m") if counted else rows
    options = {"count": "m" if counted else False, "where": {"wave": 1} if chosen else None}
    used = rows[rows["wave"] == 1] if chosen else rows
    for account, needed in (
        (pydta.to_tables(data, **options).account, ["study", "truth", "result"]),
        (pydta.roc("truth", "x", data, **options).account, ["truth", "x"]),
        (pydta.staging(data, pool=True, **options, **QUICK).account if not counted else None, []),
    ):
        if account is not None:
            totals = account.totals.groupby("status")[["rows", "participants"]].sum()
            assert totals.sum().tolist() == [len(data), 200]
            complete = used.dropna(subset=needed or ["study", "truth", "result"])
            assert totals.loc["analysed", "participants"] == len(complete)


def messy(path):
    path.write_text(
        "Extraction sheet\n"
        "study,test,TP,FP,FN,TN,age,Indeterminate,RoB overall\n"
        "Ames 2001,CT,20,4,5,60,50,3,low\n"
        "Berg 2002,CT,,3,2,40,61,0,high\n"
        "Cole 2003,CT,31,6,4,55,,2,low\n"
        "Diaz 2004,CT,18,2,6,70,44,0,unclear\n"
        "Endo 2005,CT,25,9,3,48,58,1,low\n"
        "Fong 2006,MRI,NR,1,1,9,47,5,low\n"
        "Gray 2007,MRI,12,1,1,30,52,4,low\n"
    )
    return path


def test_a_fit_keeps_its_account_in_its_report_and_when_saved(tmp_path):
    fit = pydta.bivariate(messy(tmp_path / "data.csv"), "~ age", where={"test": "CT"}, **QUICK)
    assert fit.account.rows[["row", "status", "why"]].values.tolist() == [
        [3, "analysed", ""],
        [4, "left out", "missing counts"],
        [5, "left out", "missing age"],
        [6, "analysed", ""],
        [7, "analysed", ""],
        [8, "not chosen", "not test = CT"],
        [9, "not chosen", "not test = CT"],
    ]
    roles = ["study", "test", *CELLS, "covariate", "non-evaluable", "not used"]
    assert fit.account.columns["role"].tolist() == roles
    notes = " ".join(fit.notes)
    assert "Non-evaluable results: 4 participants" in notes and "'RoB overall'" in notes
    assert "Berg 2002 (row 4)" in notes and "Fong" not in notes
    again = pydta.load(fit.save(tmp_path / "fit.pydta"))
    assert again.account.to_dict() == fit.account.to_dict()
    page = again.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Account of the data" in page and "missing age" in page


def test_a_covariate_that_also_chose_rows_is_shown_as_a_covariate():
    data = pydta.example("coeliac").where(test="IgA-EMA", age_group=["Adults", "Children"])
    fit = pydta.reitsma(data, "~ age_group", ci="wald")
    assert fit.account.columns.set_index("column").loc["age_group", "role"] == "covariate"


def test_inspect_prints_the_account(tmp_path):
    path = str(messy(tmp_path / "data.csv"))
    text = CliRunner().invoke(main, ["inspect", path, "--ignore", "age"]).stdout
    assert "ignored on request" in text and "Berg 2002" in text and "in all" in text
    found = json.loads(CliRunner().invoke(main, ["inspect", path, "--json"]).stdout)
    assert sum(each["non_evaluable"] for each in found["totals"]) == 15


@pytest.mark.parametrize(
    "arguments", ["eus", "simulated_ipd", "simulated_ipd --truth truth --marker age"]
)
def test_inspect_takes_cells_and_participants(arguments):
    result = CliRunner().invoke(main, ["inspect", "--json", "--example", *arguments.split()])
    data = pydta.example(arguments.split()[0])
    found = json.loads(result.stdout)
    people = data["n"].sum() if "n" in data else len(data)
    assert sum(each["participants"] for each in found["totals"]) == people
    assert {each["column"]: each["role"] for each in found["columns"]}["truth"] == "truth"


def test_notes_stay_short():
    many = pd.DataFrame({"study": [f"Author {i}" for i in range(900)], "TP": 4.2, "FP": 1})
    many = many.assign(FN=[2, None, None] * 300, TN=9)
    studies = pydta.read(many, rounding="nearest")
    assert len(" ".join(studies.notes)) < 800
    assert studies.account.rows["why"].eq("missing counts").sum() == 600
    assert "(row 900)" in studies.account.remarks[0]


def test_a_study_counts_once_across_its_thresholds():
    fit = pydta.thresholds(pydta.example("simulated_thresholds"), nagq=1, ci="wald")
    first = fit.studies.to_frame().drop_duplicates("study")
    assert fit.account.totals.iloc[0, 2:].tolist() == [len(first), first[CELLS].sum().sum()]


def test_choosing_a_threshold_keeps_every_participant():
    rows = pydta.example("simulated_ipd").dropna()
    tables = pydta.tables_at(rows, study="study", truth="truth", marker="age", threshold=[40, 60])
    assert tables.where(threshold=60).account.totals["participants"].tolist() == [len(rows)]


def test_a_clean_frame_has_the_account_of_any_other():
    frame = pydta.example("pet").to_frame()[["study", *CELLS]].assign(test="PET", site=1)
    assert pydta.read(frame).account.to_dict() == pydta.read(frame.astype(str)).account.to_dict()
