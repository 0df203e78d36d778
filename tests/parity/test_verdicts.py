"""What a cross-check needs to pass, what it says it left out, and calls that are never recorded."""

import math
import shutil
from dataclasses import replace

import pytest
from click.testing import CliRunner

import pydta
from pydta.cli.main import main
from pydta.document.blocks import Document
from pydta.document.text import Summary
from pydta.parity import crosscheck as module
from pydta.parity import runner, shipped
from pydta.parity.accounting import grouped
from pydta.parity.calls import Answer, RCall
from pydta.parity.catalogue import Case
from pydta.parity.checks import Check, Plan, compare, not_run
from pydta.parity.identity import source_checksum
from pydta.parity.printed import UNCHECKED
from pydta.parity.recordings import Recording

TARGET = "pooled_ratio:deeks_by_meta"
OWN, PACKAGE = RCall(TARGET, {"value": 1}, own=True), RCall(TARGET, {"value": 1})
ABSENT = replace(PACKAGE, args={})


class Echo:
    """Answers with the call's own argument; without one, its package is missing."""

    def start(self):
        return {"R": "4.5"}

    def run(self, call, timeout):
        return Answer(call.args["value"]) if call.args else Answer(missing=("mada",))


def plan_of(calls, stage="optimum", printed=()):
    def judge(answers):
        for name, answer in answers.items():
            if answer.problem:
                yield not_run(name, answer.problem)
            else:
                yield compare(name, "x", 1, answer.values, "strict", stage=stage)
        yield from printed

    return Plan(calls, judge)


@pytest.fixture(autouse=True)
def without_the_ends(monkeypatch):
    monkeypatch.setattr(module.ends, "file_calls", lambda fit: {})
    monkeypatch.setattr(module.ends, "from_file", lambda fit, answers: module.ends.Evidence())
    monkeypatch.setattr(module.ends, "to_page", lambda fit: module.ends.Evidence())


@pytest.fixture
def checked(monkeypatch):
    def run(plan, **options):
        monkeypatch.setattr(module, "plan_for", lambda fit: plan)
        return module.crosscheck(pydta.deeks(pydta.example("pet")), session=Echo(), **options)

    return run


@pytest.mark.parametrize(
    ("calls", "status"),
    [
        ({"ours": OWN, "theirs": PACKAGE}, "passed"),
        ({"ours": OWN, "theirs": ABSENT}, "incomplete"),
        ({"theirs": PACKAGE, "others": ABSENT}, "passed"),
        ({"ours": OWN, "theirs": replace(PACKAGE, args={"value": 2})}, "failed"),
        ({"ours": OWN}, "passed"),
        ({"ours": replace(ABSENT, own=True)}, "incomplete"),
    ],
)
def test_a_pass_needs_a_package_wherever_there_is_one(checked, calls, status):
    check = checked(plan_of(calls))
    assert (check.status, check.passed) == (status, status == "passed")
    assert status.upper() in str(check)
    assert ("Only pydta" in str(check)) == (list(calls) == ["ours"])


def test_neither_the_design_nor_a_chosen_oracle_nor_a_detail_stands_in_for_a_package(checked):
    calls = {"ours": OWN, "theirs": PACKAGE}
    assert checked(plan_of(calls, stage="design")).status == "incomplete"
    assert checked(plan_of(calls), oracles=["ours"]).status == "incomplete"
    detail = replace(plan_of(calls | {"model": ABSENT}), detailed=["theirs"])
    assert checked(detail).status == "incomplete"


def numbers(compared):
    agree = Check("theirs", "printed", "a", 1, 1, verdict="agree", outputs=("summary",))
    left = [Check(UNCHECKED, "printed", f"b.{i}", 1, outputs=("summary",)) for i in range(100)]
    hidden = Check(UNCHECKED, "printed", "elsewhere", 1, outputs=("tables",))
    return [*[agree] * compared, *left[: 100 - compared], hidden]


@pytest.mark.parametrize(
    ("compared", "other", "status"),
    [(95, ABSENT, "passed"), (94, ABSENT, "incomplete"), (94, OWN, "passed")],
)
def test_an_absent_oracle_must_not_leave_the_summary_unchecked(checked, compared, other, status):
    plan = plan_of({"theirs": PACKAGE, "other": other}, printed=numbers(compared))
    assert checked(plan).status == status


def test_numbers_not_compared_are_named_and_are_no_oracle(checked, tmp_path):
    check = checked(plan_of({"theirs": PACKAGE}, printed=numbers(95)))
    content, text = check.to_dict(), str(check)
    page = check.report(tmp_path / "check.html").read_text(encoding="utf-8")
    assert content["printed"]["summary"] == {"printed": 100, "compared": 95, "by_package": 0}
    assert content["not_compared"]["tables"] == ["elsewhere"]
    assert "b.{0 to 4}" in text and "elsewhere" not in text and "elsewhere" in page
    assert UNCHECKED not in text + str(content) and "Differences, and why" not in page
    assert content["data_checksum"] in page and "pet_axilla.csv" in page
    assert "other outputs: 1 in the tables." in text


def test_grouping_invents_no_name():
    assert grouped(f"a.{i}" for i in (3, 4, 5, 6)) == ["a.{3 to 6}"]
    assert grouped(f"a.{i}" for i in (3, 4, 5, 7)) == ["a.{3 | 4 | 5 | 7}"]
    assert grouped(["a.0.x", "a.0.y", "a.1.x"]) == ["a.0.{x | y}", "a.1.x"]
    assert grouped(["T: A, Se", "T: A, Sp", "T: B, Se", "T: B, Sp"]) == ["T: {A | B}, {Se | Sp}"]


def test_an_incomplete_check_exits_with_3(monkeypatch):
    monkeypatch.setattr(module, "plan_for", lambda fit: plan_of({"ours": OWN, "theirs": ABSENT}))
    for name in ("start", "run"):
        monkeypatch.setattr(module.RSession, name, getattr(Echo, name))
    monkeypatch.setattr(module.Crosscheck, "figures_not_compared", [])
    done = CliRunner().invoke(main, ["crosscheck", "--example", "pet"])
    assert (done.exit_code, "INCOMPLETE" in done.stdout) == (3, True)


def test_a_live_only_call_is_replayed_only_for_the_same_input(tmp_path, monkeypatch):
    blank = Check("theirs", "printed", "blank", math.nan, math.nan)
    plan = plan_of({"theirs": PACKAGE, "draws": replace(OWN, live_only=True)}, printed=[blank])
    monkeypatch.setattr(runner, "plan_case", lambda *given: plan)
    case, recording = Case("t", "c", [], "pydta:deeks", "pet"), Recording(tmp_path / "t.json")
    assert list(runner.run_case(case, recording, Echo(), record=True).answers) == list(plan.calls)
    recording.save(["c"])
    assert list(runner.run_case(case, Recording(recording.path)).answers) == ["theirs", "draws"]
    other_draws = replace(OWN, args={"value": 1, "run": 2}, live_only=True)
    plan = plan_of({"theirs": PACKAGE, "draws": other_draws}, printed=[blank])
    replay = runner.run_case(case, Recording(recording.path))
    assert (replay.verdict, list(replay.answers)) == ("agree", ["theirs"])
    live = runner.run_case(case, Recording(recording.path), Echo())
    assert [c.verdict for c in live.checks if c.stage == runner.DRIFT] == ["agree"]


@pytest.mark.parametrize(
    ("folder", "pattern"),
    [
        ("VALIDATION", "tolerances/*.toml"),
        ("VALIDATION", "checks/*.py"),
        ("RECORDINGS", "*.json"),
        ("PACKAGE", "document/templates/*.html"),
        ("PACKAGE", "data/bundled/*.csv"),
    ],
)
def test_the_source_checksum_follows_content_not_place(tmp_path, monkeypatch, folder, pattern):
    before, original = source_checksum(), getattr(shipped, folder)
    copy = shutil.copytree(original, tmp_path / original.name)
    monkeypatch.setattr(shipped, folder, copy)
    assert source_checksum() == before
    path = next(copy.glob(pattern))
    path.write_bytes(path.read_bytes() + b" ")
    assert source_checksum() != before


@pytest.mark.parametrize(("second", "status"), [(1, "passed"), (3, "failed")])
def test_a_longer_run_decides_where_a_sampler_disagrees(checked, second, status):
    check = checked(plan_of({"JAGS": RCall(TARGET, {"value": 2}, longer={"value": second})}))
    assert check.status == status
    assert any("longer" in note for note in check.notes) and f"value = {second}" in check.script


def test_the_first_page_has_what_an_auditor_files(checked):
    slope = pydta.deeks(pydta.example("pet")).slope
    ends = {"estimate": slope.estimate, "lower": slope.lower, "upper": slope.upper}
    found = [
        Check("theirs", "printed", f"slope.{part}", x, x, verdict="agree", outputs=("summary",))
        for part, x in ends.items()
    ]
    found[0] = replace(found[0], package="meta")
    check = checked(plan_of({"theirs": PACKAGE, "others": ABSENT}, printed=found))
    sections = [section for section in check.views().report().sections if not section.appendix]
    page = " ".join(str(Summary.of(Document("", sections))).split())
    for fact in ("PASSED", "confirm 1 (33%)", "2 (67%) rest on", "others did not run", "Reviewer"):
        assert fact in page
    assert all(check.audit_trail[name] in page for name in ("file_sha256", "date"))
    assert "meta (estimate); pydta's R code (limits)" in page
