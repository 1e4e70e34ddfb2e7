"""The simulated scan that ships with the package."""

from importlib.resources import files
from pathlib import Path

SAMPLE_DEVICE = "swept-probe"


def sample_path() -> Path:
    """Its ground truth lies beside it, where `read_labelled` finds it."""
    return Path(str(files("napari_qpai_data") / "sample_data" / "sample.tif"))
