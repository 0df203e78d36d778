"""What the validation cases leave: R's errors, colours, and the companions' refusals."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
import pytest

import pydta
from pydta import InputError
from pydta.compat import base_graphics, car, emmeans, lme4, mada, metafor, msm, stats
from pydta.compat.objects import DiffersFromR

PET = pydta.example("pet").to_frame()


def test_a_figure_that_r_gets_wrong_prints_beside_the_right_one_and_warns_once():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = mada.madauni(PET, method="MH")
        text = str(mada.summary(fit)) + str(mada.summary(mada.reitsma(PET)))
        assert not caught
        right, _ = fit.DOR, fit["DOR"]
    assert [(w.category, w.filename) for w in caught] == [(DiffersFromR, __file__)]
    assert f"{right:.1f}" in text
    assert f"{fit.in_r['DOR']:.1f}" in text
    assert "Zhou in R (an error)" in text


def test_a_boundary_note_is_on_the_scale_of_the_table():
    fit = mada.reitsma(TP=[50, 70, 90], FN=[50, 30, 10], FP=[5, 20, 50], TN=[95, 80, 50])
    told = mada.summary(fit)
    assert told.between_studies.loc["tsens", "tfpr"] == pytest.approx(1)
    assert any("correlation of tsens and tfpr is +1" in note for note in told.notes)


def test_two_studies_are_fitted_with_a_note(tmp_path):
    fit = mada.reitsma(PET[:2])
    assert any("too few" in note for note in fit.notes)
    assert pydta.load(fit.native.save(tmp_path / "two.pydta")).llf == pytest.approx(fit.logLik)


def test_colours_and_widths_repeat_as_in_r():
    ax = mada.crosshair(PET[:3], col=range(1, 3), lwd=np.array([1.0, 2.0, 3.0]), cex=2)
    lines = [line for line in ax.lines if line.get_gid() == "fpr"]
    assert [line.get_color() for line in lines] == ["black", "#DF536B", "black"]
    assert [line.get_linewidth() / lines[0].get_linewidth() for line in lines] == pytest.approx(
        [1, 2, 3]
    )
    mada.plot(mada.reitsma(PET), asp=0.5, cex=2, col="blue")
    plt.close("all")


def test_the_delta_method_gives_a_covariance():
    cov = msm.deltamethod(["~ x1 + x2", "~ x1^2"], [-3, 4], [[1, 0], [0, 2]], ses=False)
    assert cov == pytest.approx(np.array([[3, -6], [-6, 36]]))


def test_rma_takes_the_result_of_escalc():
    table = metafor.escalc("PLO", xi="TP", mi="FN", data=PET)
    direct = metafor.rma(measure="PLO", xi="TP", mi="FN", data=PET)
    assert metafor.rma(table).tau2 == metafor.rma("yi", "vi", data=table).tau2 == direct.tau2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: msm.deltamethod("~ x3", [1, 2], np.eye(2)), "uses 'x3'"),
        (lambda: msm.deltamethod("~ system(x1)", [1], [[1]]), "not allowed"),
        (lambda: msm.deltamethod("~ abs(x1)", [1], [[1]]), "not smooth"),
        (lambda: car.deltaMethod({"a": 1}, "a"), "covariance"),
        (lambda: emmeans.lsmeans(PET, "~ a"), "fit by glmer"),
        (lambda: metafor.rma([1, 2], [1, 1], weights=[1, 2]), "weights"),
        (lambda: metafor.rma([1, 2], [1, 0]), "Row 2"),
        (lambda: lme4.glmer("cbind(TP, FN) ~ (1 | study)", PET, mustart=1), "mustart"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_column_that_contradicts_the_counts_is_passed_over_with_a_note():
    fit = mada.reitsma(PET.assign(ndis=PET["TN"] + PET["FP"]))
    assert fit.logLik == mada.reitsma(PET).logLik
    assert any("contradicts the counts" in note for note in fit.notes)
    with pytest.raises(InputError, match="TP"):
        mada.reitsma(PET.assign(TP=-1))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: stats.glm("y ~ x", "binomial", {"y": [0, 0, 1], "x": [1, 2, 3]}), "perfectly"),
        (lambda: stats.glm("TP ~ 1", "poisson", PET), "binomial"),
        (lambda: stats.glm("cbind(TP, FN) ~ (1 | study)", "binomial", PET), "glmer"),
        (lambda: stats.glm("cbind(TP, FN) ~ offset(FP)", "binomial", PET), "offset"),
        (lambda: stats.confint(stats.glm("cbind(TP, FN) ~ 1", "binomial", PET)), "profiles"),
        (lambda: metafor.rma_glmm(measure="PLO", xi=[3, 4], ni=[3, 4]), "metaprop"),
        (lambda: metafor.regtest(metafor.rma_glmm(measure="PLO", xi=PET.TP, mi=PET.FN)), "glmm"),
    ],
)
def test_the_binomial_models_refuse_what_they_would_get_wrong(call, words):
    with pytest.raises(pydta.PydtaError, match=words):
        call()


def test_text_in_a_margin_clears_the_labels():
    ax = base_graphics.plot([1, 2], [3, 4], xlab="across")
    base_graphics.mtext("below", side=1)
    ax.figure.canvas.draw()
    assert ax.texts[0].get_window_extent().y1 <= ax.xaxis.label.get_window_extent().y0
    plt.close("all")
