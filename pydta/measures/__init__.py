"""Pure functions of a fit or a table."""
