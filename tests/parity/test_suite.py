"""The catalogue, replayed; and the kinds of case that it can hold."""

import json
import os
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from pydta import InputError, RUnavailableError
from pydta.cli.main import main
from pydta.parity import calls, catalogue, runner
from pydta.parity.catalogue import Case
from pydta.parity.checks import Check
from pydta.parity.recordings import Recording
from pydta.parity.runner import run_case
from pydta.parity.session import shared_session
from pydta.parity.shipped import entries
from pydta.parity.suite import chosen, validate
from pydta.parity.validation import Validation

DATA = [os.environ["PYDTA_DATA"]] if os.environ.get("PYDTA_DATA") else []
LIVE_CASES = (Path(__file__).parents[2] / ".ci" / "live-cases").read_text(encoding="utf-8")
LIVE = [line for line in LIVE_CASES.splitlines() if not line.startswith("#")]


def r_functions(outcomes):
    return {target for outcome in outcomes for target in outcome.r_calls.values()}


@pytest.mark.parametrize("topic", catalogue.topics())
def test_the_topic_passes_and_shows_its_known_differences(topic):
    result = validate(only=[topic], data=DATA, workers=1)
    if result.counts["not run"] == len(result.outcomes) and not DATA:
        pytest.skip("not run: set PYDTA_DATA to the folder of external data")
    assert result.passed, result.summary()
    own = [entry for entry in result.differences if entry["case"].startswith(f"{topic}/")]
    assert {entry["verdict"] for entry in own} <= {"demonstrated", *([] if DATA else ["not run"])}
    rerun = [outcome for outcome in result.outcomes if chosen(outcome.name, LIVE)]
    assert rerun and r_functions(rerun) == r_functions(result.outcomes), "Add to .ci/live-cases."


def test_the_catalogue_is_complete():
    cases = [case for topic in catalogue.topics() for case in catalogue.cases(topic)]
    assert sum(not case.data.startswith("external:") for case in cases) >= 100
    assert {name for case in cases for name in case.requirements} == set(entries("requirements"))
    named = {name for entry in entries("deviations").values() for name in entry["requirements"]}
    assert named <= set(entries("requirements"))
    assert all(case.recorded.keys() == case.not_reproduced.keys() for case in cases)
    assert {entry["case"] for entry in entries("differences").values()} <= {c.name for c in cases}
    assert [p for p in LIVE if not any(chosen(case.name, [p]) for case in cases)] == []


def test_telomerase_blames_lme4_with_evidence(external_data):
    (outcome,) = validate(only=["bivariate/real/telomerase"], data=[external_data]).outcomes
    check = next(
        c for c in outcome.checks if (c.oracle, c.quantity) == ("lme4 default", "SE of logit_sens")
    )
    assert (round(check.reference, 3), round(check.ours, 2)) == (0.005, 0.18)
    assert check.verdict == "explained"
    assert all(words in check.reason for words in ("wrong one", "direct Laplace", "fallen by only"))


def test_cases_without_their_data_are_not_run_and_do_not_pass():
    result = validate(only=["bivariate/real"])
    assert result.counts["not run"] == len(result.outcomes) > 0
    assert not result.passed


def test_the_command_needs_no_r_unless_live(tmp_path, monkeypatch):
    monkeypatch.setenv("R_HOME", str(tmp_path))
    page = tmp_path / "validation.html"
    arguments = ["validate", "--only", "reitsma/method/pet"]
    done = CliRunner().invoke(main, [*arguments, "--json", "--report", str(page)])
    assert done.exit_code == 0
    assert json.loads(done.stdout)["counts"]["fail"] == 0
    assert "REI-1" in page.read_text(encoding="utf-8")
    live = CliRunner().invoke(main, [*arguments, "--live"])
    assert (live.exit_code, "conda-forge" in live.stderr) == (2, True)


def test_an_unknown_topic_is_refused():
    with pytest.raises(InputError, match="The topics are"):
        validate(only=["reitsmaa"])
    with pytest.raises(InputError, match=r"No case matches deeks\."):
        validate(only=["reitsma", "deeks"])


@pytest.mark.parametrize(
    ("figures", "verdict"),
    [
        ({"published": {"sensitivity.estimate": ".716"}}, "agree"),
        ({"published": {"sensitivity.estimate": ".71"}}, "fail"),
        ({"not_reproduced": {"sensitivity.estimate": ".71"}}, "not reproduced"),
        ({"not_reproduced": {"sensitivity.estimate": ".716"}}, "fail"),
    ],
)
def test_published_cases(tmp_path, figures, verdict):
    case = Case("t", "c", ["PUB-1"], "pydta:bivariate", "pet", args={"ci": "wald"}, **figures)
    assert run_case(case, Recording(tmp_path / "t.json")).verdict == verdict


@pytest.mark.parametrize(("drift", "verdict"), [(5e-5, "not reproduced"), (2e-4, "fail")])
def test_a_figure_that_is_not_reproduced_must_not_drift(tmp_path, drift, verdict):
    case = next(case for case in catalogue.cases("published") if case.id == "pet")
    moved = replace(case, recorded={name: x + drift for name, x in case.recorded.items()})
    assert run_case(moved, Recording(tmp_path / "t.json")).verdict == verdict


def test_workers_give_the_same_outcomes_in_order():
    one, two = (validate(only=["published", "univariate/*deeks*"], workers=n) for n in (1, 2))
    assert one.to_dict()["outcomes"] == two.to_dict()["outcomes"]


def test_the_headline_counts_the_requirements_not_tested():
    result, total = validate(only=["published/pet"]), len(entries("requirements"))
    assert set(entries("requirements")) - set(result.untested) == {"PUB-1"}
    assert f"1 of {total} tested, {total - 1} not tested" in " ".join(str(result).split())


def test_the_parts_of_a_case_count_once_under_their_oracle():
    checks = [
        Check("CT: lme4", "fit", "llf", verdict="agree"),
        Check("MRI: lme4", "fit", "llf", verdict="explained"),
    ]
    outcome = runner.Outcome("two groups", "fit", (), "", checks=checks)
    tallies = Validation((outcome,), {}, "", live=False).oracles
    assert list(tallies) == ["lme4"]
    assert {verdict: n for verdict, n in tallies["lme4"].items() if n} == {"explained": 1}


def test_data_folders_are_searched_at_any_depth(tmp_path):
    (tmp_path / "a" / ".git").mkdir(parents=True)
    for name in ("a/review.csv", "a/.git/hidden.csv"):
        (tmp_path / name).write_text("TP,FP,FN,TN\n1,2,3,4\n")
    (tmp_path / "a" / "notes.csv").write_text("not,a\ntable,at all\n")
    notes, review = validate(data=[tmp_path], only=["data/*/reitsma"]).outcomes
    assert review.name.endswith("/a/review.csv/reitsma") and review.checksum
    assert notes.verdict == "not run" and "no column for" in notes.checks[0].reason


@pytest.fixture
def total(tmp_path, monkeypatch):
    """A function case, with its R file and its checks file."""
    (tmp_path / "checks").mkdir()
    (tmp_path / "checks" / "mock.py").write_text(
        "def total(data, add): return {'total': data.TP.sum() + add}\n"
        "def pair(data, add): return total(data, add), {'total': sum(data.TP)}\n"
        "def why(check, result, r):\n"
        "    if check.holds_for(result['total'] + r['evidence']): return check.explained('Off.')\n"
    )
    source = "total <- function(data, add) list(total = sum(data$TP) + add, evidence = 1)\n"
    (tmp_path / "mock.R").write_text(source)
    (tmp_path / "absent.R").write_text(f"# packages: notARealPackage\n{source}")
    monkeypatch.setattr(calls, "R_FOLDER", tmp_path)
    monkeypatch.setattr(catalogue, "VALIDATION", tmp_path)
    return Case("t", "c", ["PUB-1"], "mock:total", "pet", args={"add": 2}, r="mock:total")


@pytest.mark.parametrize(("add", "verdict"), [(0, "agree"), (1, "fail")])
def test_independent_cases(tmp_path, total, add, verdict):
    case = replace(total, python="mock:pair", r="", independent=True, args={"add": add})
    assert run_case(case, Recording(tmp_path / "t.json")).verdict == verdict


@pytest.mark.r
@pytest.mark.parametrize(("add", "verdict"), [(2, "agree"), (3, "explained"), (4, "fail")])
def test_function_cases_record_and_replay(tmp_path, total, add, verdict):
    case = replace(total, r_args={"add": add}, explain="mock:why")
    recording = Recording(tmp_path / "t.json")
    assert run_case(case, recording, shared_session(), record=True).verdict == verdict
    recording.save([case.id])
    assert run_case(case, Recording(recording.path)).verdict == verdict


@pytest.mark.r
def test_only_a_package_from_cran_may_be_replayed_in_a_live_run(tmp_path, total, monkeypatch):
    case = replace(total, r="absent:total", oracle="R")
    recording = Recording(tmp_path / "t.json")
    with pytest.raises(RUnavailableError, match="r-notarealpackage"):
        run_case(case, recording, shared_session())

    monkeypatch.setattr(runner, "CRAN_ONLY", {"notARealPackage"})
    args = {"data": catalogue.load_data(case), "add": 2}
    answer = shared_session().run(calls.RCall("mock:total", args))
    recording.replace(case.id, {"R": (calls.RCall(case.r, args), answer)})
    outcome = run_case(case, recording, shared_session())
    assert (outcome.verdict, outcome.replayed) == ("agree", ["R"])


@pytest.mark.r
def test_a_folder_of_tables(tmp_path):
    table = catalogue.load_data(Case("t", "c", [], "", "ordinary"))
    table.assign(table=["a", "b"] * 6).to_csv(tmp_path / "two.csv", index=False)
    (tmp_path / "notes.csv").write_text("not,a\ntable,at all\n")
    result = validate(live=True, data=[tmp_path], only=["data/*/reitsma"])
    assert [outcome.verdict == "not run" for outcome in result.outcomes] == [True, False, False]
    assert result.passed
