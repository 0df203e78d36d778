"""The marks on each plot stand where the numbers say."""

import numpy as np
import pytest
from matplotlib.path import Path
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logit

import pydta
from pydta.models.accuracy.boxplot import bivariate_boxplot
from pydta.models.accuracy.quadas import quadas_summary


def ends(value):
    return [value.lower, value.estimate, value.upper]


def rates(fit):
    tp, fp, fn, tn = fit.studies.counts.T
    return tp / (tp + fn), tn / (tn + fp)


def corrected(fit):
    counts = fit.studies.counts
    return (counts + 0.5 * (counts == 0).any(axis=1, keepdims=True)).T


@pytest.mark.parametrize(
    ("interval", "method"), [("wilson", "wilson"), ("clopper-pearson", "exact")]
)
def test_forest(pet, drawn, interval, method):
    figure = pet.plot.forest(interval=interval)
    summaries = pet.sensitivity, pet.specificity
    for ax, observed, summary in zip(figure.axes, rates(pet), summaries, strict=True):
        assert_allclose(drawn(ax, "studies")[0].get_offsets()[:, 0], observed)
        assert_allclose(drawn(ax, "summary")[0].get_xy()[:3, 0], ends(summary))
    first = drawn(figure.axes[0], "studies-limits")[0].get_segments()[0]
    assert_allclose(first[:, 0], stats.binomtest(4, 7).proportion_ci(method=method))


def test_forest_labels_follow_their_marks_when_sorted(pet, drawn):
    ax = pet.plot.forest(sort="specificity", empirical_bayes=True).axes[0]
    y = {text.get_text(): text.get_position()[1] for text in ax.texts}
    rows = np.array([y[label] for label in pet.studies.labels])
    assert (np.diff(rates(pet)[1][rows.argsort()]) >= 0).all()
    for gid, values in (
        ("studies", rates(pet)[0]),
        ("second", pet.empirical_bayes()["sensitivity"]),
    ):
        marks = drawn(ax, gid)[0].get_offsets()
        assert_allclose(marks[:, 0], np.asarray(values)[rows.argsort()])
        assert_allclose(marks[:, 1], np.sort(rows), atol=0.25)


def test_subgroups_come_from_the_model_or_from_separate_fits(paired, simulate, drawn, legible):
    diamonds = drawn(paired.plot.forest().axes[0], "summary")
    for diamond, point in zip(diamonds, paired.points, strict=True):
        assert_allclose(diamond.get_xy()[:3, 0], ends(point.sensitivity))
    fit = pydta.bivariate(simulate(8, site=["a"] * 5 + ["b"] * 2 + [None]), nagq=1)
    figure = fit.plot.forest("SITE")
    alone = pydta.bivariate(fit.studies.where(site="a"), nagq=1)
    assert_allclose(drawn(figure.axes[1], "summary")[0].get_xy()[:3, 0], ends(alone.specificity))
    assert len(drawn(figure.axes[1], "studies")[0].get_offsets()) == 8
    text = legible(figure)
    assert "Site: Not stated" in text and "not estimable" not in text


def test_sroc(pet, drawn):
    ax = pet.plot.sroc(line=["rutter_gatsonis", "sens_on_fpr"])
    sens, spec = rates(pet)
    assert_allclose(drawn(ax, "studies")[0].get_offsets(), np.c_[1 - spec, sens])
    centre = [1 - pet.specificity.estimate, pet.sensitivity.estimate]
    assert_allclose(drawn(ax, "summary")[0].get_xydata(), [centre])
    columns = ["fpr", "sensitivity"]
    for line in ("rutter_gatsonis", "sens_on_fpr"):
        curve = drawn(ax, line)[0].get_xydata()
        assert_allclose(curve, pet.sroc(curve[:, 0], line)[columns])
        assert curve[-1, 0] == pytest.approx(1 - spec.min())
    assert_allclose(drawn(ax, "confidence")[0].get_xy()[:200], pet.confidence_region()[columns])
    assert_allclose(drawn(ax, "prediction")[0].get_xydata(), pet.prediction_region()[columns])
    whole = drawn(pet.plot.sroc(extrapolate=True), "rutter_gatsonis")[0].get_xydata()
    assert np.trapezoid(whole[:, 1], whole[:, 0]) == pytest.approx(pet.auc.estimate, abs=1e-4)


def test_sroc_separates_tests_and_joins_pairs(paired, drawn):
    ax = paired.plot.sroc()
    sens, spec = rates(paired)
    xy = np.c_[1 - spec, sens]
    for marks, point in zip(drawn(ax, "studies"), paired.points, strict=True):
        assert_allclose(
            marks.get_offsets(), xy[paired.studies.column("test") == point.values["test"]]
        )
    assert_allclose(drawn(ax, "pairs")[0].get_segments(), xy.reshape(6, 2, 2))


def test_crosshair(pet, drawn):
    ax = pet.plot.crosshair()
    upright, level = (drawn(ax, f"{n}-limits")[0].get_segments()[0] for n in ("sensitivity", "fpr"))
    assert_allclose(upright[:, 1], stats.binomtest(4, 7).proportion_ci(method="wilson"))
    assert_allclose(level[:, 0], stats.binomtest(0, 3).proportion_ci(method="wilson"), atol=1e-12)


def test_nomogram_lines_cross_each_scale_at_its_value(pet, drawn):
    ax = pet.plot.fagan(0.2)
    left = {t.get_text(): t.get_position()[1] for t in ax.get_yticklabels()}
    right = {t.get_text(): t.get_position()[1] for t in ax.child_axes[0].get_yticklabels()}
    middle = {t.get_text(): t.get_position()[1] for t in ax.texts}
    # Odds of 1/4, times 1 and times 16, are 20% and 80%.
    assert (left["20"] + right["20"]) / 2 == pytest.approx(middle["1"])
    assert (left["20"] + right["80"]) / 2 == pytest.approx(middle["10"] * np.log10(16))
    for gid, ratio in (("positive", pet.lr_positive), ("negative", pet.lr_negative)):
        start, end = drawn(ax, gid)[0].get_ydata()
        assert_allclose([start, end], [left["20"], np.log(ratio.estimate / 4)])


def test_conditional_probability(pet, drawn):
    ax, se, sp = pet.plot.conditional_probability(), float(pet.sensitivity), float(pet.specificity)
    for gid, ill, well in (("positive", se, 1 - sp), ("negative", 1 - se, sp)):
        p, after = drawn(ax, gid)[0].get_data()
        assert_allclose(after, p * ill / (p * ill + (1 - p) * well))


def test_lr_matrix(pet, drawn):
    ax, (tp, fp, fn, tn) = pet.plot.lr_matrix(), corrected(pet)
    odds = (fp + tn) / (tp + fn)
    assert_allclose(drawn(ax, "studies")[0].get_offsets(), np.c_[fn / tn * odds, tp / fp * odds])
    summary = [float(pet.lr_negative), float(pet.lr_positive)]
    assert_allclose(drawn(ax, "summary")[0].get_xydata(), [summary])


def test_funnel(pet, drawn):
    ax, (tp, fp, fn, tn) = pet.plot.funnel(), corrected(pet)
    dor, height = drawn(ax, "studies")[0].get_offsets().T
    assert_allclose(dor, tp * tn / fp / fn)
    assert height[0] == pytest.approx((4 * 7 * 3 / 10) ** -0.5) and ax.yaxis_inverted()
    x, y = drawn(ax, "regression")[0].get_data()
    assert_allclose(np.log(x), np.polyval(np.polyfit(height, np.log(dor), 1, w=1 / height), y))


def test_boxplot(pet, drawn, legible):
    ax, (tp, fp, fn, tn) = pet.plot.boxplot(), corrected(pet)
    xy = np.c_[logit(tn / (tn + fp)), logit(tp / (tp + fn))]
    assert_allclose(drawn(ax, "studies")[0].get_offsets(), xy, atol=1e-12)
    outside = ~Path(drawn(ax, "fence")[0].get_xydata()).contains_points(xy)
    assert outside.any() and (outside == bivariate_boxplot(xy[:, ::-1]).outside).all()
    text = legible(ax)
    assert all(label in text for label in np.array(pet.studies.labels)[outside])


def test_boxplot_of_points_on_an_ellipse_is_that_ellipse():
    angle = (np.arange(40) + 0.5) * 2 * np.pi / 40
    box = bivariate_boxplot(np.c_[1 + 2 * np.sin(angle), 3 + 0.5 * np.cos(angle)])
    for outline, radius in ((box.inner, 1), (box.fence, 1.58)):
        assert_allclose(np.hypot(*((outline - [1, 3]) / [2, 0.5]).T), radius)
    with pytest.raises(pydta.FitError, match="one line"):
        bivariate_boxplot(np.c_[angle, angle])


def test_diagnostics(pet, drawn):
    axes, frame = pet.plot.diagnostics().axes, pet.diagnostics()
    deviances = np.sort(frame.filter(like="deviance").to_numpy().ravel())
    assert_allclose(drawn(axes[0], "studies")[0].get_offsets()[:, 1], deviances)
    expected = stats.chi2.ppf((np.arange(43) + 0.5) / 43, 2)
    normality = np.c_[expected, np.sort(frame["mahalanobis"])]
    assert_allclose(drawn(axes[1], "studies")[0].get_offsets(), normality)
    influential = frame[frame["influential"]]
    assert_allclose(drawn(axes[2], "flagged")[0].get_offsets()[:, 1], influential["cooks_distance"])
    assert [text.get_text() for text in axes[2].texts] == influential["study"].tolist()
    outliers = frame.loc[frame["outlier"], ["residual_specificity", "residual_sensitivity"]]
    assert_allclose(drawn(axes[3], "flagged")[0].get_offsets(), outliers)


def test_refits(simulate, drawn, legible):
    fit = pydta.reitsma(simulate(6, year=[2003, 2001, 2001, 2001, 2002, 2003]))
    for name in ("leave_one_out", "cumulative"):
        figure = getattr(fit.plot, name)()
        marks = drawn(figure.axes[1], "studies")[0].get_offsets()
        assert_allclose(marks[:, 0], getattr(fit, name)()["specificity"])
        legible(figure)


def test_refits_show_every_level_with_its_own_studies(simulate, drawn, legible):
    studies = simulate(8, year=[2001] * 6 + [2002, 2003], kind=["a", "b"] * 4)
    fit = pydta.reitsma(studies, "~ kind", ci="wald")
    left_out = [(row, "ab"[row % 2]) for row in (0, 2, 4, 6, 1, 3, 5, 7)]
    parts = {
        "leave_one_out": [(np.arange(8) != row, kind) for row, kind in left_out],
        "cumulative": [
            (np.arange(8) < n, kind) for n, kind in zip((6, 7, 6, 8), "aabb", strict=True)
        ],
    }
    for name, own in parts.items():
        figure = getattr(fit.plot, name)()
        expected = [fit.subset(kept).at({"kind": kind}).specificity.estimate for kept, kind in own]
        assert_allclose(drawn(figure.axes[1], "studies")[0].get_offsets()[:, 0], expected)
        legible(figure)


def test_refits_of_few_studies_are_not_headed_as_confidence_intervals():
    studies = pydta.example("pet").take(range(20)).with_column("year", [2001] * 3 + [2002] * 17)
    fit = pydta.bivariate(studies)
    texts = [text.get_text() for text in fit.plot.cumulative().axes[0].texts]
    assert fit.ci == "adjusted" and "Sensitivity (95% interval)" in texts
    assert "Where studies are few, intervals are informed" in " ".join(texts)


@pytest.mark.parametrize("measure", ["sensitivity", "dor"])
def test_univariate_forest(simulate, measure, drawn, legible):
    fit = pydta.univariate(simulate(8), measure)
    ax = fit.plot.forest()
    assert_allclose(drawn(ax, "studies")[0].get_offsets()[:, 0], fit.table["estimate"])
    for diamond, value in zip(drawn(ax, "summary"), (fit.common, fit.random), strict=True):
        assert_allclose(diamond.get_xy()[:3, 0], ends(value))
    assert_allclose(drawn(ax, "prediction")[0].get_xdata(), ends(fit.prediction)[::2])
    assert ax.get_xscale() == ("log" if measure == "dor" else "linear") and "I²" in legible(ax)


def test_quadas_reads_codes_and_words(simulate, legible):
    words = ["Low risk", "HIGH", "unclear", None]
    studies = simulate(
        4, rob_PS=[1, 2, 2, 2], ac_it=[3, 3, 1, 2], **{"Risk of bias: flow & timing": words}
    )
    assert quadas_summary(studies).to_numpy().tolist() == [
        ["Risk of bias", "Patient selection", 1, 0, 3, 0],
        ["Risk of bias", "Flow and timing", 1, 1, 1, 1],
        ["Applicability concerns", "Index test", 1, 2, 1, 0],
    ]
    ax = pydta.reitsma(studies).plot.quadas()
    widths = [[bar.get_width() for bar in bars] for bars in ax.containers]
    assert widths == [[25, 25, 25], [0, 25, 50], [75, 25, 25], [0, 25, 0]]
    legible(ax)


@pytest.mark.parametrize("columns", [{"rob_PS": [1, 0, 2]}, {"Bias index test": ["low", 2, 3]}])
def test_quadas_refuses_numbers_of_unknown_meaning(simulate, columns):
    studies = simulate(3, list("abc"), **columns)
    assert f"not used: {next(iter(columns))!r}" in studies.notes[0]
    with pytest.raises(pydta.InputError, match="no QUADAS columns"):
        quadas_summary(studies)


def test_a_funnel_holds_only_the_studies_of_its_group(simulate, drawn):
    fit = pydta.reitsma(simulate(10, a=list("xxxxyyyyyy"), b=list("ppppqqqppp")), "~ a + b")
    assert len(drawn(fit.plot.funnel(), "studies")[0].get_offsets()) == 4
    with pytest.raises(pydta.FitError, match="No study has a = x, b = q"):
        fit.plot.funnel(at={"b": "q"})
