import inspect
import re
import subprocess
import sys
from typing import get_args

import pytest

import pydta
from pydta import choices
from pydta.engine.links import LINKS
from pydta.measures.pooling import TAU2
from pydta.measures.proportion import METHODS
from pydta.models.accuracy import options as accuracy
from pydta.models.accuracy.participants.options import ParticipantOptions
from pydta.models.classical.univariate_fit import UnivariateOptions
from pydta.models.registry import KINDS, fitter_named, priors_named
from pydta.models.staging.covariance import COVARIANCES
from pydta.models.staging.point import StagingOptions
from pydta.models.thresholds.fit import ThresholdOptions
from pydta.simulation.batch import MODELS


def test_importing_the_package_loads_no_model():
    code = "import sys, pydta; print('bivariate' in dir(pydta), 'numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"True", b"False"]


def test_every_choice_has_its_implementation():
    for choice, table in [
        (choices.LinkName, LINKS),
        (choices.Tau2Method, TAU2),
        (choices.ProportionInterval, METHODS),
        (choices.StagingCovariance, COVARIANCES),
        (choices.BulkModel, MODELS),
    ]:
        assert set(get_args(choice)) == set(table)


@pytest.mark.parametrize("name", pydta.__all__)
def test_every_function_documents_its_parameters_and_its_result(name):
    if inspect.isfunction(function := getattr(pydta, name)):
        listed = inspect.getdoc(function).partition("Parameters:\n")[2].partition("\n\nReturns:\n")
        names = re.findall(r"\w+", " ".join(re.findall(r"^    (\S[^:]*):", listed[0], re.M)))
        assert listed[2] and set(names) == set(inspect.signature(function).parameters)


@pytest.mark.parametrize("name", KINDS)
def test_every_entry_of_the_registry_resolves(name):
    assert fitter_named(name).__name__ == name
    assert not KINDS[name].priors or callable(priors_named(name))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("bivariate", accuracy.BivariateOptions),
        ("hsroc", accuracy.HsrocOptions),
        ("reitsma", accuracy.ReitsmaOptions),
        ("ipd", ParticipantOptions),
        ("univariate", UnivariateOptions),
        ("staging", StagingOptions),
        ("thresholds", ThresholdOptions),
    ],
)
def test_the_typed_options_are_those_of_the_function(name, options):
    parameters = set(inspect.signature(getattr(pydta, name)).parameters)
    assert parameters - {"data", "tables", "reading", "result_positive"} == set(
        options.__annotations__
    )


def test_introspecting_a_result_never_raises():
    pet, rows = pydta.example("pet").take(range(5)), pydta.example("simulated_ipd").iloc[::9]
    quick = {"nagq": 1, "ci": "wald"}
    for result in (
        pet,
        pydta.bivariate(pet, **quick),
        pydta.bivariate(pet.take([0]), covariance="zero"),
        pydta.reitsma(pet, ci="wald").point,
        pydta.hsroc(pydta.example("pet"), **quick),
        pydta.ipd(rows, covariates=["age"], **quick),
        pydta.staging(pydta.example("eus").head(64), **quick),
        pydta.thresholds(pydta.example("simulated_thresholds"), **quick),
        pydta.thresholds(pet.with_column("cutoff", 5), **quick),
        pydta.univariate(pet, "dor", ci="wald"),
        pydta.univariate(pet, "sensitivity", ci="wald", effect="common"),
        pydta.review(pet, ci="wald"),
        pydta.roc("truth", "age", rows),
        pydta.two_by_two(5, 0, 0, 0),
        pydta.bayes(pet, draws=50, burn_in=50, chains=2),
        pydta.latent_class(
            pet, reference_sensitivity=0.9, reference_specificity=1, draws=50, chains=2
        ),
    ):
        assert inspect.getmembers(result) and not hasattr(result, "network")
