"""One adapter per model family: `accepts(fit)` and `plan(fit)`. Found by scanning this folder."""
