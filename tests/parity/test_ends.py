"""A fault in the reader, the options, a label, a file or a figure fails against R's reading."""

import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.axes import Axes

import pydta
from pydta.data import study_rows, table
from pydta.data.io import delimited
from pydta.document import word
from pydta.measures import point
from pydta.models.reviews import review
from pydta.models.thresholds import choice, data
from pydta.parity import catalogue, ends, shipped
from pydta.parity.calls import R_FOLDER
from pydta.parity.ends.same_rows import same_rows
from pydta.parity.recordings import Recording
from pydta.parity.runner import run_case
from pydta.parity.script import script_of
from pydta.parity.session import shared_session

FILES = shipped.VALIDATION / "files"


def wrap(owner, name, fault):
    """A patch that passes `fault` the true function, and then its arguments."""
    true = getattr(owner, name)
    return lambda patch: patch.setattr(owner, name, lambda *a, **k: fault(true, *a, **k))


def swapped_counts(true, *args):
    counts, notes = true(*args)
    return counts[:, [0, 2, 1, 3]], notes


def swapped_groups(true, *args):
    masks = true(*args)
    return [(values, mask) for (values, _), (_, mask) in zip(masks, masks[::-1], strict=True)]


def inverted_costs(true, weight, prevalence, cost_ratio):
    return true(weight, prevalence, cost_ratio=1 / cost_ratio)


def swapped_labels(patch):
    patch.setitem(point.MEASURES, "lr_positive", "Negative likelihood ratio")
    patch.setitem(point.MEASURES, "lr_negative", "Positive likelihood ratio")


def shifted_rows(true, writer, block, held):
    true(writer, replace(block, frame=block.frame.iloc[::-1]), held)


def failures(name):
    topic, _, own = name.partition("/")
    case = next(case for case in catalogue.cases(topic) if case.id == own)
    outcome = run_case(case, Recording(shipped.RECORDINGS / f"{topic}.json"))
    return [check for check in outcome.checks if check.verdict == "fail"]


@pytest.mark.parametrize(
    ("case", "stage", "plant"),
    [
        ("rates", "reading", wrap(study_rows, "counts_of", swapped_counts)),
        ("rates", "reading", wrap(delimited, "table_of", lambda f, r, *a: f([*r][:-1], *a))),
        ("semicolons", "reading", lambda p: p.setitem(table._COMPARISONS, ">", np.greater_equal)),
        ("groups-in-memory", "options", wrap(review, "_group_masks", swapped_groups)),
        ("rule-column-and-costs", "options", wrap(choice.Aim, "of", inverted_costs)),
        ("rule-column-and-costs", "options", lambda p: p.setitem(data._SHIFTS, ">", -0.5)),
    ],
)
def test_a_fault_of_reading_or_choosing_fails_against_what_r_read(case, stage, plant, monkeypatch):
    plant(monkeypatch)
    assert {check.stage for check in failures(f"reading/{case}")} == {stage}


def test_faults_of_labels_files_and_figures_are_each_named(monkeypatch):
    swapped_labels(monkeypatch)
    wrap(word._Writer, "_table", shifted_rows)(monkeypatch)
    wrap(Axes, "fill", lambda f, ax, x, y, **k: f(ax, x, np.multiply(y, 0.99), **k))(monkeypatch)
    fit = pydta.reitsma(FILES / "rates.csv", ci="wald")
    failed = {c.quantity: c.reason for c in ends.to_page(fit).checks if c.verdict == "fail"}
    assert "means lr_negative" in failed["numbers under a wrong label in the summary"]
    assert "Word report" in " ".join(failed) and "HTML" not in " ".join(failed)
    assert "the confidence region is not the 95% one" in " ".join(failed.values())


def test_rows_are_compared_as_a_set_with_their_weights():
    ours = pd.DataFrame({"study": ["A", "b.", "A"], "x": [0.1 + 0.2, 1e9, np.nan], "n": [2, 1, 1]})

    def verdict(**changes):
        theirs = {"study": list("BAAa"), "x": [1e9, "", 0.3, "0.3"], "n": [1] * 4} | changes
        return same_rows("R", "reading", "rows", ours, theirs).verdict

    assert verdict() == "agree"
    assert verdict(x=[1e9 + 1, "", 0.3, 0.3]) == verdict(n=[1, 1, 1, 2]) == "fail"
    assert verdict(study=list("ABAA")) == verdict(x=[1e9, 0, 0.3, 0.3]) == "fail"


def test_the_reason_is_given_where_reading_cannot_be_checked(tmp_path):
    def reason(studies):
        fit = pydta.deeks(studies)
        assert not ends.file_calls(fit)
        (sentence,) = ends.from_file(fit, {}).not_checked
        return sentence.removeprefix("Reading was not checked: ")

    studies = pydta.read(path := shutil.copy(FILES / "rates.csv", tmp_path))
    assert "in memory" in reason(studies.to_frame())
    assert "does not record which cells" in reason(studies.take([0, 0, 1, 2]))
    studies.to_frame().to_excel(sheet := tmp_path / "a.ods", index=False)
    assert "no reader" in reason(sheet)
    studies.to_frame().to_csv(path)
    assert "has changed" in reason(studies)
    (tmp_path / "rates.csv").unlink()
    assert "no longer be opened" in reason(studies)


def test_the_reading_code_can_share_a_script_with_any_oracle():
    names = {
        path.stem: set(re.findall(r"^(\w+) <-", path.read_text(encoding="utf-8"), re.MULTILINE))
        for path in R_FOLDER.glob("*.R")
    }
    for stem in (stem for stem in names if stem.startswith(("file", "formula_"))):
        assert not names[stem] & set().union(*(own for s, own in names.items() if s != stem))


def _written(frame, path):
    if path.suffix == ".sav":
        pytest.importorskip("pyreadstat").write_sav(frame, str(path))
    elif path.suffix == ".rds":
        frame.to_csv(path.with_suffix(".csv"), index=False)
        code = "saveRDS(read.csv('a.csv', encoding = 'UTF-8', stringsAsFactors = TRUE), 'a.rds')"
        subprocess.run(["Rscript", "-e", code], cwd=path.parent, check=True)
    elif path.suffix == ".txt":
        path.write_text(frame.to_csv(sep="\t", index=False, quoting=3), encoding="utf-16")
    else:
        frame.to_csv(path, index_label=False, sep=";", decimal=",", lineterminator="\r\n")
    return path


@pytest.mark.r
@pytest.mark.parametrize("name", ["a.sav", "a.rds", "a.txt", "a.csv"])
def test_r_reads_other_formats_and_its_script_stands_alone(name, tmp_path):
    frame = pydta.example("pet").to_frame().head(8).assign(age=np.linspace(40.5, 61.25, 8))
    frame.loc[:1, "study"] = ['5" probe', "Núñez"]
    fit = pydta.reitsma(_written(frame, tmp_path / name), "~ age", where={"age>": 41}, ci="wald")
    calls = ends.file_calls(fit)
    read = ends.from_file(fit, {key: shared_session().run(call) for key, call in calls.items()})
    assert {check.verdict for check in read.checks} == {"agree"}
    assert "kept 7 of its 8 rows" in read.checked[0]
    if name == "a.csv":
        (script := tmp_path / "check.R").write_text(script_of(calls), encoding="utf-8")
        done = subprocess.run(["Rscript", script], capture_output=True, text=True, check=True)
        assert "Not run" not in done.stdout and "found.tables.TP7" in done.stdout
