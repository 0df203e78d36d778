"""Every report says which file, data and call it came from."""

import hashlib
import html
import pickle
from pathlib import Path

import pytest
from click.testing import CliRunner

import pydta
from pydta.cli.main import main
from pydta.models.audit import audit_trail
from pydta.models.registry import KINDS

REVIEW = "study,hits,FP,FN,TN,test\n" + "".join(
    f"S{i},{10 + 7 * i % 11},{2 + i % 4},{1 + 3 * i % 5},{30 + i},{'CT' if i else 'MRI'}\n"
    for i in range(8)
)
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
