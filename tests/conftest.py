"""Small scans, and a quick stand-in for the estimator, for tests of what is built around it."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.estimate import Estimate
from napari_qpai.core.notes import Note
from napari_qpai.core.progress import silent
from napari_qpai.core.volume import Volume
from napari_qpai.devices.device import load_device
from napari_qpai.io.write import write_volume
from napari_qpai.optics.spectra import haemoglobin_per_cm
from napari_qpai.quantification.models import MODELS, file_sha256

GAIN = 500


def light(shape, spacing_mm):
    return np.exp(-np.arange(shape[0]) * spacing_mm[0] / 8).reshape(-1, *[1] * (len(shape) - 1)) / 5 * np.ones(shape)


def two_vessels(seed=0, shape=(24, 10, 28), wavelengths_nm=None, frames=None):
    """A shallow artery and a deep vein along y, on voxels that are not cubes."""
    spacing_mm = (0.5, 0.8, 0.4) if len(shape) == 3 else (0.5, 0.4)
    z, *_, x = (index / length for index, length in zip(np.indices(shape), shape, strict=True))
    artery, vein = np.hypot(z - 0.3, x - 0.3) < 0.15, np.hypot(z - 0.65, x - 0.7) < 0.18
    blood = haemoglobin_per_cm(wavelengths_nm or [800])
    absorption = np.array([0.1 + artery * (b @ (0.95, 0.05)) + vein * (b @ (0.4, 0.6)) for b in blood])
    signal = GAIN * (absorption if wavelengths_nm else absorption[0]) * light(shape, spacing_mm)
    if frames:
        signal = np.array([signal * (1 + frame / 10) for frame in range(frames)])
    signal += np.random.default_rng(seed).normal(0, 5, signal.shape)
    axes = "t" * bool(frames) + "w" * bool(wavelengths_nm) + ("zyx" if len(shape) == 3 else "zx")
    return Volume(signal.astype(np.float32), axes, spacing_mm, wavelengths_nm)


def quick_quantify(scan, device, settings, *, tissue=None, noise_region=None, reference_region=None, progress=silent):
    """Divide by light that falls with depth. It returns all that the default method does."""
    progress(0.5, "Dividing")
    signal, gain = scan.data, settings.gain or load_device(device).calibration.gain
    if not np.isfinite(signal).any():
        raise QpaiError("The scan holds no finite value.")
    fluence = np.broadcast_to(light(scan.spatial_shape, scan.known_spacing_mm()), signal.shape)
    noise = 5 if noise_region is None else signal[..., noise_region].std()
    absorption = signal / ((gain or GAIN) * fluence)
    if reference_region is not None:
        absorption = absorption * settings.reference_absorption_per_cm[0] / absorption[..., reference_region].mean()
    if tissue is not None:
        absorption = np.where(tissue, absorption, np.nan)
    aleatoric, epistemic = noise / np.maximum(signal, 1), 0.01 / np.sqrt(fluence)
    error = np.hypot(aleatoric, epistemic)
    maps = {
        "absorption": absorption,
        "absorption_low": absorption * (1 - error),
        "absorption_high": absorption * (1 + error),
        "fluence": fluence,
        "cnr": signal / noise,
        "confidence_epistemic": -np.log10(epistemic),
        "confidence_aleatoric": -np.log10(aleatoric),
        "confidence_joint": -np.log10(error),
        "expected_error": error,
    }
    region = (absorption > 2).reshape(-1, *scan.spatial_shape).all(axis=0)
    if "w" in scan.axes:
        unmixing = np.linalg.pinv(haemoglobin_per_cm(scan.wavelengths_nm) / 150)
        oxy, deoxy = np.where(region, np.tensordot(unmixing, absorption, 1), np.nan)
        so2, worst = np.clip(oxy / (oxy + deoxy), 0, 1), error.max(axis=0)
        maps |= {"oxyhaemoglobin": oxy, "deoxyhaemoglobin": deoxy, "total_haemoglobin": oxy + deoxy}
        maps |= {"so2": so2, "so2_low": so2 - worst, "so2_high": so2 + worst, "so2_linear": so2 * 0.8}
        maps |= {"so2_expected_error": worst, "confidence_so2": -np.log10(worst)}
    return Estimate(
        scan,
        {name: np.ascontiguousarray(data, np.float32) for name, data in maps.items()},
        region,
        np.ones_like(region) if tissue is None else tissue,
        notes=(Note("stand_in", "The light is taken to fall with depth."),),
        relative_to=None if gain or reference_region is not None else "a background absorption of 0.1/cm",
        model_sha256=file_sha256(settings.model or MODELS / "any.default.npz"),
    )


@pytest.fixture
def make_scan():
    return two_vessels


@pytest.fixture
def scan_file(tmp_path):
    def write(name="scans/scan.tif", **options):
        write_volume(tmp_path / name, two_vessels(**options), overwrite=True)
        return tmp_path / name

    return write


@pytest.fixture
def quick_method(monkeypatch):
    """Puts `quick_quantify` in the estimator's place. Set `.quantify` to put something else there."""
    module = SimpleNamespace(quantify=quick_quantify)
    monkeypatch.setitem(sys.modules, "napari_qpai.quantification.quantify", module)
    return module


@pytest.fixture
def dock(make_napari_viewer, qtbot):
    """The dock in a real viewer. `dock.settle()` waits until it has nothing left to do."""
    from napari_qpai.gui.dock import QpaiDock

    viewer = make_napari_viewer(show=True)
    widget = QpaiDock(viewer)
    viewer.window.add_dock_widget(widget, name="qPAI")
    widget.settle = lambda: qtbot.waitUntil(lambda: not widget.busy, timeout=180_000)
    yield widget
    widget.setParent(None)
    widget.deleteLater()
