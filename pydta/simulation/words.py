"""The fields of a scenario, as a report or a figure names them."""

FIELDS = {
    "studies": "Number of studies",
    "sensitivity": "Typical sensitivity",
    "specificity": "Typical specificity",
    "sd_sens": "SD of logit sensitivity",
    "sd_spec": "SD of logit specificity",
    "correlation": "Correlation",
    "diseased": "Median diseased",
    "healthy": "Median non-diseased",
    "size_spread": "SD of log size",
}
