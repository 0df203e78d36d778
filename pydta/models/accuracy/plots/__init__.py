"""The figures of studies, and of a fit of sensitivity and specificity."""
