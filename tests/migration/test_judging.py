"""Verdicts and the twin, from a recording of review.R. No R is needed."""

import copy
import json
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from click.testing import CliRunner

import pydta
from pydta.cli.main import main
from pydta.compat import lme4, meta
from pydta.errors import InputError
from pydta.migration import scratch, twin
from pydta.migration.comparison import compare_call
from pydta.migration.recorded import table_of
from pydta.migration.result import Migration

RECORDING = json.loads(Path(__file__).with_name("review.json").read_text(encoding="utf-8"))
LABELS = ["001", "NA", "=1+1", 'O\'Neil "B"', "Ünal", "a\nimport os", "g", "h"]


def judged(change=lambda recording: None, calls=None):
    recording = copy.deepcopy(RECORDING)
    recording["calls"] = recording["calls"][:calls]
    if calls is not None:
        last = max((call["statement"] for call in recording["calls"]), default=0)
        recording["statements"] = recording["statements"][: int(last)]
    change(recording)
    return Migration.of("review.R", "", recording)


def verdicts(result):
    return [(step.line, step.function, step.verdict) for step in result.steps]


class Altered:
    def __init__(self, fit, **changes):
        vars(self).update(changes, fit=fit)

    def __getattr__(self, name):
        return getattr(self.fit, name)


def shift_estimate(monkeypatch):
    right = meta.metaprop

    def wrong(*args, **options):
        fit = right(*args, **options)
        return Altered(fit, TE_random=fit.TE_random + 0.01)

    monkeypatch.setattr(meta, "metaprop", wrong)


@pytest.fixture(scope="module")
def result():
    return judged()


def test_each_call_has_a_verdict_by_line(result):
    assert verdicts(result) == [
        (10, "metaprop", "agrees"),
        (12, "forest", "repeated"),
        (16, "metabin", "agrees"),
        (16, "metabin", "agrees"),
        (21, "glmer", "agrees"),
        (22, "fixef", "agrees"),
    ]
    assert result.passed
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["counts"]["agrees"] == 5


def test_a_planted_fault_fails(monkeypatch):
    shift_estimate(monkeypatch)
    result = judged(calls=1)
    assert (result.status, verdicts(result)) == ("failed", [(10, "metaprop", "differs")])
    assert "TE.random" in result.summary()


def test_swapped_labels_fail(monkeypatch):
    monkeypatch.setattr(lme4, "fixef", lambda fit: fit.params.set_axis(fit.params.index[::-1]))
    assert verdicts(judged())[-1] == (22, "fixef", "differs")


@pytest.mark.parametrize(("strict_too", "verdict"), [(False, "explained"), (True, "differs")])
def test_a_difference_is_explained_only_if_the_strict_refit_agrees(strict_too, verdict):
    def move(recording):
        call = recording["calls"][2]
        for side in (call, *call["alternatives"][: int(strict_too)]):
            next(leaf for leaf in side["leaves"] if leaf["path"] == ["tau2"])["values"] += 0.01

    assert judged(move, calls=3).steps[2].verdict == verdict


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"name": "metanothing", "aliases": []}, "no counterpart of meta::metanothing"),
        ({"names": ["event", "n", "nonsense", "data"], "formals": ["nonsense"]}, "nonsense"),
        ({"reads": ["no.such.part"]}, "reads no.such.part"),
    ],
)
def test_what_pydta_lacks_is_unsupported(change, reason):
    result = judged(lambda recording: recording["calls"][0].update(change), calls=3)
    assert (result.status, result.steps[0].verdict) == ("incomplete", "unsupported")
    assert reason in result.steps[0].reason


def test_an_argument_that_r_does_not_know_is_left_out_only_if_nothing_changes():
    def misname(place):
        return judged(lambda r: r["calls"][2]["names"].__setitem__(place, "nonsense"), calls=3)

    harmless = judged(lambda r: r["calls"][0]["names"].__setitem__(2, "nonsense"), calls=1)
    assert harmless.passed
    assert "no argument nonsense" in harmless.notes[-1]
    assert misname(-1).steps[2].verdict == "unsupported"


def test_checking_nothing_fails_and_stopping_early_is_incomplete():
    assert judged(calls=0).status == "failed"
    assert judged(lambda r: r.update(stopped="time"), calls=1).status == "incomplete"


def test_a_broken_statistical_line_is_not_a_pass():
    broken = {"line": 13, "source": "m <- metaprop(TP n)", "error": "unexpected symbol"}
    result = judged(lambda r: r["unparsed"].append(broken), calls=1)
    assert (result.status, verdicts(result)[1]) == ("incomplete", (13, "metaprop", "not run"))


def test_any_error_or_skipped_command_is_not_a_pass():
    failed = judged(lambda r: r["statements"][5].update(error="object 'x' not found"), calls=1)
    assert (failed.status, failed.errors) == ("incomplete", [(9, "object 'x' not found")])
    assert judged(lambda r: r.update(omitted=["Line 1: system()"]), calls=1).status == "incomplete"


@pytest.mark.parametrize("edited", ["review.py", "tests/test_review.py"])
def test_a_rerun_keeps_an_edit_and_writes_nothing(result, tmp_path, edited):
    (tmp_path / "tests").mkdir()
    targets = tmp_path / "review.py", tmp_path / "tests/test_review.py"
    judged(calls=1).to_python(*targets)
    with (tmp_path / edited).open("a") as file:
        file.write("# Mine.\n")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    with pytest.raises(InputError, match="Nothing was written"):
        result.to_python(*targets)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_a_file_changed_behind_the_guards_is_put_back(tmp_path):
    (data := tmp_path / "d.csv").write_text("mine")
    with scratch.restoring([data]) as notes:
        data.write_text("lost")
    assert (data.read_text(), len(notes)) == ("mine", 2)
    assert sorted(path.read_text() for path in tmp_path.iterdir()) == ["lost", "mine"]


def test_the_answers_that_the_first_release_wrote_are_still_read(tmp_path):
    kept = ("name", "classes", "limits", "refit_limits", "leaves", "alternatives")
    step = judged(calls=1).steps[0]
    call = {key: RECORDING["calls"][0][key] for key in kept} | {"absent": step.absent}
    answers = tmp_path / "r-answers.json"
    answers.write_text(json.dumps({"format_version": 1, "results": {"sens": call}}))
    fit = meta.metaprop("TP", "TP + FN", data=table_of(RECORDING["frames"][0]))
    assert twin.differences_from_r(fit, "sens", answers) == []
    assert "tau2" in twin.differences_from_r(Altered(fit, tau2=1.0), "sens", answers)[0]


def test_a_coefficients_limit_grows_with_its_standard_error():
    leaf = {"path": [], "values": [-22.7181, 0.5], "width": 1, "rows": [], "columns": []}
    call = {"name": "coef", "classes": [], "limits": "normal", "alternatives": [], "leaves": [leaf]}

    def verdict(ours, errors):
        return compare_call("", ours, call | {"scales": errors}).checks[0].verdict

    assert verdict([-22.71805, 0.5], [60, 0.1]) == "agree"
    assert verdict([-22.71805, 0.5], [0.1, 60]) == "fail"


def test_users_text_stays_text(tmp_path):
    text = '"""\rraise SystemExit\x0c\u2028<script>alert(1)</script>\n)'

    def plant(recording):
        recording["calls"][0].update(source=text, assigned=text)
        recording["frames"][0]["name"] = "../" + text
        fit = recording["statements"][6]
        fit.update(source=text, tree={"kind": "other"}, comments=[{"line": 1, "text": text}])

    result = judged(plant, calls=1)
    written = result.to_python(tmp_path / "twin.py")
    assert {path.parent for path in written} == {tmp_path, tmp_path / "twin_data"}
    assert list(runpy.run_path(str(tmp_path / "twin.py"))["sens"].studlab) == LABELS
    plt.close("all")
    assert "<script>alert" not in result.report(tmp_path / "r.html").read_text(encoding="utf-8")


def test_bad_input_is_refused_before_r_starts(tmp_path, monkeypatch):
    script, own = tmp_path / "s.R", tmp_path / "own.py"
    script.write_bytes(b"# \xe9")
    own.write_text("mine")
    with pytest.raises(InputError, match="did not write it"):
        pydta.migrate(script, python=own)
    with pytest.raises(InputError, match="Name its encoding"):
        pydta.migrate(script)
    with pytest.raises(InputError, match="give a path for that too"):
        pydta.migrate(script, tests=tmp_path / "test_s.py")
    monkeypatch.setattr(scratch, "MOST_FILES", 2)
    with pytest.raises(InputError, match="folder of their own"):
        pydta.migrate(script, encoding="cp1252")
    assert own.read_text() == "mine"


def test_the_command_says_that_it_executes_and_fails_on_a_fault(monkeypatch):
    short = RECORDING | {"calls": RECORDING["calls"][:1], "statements": RECORDING["statements"][:7]}
    monkeypatch.setattr("pydta.migration.run.record", lambda *arguments: short)
    arguments = ["migrate", str(Path(__file__).with_name("review.R")), "--json"]
    run = CliRunner().invoke(main, arguments)
    assert (run.exit_code, json.loads(run.stdout)["passed"]) == (0, True)
    assert "Executing" in run.stderr
    shift_estimate(monkeypatch)
    assert CliRunner().invoke(main, arguments).exit_code == 1
