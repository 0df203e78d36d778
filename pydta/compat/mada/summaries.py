"""R's `summary`, which depends on what it is given."""

from collections.abc import Callable
from typing import Any

from pydta.compat.arguments import r_arguments
from pydta.compat.mada import bivariate, hazards, sampled, univariate
from pydta.compat.mada.objects import (
    Madauni,
    Phm,
    PredictiveDistribution,
    PredictiveRange,
    Reitsma,
    Samples,
    require,
)
from pydta.compat.objects import RList

_METHODS: dict[type[RList], Callable[..., object]] = {
    Reitsma: bivariate.summarise,
    Madauni: univariate.summarise,
    Phm: hazards.summarise,
    Samples: sampled.summarise,
    PredictiveRange: lambda result: result,
    PredictiveDistribution: lambda result: result,
}


@r_arguments()
def summary(object: RList, *args: object, **options: object) -> Any:
    """The estimates with limits at `level`, and what mada derives from them.

    For `reitsma`, `sroc_type` chooses the curve of the areas. For `SummaryPts`, the result is a
    table rounded to `digits` significant digits.
    """
    require(object, "summary", *_METHODS)
    return _METHODS[type(object)](object, *args, **options)
