from dataclasses import replace

import numpy as np
import pytest

from napari_qpai import PhantomOptics, QpaiError, ReconstructSettings, Volume, calibrate, reconstruct, simulate_fluence
from napari_qpai.acoustics import responses
from napari_qpai.acoustics.speeds import Body, Speeds
from napari_qpai.optics.settings import FluenceSettings
from napari_qpai.simulation import scans
from napari_qpai.simulation.recording import record, with_faults

OPTICS = PhantomOptics(absorption_per_cm=(0.2, 3, 1.5), reduced_scattering_per_cm=8)
PIXEL = ReconstructSettings(pixel_mm=0.2)


@pytest.fixture(autouse=True)
def fewer_photons(monkeypatch):
    monkeypatch.setattr(scans, "PHOTONS_WITH_WINDOWS", 200_000)


@pytest.fixture
def phantom(bench):
    """Its labels, and its pressure by the public light simulator."""
    labels = (
        bench.BODY + (np.hypot(bench.Z + 2, bench.X - 1.5) < 1.1) * 1 + (np.hypot(bench.Z - 2, bench.X + 2) < 1.3) * 2
    )
    absorption = Volume(np.float32([0.02, *OPTICS.absorption_per_cm])[labels], "zx", (0.2, 0.2))
    light = simulate_fluence(
        absorption, bench.scanner(), FluenceSettings(photons=150_000), scattering_per_cm=80.0 * bench.BODY
    )
    return labels, absorption.data * light.data


def test_an_unstated_response_delay_speed_and_gain_are_recovered(bench, phantom):
    labels, pressure = phantom
    times_us = np.arange(-40, 41) / 20
    pulse = -np.diff(np.exp(-(((times_us - 0.2) / 0.12) ** 2)), prepend=0)
    true = bench.scanner(impulse_response=tuple(pulse))
    speeds = Speeds(1490, Body(1545, bench.BODY[:, None], bench.FIELD))
    series = with_faults(record(7e4 * pressure[None, :, None], bench.FIELD, true, speeds), np.random.default_rng(0))
    found = calibrate(series, bench.scanner(), labels, OPTICS, PIXEL)

    calibration, frequencies = found.device.calibration, np.array([0.3, 0.7, 1.2, 2])
    ratio = responses.fitted(calibration.response)(frequencies) / responses.measured(pulse, 20)(frequencies)
    assert found.speeds.body.speed_m_s == pytest.approx(1545, abs=8)
    assert abs(ratio) == pytest.approx(abs(ratio).mean(), rel=0.15)
    assert abs(np.angle(ratio)).max() < 0.45
    image = reconstruct(series, found.device, PIXEL)
    ratios = [image.data[labels == n].mean() / calibration.gain / pressure[labels == n].mean() for n in (2, 3)]
    assert ratios == pytest.approx([1, 1], abs=0.12)
    assert found.fit.agreement > 0.85
    assert 0.03 <= calibration.gain_uncertainty < 0.2
    assert calibration.images == image.reconstruction


def test_an_image_gives_its_gain_for_each_wavelength_and_shows_a_wrong_label(bench, phantom):
    labels, pressure = phantom
    scan = Volume(np.multiply.outer([300, 450], pressure) + 40, "wzx", (0.2, 0.2), (760, 800))
    right = calibrate(scan, bench.scanner(), labels, OPTICS)
    assert right.device.calibration.gain == pytest.approx((300, 450), rel=0.05)
    assert right.device.calibration.response is None
    wrong = calibrate(scan, bench.scanner(), labels, OPTICS.but(absorption_per_cm=(0.2, 3, 0.6)))
    assert wrong.fit.by_region[3] > 1.4
    assert wrong.fit.uncertainty > 2 * right.fit.uncertainty


def test_what_cannot_be_the_phantom_is_refused(bench, phantom):
    labels, pressure = phantom
    noise = Volume(np.random.default_rng(0).normal(size=(64, 64)), "zx", (0.2, 0.2))
    for scan, regions, message in (
        (noise, labels, "does not look like the phantom"),
        (replace(noise, data=pressure), labels.clip(0, 2), "labels up to 2, but 3 absorptions"),
        (noise, labels[:50], "shape"),
        (noise, labels / 2, "must be labels"),
    ):
        with pytest.raises(QpaiError, match=message):
            calibrate(scan, bench.scanner(), regions, OPTICS)
    series = bench.recorded(bench.scanner())
    with pytest.raises(QpaiError, match="does not look like the phantom"):
        calibrate(
            replace(series, data=np.random.default_rng(0).normal(size=series.data.shape)),
            bench.scanner(),
            labels,
            OPTICS,
            PIXEL,
        )
