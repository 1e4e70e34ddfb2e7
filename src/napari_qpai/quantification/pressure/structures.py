"""A scan divided by its fitted fluence on its own grid, and pooled within absorbers, skin and background."""

from collections.abc import Callable

import numpy as np

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.resampling import enlarge
from napari_qpai.optics.illumination import Illumination
from napari_qpai.quantification.noise import MAD_PER_SIGMA
from napari_qpai.quantification.observation import Observation, by_wavelength
from napari_qpai.quantification.pressure import absorbers
from napari_qpai.quantification.pressure.inversion import Inversion
from napari_qpai.quantification.pressure.measurement import Measurement
from napari_qpai.quantification.pressure.pooling import Pooled, divided, pool

DEEPEST_SKIN_MM = 2.0  # the dermis ends here
SKIN_CONTRAST = 1.5  # a layer of uniform tissue stays well below this, even if diffusion is 20% off
INDEPENDENCE = 0.62  # later passes overlap: together they average 23 voxels a row, not 81, and log 7.7 / log 27 is this
FEEDBACK = 3  # an absorber dims its own light, so noise moves it this much more: measured with repeated noise
BACKGROUND_SPREAD = 0.2  # what is assumed of the background's unevenness, where noise hides it


class Structures:
    """Images are (wavelength, z, y, x) or (z, y, x)."""

    def __init__(
        self,
        observation: Observation,
        measurement: Measurement,
        tissue: BoolArray,
        inversion: Inversion,
        heartbeat: Callable[[], None],
    ) -> None:
        self.observation, self.measurement, self.inversion = observation, measurement, inversion
        self.shape, self.inside = observation.shape, tissue & observation.valid
        self.level = by_wavelength(inversion.background_per_cm)
        self.fluence = np.exp(enlarge(np.log(inversion.fluence), self.shape))
        signal, std = measurement.signal - by_wavelength(inversion.baselines), measurement.std(self.shape)
        light = Illumination(self.fluence, by_wavelength(inversion.gains))
        single = divided(signal, std, observation.device.calibration.noise.relative, light)
        self.cnr = signal / std
        del signal, std
        heartbeat()

        self.contrast = absorbers.contrast(single, self.level)
        """Of each voxel alone."""
        self.skin = _skin(
            self.contrast, self.inside, enlarge(inversion.depth_mm, self.shape), min(observation.spacing_mm)
        )
        start = enlarge(inversion.absorbers, self.shape) > 0.5
        self.absorbers = absorbers.refine(self.contrast, start, self.inside & ~self.skin, heartbeat)
        classes = self.inside.astype(np.uint8) + self.absorbers + 2 * self.skin.view(np.uint8)
        np.add(single.variance, _speckle(single, self.absorbers) * single.value**2, out=single.variance)
        single = pool(single, 1, classes, absorbers.TOLERANCE, heartbeat)
        first_variance = single.variance
        for stride in absorbers.STRIDES[1:]:
            # Only absorbers need the wide passes: the background has its level to fall back on.
            single = pool(single, stride, self.absorbers if stride > 2 else classes, absorbers.TOLERANCE, heartbeat)
        value, variance = single
        variance = first_variance * (variance / first_variance) ** INDEPENDENCE * np.float32(measurement.sharing)
        del single, first_variance
        prior = (BACKGROUND_SPREAD * self.level) ** 2
        value = np.where(classes == 1, self.level + (value - self.level) * prior / (prior + variance), value)
        self.absorption = np.maximum(value, self.level / 10, out=value)
        heartbeat()
        self.voxel_noise = np.log1p(np.sqrt(variance) / self.absorption)
        """The standard deviation that the noise left after pooling gives log absorption."""

    def noise(self) -> FloatArray:
        """The same, with what noise does to the background's fit. An absorber's own shadow amplifies that."""
        inversion = self.inversion
        shared = enlarge(inversion.fit_noise, inversion.shading.shape[1:]) * (1 + inversion.shading)
        return np.hypot(self.voxel_noise, enlarge(shared, self.shape))

    def feedback_noise(self) -> FloatArray:
        """What the noise within absorbers adds to that, by way of their light."""
        return self.voxel_noise * self.absorbers * np.float32(np.sqrt(FEEDBACK**2 - 1))


def _speckle(single: Pooled, within: BoolArray) -> np.float32:
    """The relative variance by which neighbours within absorbers differ, beyond the noise that is known."""
    at = np.flatnonzero(within.ravel()[:-1] & within.ravel()[1:])
    (left, left_variance), (right, right_variance) = (
        [image.reshape(len(image), -1)[:, voxels] for image in single] for voxels in (at, at + 1)
    )
    power, known = (left + right) ** 2 / 2, left_variance + right_variance
    clear = power > absorbers.SIGNIFICANT**2 * known
    if not clear.any():
        return np.float32(0)
    found = np.median((left - right)[clear] ** 2 / power[clear]) / MAD_PER_SIGMA**2
    return np.float32(max(found - np.median(known[clear] / power[clear]), 0))


def _skin(contrast: Pooled, inside: BoolArray, depth_mm: FloatArray, layer_mm: float) -> BoolArray:
    """The outermost layers, as far as most of each absorbs more than the background."""
    shallow = inside & (depth_mm <= DEEPEST_SKIN_MM)
    layers, value, variance = (image[shallow] for image in (np.ceil(depth_mm / layer_mm - 0.01), *contrast))
    numbers, deepest = np.unique(layers), -1
    for place, number in enumerate(numbers):
        chosen = layers == number
        if np.quantile(value[chosen], 0.5, weights=1 / (variance[chosen] + 1), method="inverted_cdf") > SKIN_CONTRAST:
            deepest = number
        elif deepest >= 0 or place > 1:  # the outline may start a little above the skin
            break
    shallow[shallow] = layers <= deepest
    return shallow
