"""The gain of a scan that states none: from a reference region, an assumed background, or the scan's looks."""

import numpy as np

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.resampling import shrink
from napari_qpai.core.threads import map_threads
from napari_qpai.quantification.network.inputs import Imaging
from napari_qpai.quantification.network.planes import Planes, Prediction
from napari_qpai.quantification.observation import Observation

MOST_SLICES = 4
ROUNDS, RESPONSE = 2, 1.15  # the estimate grows a little faster than the signal, since absorbers shade themselves
FARTHEST = 1.5  # in log, a round


def guessed_gain(planes: Planes, wavelengths: list[int]) -> FloatArray:
    """By wavelength, and the same at each."""
    slices = some_slices(planes.slices)
    gains = np.full(len(planes.signal), np.median([planes.first_gain(y, wavelengths) for y in slices]))
    found = map_threads(lambda y: planes.log_gain(y, wavelengths, gains), slices)
    return gains * np.exp(np.clip(np.median(list(found)), -5, 5))


def anchored_gain(
    observation: Observation, planes: Planes, groups: list[list[int]], imaging: Imaging, gains: FloatArray
) -> FloatArray:
    """Moved until the reference region, or else the background, has about its stated absorption."""
    settings, marked = observation.settings, None
    if observation.reference is not None:
        marked = shrink(observation.reference, planes.shape) * planes.tissue
        if not marked.any():
            raise QpaiError("The reference region lies outside the tissue.")
    slices = some_slices(planes.slices if marked is None else np.flatnonzero(marked.any(axis=(0, 2))).tolist())

    def weights(y: int, found: Prediction) -> FloatArray:
        if marked is not None:
            return marked[:, y]
        return planes.tissue[:, y] * (1e-6 + (np.maximum(found.outputs.structure, found.outputs.skin) < 0))

    for _ in range(ROUNDS):
        sums = np.zeros((2, len(gains)))
        for group in groups:
            for y in slices:
                found = planes.predict(y, group, gains, imaging)
                sums[0, group] += (found.absorption * weights(y, found)).sum(axis=(1, 2))
                sums[1, group] += weights(y, found).sum()
        excess = np.log(
            sums[0] / sums[1] / (settings.reference_absorption_per_cm or settings.background_absorption_per_cm)
        )
        gains = gains * np.exp((excess if marked is not None else excess.mean()).clip(-FARTHEST, FARTHEST) / RESPONSE)
    return gains


def some_slices(slices: list[int]) -> list[int]:
    count = min(len(slices), MOST_SLICES)
    return [slices[int((n + 0.5) * len(slices) / count)] for n in range(count)]
