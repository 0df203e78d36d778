"""Checked, immutable inputs and the readers that produce them."""
