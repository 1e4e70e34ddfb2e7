"""What both methods' training needs: examples, and steps that are kept so that a run can resume."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from napari_qpai.core.arrays import Array, BoolArray, FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.files import atomic_path
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.threads import map_threads
from napari_qpai.core.trees import Trees
from napari_qpai.core.truth import LabelledScan
from napari_qpai.devices.device import Device
from napari_qpai.quantification.observation import Observation, by_wavelength, mask_zyx, observe
from napari_qpai.quantification.settings import QuantifySettings
from napari_qpai.quantification.tissue import outline


class Example(NamedTuple):
    """A training scan. Its truth has the observation's axes."""

    observation: Observation
    absorption: FloatArray
    fluence: FloatArray
    roi: BoolArray
    tissue: BoolArray
    so2: FloatArray | None = None


def example_of(
    labelled: LabelledScan,
    device: Device,
    settings: QuantifySettings,
    drawn: BoolArray | None = None,
    name: str = "a scan",
) -> Example:
    """`drawn` is a tissue outline that a user drew."""
    scan, truth = labelled
    observation = observe(scan, device, settings)
    if not observation.gain_is_known:
        raise QpaiError(f"Training needs the gain of {name}. Give it in the device file, or with --gain.")
    absorption = truth.absorption_per_cm.reshape(observation.signal.shape)
    if not (np.isfinite(absorption).all() and absorption.min() >= 0):
        raise QpaiError(f"The true absorption of {name} must be finite and not negative in every voxel.")
    absorption = np.maximum(absorption, np.float32(1e-4))
    fluence = truth.fluence_per_cm2
    if fluence is None:  # the signal implies it, with the signal's noise
        fluence = np.maximum(observation.cnr(), 0.5) * by_wavelength(observation.noise_over_gain) / absorption
    tissue = mask_zyx(drawn, scan, "tissue outline")
    return Example(
        observation,
        absorption,
        np.fmax(fluence.reshape(absorption.shape), np.float32(1e-9)),
        truth.roi.reshape(observation.shape),
        outline(observation) if tissue is None else tissue,
        None if truth.so2 is None else truth.so2.reshape(observation.shape),
    )


class Steps:
    """Each step runs once, and its arrays are kept in a folder that belongs to one set of inputs."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.pulse: Progress = silent
        """For a long step to call now and then, so that it can be cancelled."""

    def arrays(self, name: str, step: Callable[[], Mapping[str, Any]]) -> dict[str, Array]:
        path = self._folder / f"{name}.npz"
        if not path.exists():
            arrays = step()
            with atomic_path(path) as partial:
                np.savez(partial, **arrays)
        with np.load(path) as stored:
            return dict(stored)

    def each(
        self, name: str, step: Callable[[int], Mapping[str, Any]], count: int, progress: Progress
    ) -> list[dict[str, Array]]:
        """`count` steps, on all cores."""
        done: list[dict[str, Array]] = []
        self.pulse = lambda *_: progress(len(done) / count, name)
        for arrays in map_threads(lambda n: self.arrays(f"{name}-{n}", lambda: step(n)), range(count)):
            done.append(arrays)
            progress(len(done) / count, name)
        return done

    def table(
        self, name: str, step: Callable[[int], Mapping[str, Any]], count: int, progress: Progress
    ) -> dict[str, Array]:
        """The rows of `count` steps, joined."""
        parts = self.each(name, step, count, progress)
        return {key: np.concatenate([arrays[key] for arrays in parts]) for key in parts[0]}

    def trees(self, name: str, grow: Callable[[int], Trees], count: int, progress: Progress) -> list[Trees]:
        def alone(number: int) -> dict[str, Array]:
            with threadpool_limits(1, "openmp"):  # the steps share the cores already
                return grow(number).to_arrays(name)

        parts = self.each(name, alone, count, progress)
        return [Trees(*arrays.values()) for arrays in parts]
