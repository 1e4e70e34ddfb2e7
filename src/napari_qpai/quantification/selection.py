"""The most confident n% of a region, and their statistics (Gröhl et al. 2018, section 3)."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from napari_qpai.core.arrays import BoolArray, FloatArray, IntArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.quantification.prefix import PrefixStatistics, stable_order


class Statistics(NamedTuple):
    """Of the kept voxels. With none kept, all but the count are NaN."""

    count: int  # type: ignore[assignment]
    mean: float
    std: float
    median: float
    lower_quartile: float
    upper_quartile: float
    cutoff: float
    """The lowest confidence that was kept."""


def top_count(size: int, percent: ArrayLike) -> IntArray:
    """How many of `size` voxels make `percent`: the nearest whole number, and never none for a positive share."""
    share = np.asarray(percent, float)
    return np.maximum(np.rint(size * share / 100), (share > 0) & (size > 0)).astype(int)


class ConfidenceRanking:
    """Voxels in order of falling confidence. It sorts once, and then answers for any n exactly and at once.

    Voxels whose value or confidence is not finite are never ranked; `excluded` counts them.
    Of equally confident voxels, the first in the array ranks higher.
    """

    voxels: IntArray
    """Flat indices of the ranked voxels, the most confident first. `values` and `confidence` follow that order."""

    def __init__(self, values: ArrayLike, confidence: ArrayLike, region: ArrayLike | None = None) -> None:
        values, confidence = np.asarray(values), np.asarray(confidence)
        for name, other in (("confidence", confidence), ("region", region)):
            if other is not None and np.shape(other) != values.shape:
                raise QpaiError(f"The {name} has shape {np.shape(other)}, but the values have {values.shape}.")
        self._rank(values, confidence, None if region is None else np.flatnonzero(region))

    @classmethod
    def of_voxels(cls, values: FloatArray, confidence: FloatArray, voxels: IntArray) -> Self:
        """Rank a region given as rising flat indices, in time that does not depend on the image's size."""
        ranking = cls.__new__(cls)
        ranking._rank(values, confidence, voxels)
        return ranking

    def _rank(self, values: FloatArray, confidence: FloatArray, voxels: IntArray | None) -> None:
        self.shape = values.shape
        values, confidence = (_real(a.ravel() if voxels is None else a.ravel()[voxels]) for a in (values, confidence))
        usable = np.isfinite(values) & np.isfinite(confidence)
        self.size = int(np.count_nonzero(usable))
        self.excluded = usable.size - self.size
        order = stable_order(np.where(usable, -confidence, np.inf))[: self.size]
        self.voxels = order if voxels is None else voxels[order]
        self.values, self.confidence = values[order], confidence[order]
        self._statistics = PrefixStatistics(self.values)

    def count(self, percent: float) -> int:
        if not 0 <= percent <= 100:
            raise QpaiError(f"Keep between 0 and 100 percent, not {percent:g}.")
        return int(top_count(self.size, percent))

    def count_above(self, confidence: ArrayLike) -> IntArray:
        """How many voxels are more confident than each of these."""
        return self.size - np.searchsorted(self.confidence[::-1], np.asarray(confidence, float), side="right")

    def top(self, percent: float) -> Statistics:
        return self.first(self.count(percent))

    def first(self, count: int) -> Statistics:
        """Statistics of the `count` most confident voxels."""
        if not 0 <= count <= self.size:
            raise QpaiError(f"Keep between 0 and {self.size} voxels, not {count}.")
        lower, median, upper = self._statistics.quartiles(count)
        cutoff = float(self.confidence[count - 1]) if count else math.nan
        return Statistics(count, *self._statistics.mean_and_std(count), median, lower, upper, cutoff)

    def mask(self, percent: float) -> BoolArray:
        """Where the voxels of `top(percent)` lie."""
        mask = np.zeros(self.shape, bool)
        mask.flat[self.voxels[: self.count(percent)]] = True
        return mask


def _real(array: FloatArray) -> FloatArray:
    """In the narrowest floating type that loses nothing."""
    if array.dtype.kind not in "biuf":
        raise QpaiError(f"Only real numbers can be ranked, not {array.dtype}.")
    return array.astype(np.result_type(array.dtype, np.float32), copy=False)
