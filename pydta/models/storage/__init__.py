"""Saving a result, and opening it again."""
