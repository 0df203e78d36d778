"""The tutorial's commands and plan give the manuscript that it describes."""

import re
import shlex
from datetime import UTC, datetime, timedelta
from pathlib import Path

import docx
from click.testing import CliRunner

import pydta
from pydta.cli.main import main

DOCS = Path(__file__).parents[3] / "docs"


def test_the_tutorial_goes_from_the_spreadsheet_to_a_manuscript(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (DOCS / "tutorial.md").read_text(encoding="utf-8")
    inspect, review, _ = map(shlex.split, re.findall(r"^\$ pydta (.*)", page, re.MULTILINE))
    assert CliRunner().invoke(main, inspect).exit_code == 0
    Path("plan.toml").write_text("\n".join(re.findall(r"```toml\n(.*?)```", page, re.DOTALL)))
    assert CliRunner().invoke(main, review).exit_code == 0

    adults = pydta.load("review.pydta").comparisons().query("age_group == 'Adults'").iloc[0]
    assert (adults["level"], adults["evidence"]) == ("IgA-EMA", "direct")
    assert adults["sensitivity_difference_upper"] < 0 < adults["specificity_difference_lower"]

    word = docx.Document("review.docx")
    text = "\n".join(paragraph.text for paragraph in word.paragraphs)
    numbers = re.findall(r"^Table (A?\d+)\. ", text, re.MULTILINE)
    assert len(numbers) == len(set(numbers)) == len(word.tables)
    assert text.index("Findings") < text.index("Methods") < text.index("Appendix 1. The studies")
    assert "age_group" not in text.partition("The plan")[0]
    assert datetime.now(UTC) - word.core_properties.created < timedelta(hours=1)
    assert re.search(r'"compatibilityMode"[^>]* w:val="15"', word.settings.element.xml)
