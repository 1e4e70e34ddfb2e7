import numpy as np
import pytest
from scipy import ndimage
from scipy.signal import hilbert

from napari_qpai import TimeSeries
from napari_qpai.calibration.distortion_fit import fit_distortion
from napari_qpai.optics.spectra import haemoglobin_per_cm
from napari_qpai.simulation.cohorts.anatomy import ANATOMIES
from napari_qpai.simulation.cohorts.section import Kind, Material, Section
from napari_qpai.simulation.recording import attenuated


def section(seed=0):
    return Section((200, 200), np.array([30.0, 30.0]), np.random.default_rng(seed))


def test_a_painted_disc_has_its_area_and_the_spectrum_of_its_blood():
    painted = section()
    inside, window = painted.blob(np.array([12, 17]), (3, 3), 0, 0)
    painted.paint(inside, Material(10, blood=0.5, so2=0.8, water=0), Kind.VESSEL, 0, window)
    assert painted.maps[:2].sum() * 0.15**2 == pytest.approx(0.5 * np.pi * 9, rel=0.005)
    expected = haemoglobin_per_cm([700, 850]) @ (0.4, 0.1)
    np.testing.assert_allclose(painted.absorption_per_cm([700, 850])[:, 80, 113], expected, rtol=1e-5)


@pytest.mark.parametrize("anatomy", ANATOMIES)
def test_anatomies_are_physical_and_their_structures_vary(anatomy):
    levels = []
    for seed in range(6):
        ANATOMIES[anatomy](drawn := section(seed))
        absorption, structures = drawn.absorption_per_cm([800])[0], drawn.kinds >= Kind.STRUCTURE
        assert drawn.maps.min() > -1e-6
        assert (drawn.depth_mm[structures] > 0).all()
        assert (drawn.maps[-1][drawn.depth_mm > 0.2] > 2).all()
        levels += list(np.quantile(absorption[structures], (0.1, 0.9)))
    assert max(levels) > 2 * min(levels)


def test_attenuation_is_the_stated_decibels_after_the_water():
    times_us = np.arange(1600) / 40
    series = TimeSeries(np.float32(np.sin(2 * np.pi * 3 * times_us))[None, None, None], 40, speed_of_sound_m_s=1500)
    amplitude = abs(hilbert(attenuated(series, 0.5, 15).data[0, 0, 0]))
    path_cm = np.maximum(1.5 * times_us - 15, 0) / 10
    np.testing.assert_allclose(amplitude[100:-100], 10 ** (-0.5 * 3 * path_cm[100:-100] / 20), rtol=0.02)


def phantom():
    z, x = np.indices((140, 200)) * 0.15
    labels = np.select([*(np.hypot(z - 4 - 2.5 * n, x - 4 - 5 * n) < 1 for n in range(5)), z > 2], [2, 3, 4, 5, 6, 1])
    return np.float32(np.array([0, 0.1, 2, 3, 4, 3, 2])[labels] * np.exp(-z / 8)), labels, z


def test_the_distortion_fit_finds_a_gain_that_grows_with_depth_though_the_image_is_shifted():
    pressure, labels, z = phantom()
    fit = fit_distortion(np.roll(70 * pressure * np.exp(0.03 * z), 2, 0), pressure, labels, (0.15, 0.15), True)
    assert fit.gain == pytest.approx(70 * np.exp(0.03 * fit.distortion.depth_mm), rel=0.03)
    assert fit.distortion.growth_per_cm == pytest.approx(0.3, abs=0.08)


def test_the_distortion_fit_tells_an_envelope_from_a_blur():
    pressure, labels, _ = phantom()
    edges = abs(hilbert(ndimage.gaussian_filter1d(pressure, 0.8, 0, order=2), axis=0))
    blurred, envelope = (
        fit_distortion(image, pressure, labels, (0.15, 0.15), True).distortion
        for image in (ndimage.gaussian_filter(pressure, 2), edges)
    )
    assert blurred.contrast[0] < 0.4 < 1 < blurred.contrast[4]
    assert envelope.contrast[4] < 0.8 < envelope.contrast[0]
    assert envelope.correlation[1] < 0.5 < 0.8 < blurred.correlation[1]
