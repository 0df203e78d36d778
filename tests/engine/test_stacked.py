import numpy as np
import pytest

from pydta.engine.stacked import inverse, upper_root

SIZES = range(1, 8)


def beside_a_sound_matrix(spoilt):
    factor = np.random.default_rng(0).normal(size=spoilt.shape)
    sound = factor @ factor.T + np.eye(len(spoilt))
    return sound, np.stack([sound, spoilt], axis=-1)


@pytest.mark.parametrize("size", SIZES)
def test_a_matrix_without_a_root_leaves_the_others_theirs(size):
    sound, stack = beside_a_sound_matrix(-np.eye(size))
    with np.errstate(all="ignore"):
        root = upper_root(stack)
    np.testing.assert_allclose(np.triu(root[..., 0]) @ root[..., 0].T, sound)
    assert np.isnan(root[..., 1]).any()


@pytest.mark.parametrize("size", SIZES)
def test_a_singular_matrix_leaves_the_others_their_inverses(size):
    sound, stack = beside_a_sound_matrix(np.zeros((size, size)))
    with np.errstate(all="ignore"):
        found = inverse(stack)
    np.testing.assert_allclose(found[..., 0], np.linalg.inv(sound))
    assert not np.isfinite(found[..., 1]).all()
