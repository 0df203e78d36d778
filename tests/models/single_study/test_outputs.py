import json
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import pydta
from pydta.cli.main import main

TRUTH, ASSAY = [1, 1, 1, 1, 0, 0, 0, 0], [3, 4, 5, 6, 1, 2, 3, 5]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def file(tmp_path):
    rows = pd.DataFrame({"truth": TRUTH, "marker": ASSAY, "other": [2, 9, 4, 1, 3, 5, 0, 7]})
    rows.assign(sex=list("fm") * 4).to_csv(tmp_path / "rows.csv", index=False)
    return tmp_path / "rows.csv"


def run(*arguments):
    return CliRunner().invoke(main, ["roc", *map(str, arguments)])


def test_command_does_everything_asked(file):
    options = "--marker marker --marker other --by sex --partial 0 1 --mods ~sex --threshold 5"
    page, table = file.with_name("out.html"), file.with_name("out.csv")
    result = run(file, *options.split(), "--json", "--report", page, "--table", table)
    found = json.loads(result.stdout)
    assert found["auc"]["estimate"] == found["partial_auc"]["estimate"] == 0.8125
    assert found["cutoff"]["sensitivity"]["estimate"] == 0.5
    assert found["comparison"]["as_one_sample"]["difference"]["estimate"] == 0.3125
    assert len(found["comparison"]["table"]) == 2
    assert (len(found["subgroups"]["table"]), found["added_value"]["df"]) == (2, 1)
    assert page.read_text(encoding="utf-8").count("<img") == 6
    assert pd.read_csv(table).TP.tolist() == [0, 1, 2, 3, 4, 4, 4]


def test_file_as_typed(tmp_path):
    path = tmp_path / "typed.csv"
    path.write_text("Ward 4\n\nStatus;CRP\nIll;Inf\nill ;2,5\nwell;2,25\n\nWell;3\nill;n/a\n")
    result = run(path, "--truth", "status", "--marker", "crp", "--positive", "ILL", "--json")
    found = json.loads(result.output)
    assert (found["auc"]["estimate"], found["n_missing"]) == (0.75, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--marker crp", "no column 'crp'"),
        ("--where truth=1", "only one class"),
        ("--cutoff equal --threshold 0", "one rule"),
        ("--table {}", "not the data"),
    ],
)
def test_command_refuses(file, options, message):
    before = file.read_bytes()
    result = run(file, *(word.format(file) for word in options.split()))
    assert (result.exit_code, file.read_bytes()) == (2, before)
    assert message in result.output


def drawn(ax, gid):
    return next(line for line in ax.lines if line.get_gid() == gid).get_xydata()


def test_plots_show_the_numbers():
    curve = pydta.roc(TRUTH, ASSAY)
    ax = curve.plot.roc()
    x, y = drawn(ax, "curve").T
    assert np.trapezoid(y, x) == 0.8125
    assert drawn(ax, "cutoff").tolist() == [[0.25, 0.75]]
    prevalence, ppv = drawn(curve.plot.predictive_values(), "ppv").T
    assert ppv == pytest.approx(3 * prevalence / (1 + 2 * prevalence))


@pytest.mark.parametrize("transform", [np.round, np.exp, np.negative, lambda x: np.exp(3 * x)])
def test_bars_beyond_the_cutoff_add_up_to_sensitivity(transform):
    truth = np.arange(300) % 2
    lower = transform is np.negative
    marker = transform(np.random.default_rng(0).normal(truth))
    curve = pydta.roc(truth, marker, direction="lower" if lower else "higher")
    ax = curve.plot.distributions()
    line = drawn(ax, "cutoff")[0, 0]
    beyond = [bar.get_height() for bar in ax.containers[0] if (bar.get_x() > line) != lower]
    assert sum(beyond) == pytest.approx(curve.cutoff().sensitivity.estimate)


@pytest.mark.parametrize(
    "marker",
    [[7] * 4, [-np.inf, -np.inf, np.inf, np.inf], [4, 3, 2, 1e308], 1 + np.arange(4) * 2e-16],
)
def test_report_of_awkward_data_keeps_text_as_text(marker, tmp_path):
    curve = pydta.roc([0, 0, 1, 1], pd.Series(marker, name=r"<b>$\x$"), by=["_a", "_a", "b", "b"])
    page = curve.report(tmp_path / "out.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;$" in page
    assert "<b>$" not in page


@pytest.mark.r
def test_crosscheck_passes_and_catches_a_wrong_number():
    curve, table = pydta.roc(TRUTH, ASSAY), pydta.two_by_two(30, 0, 5, 80)
    assert pydta.crosscheck(curve).passed
    assert pydta.crosscheck(table).passed
    wrong_se = replace(curve, auc=replace(curve.auc, se=curve.auc.se * 1.000001))
    wrong_limit = replace(table, lr_negative=replace(table.lr_negative, upper=0.29376))
    assert not pydta.crosscheck(wrong_se).passed
    assert not pydta.crosscheck(wrong_limit).passed


def test_any_number_of_markers_are_compared_and_saved(tmp_path):
    rng, truth = np.random.default_rng(0), np.arange(60) % 2
    rows = pd.DataFrame(
        {name: rng.normal(truth * shift) for name, shift in zip("abc", (2, 1, 0), strict=True)}
    )
    rows.assign(truth=truth).to_csv(file := tmp_path / "rows.csv", index=False)
    outputs = "--tables", tmp_path / "t.xlsx", "--plots", tmp_path, "--save", tmp_path / "s.pydta"
    result = run(file, "--marker", "a", "--marker", "b", "--marker", "c", "--json", *outputs)
    pairs = json.loads(result.stdout)["comparisons"]
    alone = pydta.roc(truth, rows["b"]).compare(pydta.roc(truth, rows["c"]), paired=True)
    assert [pair["first"] + pair["second"] for pair in pairs] == ["ab", "ac", "bc"]
    assert pairs[2]["p"] == pytest.approx(alone.p)
    p, holm = (sorted(pair[name] for pair in pairs) for name in ("p", "p_holm"))
    assert holm == pytest.approx(np.maximum.accumulate(np.multiply(p, [3, 2, 1])))
    assert (tmp_path / "roc.png").exists() and (tmp_path / "t.xlsx").exists()
    assert pydta.load(tmp_path / "s.pydta", file).to_dict()["comparisons"] == pairs
