"""Intervals that integrate over the heterogeneity of earlier reviews."""
