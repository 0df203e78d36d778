"""Every plot is whole and legible, for ordinary and for awkward reviews."""

from functools import cache

import matplotlib as mpl
import matplotlib.pyplot as plt
import pytest

import pydta
from pydta.cli.plots import plot_names
from pydta.models.accuracy.plots.fit import FitPlots
from pydta.plots import style

PLOTS = {name for name in vars(FitPlots) if not name.startswith("_")}
ALWAYS = sorted(PLOTS - {"cumulative", "differences", "network", "quadas", "traffic_lights"})
LONG = "Wolfeschlegelsteinhausen-Bergerdorff and the WORLD WIDE Working Group, cohort " * 3
AWKWARD = {
    "no false positive": ([2, 11, 4], [0, 0, 0], [0, 1, 3], [9, 35, 6]),
    "perfect": ([5, 11, 4], [0, 0, 0], [0, 0, 0], [9, 35, 6]),
    "no variation": ([20, 41, 30, 10], [5, 10, 8, 3], [5, 10, 7, 2], [45, 91, 70, 25]),
    "correlation": ([50, 70, 90, 97], [3, 10, 30, 60], [50, 30, 10, 3], [97, 90, 70, 40]),
    "empty group": ([0, 9, 20, 7, 30], [4, 0, 9, 1, 2], [0, 3, 1, 8, 9], [40, 0, 20, 50, 31]),
}


@cache
def awkward(name):
    # A profile allows for variances that are estimated as zero, so it always has a prediction.
    ci = "wald" if name == "no variation" else "adjusted"
    return pydta.bivariate(pydta.Studies.from_counts(*AWKWARD[name]), nagq=1, ci=ci)


def test_the_command_offers_every_plot(pet):
    assert {name.replace("-", "_") for name in plot_names(pet)} == PLOTS


@pytest.mark.parametrize("name", ALWAYS)
def test_plots_of_43_studies_and_of_two_tests(name, pet, paired, legible):
    for fit in (pet, paired):
        legible(getattr(fit.plot, name)())


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_reviews(case, legible):
    for name in ("forest", "sroc", "fagan", "lr_matrix", "boxplot", "diagnostics"):
        legible(getattr(awkward(case).plot, name)())


@pytest.mark.parametrize(
    ("case", "said", "absent", "present"),
    [
        ("no false positive", "No joint region", "confidence", "summary-limits"),
        ("perfect", "No SROC curve", "rutter_gatsonis", "summary"),
        ("no variation", "between-study variances are zero", "prediction", "confidence"),
        ("correlation", "correlation is estimated at −1", "summary-limits", "prediction"),
        ("empty group", "Not shown: 2 studies", "pairs", "studies"),
    ],
)
def test_sroc_says_what_is_undefined(case, said, absent, present, legible, drawn):
    ax = awkward(case).plot.sroc()
    assert said in legible(ax)
    assert drawn(ax, present) and not drawn(ax, absent)


def test_100_studies_with_long_labels(simulate, legible):
    labels = [f"{i} {LONG[: 3 * i]}" for i in range(100)]
    fit = pydta.bivariate(simulate(100, labels), nagq=1)
    assert "…" in legible(fit.plot.forest(empirical_bayes=True))
    assert "No room to name" in legible(fit.plot.sroc(labels=True))


def test_thousands_of_studies_are_all_drawn_on_one_page(simulate, legible, drawn):
    figure = pydta.reitsma(simulate(2500), method="fixed").plot.forest()
    assert "Too many studies to name" in legible(figure)
    assert figure.get_figheight() < 9
    (marks,) = drawn(figure.axes[0], "studies")
    values = marks.get_offsets()[:, 0].tolist()
    assert len(values) == 2500 and values == sorted(values) and marks.get_rasterized()


def test_names_stay_text(simulate, paired, tmp_path):
    labels = ["$a_b$", r"$\bad{$", "<b>x", r"\$5 or $6"]
    figure = pydta.bivariate(simulate(4, labels), nagq=1).plot.forest()
    with mpl.rc_context({"svg.fonttype": "none"}):
        forest = style.save(figure, tmp_path / "forest.svg").read_text(encoding="utf-8")
        sroc = style.save(paired.plot.sroc(), tmp_path / "sroc.svg").read_text(encoding="utf-8")
    for label in labels:
        assert f">{label.replace('<', '&lt;').replace('>', '&gt;')}</text>" in forest
    assert ">_a $x$</text>" in sroc


def test_global_settings_are_left_alone(pet):
    with mpl.rc_context({"font.size": 30}):
        before = dict(mpl.rcParams)
        ax = pet.plot.sroc()
        assert dict(mpl.rcParams) == before
    assert ax.xaxis.label.get_size() == style.SIZE + 1


def test_drawing_on_given_axes(paired, legible):
    figure, axes = plt.subplots(1, 2, figsize=(9, 4.5), layout="constrained")
    assert paired.plot.forest(ax=axes) is figure
    legible(figure)
    other = plt.subplots()[1]
    assert paired.plot.sroc(ax=other) is other
    with pytest.raises(pydta.InputError, match="2 Axes"):
        paired.plot.forest(ax=other)
    assert len(plt.get_fignums()) == 2


@pytest.mark.parametrize(
    ("kind", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_saving_is_repeatable(kind, start, paired, tmp_path):
    files = [style.save(paired.plot.roc(), tmp_path / f"{i}.{kind}").read_bytes() for i in (1, 2)]
    assert files[0] == files[1] and files[0].startswith(start)


def test_saving_refuses_other_formats_and_missing_folders(paired, tmp_path):
    ax = paired.plot.roc()
    for name in ("data.csv", "absent/plot.png"):
        with pytest.raises(pydta.InputError, match="Cannot"):
            style.save(ax, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_specificity_near_one_is_not_rounded_to_one(legible):
    counts = [20, 41, 30], [5, 10, 8], [5, 10, 7], [9995, 19990, 15992]
    fit = pydta.bivariate(pydta.Studies.from_counts(*counts), covariance="zero")
    for plot in (fit.plot.forest(), fit.plot.sroc()):
        assert "0.9995 (" in legible(plot)
