import numpy as np
import pytest
from scipy.special import hankel2, j1

from napari_qpai.acoustics import responses
from napari_qpai.acoustics.geometry import Elements, FieldOfView
from napari_qpai.acoustics.sound import Sound, Window
from napari_qpai.acoustics.speeds import Body, Speeds
from napari_qpai.acoustics.total_variation import denoise
from napari_qpai.core.resampling import shrink

WINDOW = Window(20, 0, 0, 400, 400, 3.0)


def ball(field, centre_mm, radius_mm):
    fine = field.resized(tuple(3 * n if n > 1 else 1 for n in field.shape))
    places = np.moveaxis(np.indices(fine.shape), 0, -1) * fine.spacing_mm + fine.first_mm
    return shrink(np.linalg.norm(places - centre_mm, axis=-1) < radius_mm, field.shape)[..., None]


def heard(field, image, positions_mm, spreading, speeds=None):
    speeds = speeds or Speeds(1500)
    transfer = responses.wave(WINDOW.frequencies_mhz, speeds.water_m_s, spreading)
    elements = Elements(positions_mm, -positions_mm / np.linalg.norm(positions_mm, axis=1, keepdims=True), 1)
    return Sound(field, elements, speeds, WINDOW, spreading, transfer).forward(image)


def test_a_sphere_gives_its_n_wave(bench):
    field, positions = (
        FieldOfView((40, 40, 40), (0.07,) * 3, (0, 0, 0)),
        np.array([[15, 0, 0], [-3, 9, 9], [0, 2, -20.0]]),
    )
    found = WINDOW.traces(heard(field, ball(field, (0.1, 0, -0.2), 1), positions, 1))
    exact = bench.n_waves(positions, [(0.1, 0, -0.2, 1)]).data[0, 0, ..., None]
    exact = WINDOW.traces(WINDOW.spectra(exact, 1500, 0))  # within the same band
    assert np.linalg.norm(found - exact) < 0.07 * np.linalg.norm(exact)


def test_a_cylinder_gives_its_bessel_spectrum():
    field, positions = (
        FieldOfView((60, 1, 60), (0.05,) * 3, (0, 0, 0)),
        np.array([[18, 0, 0], [0, 0, 18], [-12, 0, -9.0]]),
    )
    found = heard(field, ball(field, (0, 0, 0), 1.2), positions, 0.5)[..., 0]
    k = 2 * np.pi * WINDOW.frequencies_mhz / 1.5
    exact = np.pi * 1.2 / (2 * 1.5) * j1(1.2 * k) * hankel2(0, np.outer(np.linalg.norm(positions, axis=1), k))
    assert np.linalg.norm(found - exact) < 0.04 * np.linalg.norm(exact)


def test_a_faster_body_brings_the_wave_early_by_its_path(bench):
    positions, point = np.array([[16, 0, 0], [0, 0, 16], [0, 0, -16.0]]), ball(bench.FIELD, (0, 0, 2), 0.3)
    slow, fast = (
        heard(bench.FIELD, point, positions, 1, Speeds(1500, body))[..., 0]
        for body in (None, Body(1600, bench.BODY[:, None], bench.FIELD))
    )
    lead_us = np.angle(fast / slow)[:, 10] / (2 * np.pi * WINDOW.frequencies_mhz[10])
    inside_mm = [np.sqrt(5.5**2 - (2 * 16 / np.hypot(16, 2)) ** 2) + 4 / np.hypot(16, 2), 3.5, 7.5]
    np.testing.assert_allclose(lead_us, np.multiply(inside_mm, 1 / 1.5 - 1 / 1.6), atol=0.012)


@pytest.mark.parametrize(("seed", "shape", "images"), [(0, (20, 1, 37), 1), (1, (33, 1, 16), 11), (2, (9, 5, 18), 3)])
def test_the_adjoint_is_the_transpose(seed, shape, images):
    rng = np.random.default_rng(seed)
    field = FieldOfView(shape, tuple(rng.uniform(0.1, 0.3, 3)), tuple(rng.normal(size=3)))
    elements = Elements.facing(field, rng.normal(0, 9, (13, 3)), narrowing=0.5)
    transfer = responses.band_pass((1, 2), 2)(WINDOW.frequencies_mhz)
    sound = Sound(field, elements, Speeds(1480, Body(1560, rng.random(shape) > 0.5, field)), WINDOW, 0.7, transfer)
    x = rng.normal(size=(*shape, images)).astype(np.float32)
    y = rng.normal(size=(13, len(transfer), 2 * images)).view(complex).astype(np.complex64)
    scale = np.linalg.norm(sound.forward(x)) * np.linalg.norm(y)
    assert np.vdot(y, sound.forward(x)).real == pytest.approx(np.vdot(sound.adjoint(y), x), abs=1e-5 * float(scale))


@pytest.mark.parametrize("order", [1, 2])
def test_a_band_falls_to_half_at_its_ends(order):
    assert abs(responses.band_pass((2, 8), order)(np.array([2, 4, 8.0]))) == pytest.approx([0.5, 1, 0.5])


def test_an_impulse_response_counts_its_time_from_its_middle():
    late = np.eye(21)[13]
    frequencies = np.array([0.5, 2, 4])
    np.testing.assert_allclose(
        responses.measured(late, 20)(frequencies), np.exp(-2j * np.pi * frequencies * 3 / 20), atol=1e-3
    )


def test_total_variation_shrinks_a_step_by_its_weight_over_its_width():
    steps = np.zeros((2, 3, 1, 20), np.float32)
    steps[..., :8] = np.reshape([3, 4], (2, 1, 1, 1))
    found = denoise(steps, np.full((3, 1, 20), 2, np.float32), np.zeros((3, 2, 4, 2, 21), np.float32), 3000)
    shared = np.array([[0.6], [0.8]])  # the wavelengths share one edge
    np.testing.assert_allclose(found[:, 1, 0, [0, -1]], shared * [5 - 2 / 8, 2 / 12], atol=1e-3)
