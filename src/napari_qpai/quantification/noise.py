"""The noise of a scan, estimated from the scan itself."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_qpai.core.arrays import Array, BoolArray, FloatArray
from napari_qpai.core.errors import QpaiError

SMALLEST_REGION = 20
MOST_SAMPLES = 500_000
DARKEST_SHARE = 0.1
LEAST_NOISE = 1e-4  # of the bright values
MAD_PER_SIGMA = 0.6745
ONE_SIGMA = (0.1587, 0.8413)


class NoiseLevel(NamedTuple):
    mean: float
    std: float

    def cnr(self, signal: Array) -> FloatArray:
        """Contrast-to-noise ratio (Gröhl et al. 2018, eq. 1)."""
        return (np.asarray(signal, np.float32) - np.float32(self.mean)) / np.float32(self.std)


def estimate_noise(signal: Array, region: BoolArray | None = None) -> NoiseLevel:
    """The noise of one image: in a region that holds nothing else, or else in the image's darkest parts.

    The median and the 84th percentile give the mean and the spread, as clipping at zero moves neither.
    """
    signal = np.asarray(signal, np.float32)
    finite = np.isfinite(signal)
    if not finite.any():
        raise QpaiError("The scan holds no finite value.")
    if region is None:
        sample = _darkest(signal)
    elif (sample := signal[region & finite]).size < SMALLEST_REGION:
        raise QpaiError(f"The noise region holds {sample.size} voxels. Mark at least {SMALLEST_REGION}.")
    if not sample.size:
        sample = signal[finite]
    median, upper, far = np.quantile(sample.astype(float), (0.5, ONE_SIGMA[1], 0.9772))
    std = upper - median
    if median == sample.min():  # over half is clipped, so the median says nothing
        std = far - upper
    return NoiseLevel(float(median), max(float(std), least_noise(signal[finite])))


def least_noise(values: FloatArray) -> float:
    """A floor that keeps a noise-free scan's CNR finite. One hot pixel hardly raises it."""
    sizes = np.abs(values).ravel()
    bright = max(np.quantile(sizes[:: 1 + sizes.size // MOST_SAMPLES], 0.995), LEAST_NOISE**2 * sizes.max())
    return max(LEAST_NOISE * float(bright), float(np.finfo(np.float32).tiny))


def _darkest(signal: FloatArray) -> FloatArray:
    """Voxels in the darkest surroundings. A voxel takes no part in its own choice, which would bias it low."""
    step = int(np.ceil((signal.size / MOST_SAMPLES) ** (1 / max(signal.ndim, 1))))
    signal = signal[(slice(None, None, step),) * signal.ndim]
    # Masked or padded areas hold one value and no noise.
    usable = np.isfinite(signal) & (ndimage.maximum_filter(signal, 5) != ndimage.minimum_filter(signal, 5))
    judges = usable & (sum(np.indices(signal.shape, sparse=True)) % 2 == 0)
    candidates = usable & ~judges
    if not candidates.any():
        return signal[candidates]
    energy = ndimage.uniform_filter(np.where(judges, np.abs(signal), 0).astype(float), 7)[candidates]
    energy /= np.maximum(ndimage.uniform_filter(judges.astype(float), 7)[candidates], 1e-9)
    return signal[candidates][energy <= np.quantile(energy, DARKEST_SHARE)]
