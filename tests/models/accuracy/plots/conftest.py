from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.text import Text

import pydta


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def pet():
    return pydta.bivariate(pydta.example("pet"))


@pytest.fixture(scope="session")
def simulate():
    def make(k, labels=None, **covariates):
        rng = np.random.default_rng(k)
        n = rng.integers(15, 300, (2, k))
        tp, tn = rng.binomial(n, 1 / (1 + np.exp(-rng.normal(1.5, 0.8, (2, k)))))
        return pydta.Studies.from_counts(tp, n[1] - tn, n[0] - tp, tn, labels, covariates)

    return make


@pytest.fixture(scope="session")
def paired(simulate):
    studies = simulate(12, [f"S{i // 2}" for i in range(12)], test=["_a $x$", "MRI"] * 6)
    return pydta.bivariate(studies, "~ test", paired="study", nagq=1)


@pytest.fixture
def drawn():
    """The artists of a plot that have this id."""
    return lambda ax, gid: [artist for artist in ax.get_children() if artist.get_gid() == gid]


@pytest.fixture
def legible(monkeypatch):
    """Draw a plot, check that no text is clipped or overlaps another, and return the texts."""

    def check(plot):
        seen, draw = {}, Text.draw

        def record(text, renderer):
            draw(text, renderer)
            if text.get_visible() and text.get_text().strip():
                seen[id(text)] = text.get_text(), Text.get_window_extent(text, renderer).frozen()

        with monkeypatch.context() as patch:
            patch.setattr(Text, "draw", record)
            plot.figure.canvas.draw()
        page, texts = plot.figure.bbox, list(seen.values())
        assert texts
        assert [t for t, box in texts if not all(page.contains(*c) for c in box.corners())] == []
        boxes = [(text, *box.padded(-0.25).extents.tolist()) for text, box in texts]
        assert [
            (a[0], b[0])
            for a, b in combinations(boxes, 2)
            if a[1] < b[3] and b[1] < a[3] and a[2] < b[4] and b[2] < a[4]
        ] == []
        return " ".join(" ".join(text for text, _ in texts).split())

    return check
