"""Messages recommend what works, outputs damage nothing, and the exit status means one thing."""

import os
import re
import subprocess
import sys
from inspect import signature

import click
import pandas as pd
import pytest
from click.testing import CliRunner

import pydta
from pydta.cli.main import main
from pydta.data.reading import READING_OPTIONS

TABLES = pydta.example("pet").to_frame().head(6)[["study", "TP", "FP", "FN", "TN"]]
ROWS = pydta.to_rows(TABLES).assign(marker=lambda rows: rows["result"])
CELLS = ROWS.drop(columns="marker").value_counts(sort=False).reset_index(name="n")
QUICK = {"covariance": "zero", "ci": "wald"}
FUNCTIONS = {"analyze": "bivariate", "ipd": "ipd", "staging": "staging", "roc": "roc"}


def run(*arguments, **options):
    return CliRunner(**options).invoke(main, list(map(str, arguments)))


@pytest.mark.parametrize(
    ("command", "data"),
    [
        *((command, "two sheets") for command in FUNCTIONS),
        *((command, "not text") for command in FUNCTIONS),
        ("analyze", TABLES.assign(TP=0.5)),
        ("analyze", TABLES.rename(columns={"TP": "hits"})),
        ("analyze", TABLES.assign(healthy=1)),
        ("analyze", pd.concat([TABLES.assign(test="CT"), TABLES.assign(test="MRI")])),
        ("ipd", ROWS.assign(n=7)),
        ("ipd", ROWS.replace({"truth": {0: "well", 1: "ill"}})),
        ("roc", ROWS.assign(n=7)),
        ("roc", ROWS.replace({"truth": {0: "well", 1: "ill"}})),
        ("staging", pd.concat([CELLS, CELLS])),
        ("staging", CELLS.rename(columns={"truth": "x"})),
    ],
)
def test_a_refusal_recommends_options_that_exist(command, data, tmp_path):
    path, reading = tmp_path / "data.csv", {}
    if isinstance(data, pd.DataFrame):
        data.to_csv(path, index=False)
    elif data == "not text":
        path.write_bytes(b"\xfc")
        reading = {"encoding": "utf-8"}
    else:
        with pd.ExcelWriter(path := path.with_suffix(".xlsx")) as book:
            for sheet in "ab":
                TABLES.to_excel(book, sheet_name=sheet)
    result = run(command, path, *(f"--{name}={value}" for name, value in reading.items()))
    flags = set(re.findall(r"--[a-z-]+", result.output))
    known = {flag for option in main.get_command(None, command).params for flag in option.opts}
    assert result.exit_code == 2 and flags and flags <= known

    function = getattr(pydta, FUNCTIONS[command])
    roles = {"truth": "truth", "marker": "marker"} if command == "roc" else {}
    with pytest.raises(pydta.InputError) as refusal:
        function(data=path, **roles, **reading)
    keywords = set(re.findall(r"(\w+)=", re.sub(r"\(--.*?\)|--\S+ \S+", "", str(refusal.value))))
    assert keywords and keywords <= {*signature(function).parameters, *READING_OPTIONS}


def test_any_console_encoding_gets_the_summary(tmp_path):
    ROWS.rename(columns={"marker": "Şahin"}).to_csv(path := tmp_path / "a.csv", index=False)
    result = run("roc", path, "--marker", "Şahin", charset="cp1252")
    assert result.exit_code == 0 and "Sahin" in result.output and ">=" in result.output


@pytest.mark.parametrize(
    ("error", "status"), [(KeyboardInterrupt, 130), (OSError, 2), (KeyError, 70)]
)
def test_status_1_is_kept_for_a_failed_check(error, status, monkeypatch):
    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr("pydta.cli.input.read", fail)
    assert run("analyze", "--example", "pet").exit_code == status


def test_a_name_that_is_too_long_is_refused(tmp_path):
    CELLS.to_csv(path := tmp_path / "a.csv", index=False)
    result = run("staging", path, "--covariance=zero", "--tables", tmp_path / f"{'a' * 300}.csv")
    assert result.exit_code == 2 and "Cannot write" in result.output


def test_no_input_is_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLES.assign(study=list("uvwxyz")).to_csv("out-studies.csv", index=False)
    fit = pydta.ipd(ROWS, tables="out-studies.csv", **QUICK)
    monkeypatch.chdir(tmp_path.parent)
    with pytest.raises(pydta.InputError, match="holds the data"):
        fit.export(tmp_path / "out.csv")
    ROWS.to_csv(page := tmp_path / "rows.html", index=False)
    assert "holds the data" in run("roc", page, "--report", page).output


def test_an_export_keeps_permissions_and_leaves_no_older_table(tmp_path):
    path, own = tmp_path / "out.csv", tmp_path / "out-mine.csv"
    own.write_text("kept")
    pydta.staging(CELLS, **QUICK).export(path)
    path.chmod(0o600)
    fit = pydta.bivariate(TABLES.assign(arm=list("ababab")), "~ arm", **QUICK)
    (edited := tmp_path / "out-counts.csv").write_text("edited")
    with pytest.raises(pydta.InputError, match="out-counts.csv was changed"):
        fit.export(path)
    edited.unlink()
    later = fit.export(path)
    assert {*later, own} == set(tmp_path.glob("[!.]*"))
    assert os.name == "nt" or path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["t.csv", "t-notes.csv", "t-studies.csv"])
def test_an_edited_table_survives(name, tmp_path):
    fit = pydta.bivariate(TABLES, **QUICK)
    fit.export(tmp_path / "t.csv")
    (tmp_path / name).write_text("mine")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(pydta.InputError, match=f"not to lose .*{name}"):
        fit.refit(level=0.9).export(tmp_path / "t.csv")
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_file_that_was_never_ours_survives(tmp_path):
    fit = pydta.bivariate(TABLES, **QUICK)
    for name in ("t-notes.csv", "t-subgroups.csv"):
        (tmp_path / name).write_text("mine", encoding="utf-8-sig")
    with pytest.raises(pydta.InputError, match="not to lose .*t-notes.csv"):
        fit.export(tmp_path / "t.csv")
    (tmp_path / "t-notes.csv").unlink()
    fit.export(tmp_path / "t.csv")
    fit.refit(level=0.9).export(tmp_path / "t.csv")
    assert (tmp_path / "t-subgroups.csv").read_text(encoding="utf-8-sig") == "mine"


def test_a_folder_of_plots_keeps_what_is_not_ours(tmp_path):
    arguments = "analyze", "--example", "pet", "--plots", tmp_path, "--plot", "roc", "--ci", "wald"
    assert run(*arguments).exit_code == run(*arguments, "--where", "TP>9").exit_code == 0
    (tmp_path / "roc.png").write_text("retouched")
    assert run(*arguments).exit_code == 2 and (tmp_path / "roc.png").read_text() == "retouched"


def test_windows_does_not_expand_a_formula(monkeypatch):
    seen = {}
    monkeypatch.setattr(click.Command, "main", lambda self, **options: seen.update(options))
    main()
    assert seen == {"windows_expand_args": False}


@pytest.mark.skipif(os.name == "nt", reason="needs a limit on the size of files")
@pytest.mark.parametrize("output", ["--tables t.xlsx", "--tables t.csv", "--save t.pydta"])
def test_a_failed_write_gives_one_message(output, tmp_path):
    def limit():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    command = [sys.executable, "-B", "-m", "pydta", "analyze", "--example", "pet", "--ci", "wald"]
    options = {"cwd": tmp_path, "capture_output": True, "text": True, "preexec_fn": limit}
    result = subprocess.run([*command, *output.split()], **options)
    assert result.returncode == 2 and len(result.stderr.splitlines()) == 1
    assert not list(tmp_path.iterdir())
