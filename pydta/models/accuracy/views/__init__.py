"""The summary, report, tables and methods paragraph of a fit of sensitivity and specificity."""
