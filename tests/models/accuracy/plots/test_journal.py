"""The options that fit a figure for a journal, and the plots that need no fit."""

import numpy as np
import pytest
from PIL import Image

import pydta
from pydta.plots.style import save

CUTS = ["10 U", "7 U", "7 U", "7 U", "10 U", "100 U"]
RISK = ["low", "high", "unclear", "", "low", "low"]


@pytest.fixture(scope="module")
def studies(simulate):
    return simulate(6, list("ABCDEF"), cutoff=CUTS, rob_PS=RISK, ac_IT=RISK[::-1], D9=RISK)


@pytest.fixture(scope="module")
def fit(studies):
    return pydta.bivariate(studies, nagq=1, ci="wald")


def test_forest_columns_and_subgroups(fit, legible, drawn):
    figure = fit.plot.forest("cutoff", columns=["cutoff", "quadas"], percent=True)
    text = legible(figure)
    assert text.index("Cutoff: 7 U") < text.index("Cutoff: 10 U") < text.index("Cutoff: 100 U")
    assert "not estimable" not in text and "Risk of bias" in text and "%)" in text
    # The subgroups of three and of two studies, and all studies.
    assert len(drawn(figure.axes[0], "summary")) == 3


def test_a_zoomed_forest_marks_limits_beyond_its_axis(studies, drawn):
    first, second = studies.plot.forest(zoom={"specificity": (0.8, 1)}).axes
    assert first.get_xlim()[0] < 0 < 0.79 < second.get_xlim()[0]
    assert drawn(second, "beyond") and not drawn(first, "beyond")
    with pytest.raises(pydta.InputError, match="two proportions"):
        studies.plot.forest(zoom=(80, 100))


def test_sroc_colours_zooms_and_keeps_its_key_inside(fit, legible, drawn):
    ax = fit.plot.sroc(color_by="cutoff")
    assert [len(marks.get_offsets()) for marks in drawn(ax, "studies")] == [3, 2, 1]
    legible(ax)
    assert ax.get_window_extent().contains(*ax.get_legend().get_window_extent().max)
    assert fit.plot.sroc(zoom=True).get_ylim()[0] > 0.3


def test_the_curve_stays_within_the_studies(pet, drawn):
    ax = pet.plot.sroc()
    curve, studies = drawn(ax, "rutter_gatsonis")[0].get_xydata(), drawn(ax, "studies")[0]
    low, high = np.percentile(studies.get_offsets().data, [0, 100], axis=0)
    assert ((low <= curve) & (curve <= high)).all()


def test_compared_tests_show_their_estimates(paired, legible):
    mri = paired.at(test="MRI").sensitivity
    assert f"MRI Sensitivity {mri.estimate:.2f} ({mri.lower:.2f}" in legible(paired.plot.sroc())


def test_plots_without_a_fit(studies, legible, drawn):
    for name in ("forest", "roc", "crosshair", "quadas"):
        legible(getattr(studies.plot, name)())
    ax = studies.plot.traffic_lights(columns={"Risk of bias: flow and timing": "D9"})
    assert "Flow and timing" in legible(ax)
    assert drawn(ax, "High")[0].get_offsets()[:, 1].tolist() == [1]


def test_tiff(studies, tmp_path):
    with Image.open(save(studies.plot.roc(), tmp_path / "roc.tiff", dpi=600)) as image:
        assert image.format == "TIFF" and image.info["dpi"] == (600, 600)
