"""R's meta package, as reviews of test accuracy use it. Dots in names become underscores."""

from pydta.compat.meta.analyses import metabin, metagen, metaprop
from pydta.compat.meta.bias import metabias
from pydta.compat.meta.forest_plot import forest
from pydta.compat.meta.funnel_plot import funnel
from pydta.compat.meta.refits import trimfill, update
from pydta.compat.meta.regression import metareg
from pydta.compat.meta.result import print_, summary
from pydta.compat.meta.series import metacum, metainf

__all__ = [
    "forest", "funnel", "metabias", "metabin", "metacum", "metagen", "metainf", "metaprop",
    "metareg", "print_", "summary", "trimfill", "update",
]  # fmt: skip
