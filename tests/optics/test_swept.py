from dataclasses import replace

import numpy as np
import pytest

from napari_qpai.core import threads
from napari_qpai.devices.device import load_device
from napari_qpai.optics.medium import Medium
from napari_qpai.optics.monte_carlo import transport
from napari_qpai.optics.shared_paths import paths_can_be_shared, swept_fluence

PROBE = load_device("swept-probe").scanner


def scene(slices=8):
    """The vessel covers only some slices, so a shift in y shows."""
    absorption = np.full((10, slices, 12), 0.1, np.float32)
    absorption[3:6, -5:-2, 4:8] = 5
    return Medium(absorption, 15, 0.9, (2, 2, 2), margin_mm=(6, 12, 6))


def profiles(fluence):
    """By slice, above, within and below the vessel."""
    return np.array([fluence[z : z + 3, :, 4:8].mean(axis=(0, 2)) for z in (0, 3, 6)])


@pytest.fixture(scope="module")
def plain():
    return profiles(transport(scene(), PROBE, 8 * 500_000, 0)[0])


@pytest.mark.parametrize("index", [0, 4])
def test_a_swept_slice_is_lit_as_by_a_fixed_probe_over_it(plain, index):
    shift = np.array([0, (index - 3.5) * 2, 0])
    lights = tuple(light.model_copy(update={"position_mm": light.position_mm + shift}) for light in PROBE.emitters)
    fixed = transport(scene(), PROBE.model_copy(update={"swept": False, "lights": lights}), 1_000_000, 1)[0]
    np.testing.assert_allclose(plain[:, index], profiles(fixed)[:, index], rtol=0.04)


def test_shared_paths_agree_with_plain_transport(plain):
    ratio = profiles(swept_fluence(scene(), PROBE, 600_000, 0, 0.36, 0)) / plain
    assert ratio.mean() == pytest.approx(1, abs=0.015)
    np.testing.assert_allclose(ratio, 1, atol=0.05)


def test_they_agree_with_neighbouring_slices_counted_and_more_probes_than_one_block():
    shared = swept_fluence(scene(67), PROBE, 150_000, 0, 0.36, 1)
    plain = transport(scene(67), PROBE, 69 * 100_000, 0, shared_slices=1)[0]
    assert shared.sum() == pytest.approx(plain.sum(), rel=0.015)
    np.testing.assert_allclose(profiles(shared)[:, -8:], profiles(plain)[:, -8:], rtol=0.06)


def test_threads_change_nothing(monkeypatch):
    results = []
    for count in (1, 3):
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        results.append(swept_fluence(scene(), PROBE, 130_000, 0, 2, 0))
    assert np.array_equal(*results)


def test_paths_are_not_shared_where_scattering_varies_along_the_sweep():
    assert paths_can_be_shared(scene(), PROBE)
    assert not paths_can_be_shared(replace(scene(), scattering_per_cm=scene().absorption_per_cm), PROBE)
