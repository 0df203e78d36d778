"""Both columns of the migration guide run, and the variables that it names agree."""

import re
import subprocess
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

from pydta.parity.checks import tolerances

GUIDE = (Path(__file__).parents[2] / "docs/migration.md").read_text(encoding="utf-8")
COMPARED = [
    name for line in re.findall(r"Compared: (.*)", GUIDE) for name in re.findall(r"`(\w+)`", line)
]


def column(language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", GUIDE, re.MULTILINE | re.DOTALL))


@pytest.mark.r
def test_the_columns_give_the_same_numbers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ours = {}
    exec(column("python"), ours)
    plt.close("all")
    saves = [f'write(format(c({name}), digits = 15), "{name}.txt")' for name in COMPARED]
    Path("guide.R").write_text("\n".join([column("r"), *saves]))
    run = subprocess.run(["Rscript", "guide.R"], capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr

    limits = tolerances()["lme4_default"]
    assert len(COMPARED) == 13
    for name in COMPARED:
        limit = 1e-9 if name == "deeks" else limits["estimate"]
        theirs = np.loadtxt(f"{name}.txt", ndmin=1)
        np.testing.assert_allclose(np.ravel(ours[name], "F"), theirs, 0, limit, err_msg=name)
