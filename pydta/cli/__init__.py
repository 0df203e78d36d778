"""The pydta command."""
