"""Every report says which file, data and call it came from."""

import hashlib
import html
import io
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import pydta
from pydta.cli.main import main
from pydta.compat import lme4, mada, meta, pROC
from pydta.data.reading import open_table
from pydta.models.audit import audit_trail
from pydta.models.registry import KINDS
from pydta.models.single_study.markers import markers

REVIEW = "study,hits,FP,FN,TN,test\n" + "".join(
    f"S{i},{10 + 7 * i % 11},{2 + i % 4},{1 + 3 * i % 5},{30 + i},{'CT' if i else 'MRI'}\n"
    for i in range(8)
)
FRAME = pd.read_csv(io.StringIO(REVIEW)).rename(columns={"hits": "TP"})
ROWS = "study,truth,result,x,other\n" + "".join(
    f"S{i % 4},{i % 3 % 2},{int(i % 3 % 2 != (i % 7 < 2))},{i % 11 + i % 3 % 2},{i % 2}\n"
    for i in range(160)
)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("review.csv").write_text(REVIEW)
    Path("rows.csv").write_text(ROWS)
    pydta.example("eus").to_csv("stages.csv", index=False)


def studies():
    return pydta.read("review.csv", columns={"TP": "hits"})


QUICK = {"nagq": 1, "ci": "wald"}
FEW_DRAWS = {"draws": 100, "burn_in": 100, "chains": 2}
ANALYSES = [
    lambda: pydta.bivariate(studies().where(test="CT"), nagq=1, level=0.9),
    lambda: pydta.reitsma(studies().take([0, 2, 3, 5, 6]), method="ml"),
    lambda: pydta.hsroc(pydta.example("pet"), nagq=1),
    lambda: pydta.univariate(studies(), "dor"),
    lambda: pydta.deeks(pydta.read("review.csv", columns={"TP": "hits"}, where={"test": "CT"})),
    lambda: pydta.moses_littenberg(studies(), level=0.9),
    lambda: pydta.threshold_effect(studies()),
    lambda: pydta.phm(studies()),
    lambda: pydta.ipd("rows.csv", nagq=1),
    lambda: pydta.reitsma(pydta.to_tables("rows.csv", result="x", threshold=5)),
    lambda: pydta.staging("stages.csv", covariance="zero"),
    lambda: pydta.roc("truth", "x", "rows.csv", positive=0, direction="lower"),
    lambda: pydta.added_value("truth", "x", "rows.csv"),
    lambda: pydta.review(studies(), "test", without={"study": "S2"}, model="reitsma", ci="t"),
    lambda: pydta.thresholds(pydta.example("simulated_thresholds"), random="location", **QUICK),
    lambda: pydta.rucker_schumacher(studies()),
    lambda: pydta.bayes(studies(), **FEW_DRAWS),
    lambda: pydta.latent_class(
        studies(), reference_sensitivity=(0.7, 0.9), reference_specificity=1.0, **FEW_DRAWS
    ),
    lambda: pydta.two_by_two(20, 5, 4, 30, level=0.9),
    lambda: pydta.compare_tests("truth", "result", "other", "rows.csv"),
    lambda: pydta.sample_size(sensitivity=0.8, specificity=0.9, prevalence=0.3, width=0.1),
]


def test_the_call_of_every_kind_of_result_repeats_it():
    kinds = set()
    for result in (analyse() for analyse in ANALYSES):
        trail = audit_trail(result)
        if "file" in trail:
            content = Path(trail["file"]).read_bytes()
            assert trail["file_sha256"] == hashlib.sha256(content).hexdigest()
        again = eval(trail["call"])
        assert again.tidy().equals(result.tidy()), trail["call"]
        assert audit_trail(again).get("data_sha256") == trail.get("data_sha256")
        kinds.add(result.settings["model"])
    assert kinds >= KINDS.keys() & set(dir(pydta))


def curve(marker="x", **options):
    return pydta.roc("truth", marker, "rows.csv", **options)


def gappy(marker):
    rows = pd.read_csv("rows.csv")
    rows.assign(y=(rows["x"] % 7).mask(rows.index < 9)).to_csv("gaps.csv", index=False)
    return pydta.roc("truth", marker, "gaps.csv")


def network():
    hits = [[20 + 3 * i % 7, 4 + i % 3, 3 + i % 4, 40 + i] for i in range(18)]
    frame = pd.DataFrame(hits, columns=["TP", "FP", "FN", "TN"])
    frame.assign(study=np.arange(18) // 2, test=[*"ABBCAC"] * 3).to_csv("net.csv", index=False)
    return pydta.bivariate("net.csv", "~ test", paired="study", **QUICK)


MADE_FROM_OTHERS = {
    "cutoff": lambda: curve().cutoff(),
    "cutoff by cost": lambda: curve().cutoff(cost_ratio=3, prevalence=0.1),
    "stated cutoff": lambda: curve().cutoff(7),
    "table of a cutoff": lambda: curve().cutoff("equal").table,
    "subgroups": lambda: curve(by="study").subgroups,
    "curve of a subgroup": lambda: curve(by="study").subgroups.curves["S2"],
    "comparison": lambda: curve().compare(curve("result"), paired=False, ci="wald"),
    "pooled": lambda: curve(by="study").compare(curve("result", by="study"), paired=True),
    "one of the pooled": lambda: MADE_FROM_OTHERS["pooled"]().groups["S1"],
    "comparison with a gap": lambda: gappy("x").compare(gappy("y"), paired=True),
    "quantiles": lambda: pydta.added_value("truth", "x", "rows.csv").quantiles,
    "lrtest": lambda: pydta.lrtest(
        *(pydta.bivariate(studies(), covariance=each) for each in ("zero", "diagonal"))
    ),
    "inconsistency": lambda: network().inconsistency(19, seed=3),
    "published": lambda: pydta.check_published(studies(), sensitivity="0.80"),
    "grid": lambda: pydta.simulate({"studies": [4, 6]}, ["laplace:t"], replicates=3, seed=2),
    "scenario": lambda: pydta.simulate(pydta.Scenario(5), "reitsma:t", replicates=3),
    "mada": lambda: mada.summary(mada.reitsma(FRAME, method="ml"), 0.9),
    "meta": lambda: meta.metaprop(FRAME["TP"], FRAME["TP"] + FRAME["FN"], method="Inverse"),
    "lme4": lambda: lme4.glmer("cbind(TP, FN) ~ 1 + (1 | study)", FRAME),
}


@pytest.mark.parametrize("kind", MADE_FROM_OTHERS)
def test_the_call_of_a_result_made_from_others_repeats_it(kind):
    result = MADE_FROM_OTHERS[kind]()
    trail = audit_trail(result)
    in_memory = {"data": FRAME, "event": FRAME["TP"], "n": FRAME["TP"] + FRAME["FN"]}
    again = eval(trail["call"], globals() | in_memory)
    assert again.tidy().equals(result.tidy()), trail["call"]
    assert ("data_sha256" in trail) == (kind not in ("grid", "scenario"))
    assert ("file" in trail) == ("csv" in trail["call"])
    assert trail["call"] in html.unescape(result.report("r.html").read_text(encoding="utf-8"))


def test_the_call_of_several_markers_repeats_each_part():
    rows = open_table("rows.csv")
    found = markers(rows, "truth", ["x", "result"], ["higher"] * 2, partial=(0.8, 1), mods="other")
    *_, comparison, partial, added = eval(audit_trail(found)["call"])
    assert comparison.difference == found.comparisons[0].difference
    assert (partial, added.p) == (found.partial[1], found.added_value.p)


def test_a_vector_of_participants_stays_out_of_the_call_and_keeps_its_checksum():
    truth, marker = [0, 1] * 10, np.arange(20) * 1.37
    found = pROC.roc(truth, marker)
    trail = audit_trail(found)
    marker[0] = 99
    assert trail["call"] == "pROC.roc(response=response, predictor=predictor)"
    assert audit_trail(found)["data_sha256"] == trail["data_sha256"]


def test_the_report_of_lrtest_names_the_data_and_what_is_tested():
    data = pydta.read(FRAME.assign(age_group=["Young", "Old"] * 4))
    test = pydta.lrtest(*(pydta.bivariate(data, mods, **QUICK) for mods in ("~ age_group", None)))
    opening = test.views().report().sections[0].blocks[0]
    assert "8 studies" in opening and "logit sensitivity: age group = Young" in opening


def test_the_report_of_lrtest_does_not_say_that_variances_were_tested_if_both_fits_had_them():
    data = pydta.read(FRAME.assign(age_group=["Young", "Old"] * 4))
    test = pydta.lrtest(*(pydta.bivariate(data, mods, nagq=1) for mods in ("~ age_group", None)))
    opening = test.views().report().sections[0].blocks[0]
    assert len(test.provenance.accounts) == 1
    assert test.df == 2 and "was refitted" in opening and "parameter" not in opening


def test_the_file_checksum_is_that_of_the_bytes_that_were_read():
    before, read = Path("review.csv").read_bytes(), pickle.loads(pickle.dumps(studies()))
    Path("review.csv").write_text(REVIEW.replace("S1,17", "S1,18"))
    old, new = (audit_trail(pydta.deeks(data)) for data in (read, studies()))
    assert old["file_sha256"] == hashlib.sha256(before).hexdigest() != new["file_sha256"]
    assert old["data_sha256"] != new["data_sha256"]


def test_data_in_memory_have_a_checksum_and_no_file():
    trail = audit_trail(pydta.deeks(studies().to_frame()))
    assert trail.keys() == {"date", "data_sha256", "call"}


@pytest.mark.parametrize(
    "command",
    [
        "analyze review.csv --column TP=hits --model reitsma --report r.html",
        "roc rows.csv --truth truth --marker x --report r.html",
    ],
)
def test_a_command_is_in_its_report(command):
    assert CliRunner().invoke(main, command.split()).exit_code == 0
    page = html.unescape(Path("r.html").read_text(encoding="utf-8"))
    assert f"pydta {command}" in page
    assert hashlib.sha256(Path(command.split()[1]).read_bytes()).hexdigest() in page
