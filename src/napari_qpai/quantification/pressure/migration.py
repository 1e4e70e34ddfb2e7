"""Models of format 1 hold trees for an estimator that is gone. They are trained anew, once, from what they record."""

import hashlib
import os
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from napari_qpai.core.model_file import write_model_file
from napari_qpai.core.progress import Progress, part
from napari_qpai.devices.device import Device
from napari_qpai.quantification.fitting import Example, Steps, example_of
from napari_qpai.quantification.models import ModelHeader
from napari_qpai.quantification.pressure.training import train_pressure
from napari_qpai.quantification.settings import FEWEST_SCANS, QuantifySettings, TrainSettings
from napari_qpai.simulation.scans import GAIN_IF_UNKNOWN, simulate_scan

STEP = "Training an older model anew, once"


def cache_folder() -> Path:
    root = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".cache"
    return Path(root, "napari-qpai")


def migrated(old: ModelHeader, progress: Progress) -> Path:
    """The file in the user's cache that stands for the old model."""
    scans = int(np.clip(old.training_scans, FEWEST_SCANS - 1, TrainSettings().scans))
    header = ModelHeader(method=old.method, device=old.device, seed=old.seed, training_scans=scans)
    path = cache_folder() / f"{hashlib.sha256(header.model_dump_json().encode()).hexdigest()[:16]}.npz"
    if not path.exists():
        assert old.device is not None
        with TemporaryDirectory() as folder:
            steps = Steps(Path(folder))
            examples = [cache(partial(_example, old.device, old.seed, index, steps)) for index in range(scans)]
            model = train_pressure(header, examples, steps, part(progress, 0, 1, STEP))
        write_model_file(path, header, model.to_arrays())
    return path


def _example(device: Device, seed: int, index: int, steps: Steps) -> Example:
    """The scan that `qpai simulate` gives."""
    labelled = simulate_scan(device, int(np.random.default_rng([seed, index]).integers(2**62)), progress=steps.pulse)
    return example_of(labelled, device, QuantifySettings(gain=None if device.calibration.gain else GAIN_IF_UNKNOWN))
