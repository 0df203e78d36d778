import pytest

import pydta


def test_a_lucky_sample_point_is_not_taken_for_the_maximum():
    """One climb on these data runs to a sampled value of -241, which other points refute."""
    fit = pydta.staging(pydta.example("eus"), covariance="unstructured")
    assert fit.converged
    assert fit.llf == pytest.approx(-269.93, abs=0.1)
