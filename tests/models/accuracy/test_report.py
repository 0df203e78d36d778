import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest

import pydta
from pydta.document.blocks import Table
from pydta.document.percent import drawing_percentages
from pydta.document.text import to_text
from pydta.inference import replicates
from pydta.measures.estimate import estimates_in
from pydta.models.accuracy.network.views import comparison_sections
from pydta.models.accuracy.views.clinical import clinical_section
from pydta.models.accuracy.views.report import (
    accuracy_section,
    coverage_sections,
    diagnostics_section,
    heterogeneity_section,
)
from pydta.report.methods import methods

COUNTS = (
    [50, 70, 45, 97, 20, 33, 18, 60],
    [3, 10, 30, 20, 0, 9, 14, 5],
    [50, 30, 4, 3, 9, 2, 11, 8],
    [97, 90, 70, 40, 25, 80, 31, 66],
)
NAMES = ["<b>x", "=1+1", "$a_b$", "<script>x</script>", "e", "f", "g", "h"]


def studies(labels=NAMES, **covariates):
    return pydta.Studies.from_counts(*COUNTS, labels, covariates)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.links = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text.append(data)


def test_the_page_is_self_contained_and_names_stay_text(tmp_path):
    fit = pydta.bivariate(studies(year=range(2000, 2008), rob_PS=[1, 2, 3, 1] * 2), nagq=1)
    page = Page(fit.report(tmp_path / "review.html"))
    assert not page.tags & {"b", "script", "link"}
    assert {*NAMES, str(fit.sensitivity), str(fit.dor), methods(fit), *fit.notes} <= set(page.text)
    images = [link for link in page.links if not link.startswith("#")]
    assert len(images) == 10
    for link in images:
        kind, data = link.split(",")
        assert kind == "data:image/svg+xml;base64"
        assert ElementTree.fromstring(base64.b64decode(data)).tag.endswith("svg")
    assert not plt.get_fignums()


def test_a_report_of_one_perfect_study_says_what_is_undefined(tmp_path):
    one = pydta.Studies.from_counts([9], [0], [0], [12], covariates={"rob_IT": ["maybe"]})
    fit = pydta.bivariate(one, covariance="zero", link="probit")
    text = " ".join(Page(fit.report(tmp_path / "review.html")).text)
    assert "not used: rob_IT" in text
    for part in ("Threshold effect", "These parameters"):
        assert f"{part}: not available." in text
    assert "a funnel plot needs 10 studies" in text
    assert not re.search(r"\bnan\b|<NA>", text)


def test_each_test_has_its_own_findings_at_the_prevalence_given():
    data = studies(list("aabbccdd"), test=["CT", "MRI"] * 4, year=[2001] * 7 + [None])
    fit = pydta.reitsma(data, "~ test", paired="study", ci="wald")
    text = " ".join(to_text(fit.views().report([0.25])).split())
    assert (
        "MRI against CT" in text and "Cumulative analysis: not available. year is missing" in text
    )
    for point in fit.points:
        table = text.split(f"tested (95% CI), at {point.label}.")[1]
        found = re.search(r"True positives \S+ \(4\) (\d+)", table)
        assert int(found[1]) == round(250 * point.sensitivity.estimate)


@pytest.mark.parametrize(
    ("model", "options", "said", "unsaid"),
    [
        (
            "bivariate",
            {},
            ["8 studies", "adaptive quadrature", "no continuity", "95% adjusted profile"],
            "Laplace",
        ),
        ("bivariate", {"nagq": 1, "link": "probit"}, ["probit", "expected information"], "I²"),
        ("bivariate", {"covariance": "zero", "level": 0.9}, ["common effect", "90%"], "ROC curve"),
        (
            "bivariate",
            {"nagq": 1, "ci": "t", "mods": "~ age"},
            ["on 6 degrees", "mean of age"],
            "Wald",
        ),
        (
            "reitsma",
            {},
            ["restricted", "0.5 was added to each cell of every study"],
            "binomial lik",
        ),
        (
            "reitsma",
            {"method": "fixed", "correction_control": "single"},
            ["had one"],
            "unstructured",
        ),
        ("hsroc", {"nagq": 1, "mods": {"shape": "~ 0"}}, ["fixed at symmetry"], "bivariate gen"),
    ],
)
def test_methods_follow_the_options(model, options, said, unsaid):
    text = methods(getattr(pydta, model)(studies(age=[3, 5, 4, 8, 1, 2, 9, 6]), **options))
    assert [phrase for phrase in said if phrase not in text] == []
    assert unsaid not in text


def test_a_report_bootstraps_once_and_says_so(monkeypatch):
    sizes, refits = [], replicates.refits

    def counted(estimation, *options, **more):
        sizes.append(len(estimation.model.y) // 2)
        return refits(estimation, *options, **more)

    monkeypatch.setattr(replicates, "refits", counted)
    table = pydta.example("pet").to_frame()[10:16].assign(year=range(2001, 2007))
    section = diagnostics_section(
        pydta.bivariate(table, nagq=1, ci="bootstrap", replicates=100), slow=False
    )
    refitted = [b for b in section.blocks if "with Wald intervals" in getattr(b, "caption", "")]
    for block in refitted:
        plt.close(block.draw())
    assert len(refitted) == 2 and sizes == [6]


def test_a_paired_common_effect_is_described_as_it_was_fitted():
    table = pydta.example("pet").to_frame()[10:16].assign(study=list("AABBCC"), test=list("xy") * 3)
    fit = pydta.bivariate(table, "~ test", paired="study", variance_by="test", covariance="zero")
    assert "random effects" not in methods(fit)
    assert "each counted once" in " ".join(str(fit.summary()).split())


def test_coverage_is_simulated_only_for_models_that_refit_quickly():
    def simulated(fit):
        return any(len(section.blocks[0].frame) for section in coverage_sections(fit))

    table = pydta.example("pet").to_frame()
    table[list("abcd")] = np.random.default_rng(0).normal(size=(len(table), 4))
    table["test"] = np.resize(["x", "y"], len(table))
    assert simulated(pydta.bivariate(table, "~ test", ci="wald"))
    assert not simulated(pydta.bivariate(table, "~ a + b + c + d"))
    assert not simulated(pydta.bivariate(table[:12], "~ test", variance_by="test"))
    assert simulated(pydta.reitsma(table[:12], "~ test", variance_by="test", ci="wald"))

    rows = pydta.example("simulated_ipd").groupby("study").head(10)
    assert simulated(pydta.ipd(rows, covariates=["age"], effects="across", nagq=1, ci="wald"))
    assert not simulated(pydta.ipd(rows, covariates=["age"], effects="within", nagq=1))


def test_every_test_of_a_network_is_in_each_table_and_the_league_table_is_its_comparisons():
    rng, names = np.random.default_rng(0), list("ABCDEFG")
    right = rng.binomial(60, rng.uniform(0.6, 0.9, (28, 2)))
    counts = right[:, 0], 60 - right[:, 1], 60 - right[:, 0], right[:, 1]
    data = pydta.Studies.from_counts(*counts, np.repeat(range(4), 7), {"test": names * 4})
    fit = pydta.reitsma(data, "~ test", paired="study", ci="wald")
    parts = clinical_section(fit), heterogeneity_section(fit, False), accuracy_section(fit)
    for section in parts:
        (table,) = (block for block in section.blocks if isinstance(block, Table))
        assert list(table.frame["Test"]) == names
    league = comparison_sections(fit)[0].blocks[0].frame.set_index("")
    found = estimates_in(fit.compare(reference="A").query("level == 'G'"))
    assert (league.loc["G", "A"], league.loc["A", "G"]) == (f"{found[0]:.3f}", f"{found[2]:.3f}")


def test_percent_reaches_the_figures_but_not_the_residuals():
    fit = pydta.bivariate(pydta.example("pet"), nagq=1, ci="wald")
    with drawing_percentages():
        plots = fit.plot.sroc(), fit.plot.diagnostics().axes[-1]
    assert [ax.yaxis.get_major_formatter()(1, 0).endswith("%") for ax in plots] == [True, False]
    assert "Sensitivity 72% (" in "".join(t.get_text() for t in plots[0].get_legend().get_texts())
    plt.close("all")
