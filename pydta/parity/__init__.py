"""Comparison with R: the worker, the oracles, the verdicts and the validation suite."""
