"""The bivariate, Reitsma and HSROC models of 2x2 tables."""
