"""Reports in Word, and numbers as journals print them."""

import docx
import pandas as pd
import pytest

import pydta
from pydta.document.blocks import Document, Section, Table
from pydta.document.numbers import fill
from pydta.document.word import write_word
from pydta.measures.estimate import Estimate

NAMES = ["<w:br/>&amp;", '{ HYPERLINK "x" }', "a\x0bb $x$", "=1+1"]


@pytest.fixture(scope="module")
def fit():
    counts = [20, 41, 30, 9], [5, 10, 18, 1], [5, 20, 7, 2], [45, 91, 70, 25]
    return pydta.bivariate(pydta.Studies.from_counts(*counts, NAMES), nagq=1, ci="wald")


@pytest.fixture(scope="module")
def word(fit, tmp_path_factory):
    return docx.Document(fit.report(tmp_path_factory.mktemp("word") / "report.docx"))


def cells(word):
    found = (cell.text for table in word.tables for row in table.rows for cell in row.cells)
    return {text.replace("\n", " ") for text in found}


def test_word_has_real_tables_and_the_figures(fit, word):
    assert str(fit.sensitivity) in cells(word)
    captions = [p.text for p in word.paragraphs if p.text.startswith("Figure ")]
    assert len(captions) == len(word.inline_shapes) > 3
    room = word.sections[0].page_width - 2 * word.sections[0].left_margin
    assert all(shape.width <= room for shape in word.inline_shapes)


def test_names_stay_text(word):
    assert {name.replace("\x0b", " ") for name in NAMES} <= cells(word)
    assert "fldChar" not in word.element.xml and "w:hyperlink" not in word.element.xml


def test_four_studies_get_no_funnel_plot_or_boxplot(word):
    captions = " ".join(p.text for p in word.paragraphs if p.text.startswith("Figure "))
    assert "forest plot" in captions and "funnel" not in captions and "boxplot" not in captions


def test_the_methods_cite_their_sources(word):
    assert any(p.text.startswith("Chu H, Cole SR.") for p in word.paragraphs)


@pytest.mark.parametrize(
    ("parts", "text"),
    [
        ((0.017, 9.27e-10, 0.999997), "0.017 (<0.001 to >0.999)"),
        ((104.23, 50.208, 216.41), "104.2 (50.2 to 216.4)"),
        ((0.99972, 0.9991, 0.99993), "0.99972 (0.99910 to 0.99993)"),
        ((-0.00031, -0.0012, 0.00054), "-0.0003 (-0.0012 to 0.0005)"),
        ((1.78, 0.9996, 3.16), "1.780 (1.000 to 3.160)"),
        ((1, 0.95, 1), "1.000 (0.950 to 1.000)"),
        ((12.34, 0.01, 4e8), "12.3 (<0.1 to >1000000)"),
        ((2e-9, 1e-9, 3e-9), "2.00e-09 (1.00e-09 to 3.00e-09)"),
    ],
)
def test_an_estimate_and_its_limits_have_the_same_digits(parts, text):
    assert str(Estimate(parts[0], 1, *parts[1:])) == text


@pytest.mark.parametrize(
    ("p", "text"), [(1.15e-207, "p < 0.001"), (0.0, "p < 0.001"), (0.0421, "p = 0.042")]
)
def test_p_values(p, text):
    assert fill("p = {p}", p=p) == text


def test_percentages_are_for_proportions_only(fit):
    text = fit.summary(percent=True)
    assert f"{100 * fit.sensitivity.estimate:.1f}% ({100 * fit.sensitivity.lower:.1f}% to" in text
    assert str(fit.lr_negative) in text and str(fit.sensitivity) not in text


def test_a_row_that_wraps_stays_on_one_page_unless_no_page_holds_it(tmp_path):
    frame = pd.DataFrame({"Study": list("ABC"), "Text": ["word " * n for n in (1, 80, 3000)]})
    write_word(Document("Title", [Section("", [Table(frame)])]), tmp_path / "rows.docx")
    (table,) = docx.Document(tmp_path / "rows.docx").tables
    assert ["cantSplit" in row._tr.xml for row in table.rows[1:]] == [False, True, False]


def test_the_audit_trail_names_the_version(word):
    assert f"pydta {pydta.__version__}" in cells(word)
