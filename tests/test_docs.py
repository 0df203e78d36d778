"""Every Python block in the manual runs, in order, page by page."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import pydta

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    path
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(path.read_text(encoding="utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {"__name__": "example"}
    for block in BLOCK.finditer(text):
        # Padded so that a traceback gives the line in the page.
        source = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(source, str(page), "exec"), names)
        plt.close("all")
    assert len(names) > 2


def test_every_public_name_exists_and_is_in_the_reference():
    pages = [ROOT / "docs/api.md", *ROOT.glob("docs/api/*.md")]
    reference = "".join(page.read_text(encoding="utf-8") for page in pages)
    for name in set(pydta.__all__) - {"__version__"}:
        assert getattr(pydta, name).__doc__
        assert re.search(rf"pydta\.{name}(\(\))?\n", reference), name


def test_ci_calls_the_readmes_test_command():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    command = next(line for line in readme.splitlines() if "bin/pytest" in line)
    assert command in (ROOT / ".ci/run").read_text(encoding="utf-8")
