"""Scans whose light comes from Monte Carlo in a phantom drawn here, and not from the estimator's own solver."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from napari_qpai import Device, QuantifySettings, Volume, load_device
from napari_qpai.core.progress import silent
from napari_qpai.io.truth import read_labelled
from napari_qpai.optics.medium import Medium
from napari_qpai.optics.monte_carlo import transport
from napari_qpai.optics.spectra import haemoglobin_per_cm
from napari_qpai.quantification import model_choice
from napari_qpai.quantification.model_choice import choose_model
from napari_qpai.quantification.observation import observe
from napari_qpai.workflows.sample import sample_path

GAIN, NOISE, PIXEL_MM = 2000, 2, 0.4
BEAM = Device.model_validate(
    {
        "name": "beam",
        "gain": GAIN,
        "lights": [{"shape": "rectangle", "size_mm": [18, 10]}],
        "tissue": {"anisotropy": 0.5, "background_absorption_per_cm": [0.1, 0.4]},
    }
)


@cache
def draw_plane(wavelengths_nm=(), strength=1.0, water_rows=0, melanin_per_cm=0, vein_mm=(7, 12)):
    """An artery (sO2 0.95) and a deeper vein (0.5), along y, in tissue of 0.2/cm."""
    z, x = (np.indices((36, 44)) + 0.5) * PIXEL_MM
    z -= water_rows * PIXEL_MM
    artery, vein, tissue = np.hypot(z - 4, x - 5.5) < 1.3, np.hypot(z - vein_mm[0], x - vein_mm[1]) < 1.6, z > 0
    absorption, clean, signal = [], [], []
    for seed, blood in enumerate(strength * haemoglobin_per_cm(wavelengths_nm or [800])):
        plane = np.select([artery, vein, tissue], [blood @ (0.95, 0.05), 0.7 * blood @ (0.5, 0.5), 0.2], 0.02)
        plane[water_rows] += melanin_per_cm * ((wavelengths_nm or [800])[seed] / 800) ** -3.5
        plane = plane.astype(np.float32)
        scattering = 9 / 0.5 * tissue * ((wavelengths_nm or [800])[seed] / 800) ** -1.1
        medium = Medium(plane[:, None], scattering.astype(np.float32)[:, None], 0.5, (PIXEL_MM, 2, PIXEL_MM), (10,) * 3)
        fluence = transport(medium, BEAM.scanner, 2_000_000, seed)[0][:, 0]
        absorption.append(plane)
        clean.append(GAIN * plane * fluence)
        signal.append(clean[-1] + np.random.default_rng(seed).normal(0, NOISE, plane.shape))
    pick = slice(None) if wavelengths_nm else 0
    scan = Volume(np.float32(signal)[pick], "wzx" if wavelengths_nm else "zx", (PIXEL_MM,) * 2, wavelengths_nm or None)
    return SimpleNamespace(
        scan=scan,
        clean=np.array(clean)[pick],
        device=BEAM,
        absorption=np.array(absorption)[pick],
        artery=artery,
        vein=vein,
        tissue=tissue,
    )


@pytest.fixture
def plane():
    return draw_plane


@pytest.fixture
def inversion(monkeypatch):
    """`quantify` then keeps to the inversion for one plane, as it does for a volume."""
    monkeypatch.setattr(model_choice, "_may_be_pressure", lambda observation: True)
    monkeypatch.setattr(model_choice, "SURE", np.inf)


@pytest.fixture
def estimator():
    """The estimator for initial pressure alone, which may decline a scan."""

    def estimate(scan, device, tissue):
        observation = observe(scan, load_device(device), QuantifySettings())
        return choose_model(observation, silent).estimator.estimate(
            observation, tissue.reshape(observation.shape), silent
        )

    return estimate


@pytest.fixture(scope="session")
def sample():
    return read_labelled(sample_path())
