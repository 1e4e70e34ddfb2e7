import numpy as np
import pytest

from napari_qpai.devices.calibration import Calibration, Noise
from napari_qpai.devices.device import Device, load_device
from napari_qpai.devices.simulator import ImageGrid
from napari_qpai.optics.monte_carlo import transport
from napari_qpai.simulation.devices import random_device
from napari_qpai.simulation.phantoms import random_phantom
from napari_qpai.simulation.scans import add_noise, simulate_light, simulate_scan


def small(name, **changes):
    device = load_device(name)
    grid = ImageGrid(shape=(16, min(8, device.simulator.grid.shape[1]), 16), spacing_mm=(1.5, 1.5, 1.5))
    return device.but(simulator={"grid": grid}).but(**changes)


def test_noise_has_the_moments_asked_for():
    rng, signal = np.random.default_rng(0), np.full(200_000, 100.0)
    noisy = add_noise(signal, Noise(mean=5, std=4, relative=0.03), rng)
    assert (noisy.mean(), noisy.std()) == pytest.approx((105, 5), abs=0.04)
    clipped = add_noise(0 * signal, Noise(mean=5, std=5, clipped=True), rng)
    assert (clipped.min(), np.mean(clipped == 0)) == pytest.approx((0, 0.1587), abs=0.003)


def test_the_signal_is_gain_times_absorption_times_fluence():
    calibration = Calibration(gain=(100, 200, 300), wavelengths_nm=(750, 800, 850), noise=Noise(relative=0))
    scan, truth = simulate_scan(small("wide-field", calibration=calibration), 0, 0.01)
    assert (scan.axes, scan.wavelengths_nm, scan.spacing_mm) == ("wzyx", (750, 800, 850), (1.5, 1.5, 1.5))
    gains = np.reshape((100, 200, 300), (3, 1, 1, 1))
    np.testing.assert_allclose(scan.data, gains * truth.absorption_per_cm * truth.fluence_per_cm2, rtol=1e-6)
    assert np.array_equal(np.isfinite(truth.so2), truth.vessels)


def test_the_region_is_the_vessels_that_stand_out_of_the_noise():
    scan, truth = simulate_scan(small("swept-probe"), 0, 0.02)
    assert np.array_equal(truth.roi, truth.vessels & (scan.data >= 15))
    assert 0 < truth.roi.sum() < truth.vessels.sum()


def test_one_slice_makes_a_2d_scan_and_the_seed_decides_it():
    first, again, other = (simulate_scan(small("msot-ring"), seed, 0.01).scan for seed in (0, 0, 1))
    assert (first.axes, first.data.shape) == ("zx", (16, 16))
    assert np.array_equal(first.data, again.data)
    assert not np.array_equal(first.data, other.data)


@pytest.mark.parametrize(("name", "photons"), [("wide-field", 400_000), ("swept-probe", 2_000_000)])
def test_the_shortcuts_keep_the_light_of_plain_transport(name, photons):
    device = small(name)
    medium = random_phantom(device, np.random.default_rng(0)).media[0]
    quick, plain = simulate_light(medium, device, 0, 0.2), transport(medium, device.scanner, photons, 1)[0]
    np.testing.assert_allclose(quick.sum(axis=(1, 2))[:7], plain.sum(axis=(1, 2))[:7], rtol=0.04)


def test_random_devices_are_valid_and_of_every_kind():
    devices = [random_device(np.random.default_rng(seed)) for seed in range(200)]
    assert all(Device.model_validate_json(device.model_dump_json()) == device for device in devices)
    kinds = {(device.name, device.scanner.swept, device.simulator.grid.shape[1] == 1): device for device in devices}
    assert len(kinds) == 7
    for device in kinds.values():
        scan, truth = simulate_scan(device.but(simulator={"wavelengths_nm": ()}), 0, 0.002)
        assert np.isfinite(scan.data).all()
        assert truth.roi.any()
