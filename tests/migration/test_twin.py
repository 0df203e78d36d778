"""The live twin and checked ports, from a recording of update/update.R. No R is needed."""

import ast
import json
import runpy
import shutil
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.image import imread

from pydta.migration import layout
from pydta.migration.result import Migration
from pydta.migration.translator.scope import HANDLERS

HERE = Path(__file__).parent
PORT = """
import pandas as pd
from pydta.compat import metafor

table = pd.read_csv("studies.csv").sort_values(["test", "year"], ascending=[True, False])
groups = [table, *(g for _, g in table.groupby("test"))]
groups += [g for _, g in table.groupby(table.year < 2010)]
for group in groups:
    model = metafor.rma(measure="PLO", xi="TP", mi="FN", data=group, method="DL")
    p = metafor.predict(model, transf=metafor.transf_ilogit)
    print(len(group), p.pred[0], 100 * p.pred[0], p.ci_lb[0])
people = table[["TP", "FN", "FP", "TN"]].sum(axis=1)
print(people[people > 70].groupby([table.test, people > 150]).agg(["size", "sum"]))
"""


def migration(folder, change=lambda statements: None):
    shutil.copytree(HERE / "update", folder, dirs_exist_ok=True)
    text = (HERE / "update.json").read_text(encoding="utf-8")
    recording = json.loads(text.replace("<folder>", folder.as_posix()))
    change({int(each["line"]): each for each in recording["statements"]})
    return Migration.of("update.R", "", recording)


def change_a_count(folder):
    data = folder / "studies.csv"
    data.write_text(data.read_text().replace("Abe,2001,CT,40,", "Abe,2001,CT,4,"))


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    result = migration(folder)
    result.to_python(folder / "twin.py", folder / "test_twin.py")
    return result, folder


def test_the_twin_keeps_the_scripts_shape_and_proves_every_step(written):
    result, folder = written
    text = (folder / "twin.py").read_text(encoding="utf-8")
    assert (result.passed, result.recorded_steps) == (True, [])
    assert list(result.outputs["action"]) == ["prints", "prints", "saves", "draws", "saves"]
    assert set(result.outputs["state"]) == {"reproduced"}
    assert '# One row of the results\ndef pool(rows, name="all"):' in text
    assert 'for kind in d["test"].drop_duplicates():' in text
    assert "# The extraction sheet" in text
    assert 'share=group["TP"] / group["TP"].sum(skipna=False)' in text
    assert max(map(len, text.splitlines())) <= layout.WIDTH
    assert not (folder / "out").exists()


def test_the_twin_follows_its_data(written, tmp_path, capsys):
    shutil.copytree(written[1], tmp_path, dirs_exist_ok=True)
    runpy.run_path(str(tmp_path / "twin.py"))
    printed = written[0]._recording["statements"][-8]["printed"][0]["text"]
    assert capsys.readouterr().out.endswith(printed)
    assert imread(tmp_path / "out/studies.png").std() > 0
    change_a_count(tmp_path)
    made = runpy.run_path(str(tmp_path / "twin.py"))
    assert printed not in capsys.readouterr().out
    assert list(pd.read_csv(tmp_path / "out/results.csv")["k"]) == [7, 3, 4]
    assert list(made["d"]["era"] == "old") == list(made["d"]["year"] < 2010)


def test_a_wrong_translation_is_replaced_by_rs_value_which_stops_on_new_data(tmp_path, monkeypatch):
    monkeypatch.setitem(HANDLERS, "paste0", lambda scope, call: scope.code('d["study"]'))
    result = migration(tmp_path)
    assert result.recorded_steps == [(9, "its translation gives another d than R")]
    result.to_python(twin := tmp_path / "twin.py")
    assert "# RECORDED, line 9" in twin.read_text(encoding="utf-8")
    assert runpy.run_path(str(twin))["d"]["label"].iloc[0] == "Gil (2015)"
    text = twin.read_text(encoding="utf-8")
    twin.write_text(text.replace('d["TP"] > 5', 'd["TP"] > 15'), encoding="utf-8")
    with pytest.raises(SystemExit, match=r"(?s)line 9.*a value that it uses has changed"):
        runpy.run_path(str(twin))
    twin.write_text(text, encoding="utf-8")
    change_a_count(tmp_path)
    with pytest.raises(SystemExit, match=r"(?s)line 9.*studies.csv has changed"):
        runpy.run_path(str(twin))


@pytest.mark.parametrize(("name", "line"), [("cat", 39), ("write.csv", 41)])
def test_what_is_printed_and_saved_is_proved_too(tmp_path, monkeypatch, name, line):
    monkeypatch.setitem(HANDLERS, name, lambda scope, call: scope.effect("len([])"))
    outputs = migration(tmp_path).outputs
    assert list(outputs["line"][outputs["state"] == "recorded"]) == [line]


def test_the_twin_stops_where_r_failed(tmp_path):
    result = migration(tmp_path, lambda lines: lines[6].update(error="object 'x' not found"))
    result.to_python(tmp_path / "twin.py")
    with pytest.raises(SystemExit, match="Line 6 failed in R"):
        runpy.run_path(str(tmp_path / "twin.py"))
    assert set(result.outputs["state"]) == {"not reproduced"}


def test_the_generated_test_needs_no_r_and_catches_a_change(written, tmp_path):
    shutil.copytree(written[1], tmp_path, dirs_exist_ok=True)
    test = runpy.run_path(str(tmp_path / "test_twin.py"))["test_the_twin_computes_what_r_computed"]
    test()
    assert not (tmp_path / "out").exists()
    change_a_count(tmp_path)
    with pytest.raises(AssertionError):
        test()


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("", "", "passed"),
        ('"DL"', '"REML"', "failed"),
        ("groups += ", "_ = ", "incomplete"),
        ("100 * p.pred[0]", "100 * p.ci_ub[0]", "incomplete"),
        ("print(people", "open(OWN, 'w'); print(people", "failed"),
    ],
)
def test_a_port_is_judged_by_what_it_computes(written, tmp_path, old, new, status):
    (own := tmp_path / "own.txt").write_text("mine")
    (tmp_path / "port.py").write_text(f"OWN = {str(own)!r}\n{PORT.replace(old, new)}")
    assert written[0].checking(tmp_path / "port.py").status == status
    assert own.read_text() == "mine"


@pytest.mark.parametrize(
    "line",
    [
        f'x = f("{"a, (b) " * 20}", [{"1, " * 50}2], k={{"a": [{"long_name + " * 12}1]}})',
        f'print(f"{"{x:.2f} and {{y}} " * 12}")',
        f"x = table{'.assign(first=1, second=2)' * 5}",
        f"x = [name for name in ({'some_name, ' * 12}) if name]",
        f"x = {'-first[0, 1] - 2 * second ** -1 / ' * 6}3",
        f"f(k=lambda rows: {'(rows.a == 1) & (rows.b > 2) | ' * 5}c, j=a if b else c)",
    ],
)
def test_breaking_a_line_keeps_its_meaning(line):
    lines = layout.wrapped(line)
    assert max(map(len, lines)) <= layout.WIDTH
    assert ast.dump(ast.parse("\n".join(lines))) == ast.dump(ast.parse(line))
