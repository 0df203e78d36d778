"""Whether the finished files and figures show the numbers that were compared with R."""

import math
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import pandas as pd

from pydta.document.blocks import Block, Bullets, Document, Figure, Table
from pydta.document.percent import as_percentages
from pydta.models.audit import as_printed
from pydta.models.export import write_tables
from pydta.models.result import Result
from pydta.parity.checks import AGREE, FAIL, SELF, Check, overall
from pydta.parity.ends import finished, labels
from pydta.parity.ends.evidence import Evidence
from pydta.parity.ends.facts import Facts
from pydta.parity.ends.finished import Grid, Page, squeezed
from pydta.parity.outputs import READERS, built_once, outputs_of
from pydta.parity.printed import UNCHECKED
from pydta.report.references import with_references

PAGE, FIGURE = "page", "figure"
_MOST_SHOWN = 3


@built_once()
def to_page(fit: Result) -> Evidence:
    """Write every kind of file and read it back. It needs no R, so it can run beside R."""
    from pydta.parity.ends.figures import read_figure

    shown = outputs_of(fit)
    summary, report, exported = shown.summary, shown.report, shown.tables
    numbers = [number for read in READERS.values() for _, number in read(fit) if number.key]
    facts = Facts(fit, numbers)
    checks = [
        _check(PAGE, f"cells and sentences that differ in the {name}", problems)
        for name, problems in _files(fit, summary, report, exported)
    ]
    percent = (p for d in (summary, report) for p in labels.in_percentages(d, as_percentages(d)))
    checks.append(_check(PAGE, "numbers that change as percentages", percent))
    verdicts = {
        "summary": list(labels.in_document(summary, facts)),
        "report": list(labels.in_document(report, facts)),
        "exported tables": [
            v for t in exported.values() for v in labels.in_table(t, facts, printed=False)
        ],
    }
    for name, own in verdicts.items():
        problems = (each.problem for each in own if each.problem)
        checks.append(_check(PAGE, f"numbers under a wrong label in the {name}", problems))
    figures = [block for block in _blocks(report) if isinstance(block, Figure)]
    unread = []
    for figure in figures:
        found = read_figure(figure, fit, facts)
        if found:
            checks.append(_check(FIGURE, f'wrong marks in "{figure.caption}"', filter(None, found)))
        else:
            unread.append(
                Check(UNCHECKED, FIGURE, str(figure.caption), reason="It was not read back.")
            )
    checked, left = _sentences(checks, len(figures), len(unread))
    return Evidence((*checks, *unread), checked, left, (_tally(verdicts),))


def _check(stage: str, name: str, problems: Iterable[str]) -> Check:
    found = list(dict.fromkeys(problems))
    reason = f"{'; '.join(found[:_MOST_SHOWN])}." if found else ""
    return Check(SELF, stage, name, len(found), 0, 0, False, FAIL if found else AGREE, reason)


def _blocks(document: Document) -> list[Block]:
    """In the order of a report, which puts its appendices last."""
    sections = sorted(document.sections, key=lambda section: section.appendix)
    return [block for section in sections for block in section.blocks]


def _files(
    fit: Result, summary: Document, report: Document, exported: Mapping[str, Table]
) -> list[tuple[str, list[str]]]:
    """How each kind of file differs from what it was to show."""
    from pydta.document.html import to_page as html
    from pydta.document.word import write_word

    # The figures are drawn once, to be read, and not again for each file.
    sections = [
        replace(each, blocks=[block for block in each.blocks if not isinstance(block, Figure)])
        for each in report.sections
    ]
    whole = as_printed(with_references(Document(report.title, sections)), fit)
    listed = [block for section in summary.sections for block in section.blocks]
    shapes = [(each.header, len(each.rows)) for each in listed if isinstance(each, Table)]
    frames = [
        Grid(name, [table.header, *table.frame.to_numpy(object).tolist()])
        for name, table in exported.items()
    ]
    with tempfile.TemporaryDirectory(prefix="pydta-") as name:
        folder = Path(name)
        write_word(whole, folder / "report.docx")
        (workbook,), sheets = (
            write_tables(exported, folder / to, ()) for to in ("t.xlsx", "t.csv")
        )
        found = {
            "text": _on_page(finished.read_text(fit.summary(), shapes), listed),
            "HTML report": _on_page(finished.read_html(html(whole)), _blocks(whole)),
            "Word report": _on_page(finished.read_word(folder / "report.docx"), _blocks(whole)),
            "Excel workbook": _in_tables(list(finished.read_excel(workbook)), frames, _same_value),
            "CSV files": _in_tables(
                [finished.read_csv(path) for path in sheets],
                [each._replace(caption=each.caption * bool(i)) for i, each in enumerate(frames)],
                _same_value,
            ),
        }
        return [(kind, list(problems)) for kind, problems in found.items()]


def _on_page(page: Page, blocks: Sequence[Block]) -> Iterator[str]:
    tables = [each for each in blocks if isinstance(each, Table)]
    grids = [Grid(str(each.caption), [each.header, *each.rows]) for each in tables]
    yield from _in_tables(page.tables, grids, lambda a, b: squeezed(a) == squeezed(b))
    sentences = [each.note for each in tables]
    for block in blocks:
        sentences += (
            block.items if isinstance(block, Bullets) else [block] if isinstance(block, str) else []
        )
    text = _letters(page.text)
    yield from (f'it lacks "{each[:60]}"' for each in sentences if _letters(each) not in text)


def _letters(text: object) -> str:
    """A line may be broken anywhere, and a caption may begin or end another sentence."""
    return squeezed(text).replace(" ", "").casefold().removesuffix(".")


def _in_tables(
    shown: Sequence[Grid], meant: Sequence[Grid], same: Callable[[object, object], bool]
) -> Iterator[str]:
    if len(shown) != len(meant):
        yield f"it has {len(shown)} tables in place of {len(meant)}"
        return
    for place, (read, table) in enumerate(zip(shown, meant, strict=True), 1):
        if _letters(table.caption) not in _letters(read.caption):
            yield f'table {place} lacks its caption, "{table.caption[:60]}"'
        for row, cells in zip_longest(read.rows, table.rows, fillvalue=()):
            for heading, found, cell in zip_longest(table.rows[0], row, cells, fillvalue=""):
                if not same(found, cell):
                    where = f"{squeezed(row[0]) if row else 'a row'}, {heading}"
                    yield f'{where} reads "{squeezed(found)}", not "{cell}"'


def _same_value(found: object, value: object) -> bool:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return found == ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        try:
            return math.isclose(float(str(found)), value, rel_tol=1e-14)
        except ValueError:
            return False
    return squeezed(found) == squeezed(value)


def _sentences(checks: Sequence[Check], figures: int, unread: int) -> tuple[tuple[str, ...], ...]:
    """What was checked, and what was not."""
    drawn = f", and {figures - unread} of the figures," if figures > unread else ""
    verb = "do NOT show" if overall(checks) == FAIL else "show"
    checked = f"The text, HTML, Word, Excel and CSV files{drawn} {verb} pydta's numbers and labels."
    left = f"What {unread} of the report's {figures} figures draw; the appendix names them."
    return (checked,), (left,) * bool(unread)


def _tally(verdicts: Mapping[str, Sequence[labels.Verdict]]) -> Table:
    rows = [
        (name.capitalize(), len(own), sum(each.confirmed for each in own))
        for name, own in verdicts.items()
    ]
    frame = pd.DataFrame(rows, columns=["Output", "Results read", "With a label of known meaning"])
    return Table(
        frame,
        "The results that were read back, and those whose labels were tested against a glossary.",
        note="An undefined result counts here, and not among the printed numbers. A setting, such "
        "as the continuity correction, counts only there.",
    )
