"""Beams that cross a bath are seldom as narrow as stated. The light's pattern around the rim shows by how much."""

import math
from collections.abc import Callable

import numpy as np

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.threads import map_threads
from napari_qpai.devices.device import Device
from napari_qpai.devices.light import Light

EXTRA_SPREADS_RAD = (0, 0.06, 0.09, 0.12, 0.14, 0.17, 0.22)  # up to beams that overlap evenly
RIM_MM = 2.5  # deeper down, scattering has evened the pattern out
FEWEST_VOXELS = 100
AS_GOOD = 1.25  # a smaller spread is preferred up to this ratio of variances
CONVINCING = 0.5  # the share of the pattern's variance that a wider beam may leave


def extra_spread(
    device: Device, signal: FloatArray, clear: BoolArray, depth_mm: FloatArray, light: Callable[[Device], FloatArray]
) -> float:
    """The spread to add for `light(device)` to match the `clear` voxels' signal, if the scan clearly calls for any."""
    rim = clear & (depth_mm <= RIM_MM) & (signal > 0)
    if device.tissue.coupling != "bath" or rim.sum() < FEWEST_VOXELS:
        return 0
    layer = np.unique(np.round(depth_mm[rim], 1), return_inverse=True)[1]

    def pattern(extra_rad: float) -> float:
        ratio = np.log(signal[rim] / light(widened(device, extra_rad))[rim])
        return float(np.mean((ratio - (np.bincount(layer, ratio) / np.bincount(layer))[layer]) ** 2))

    left = np.array(list(map_threads(pattern, EXTRA_SPREADS_RAD)))
    least = int(np.argmax(left <= AS_GOOD * left.min()))
    return EXTRA_SPREADS_RAD[least] if left[least] < CONVINCING * left[0] else 0


def widened(device: Device, extra_rad: float) -> Device:
    """With more spread in the imaging plane, which is all that the rim can show."""

    def widen(light: Light) -> Light:
        extra = extra_rad * (math.sqrt(3) if light.spread == "uniform" else 1)
        spread = list(light.spread_rad)
        in_plane = int(abs(light.along[1]) > math.hypot(*light.along) / math.sqrt(2))
        spread[in_plane] = min(math.hypot(spread[in_plane], extra), 1.5)
        return light.model_copy(update={"spread_rad": tuple(spread)})

    return device.but(scanner={"lights": tuple(map(widen, device.scanner.emitters))})
