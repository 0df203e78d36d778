"""R's names, arguments and defaults over the native models.

`from pydta.compat import mada, lme4, meta`. Dots in R's argument names become underscores.
"""
