"""The functions of pydta.compat that scripts call after their main fit."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from pydta.compat import base_graphics as graphics
from pydta.compat import dmetatools, mada, meta, metafor, pROC, stats

MEASURES = ["threshold", "specificity", "sensitivity", "accuracy", "ppv", "npv", "youden"]


def _fit(data, **options):
    return metafor.rma(measure="OR", ai="TP", bi="FN", ci="FP", di="TN", data=data, **options)


def predictions(data, **options):
    plain, by_age = _fit(data, **options), _fit(data, mods="~ age", **options)
    return {
        "plain": metafor.predict(plain, level=90),
        "proportion": metafor.predict(plain, transf=metafor.transf_ilogit),
        "fitted": metafor.predict(by_age),
        "new": metafor.predict(by_age, [40, 60]),
    }


def asymmetry(data, **options):
    return metafor.regtest(_fit(data), **options)


def filled(data, **options):
    return metafor.trimfill(_fit(data), **options)


def left_out(data, **options):
    return metafor.leave1out(_fit(data, **options), transf=np.exp)


def refits(data, **options):
    fit = meta.metabin(
        "TP", "TP + FN", "FP", "FP + TN", data=data, sm="OR", method="Inverse", method_tau="DL"
    )
    return {
        "filled": meta.trimfill(fit, **options),
        "updated": meta.update(fit, sm="RR", subset=data["TP"] > 20),
        "ranks": meta.metabias(fit, "Begg"),
    }


def transforms(x):
    shares = metafor.transf_ilogit(x)
    angles, logits = metafor.transf_iarcsin(x), metafor.transf_logit(shares)
    return {"ilogit": shares, "iarcsin": angles, "logit": logits}


def markers():
    """Two markers with ties; the second is lower in the diseased."""
    rng = np.random.default_rng(5)
    truth = np.repeat([0, 1], [35, 25])
    first, second = (np.outer([1, -0.7], truth) + rng.normal(size=(2, 60))).round(1)
    return pd.DataFrame({"truth": truth, "first": first, "second": second})


def curves(data, **options):
    curve = pROC.roc(data["truth"], data["first"], **options)
    other = pROC.roc("truth ~ second", data=data, **options)
    return {
        "curve": curve,
        "auc": pROC.auc(curve),
        "limits": pROC.ci_auc(curve, conf_level=0.9),
        "best": pROC.coords(curve, "best", ret=MEASURES),
        "nearest": pROC.coords(other, "best", best_method="closest.topleft"),
        "given": pROC.coords(curve, [0, 0.5], ret=MEASURES),
        "paired": pROC.roc_test(curve, other, "delong"),
        "unpaired": pROC.roc_test(curve, other, "delong", paired=False),
    }


def regression(data):
    formula = "log(TP * TN / FP / FN) ~ I(1 / sqrt(TP + FN)) + test"
    fit = stats.lm(formula, data, weights="TP + FN")
    told, limits = stats.summary(fit), stats.confint(fit, level=0.9)
    return {"table": stats.coef(told), "limits": limits, "residuals": fit.residuals, "told": told}


def logistic(data, formula):
    grade = pd.Categorical(np.arange(1, len(data) + 1) % 3, ordered=True)
    data = data.assign(grade=grade, large=np.where(data["TP"] > data["TP"].median(), "yes", "no"))
    fit = stats.glm(formula, "binomial", data)
    table = stats.coef(stats.summary(fit))
    return {
        "table": table,
        "names": list(table.index),
        "fitted": stats.fitted(fit),
        "fit": fit,
        "logits": stats.predict(fit),
        "new": stats.predict(fit, data[:3].assign(age=[30, np.nan, 70]), type="response"),
    }


def binomial_fit(data, method):
    fit = metafor.rma_glmm(measure="PLO", xi="TP", mi="FN", data=data, method=method, level=90)
    predicted = metafor.predict(fit, transf=metafor.transf_ilogit)
    return {"fit": fit, "share": fit.I2 / 100, "predicted": predicted}


def other_columns(data):
    data = data.assign(ndis=data["TN"] + data["FP"], sens=0.5, N=1)
    found = mada.madad(data, correction_control="single")
    return {"correction": found.correction, "sens": found.sens.sens}


def correlation(data, rows, method):
    return stats.cor_test(mada.sens(data[:rows]), mada.fpr(data[:rows]), method=method)


def independence(data, rows):
    return stats.chisq_test(data[["TP", "FN"]][:rows])


def proportion(x, n):
    return stats.binom_test(x, n, 0.4, conf_level=0.9)


def score(x, n, **options):
    return stats.prop_test(x, n[: len(x)], conf_level=0.9, **options)


def residuals(data, formula):
    fit = mada.reitsma(data, formula=formula)
    return {"residuals": mada.residuals(fit), "fitted": mada.fitted(fit)}


def ignored_arguments(data):
    fit = mada.reitsma(data, "cbind(TP, FN, FP, TN) ~ 1")
    return {
        "estimates": mada.summary(fit, correction=1).coefficients["Estimate"],
        "sens": mada.madad(data, studlab=range(len(data))).sens.sens,
    }


def area_bootstrap(data):
    return dmetatools.AUC_boot(data["TP"], data["FP"], data["FN"], data["TN"], B=4000)


def _marked(ax, gid):
    plt.close(ax.figure)
    return next(each for each in ax.get_children() if each.get_gid() == gid)


def _straight(line):
    return [line.get_xy1()[1], line.get_slope()]


def forest(data, scale):
    ax = metafor.forest(_fit(data), **({} if scale == "none" else {scale: np.exp}))
    lower, upper = np.array(_marked(ax, "limits").get_segments())[..., 0].T
    return {
        "points": _marked(ax, "points").get_xdata(),
        "lower": lower,
        "upper": upper,
        "diamond": _marked(ax, "summary").get_xy()[:4, 0],
        "reference": _marked(ax, "reference").get_xdata()[0],
        "written": [text.get_text() for text in ax.texts if "[" in text.get_text()],
    }


def funnel(data, filled):
    ax = metafor.funnel(metafor.trimfill(_fit(data)) if filled else _fit(data))
    effects, errors = np.array(sorted(_marked(ax, "studies").get_offsets().tolist())).T
    (left, error), *_, (right, _) = _marked(ax, "funnel").get_xydata()
    spread = (right - left) / 2 / error
    return {"effects": effects, "errors": errors, "centre": (left + right) / 2, "spread": spread}


def roc_plot(data, **options):
    ax = pROC.plot(pROC.roc(data["truth"], data["first"], **options), print_auc=True)
    return {
        "curve": _marked(ax, "roc").get_xydata(),
        "reversed": bool(ax.xaxis_inverted()),
        "chance": _straight(_marked(ax, "chance")),
        "label": ax.texts[0].get_text(),
        "label_at": list(ax.texts[0].get_position()),
    }


def base_plot(data):
    ax = graphics.plot(data["FP"], data["TP"])
    graphics.points(data["TN"])
    graphics.lines(data[["FN", "TN"]])
    graphics.segments(data["FP"], 0, data["FP"], data["TP"])
    graphics.polygon([1, 4, 2], [1, 1, 5])
    graphics.rect(1, 2, 6, 9)
    graphics.abline(2, 0.5)
    graphics.text(data["FP"][:2], data["TP"][:2], ["a", "b"])
    plt.close(ax.figure)
    _, first, second, line, *segments, straight = ax.lines
    return {
        "points": np.vstack([first.get_xydata(), second.get_xydata()]),
        "line": line.get_xydata(),
        "segments": np.array([each.get_xydata().ravel() for each in segments]),
        "polygon": ax.patches[0].get_xy()[:-1],
        "rectangle": ax.patches[1].get_xy()[[0, 2]].ravel(),
        "straight": _straight(straight),
        "labels": [text.get_text() for text in ax.texts],
        "labels_at": np.array([text.xy for text in ax.texts]),
    }
