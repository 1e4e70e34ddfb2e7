"""What both methods' training needs: examples, and steps that are kept so that a run can resume."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from napari_qpai.core.arrays import Array, BoolArray, FloatArray
from napari_qpai.core.files import atomic_path
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.threads import map_threads
from napari_qpai.core.trees import Trees
from napari_qpai.quantification.observation import Observation


class Example(NamedTuple):
    """A training scan. Its truth has the observation's axes."""

    observation: Observation
    absorption: FloatArray
    fluence: FloatArray
    roi: BoolArray
    tissue: BoolArray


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
