"""Which function of `pydta.compat` stands for a function of R."""

import inspect
import keyword
import pkgutil
import re
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from types import ModuleType

import pydta.compat

# Calls to these are recorded with their arguments, even where pydta has no counterpart.
_COMPANIONS = (
    *("mada", "lme4", "meta", "metafor", "diagmeta", "msm", "lmtest", "lsmeans", "emmeans"),
    *("dmetar", "metasens", "mvmeta", "mixmeta", "rmeta", "glmmTMB", "GLMMadaptive", "nlme"),
    *("bamdit", "meta4diag", "CopulaREMADA", "CopulaDTA", "Metatron", "DTAplots", "altmeta"),
    *("HSROC", "rjags", "runjags", "R2jags", "rstan", "brms", "pROC", "epiR", "netmeta"),
)
# These handle data, text or figures. A call to any other package counts as statistical.
PLAIN = """
    base utils graphics grDevices grid methods tools datasets compiler Matrix metadat
    mvtnorm ellipse tidyverse dplyr tidyr tibble purrr readr stringr stringi forcats lubridate
    magrittr rlang glue tidyselect vctrs cli crayon pillar plyr reshape reshape2 data.table janitor
    readxl writexl openxlsx xlsx haven foreign vroom rio jsonlite yaml fs here withr pacman
    rstudioapi conflicted knitr rmarkdown kableExtra flextable officer gt DT pander xtable
    htmltools formattable ggplot2 ggrepel ggthemes ggsci ggforce ggtext scales cowplot patchwork
    gridExtra gtable lattice plotly plotrix RColorBrewer viridis viridisLite colorspace ragg svglite
    Cairo extrafont showtext systemfonts forestplot forestploter robvis checkmate abind testthat
    png jpeg tiff magick
""".split()  # noqa: SIM905
PLAIN_FUNCTIONS = ("logit", "inv.logit", "invlogit", "expit", "recode", "mvrnorm", "detectCores")
# The functions of R's stats package that fit or test.
STATISTICS = (
    r"[.]test$|^(lm|glm|aov|manova|TukeyHSD|nls|loess|step|optim|nlm|nlminb|optimi[sz]e|prcomp"
    r"|princomp|factanal|kmeans|hclust|arima|lm[.]w?fit|glm[.]fit|p[.]adjust|lsfit|loglin"
    r"|lowess|smooth[.]spline|supsmu|ksmooth|isoreg|medpolish|ppr|cancor|constrOptim)$"
)
# These only print or draw, so they have no numbers to compare.
DISPLAYS = (
    *("print", "plot", "lines", "forest", "forestmada", "funnel", "crosshair", "baujat", "bubble"),
    *("radial", "labbe", "drapery", "regplot", "qqnorm", "addpoly", "ggroc", "settings.meta"),
)


@cache
def modules() -> dict[str, ModuleType]:
    """The public modules of `pydta.compat`, which are named for R's packages."""
    found = pkgutil.iter_modules(pydta.compat.__path__)
    every = {each.name: import_module(f"pydta.compat.{each.name}") for each in found}
    return {name: m for name, m in every.items() if "_" not in name and hasattr(m, "__all__")}


def watched() -> list[str]:
    return list(dict.fromkeys([*_COMPANIONS, *modules()]))


def python_name(name: str) -> str:
    """R's name as an identifier: `method.tau` is `method_tau`, and `lambda` is `lambda_`."""
    plain = re.sub(r"[^0-9A-Za-z_]", "_", name)
    plain = plain if plain[:1].isalpha() else f"r_{plain}"
    return f"{plain}_" if keyword.iskeyword(plain) else plain


def counterpart(packages: Iterable[str], names: Iterable[str]) -> tuple[str, str] | None:
    """The first of these modules that has one of these names, and that name."""
    spellings = [spelt for name in map(python_name, names) for spelt in (name, f"{name}_")]
    for package in packages:
        for name in spellings:
            if name in getattr(modules().get(package), "__all__", ()):
                return package, name
    return None


def parameters(package: str, name: str) -> list[inspect.Parameter]:
    return list(inspect.signature(getattr(modules()[package], name)).parameters.values())
