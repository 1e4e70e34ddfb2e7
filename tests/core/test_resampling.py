import math

import numpy as np
import pytest
from scipy import ndimage

from napari_qpai.core.resampling import blur, coarse_shape, enlarge, resized_spacing, shrink


@pytest.mark.parametrize("seed", range(8))
def test_shrinking_is_the_mean_over_a_common_finer_grid(seed):
    rng = np.random.default_rng(seed)
    old = rng.integers(1, 9, 3)
    new, image = rng.integers(1, old + 1), rng.random((2, *old))
    fine = np.kron(image, np.ones((1, *new))).reshape(2, *np.c_[new, old].ravel())
    np.testing.assert_allclose(shrink(image, new), fine.mean(axis=(2, 4, 6)), rtol=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_enlarging_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    image = rng.random(rng.integers(1, 7, 3))
    new = image.shape + rng.integers(0, 9, 3)
    expected = ndimage.zoom(image, new / image.shape, order=1, mode="nearest", grid_mode=True)
    np.testing.assert_allclose(enlarge(image, new), expected, atol=1e-6)


@pytest.mark.parametrize("sigma", [1, 4])
def test_a_blur_has_about_the_width_asked_for(sigma):
    point = np.zeros((61, 61))
    point[30, 30] = 1
    profile = blur(point, (sigma, 0))[:, 30]
    assert profile.sum() == pytest.approx(1, rel=0.02)
    assert math.sqrt(profile @ (np.arange(61) - 30) ** 2) == pytest.approx(sigma, rel=0.15)


def test_a_coarse_grid_keeps_to_its_budget_and_its_box():
    shape, spacing = (400, 3, 300), (0.05, 2, 0.1)
    coarse = coarse_shape(shape, spacing, 0.2, 5000)
    assert 4000 < math.prod(coarse) <= 5000
    assert coarse[1] == 3
    np.testing.assert_allclose(np.multiply(coarse, resized_spacing(spacing, shape, coarse)), (20, 6, 30))
    assert coarse_shape((10, 10), (1, 1), 0.2, 5000) == (10, 10)
