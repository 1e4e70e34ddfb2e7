from dataclasses import replace

import numpy as np
import pytest

from napari_qpai import Cancelled, QpaiError, ReconstructSettings, TimeSeries, reconstruct
from napari_qpai.acoustics.reconstruct import reconstruct_lazily
from napari_qpai.core import threads
from napari_qpai.simulation.recording import with_faults

METHODS = ["backprojection", "model-based"]


def image(series, device=None, **settings):
    return reconstruct(series, device, ReconstructSettings(**{"pixel_mm": 0.2, **settings}))


def error(found, true):
    return np.linalg.norm(found - true.reshape(found.shape)) / np.linalg.norm(true)


@pytest.mark.parametrize("method", METHODS)
def test_a_full_ring_gives_back_the_pressure(bench, method):
    device = bench.scanner(spreading=0.6)
    found = image(bench.recorded(device), device, method=method)
    assert (found.axes, found.spacing_mm) == ("wzx", (0.2, 0.2))
    true = bench.pressure()[:, :, 0]
    heights = found.data - np.median(found.data[:, ~bench.BODY])  # no element hears a constant
    assert error(heights, true) < 0.25
    for inside in (true == 1, true == true.max()):
        assert np.median(heights[inside]) == pytest.approx(true[inside][0], rel=0.15)


def test_n_waves_on_a_sphere_of_detectors_give_their_ball(bench):
    up, around = np.linspace(-1, 1, 600), np.arange(600) * np.pi * (3 - 5**0.5)
    positions = 14 * np.column_stack([up, np.sqrt(1 - up**2) * np.cos(around), np.sqrt(1 - up**2) * np.sin(around)])
    series = bench.n_waves(positions, [(1, -1.5, 0.5, 1.2)])
    settings = {"field_of_view_mm": (-3, 3, -4, 2, -3, 3), "pixel_mm": 0.25, "speed_m_s": 1500}
    places = np.moveaxis(np.indices((24, 24, 24)), 0, -1) * 0.25 + (-2.875, -3.875, -2.875)
    away = np.linalg.norm(places - (1, -1.5, 0.5), axis=-1)
    for method in METHODS:
        found = image(series, bench.scanner(spreading=1), method=method, **settings)
        assert found.axes == "zyx"
        assert found.data[away < 0.8].mean() == pytest.approx(1, abs=0.12)
        assert abs(found.data[away > 1.7]).mean() < 0.04


def test_an_envelope_peaks_on_its_source_whatever_the_phase(bench):
    device = bench.scanner(bench.LINE, field_of_view_mm=((-4, 4), 0, (-4, 4)))
    series = bench.n_waves(device.scanner.detectors.element_positions_mm(), [(1.1, 0, -2.1, 0.12)])
    found, turned = (
        image(replace(series, data=sign * series.data), device, method="backprojection", envelope=True, speed_m_s=1500)
        for sign in (1, -1)
    )
    assert np.unravel_index(found.data.argmax(), (40, 40)) == (25, 9)
    assert found.data.min() >= 0
    np.testing.assert_allclose(found.data, turned.data, atol=1e-3 * found.data.max())


@pytest.mark.parametrize("array", ["RING", "LINE"])
def test_more_steps_make_it_no_worse(bench, array):
    device = bench.scanner(getattr(bench, array), 0.75)
    series = with_faults(bench.recorded(device), np.random.default_rng(0))
    few, usual, many = (image(series, device, steps=steps).data for steps in (3, None, 200))
    errors = [error(found, bench.pressure()) for found in (few, usual, many)]
    assert errors[0] > errors[1] > errors[2] - 0.01
    assert many.min() >= 0


@pytest.mark.parametrize("method", METHODS)
def test_a_real_scanners_faults_are_dealt_with_unasked(bench, method):
    device = bench.scanner(bench.LINE, 0.75)
    clean = bench.recorded(device)
    size, times_us = abs(clean.data).max(), np.arange(clean.data.shape[-1]) / 20
    data = clean.data.copy()
    data[:, :, [5, 30]], data[:, :, 44] = 0, np.nan
    data[:, :, 17] = np.random.default_rng(0).normal(0, 3 * size, data[:, :, 17].shape)
    data += size * (20 * np.exp(-times_us / 0.15) * np.cos(20 * times_us) + np.linspace(-9, 9, 64)[:, None])
    faulty = replace(clean, data=data * np.reshape([2, 0.5], (2, 1, 1)), pulse_energy=np.array([[2, 0.5]]))
    found = image(faulty, device, method=method)
    assert error(found.data, image(clean, device, method=method).data) < 0.2
    assert "4 dead elements" in found.note


@pytest.mark.parametrize("speed", [1430, 1488, 1565])
def test_autofocus_finds_the_speed_of_n_waves(bench, speed):
    """The large sphere would collapse into a bright point at a wrong speed."""
    positions = bench.scanner().scanner.detectors.element_positions_mm()
    spheres = [(0, 0, 0, 0.8), (2, 0, 3, 0.2), (-3, 0, 1, 0.3), (1, 0, -3.5, 0.25), (-2, 0, -2, 0.2)]
    lazy = reconstruct_lazily(bench.n_waves(positions, spheres, speed), None, None)
    assert lazy.data.speeds.water_m_s == pytest.approx(speed, abs=5)
    assert "by autofocus" in lazy.note


def test_the_bodys_own_speed_is_found_and_sharpens_the_image(bench):
    device = bench.scanner(spreading=0.75)
    series = bench.recorded(device, 1470, 1570)
    lazy = reconstruct_lazily(series, device, ReconstructSettings(pixel_mm=0.2))
    assert lazy.data.speeds.body.speed_m_s == pytest.approx(1570, abs=12)
    assert error(np.asarray(lazy.data), bench.pressure()) < 0.8 * error(
        image(series, device, speed_m_s=1470).data, bench.pressure()
    )


def test_an_unknown_response_and_polarity_are_estimated_and_said_to_be(bench):
    device = bench.scanner(centre_frequency_mhz=3)
    series = bench.recorded(device)
    found = image(replace(series, data=-series.data), device)
    assert np.corrcoef(found.data.ravel(), bench.pressure().ravel())[0, 1] > 0.9
    assert "qpai calibrate" in found.assumed["response"]


@pytest.mark.parametrize("method", METHODS)
def test_frames_slices_units_and_threads_change_nothing(bench, method, monkeypatch):
    device = bench.scanner(spreading=0.75)
    one = bench.recorded(device)
    alone = image(one, device, method=method, speed_m_s=1500).data
    factors = np.array([1, 1, 1, 1, 1, 1]) * 1e-9 * np.array([3, 2, 1, 1, 5, 4])
    series = replace(one, data=one.data * factors.reshape(-1, 1, 1, 1), slice_positions_mm=np.tile([7, 6.5, 6], 2))
    monkeypatch.setattr(threads, "thread_count", lambda: 3)
    stack = image(series, device, method=method, speed_m_s=1500)
    assert (stack.axes, stack.spacing_mm, stack.aperture.swept) == ("twzyx", (0.2, 0.5, 0.2), True)
    expected = alone[:, :, None] * factors.reshape(2, 1, 1, 3, 1)[..., ::-1, :]
    np.testing.assert_allclose(stack.data, expected, atol=0.01 * expected.max())
    settings = ReconstructSettings(pixel_mm=0.2, method=method, speed_m_s=1500)
    np.testing.assert_allclose(
        reconstruct(series, device, settings, frame=1).data, stack.data[1], atol=1e-4 * expected.max()
    )


@pytest.mark.parametrize(
    ("changes", "settings", "message"),
    [
        ({"positions_mm": None}, {}, "does not say where its detectors are"),
        ({"sampling_rate_mhz": None}, {}, "no sampling rate"),
        ({"positions_mm": np.zeros((96, 3))}, {}, "distinct positions"),
        ({"data": np.zeros((1, 2, 96, 300))}, {}, "holds no signal"),
        ({"data": np.full((1, 2, 96, 300), np.nan)}, {}, "holds no signal"),
        ({"data": np.ones((1, 2, 96, 5))}, {}, "too few samples"),
        ({"delay_us": 500}, {}, "No sound from the field of view"),
        ({"pulse_energy": np.array([[1, 0.0]])}, {}, "pulse with no energy"),
        ({}, {"pixel_mm": 0.001}, "past the limit"),
        ({}, {"field_of_view_mm": (5, -5, -5, 5)}, "lower edge first"),
        ({}, {"envelope": True}, "Only a back-projection"),
    ],
)
def test_bad_input_names_its_cause(bench, changes, settings, message):
    with pytest.raises(QpaiError, match=message):
        image(replace(bench.recorded(bench.scanner()), **changes), **settings)


@pytest.mark.parametrize("seed", range(8))
def test_noise_on_any_array_gives_a_finite_image_or_a_message(seed):
    rng = np.random.default_rng(seed)
    count, flat = int(rng.integers(2, 30)), rng.random(3) > 0.3
    data = rng.normal(size=(1, 1, count, rng.integers(20, 400))) * 10.0 ** rng.integers(-12, 12)
    series = TimeSeries(data, rng.uniform(5, 50), rng.normal(0, 4, (count, 3)) * (flat | [False, False, True]))
    try:
        found = image(series, pixel_mm=rng.uniform(0.4, 3), method=METHODS[seed % 2], steps=3)
    except QpaiError as refusal:
        assert len(str(refusal).splitlines()) == 1
    else:
        assert np.isfinite(found.data).all()


def test_progress_rises_and_can_cancel(bench):
    series, seen = bench.recorded(bench.scanner()), []
    reconstruct(series, progress=lambda fraction, _: seen.append(fraction))
    assert seen == sorted(seen)
    assert seen[-1] == pytest.approx(1)

    def cancel(fraction, _):
        if fraction > 0.5:
            raise Cancelled

    with pytest.raises(Cancelled):
        reconstruct(series, progress=cancel)
