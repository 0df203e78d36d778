"""Networks of tests, on the paired model."""
