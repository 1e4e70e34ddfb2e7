import numpy as np
import pytest

from napari_qpai.devices.device import load_device
from napari_qpai.optics.diffusion import Diffusion
from napari_qpai.optics.medium import Medium
from napari_qpai.optics.monte_carlo import transport
from napari_qpai.optics.windows import weight_windows

MUA, REDUCED = 0.2, 10
D = 1 / (3 * (MUA + REDUCED))
EFFECTIVE = np.sqrt(MUA / D)


def diffuse(medium, device):
    return Diffusion(medium, device).fluence(medium)


def test_a_source_deep_in_tissue_gives_greens_function(beam, centres_mm):
    medium = Medium(np.full((51, 41, 35), MUA), REDUCED / 0.1, 0.9, (0.6, 0.75, 0.9), margin_mm=(20, 20, 20))
    pencil = beam(origin="centre", direction=(0, 1, 0))
    z, y, x = centres_mm(medium, pencil) / 10
    r = np.sqrt(z**2 + (y - 1 / (MUA + REDUCED)) ** 2 + x**2)
    shell = (r > 0.65) & (r < 1) & (z > -0.5)
    expected = np.exp(-EFFECTIVE * r) / (4 * np.pi * D * r)
    np.testing.assert_allclose(diffuse(medium, pencil)[shell], expected[shell], rtol=0.05)


def test_a_wide_beam_gives_the_one_dimensional_solution(beam):
    """With isotropic scattering, φ = (1 + b) exp(−μt z) + a exp(−μeff z), and its diffuse part is 2 D φ′ at z = 0."""
    medium = Medium(np.full((300, 3, 3), MUA), REDUCED, 0, (0.2, 300, 300))
    total, z = MUA + REDUCED, (np.arange(150) + 0.5) * 0.02
    b = REDUCED / (MUA - D * total**2)
    a = -b * (1 + 2 * D * total) / (1 + 2 * D * EFFECTIVE)
    expected = ((1 + b) * np.exp(-total * z) + a * np.exp(-EFFECTIVE * z)) / 90**2
    np.testing.assert_allclose(diffuse(medium, beam(900))[:150, 1, 1], expected, rtol=0.015)


def test_it_follows_monte_carlo_around_and_within_a_vessel(beam):
    z, _, x = np.indices((24, 6, 30))
    vessel = np.hypot(z - 9, x - 12) < 3
    medium, device = Medium(np.where(vessel, 4, MUA), REDUCED / 0.3, 0.7, (0.6, 3, 0.6)), beam(12)
    reference = transport(medium, device, 600_000, 0, windows=weight_windows(medium, device))[0]
    error = abs(diffuse(medium, device) / reference - 1)
    assert np.median(error[~vessel]) < 0.04  # the reference has 2% of noise itself
    assert np.median(error[vessel]) < 0.07  # it absorbs 0.4 times as much as it scatters


def test_it_follows_monte_carlo_in_a_cylinder_lit_through_water():
    z, _, x = np.indices((40, 1, 40)) - 19.5
    tissue = np.hypot(z, x) < 17
    medium = Medium(MUA * tissue, REDUCED / 0.3 * tissue, 0.7, (0.7, 2, 0.7), margin_mm=(0, 14, 0))
    ring = load_device("msot-ring").scanner
    ratio = diffuse(medium, ring)[tissue] / transport(medium, ring, 1_000_000, 0)[0][tissue]
    assert np.median(abs(ratio - 1)) < 0.06


def test_a_warm_start_changes_nothing(beam):
    first, second = (Medium(np.random.default_rng(n).random((12, 10, 14)), 100, 0.9, (1, 1, 1)) for n in range(2))
    solver = Diffusion(first, beam(5))
    solver.fluence(first)
    assert solver.fluence(second) == pytest.approx(diffuse(second, beam(5)), rel=1e-3)
