"""The most confident n% of a region, and their statistics (Gröhl et al. 2018, section 3)."""

import math
from bisect import bisect_left
from functools import cached_property
from operator import neg
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from napari_qpai.core.arrays import BoolArray, FloatArray, IntArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.estimate import Estimate
from napari_qpai.core.quantities import quantity_of
from napari_qpai.quantification.median_interval import PrefixErrors, median_interval
from napari_qpai.quantification.prefix import PrefixStatistics, stable_order
from napari_qpai.quantification.voxel_errors import VoxelErrors, voxel_errors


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
    median_low: float = math.nan
    median_high: float = math.nan
    """A 68% interval for these voxels' true median. NaN if their values have no intervals."""
    expected_error: float = math.nan
    """The median size of the median's error: a fraction of it, or for sO2 a difference."""

    def represents(self, whole: "Statistics") -> bool | None:
        """Whether the two medians' intervals overlap. None if either has no interval."""
        if math.isnan(self.median_low + whole.median_low):
            return None
        return self.median_low <= whole.median_high and whole.median_low <= self.median_high


def top_count(size: int, percent: ArrayLike) -> IntArray:
    """How many of `size` voxels make `percent`: the nearest whole number, and never none for a positive share."""
    share = np.asarray(percent, float)
    return np.maximum(np.rint(size * share / 100), (share > 0) & (size > 0)).astype(int)


class ConfidenceRanking:
    """Voxels in order of falling confidence. It sorts once, and then answers for any n exactly and at once.

    Voxels whose value or confidence is not finite are never ranked; `excluded` counts them.
    Equally confident voxels follow a fixed pseudo-random order of the image's voxels, so no side of it is favoured.
    """

    voxels: IntArray
    """Flat indices of the ranked voxels, the most confident first. `values` and `confidence` follow that order."""

    def __init__(
        self,
        values: ArrayLike,
        confidence: ArrayLike,
        region: ArrayLike | None = None,
        errors: VoxelErrors | None = None,
    ) -> None:
        values, confidence = np.asarray(values), np.asarray(confidence)
        for name, other in (("confidence", confidence), ("region", region), ("interval", errors and errors.low)):
            if other is not None and np.shape(other) != values.shape:
                raise QpaiError(f"The {name} has shape {np.shape(other)}, but the values have {values.shape}.")
        self._rank(values, confidence, None if region is None else np.flatnonzero(region), errors)

    @classmethod
    def of_estimate(
        cls, estimate: Estimate, quantity: str = "absorption", region: ArrayLike | None = None, wavelength: int = 0
    ) -> Self:
        """A map ranked by its own confidence, by default in the estimate's region. Its medians get intervals."""
        names, count = (quantity, quantity_of(quantity).confidence), estimate.scan.data.size // estimate.region.size
        if lacking := [name for name in names if name not in estimate.maps]:
            raise QpaiError(f"The estimate has no {lacking[0]}. It has: {', '.join(estimate.maps)}.")
        if not 0 <= wavelength < count:
            raise QpaiError(f"Give the wavelength's index, from 0 to {count - 1}, not {wavelength}.")
        values, confidence = (estimate.maps[name] for name in names)
        if values.ndim > estimate.region.ndim:
            values, confidence = values[wavelength], confidence[wavelength]
        elif confidence.ndim > values.ndim:
            confidence = confidence.min(axis=0)
        region = estimate.region if region is None else region
        return cls(values, confidence, region, voxel_errors(estimate, quantity, wavelength))

    @classmethod
    def of_voxels(
        cls, values: FloatArray, confidence: FloatArray, voxels: IntArray, errors: VoxelErrors | None = None
    ) -> Self:
        """Rank a region given as rising flat indices, in time that does not depend on the image's size."""
        ranking = cls.__new__(cls)
        ranking._rank(values, confidence, voxels, errors)
        return ranking

    def _rank(
        self, values: FloatArray, confidence: FloatArray, voxels: IntArray | None, errors: VoxelErrors | None
    ) -> None:
        self.shape, self._voxel_errors = values.shape, errors
        values, confidence = (_real(a.ravel() if voxels is None else a.ravel()[voxels]) for a in (values, confidence))
        usable = np.isfinite(values) & np.isfinite(confidence)
        self.size = int(np.count_nonzero(usable))
        self.excluded = usable.size - self.size
        order = stable_order(np.where(usable, -confidence, np.inf))[: self.size]
        self.confidence = confidence[order]
        _shuffle_ties(order, self.confidence, voxels)
        self.voxels, self.values = order if voxels is None else voxels[order], values[order]
        self._statistics = PrefixStatistics(self.values)

    @cached_property
    def errors(self) -> PrefixErrors | None:
        return self._voxel_errors and PrefixErrors(self._voxel_errors, self.voxels)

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
        interval = median_interval(median, self.errors.first(count)) if count and self.errors else ()
        return Statistics(count, *self._statistics.mean_and_std(count), median, lower, upper, cutoff, *interval)

    def tied(self, count: int) -> int:
        """How many of the `count` most confident voxels are no more so than one that is left out."""
        if count >= self.size:
            return 0
        # A binary search, as NumPy's would first copy the reversed array.
        return count - bisect_left(self.confidence, -self.confidence[count], hi=count, key=neg)

    def mask(self, percent: float) -> BoolArray:
        """Where the voxels of `top(percent)` lie."""
        mask = np.zeros(self.shape, bool)
        mask.flat[self.voxels[: self.count(percent)]] = True
        return mask


def _shuffle_ties(order: IntArray, confidence: FloatArray, voxels: IntArray | None) -> None:
    """Reorder each run of equal confidence, in place, by a hash of its voxels' indices in the image."""
    repeats = np.zeros(order.size + 1, bool)
    repeats[1:-1] = confidence[1:] == confidence[:-1]
    places = np.flatnonzero(repeats[:-1] | repeats[1:])
    members = order[places]
    hashes = (members if voxels is None else voxels[members]).astype(np.uint32)
    for _ in range(3):
        hashes += 0x9E3779B9  # 2³² over the golden ratio. Each step is one to one, so hashes never tie.
        hashes *= 0x9E3779B9
        hashes ^= hashes >> 16
    keys = (~repeats[places]).cumsum(dtype=np.uint64) << 32
    keys |= hashes
    order[places] = members[keys.argsort()]


def _real(array: FloatArray) -> FloatArray:
    """In the narrowest floating type that loses nothing."""
    if array.dtype.kind not in "biuf":
        raise QpaiError(f"Only real numbers can be ranked, not {array.dtype}.")
    return array.astype(np.result_type(array.dtype, np.float32), copy=False)
