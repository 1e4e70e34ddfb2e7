"""The simulated scans that ship with the package. Each has its ground truth beside it, for `read_labelled`."""

from importlib.resources import files
from pathlib import Path

SAMPLE_DEVICE = "swept-probe"


def sample_path() -> Path:
    """The paper's kind of scan: initial pressure at one wavelength, under `SAMPLE_DEVICE`."""
    return _shipped("sample.tif")


def mouse_path() -> Path:
    """A mouse's trunk at four wavelengths, reconstructed from a ring's time series."""
    return _shipped("mouse.tif")


def mouse_device_path() -> Path:
    """That ring, calibrated on a phantom."""
    return _shipped("mouse-ring.toml")


def _shipped(name: str) -> Path:
    return Path(str(files("napari_qpai_data") / "sample_data" / name))
