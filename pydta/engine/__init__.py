"""Likelihoods, integration and optimisation on plain arrays."""
