"""The bivariate model of individual participants."""
