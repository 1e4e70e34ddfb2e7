import numpy as np
import pytest
from scipy import ndimage

from napari_qpai import QuantifySettings, Volume, load_device
from napari_qpai.quantification.noise import estimate_noise
from napari_qpai.quantification.observation import observe
from napari_qpai.quantification.pressure.measurement import measure
from napari_qpai.quantification.pressure.pooling import Pooled, pool

FADING = 200 * np.exp(-np.arange(120) / 8)[:, None] * np.ones(120)


def measured(image):
    return measure(observe(Volume(image, "zx", (0.2, 0.2)), load_device("wide-field"), QuantifySettings()))


def noise(std=1.0):
    return np.random.default_rng(0).normal(0, std, FADING.shape)


def test_the_papers_clipped_noise_is_recovered_beside_a_signal():
    assert estimate_noise(np.maximum(FADING + 5 + noise(5), 0)) == pytest.approx((5, 5), abs=0.5)


def test_a_marked_region_sets_the_noise():
    marked = np.zeros(FADING.shape, bool)
    marked[:30] = True
    assert estimate_noise(np.where(marked, 40 + noise(8), noise()), marked) == pytest.approx((40, 8), abs=0.5)


def test_a_noise_free_scan_has_a_finite_cnr():
    assert np.isfinite(estimate_noise(np.eye(20)).cnr(np.eye(20))).all()


@pytest.mark.parametrize("floor", [-2, 0, 2])
def test_clipping_and_rounding_leave_the_mean_and_the_noise(floor):
    original = FADING + noise(3)
    found = measured(np.maximum(original, floor).round())
    assert found.signal[0, 80:].mean() == pytest.approx(original[80:].mean(), abs=0.15)
    assert found.quiet_std[0] == pytest.approx(3, 0.1)


def test_noise_that_varies_is_followed():
    std = measured(FADING + noise() * np.where(np.arange(120) < 80, 2, 10)).std((120, 1, 120))[0, :, 0]
    assert (np.median(std[:, :60]), np.median(std[:, 100:])) == pytest.approx((2, 10), 0.2)


def test_smoothed_noise_is_not_mistaken_for_little_noise():
    smooth = ndimage.gaussian_filter(noise(), 0.8)
    found = measured(FADING + 3 * smooth / smooth.std())
    assert np.median(found.block_std) == pytest.approx(3, 0.35)
    assert found.correlation > 2


def test_pooling_removes_noise_and_keeps_an_edge():
    step = np.where(np.arange(120) < 60, 1.0, 10.0) * np.ones((120, 1))
    noisy = np.float32(step + noise(0.3))[None, :, None]
    value, variance = pool(Pooled(noisy, np.full_like(noisy, 0.09)), 1, np.ones((120, 1, 120), bool), 0)
    error = value[0, :, 0] - step
    assert error.std() < 0.55 * 0.3
    assert abs(error[:, 59:61].mean(axis=0)).max() < 0.1
    assert np.sqrt(variance.mean()) == pytest.approx(0.1, 0.2)


def test_a_tolerance_excuses_another_brightness_but_not_another_spectrum():
    def pooled_gap(right):
        value = np.float32(
            np.where(np.arange(8) < 4, np.reshape((1, 1), (2, 1, 1, 1)), np.reshape(right, (2, 1, 1, 1)))
        )
        found = pool(Pooled(value, np.full_like(value, 1e-4)), 1, np.ones((1, 1, 8), bool), 0.2).value
        return found[0, 0, 0, 4] - found[0, 0, 0, 3]

    assert pooled_gap((1.1, 1.1)) < 0.05
    assert pooled_gap((1.1, 0.9)) == pytest.approx(0.1, abs=1e-4)
