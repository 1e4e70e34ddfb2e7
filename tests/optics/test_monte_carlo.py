import math
from dataclasses import replace

import numpy as np
import pytest

from napari_qpai.core import threads
from napari_qpai.core.progress import Cancelled
from napari_qpai.optics import monte_carlo
from napari_qpai.optics.medium import Medium
from napari_qpai.optics.monte_carlo import transport
from napari_qpai.optics.windows import weight_windows


def absorbed(medium, fluence):
    return medium.absorption_per_cm * fluence.astype(float) * math.prod(medium.spacing_mm) / 1000


def test_van_de_hulsts_slab(beam):
    slab = Medium(np.full((4, 1, 1), 10.0), 90, 0.75, (0.05, 100, 100))
    result = transport(slab, beam(), 1_000_000, 0, count_escapes=True)
    assert result.reflected == pytest.approx(0.09739, abs=0.001)
    assert result.transmitted == pytest.approx(0.66096, abs=0.0015)


@pytest.mark.parametrize("water_voxels", [0, 2])
def test_a_half_space_reflects_as_adding_doubling_says_even_under_clear_water(beam, water_voxels):
    tissue = (np.arange(12) >= water_voxels).reshape(-1, 1, 1)
    medium = Medium(10.0 * tissue, 90.0 * tissue, 0, (0.5, 1000, 1000))
    assert transport(medium, beam(), 500_000, 0, count_escapes=True).reflected == pytest.approx(0.41495, abs=0.002)


def test_beer_and_lambert_through_layers(beam):
    absorption = np.array([0.5, 0, 4, 4, 1, 8, 0.1, 2])
    fluence = transport(Medium(absorption.reshape(-1, 1, 1), 0, 0.9, (1, 20, 10)), beam((10, 20)), 1_000_000, 0)[0]
    thickness = absorption / 10 + 1e-12
    expected = np.exp(thickness - np.cumsum(thickness)) * -np.expm1(-thickness) / thickness / 2  # on 2 cm²
    np.testing.assert_allclose(fluence.ravel(), expected, rtol=0.012)


@pytest.mark.parametrize("seed", range(3))
def test_energy_is_conserved_in_random_tissue(beam, seed):
    rng = np.random.default_rng(seed)
    absorption, scattering = rng.random((2, 6, 5, 7)) ** 2 * np.reshape((8, 80), (2, 1, 1, 1))
    medium = Medium(absorption, scattering, rng.uniform(0, 0.95), (0.4, 30, 20))
    result = transport(medium, beam(50), 200_000, seed, count_escapes=True)
    assert absorbed(medium, result[0]).sum() + result.reflected + result.transmitted == pytest.approx(1, abs=0.002)


@pytest.mark.parametrize(("g", "direction"), [(0, (1, 0, 0)), (0.6, (-1, 2, 0.5)), (0.95, (0, -1, 1))])
def test_moments_of_a_pencil_beam_in_endless_tissue(beam, centres_mm, g, direction):
    """Transport theory gives them exactly: ⟨r⟩ = 1 / μt′ along the beam, and ⟨r²⟩ = 2 / (μa μt′)."""
    absorption, spacing = np.full((90, 72, 60), 5.0), np.array([0.4, 0.5, 0.6])
    scattering = np.full(absorption.shape, 5 / (1 - g))
    scattering[0, 0, 0] *= 2  # out of reach, but half of all collisions become null ones
    medium = Medium(absorption, scattering, g, tuple(spacing))
    pencil = beam(2, "disc", origin="centre", direction=direction)  # its width adds 0.5 mm² to ⟨r²⟩
    share = absorbed(medium, transport(medium, pencil, 200_000, 0)[0])
    offsets = centres_mm(medium, pencil).reshape(3, -1).T
    assert share.sum() == pytest.approx(1, abs=0.002)
    np.testing.assert_allclose(share.ravel() @ offsets, direction / np.linalg.norm(direction), atol=0.025)
    assert share.ravel() @ np.sum(offsets**2, axis=1) == pytest.approx(4.5 + spacing @ spacing / 12, rel=0.015)


def test_a_margin_acts_as_more_voxels(beam):
    absorption = np.random.default_rng(0).uniform(0.1, 2, (5, 4, 6))
    padded = Medium(np.pad(absorption, ((0, 3), (2, 2), (4, 4)), "edge"), 30, 0.7, (1, 1, 1), padding=(3, 2, 4))
    extended = Medium(absorption, 30, 0.7, (1, 1, 1), margin_mm=(3, 2, 4))
    a, b = (transport(medium, beam(8), 2_000_000, seed)[0] for seed, medium in enumerate((padded, extended)))
    np.testing.assert_allclose(a.sum(axis=(1, 2)), b.sum(axis=(1, 2)), rtol=0.02)


def test_weight_windows_lower_the_deep_noise_without_bias(beam):
    absorption = np.full((16, 12, 12), 0.5, np.float32)
    absorption[4:7, :, 4:7] = 5
    medium, device = Medium(absorption, 20, 0.5, (1, 2, 2)), beam(12)

    def depth_profiles(photons, windows):
        return np.array([transport(medium, device, photons, n, windows=windows)[0].sum(axis=(1, 2)) for n in range(30)])

    plain, split = depth_profiles(60_000, None), depth_profiles(20_000, weight_windows(medium, device))
    error = np.sqrt((plain.var(axis=0) + split.var(axis=0)) / 29)
    assert (abs(plain.mean(axis=0) - split.mean(axis=0)) < 4 * error).all()
    assert split[:, -3:].std(axis=0).sum() < plain[:, -3:].std(axis=0).sum()
    assert weight_windows(replace(medium, scattering_per_cm=1), device) is None


def test_the_seed_alone_decides_the_result(beam, monkeypatch):
    monkeypatch.setattr(monte_carlo, "COLLISIONS_PER_BATCH", 1e5)
    medium, results = Medium(np.full((8, 8, 8), 0.5), 100, 0.9, (1, 1, 1)), []
    for count, seed in ((1, 0), (5, 0), (5, 1)):
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        results.append(transport(medium, beam(4), 10_001, seed)[0])
    assert np.array_equal(results[0], results[1])
    assert not np.array_equal(results[1], results[2])


def test_a_long_run_can_be_cancelled(beam):
    def cancel(fraction, step):
        assert fraction < 1e-3
        raise Cancelled

    with pytest.raises(Cancelled):
        transport(Medium(np.ones((8, 8, 8)), 100, 0.9, (1, 1, 1)), beam(), 10**11, 0, progress=cancel)
