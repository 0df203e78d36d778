"""The options of the participant-level model."""

from typing import Literal

from pydta.choices import Covariance, CovariateEffects, Direction, Information, LinkName
from pydta.models.accuracy.options import Covariates
from pydta.models.specification import IntegralOptions
from pydta.models.spreads import ByCategory, StudySpreads

MissingCovariates = Literal["keep", "drop"]


class ParticipantOptions(IntegralOptions):
    """The options of `pydta.ipd`."""

    study: str
    truth: str
    result: str
    count: str | bool | None
    covariates: Covariates
    effects: CovariateEffects | None
    mods: Covariates
    slopes: Covariates | bool
    missing: MissingCovariates
    positive: object
    truth_positive: object
    threshold: float | None
    direction: Direction
    covariance: Covariance
    variance_by: ByCategory | StudySpreads
    link: LinkName
    laplace: Information
