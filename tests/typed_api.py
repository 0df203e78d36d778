"""Checked by `mypy`, and never run. An ignore that is not needed is an error there."""

from typing import assert_type

import pydta
from pydta.models.accuracy.bayesian import BayesAccuracyFit, BayesParticipantFit
from pydta.models.accuracy.participants.plots import BayesParticipantPlots, ParticipantPlots
from pydta.models.accuracy.plots.fit import BayesFitPlots, FitPlots, StudyPlots
from pydta.models.classical.funnel_plot import DeeksPlots
from pydta.models.classical.plots import UnivariatePlots
from pydta.models.latent.plots import LatentClassPlots
from pydta.models.reviews.plots import ReviewPlots
from pydta.models.single_study.plots import CurvePlots, RocPlots, TwoByTwoPlots
from pydta.models.staging.plots import BayesStagingPlots, StagingPlots
from pydta.models.thresholds.plots import BayesThresholdPlots, ThresholdPlots

fit = pydta.bivariate(pydta.example("pet"), link="probit", ci="profile")
assert_type(fit, pydta.AccuracyFit)
assert_type(fit.at(), pydta.OperatingPoint)
assert_type(fit.sensitivity, pydta.Estimate)
assert_type(pydta.staging("cells.csv", covariance="block"), pydta.StagingFit)
assert_type(pet := pydta.example("pet"), pydta.Studies)
assert_type(pydta.bayes(fit), BayesAccuracyFit)
assert_type(pydta.bayes(people := pydta.ipd("rows.csv")), BayesParticipantFit)

assert_type(pet.plot, StudyPlots)
assert_type(fit.plot, FitPlots[pydta.AccuracyFit])
assert_type(pydta.bayes(fit).plot, BayesFitPlots)
assert_type(people.plot, ParticipantPlots)
assert_type(pydta.bayes(people).plot, BayesParticipantPlots)
assert_type((staged := pydta.staging("cells.csv")).plot, StagingPlots)
assert_type(pydta.bayes(staged).plot, BayesStagingPlots)
assert_type((curve := pydta.thresholds(pet)).plot, ThresholdPlots)
assert_type(pydta.bayes(curve).plot, BayesThresholdPlots)
assert_type(pydta.latent_class(pet).plot, LatentClassPlots)
assert_type(pydta.review(pet).plot, ReviewPlots)
assert_type(pydta.univariate(pet, "dor").plot, UnivariatePlots)
assert_type(pydta.deeks(pet).plot, DeeksPlots)
assert_type((roc := pydta.roc([0, 1], [1, 2])).plot, RocPlots)
assert_type(roc.compare(roc, paired=True).plot, CurvePlots)
assert_type(pydta.added_value("truth", "crp", "rows.csv").plot, CurvePlots)
assert_type(pydta.two_by_two(1, 2, 3, 4).plot, TwoByTwoPlots)

fit.post_test("high")  # type: ignore[arg-type]
fit.options["lnik"]  # type: ignore[typeddict-item]
pydta.bivarite(1)  # type: ignore[attr-defined]
pydta.bivariate("a.csv", link="logitt")  # type: ignore[arg-type]
pydta.bivariate("a.csv", covariance="block")  # type: ignore[arg-type]
pydta.univariate("a.csv", "dor", ci="score")  # type: ignore[arg-type]
