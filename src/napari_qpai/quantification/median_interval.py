"""The 68% interval of a region's median, from its voxels' own.

If n voxels shared their error wholly, the interval would run from the median of their lows to that of their highs.
If they share a part s of its variance, the rest averages out as it does in any median, and the width is multiplied by

    √(s + (1 − s) min(1, π / 2n))
"""

import math
from typing import NamedTuple

import numpy as np

from napari_qpai.core.arrays import IntArray
from napari_qpai.quantification.prefix import PrefixStatistics
from napari_qpai.quantification.voxel_errors import VoxelErrors, half_width


class Shared(NamedTuple):
    """The part of each kind of variance that a region's voxels have in common."""

    aleatoric: float
    """Not zero, since the estimator smooths noise over a structure."""
    epistemic: float


SHARED = Shared(aleatoric=0.5, epistemic=1)  # benchmarks/realistic.py gives the coverage of other values


class TypicalError(NamedTuple):
    """The medians of some voxels' `VoxelErrors`, and their mean share of noise."""

    voxel_count: int
    low: float
    high: float
    error_per_width: float
    noise_share: float
    relative: bool


class PrefixErrors:
    """The typical error of the first k of some voxels, for any k."""

    def __init__(self, errors: VoxelErrors, voxels: IntArray) -> None:
        low, high, ratio, noise = (image.take(voxels) for image in errors[:4])
        # A voxel that states no error, as NaN, may have any.
        bounded = np.fmax(low, -np.inf), np.fmin(high, np.inf), np.fmin(ratio, np.inf)
        self._indexes = [PrefixStatistics(values) for values in bounded]
        self._noise = np.nan_to_num(noise).cumsum(dtype=float)
        self._relative = errors.relative

    def first(self, count: int) -> TypicalError:
        low, high, ratio = (index.quartiles(count)[1] for index in self._indexes)
        return TypicalError(count, low, high, ratio, float(self._noise[count - 1]) / count, self._relative)


def median_interval(median: float, typical: TypicalError, shared: Shared = SHARED) -> tuple[float, float, float]:
    """The interval's low and high ends, and the median's expected error. All are NaN if the voxels state none."""
    count, low, high, error_per_width, noise, relative = typical
    if not 0 < high - low < math.inf:
        return math.nan, math.nan, math.nan
    common = noise * shared.aleatoric + (1 - noise) * shared.epistemic
    factor = math.sqrt(common + (1 - common) * min(1, math.pi / (2 * count)))

    def narrowed(end: float) -> float:
        if end <= 0 or (end >= 1 and not relative):  # it was clipped there, from who knows how far
            return end
        return median * (end / median) ** factor if relative and median > 0 else median + factor * (end - median)

    expected = factor * error_per_width * float(half_width(median, high - low, relative))
    return narrowed(low), narrowed(high), expected if math.isfinite(expected) else math.nan
