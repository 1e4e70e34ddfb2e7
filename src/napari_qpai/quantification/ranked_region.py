"""All that the slider shows of one region: which voxels it keeps, their values, depth, error and spectrum."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from napari_qpai.core.arrays import Array, FloatArray, IntArray
from napari_qpai.core.notes import Note
from napari_qpai.quantification.prefix import PrefixStatistics, PrefixTotals, prefix_histogram, quartiles
from napari_qpai.quantification.selection import ConfidenceRanking, Statistics, top_count
from napari_qpai.quantification.voxel_errors import VoxelErrors

STEPS_PER_PERCENT = 100
LAST_STEP = 100 * STEPS_PER_PERCENT
HISTOGRAM_BINS = 40
NOTABLE_TIE = 0.01  # of the kept voxels; in a large region, a few tie by rounding alone
UNREPRESENTATIVE = Note("unrepresentative", "The kept voxels do not represent the region: keep more, or split it.")
TIED = Note("tied", "Ties at the cut were broken at random: move it, or rank otherwise.")


def step_of(percent: float) -> np.uint16:
    """The slider's position. It moves in hundredths of a percent, whether of the voxels or of error."""
    return np.uint16(round(percent * STEPS_PER_PERCENT))


class Depth(NamedTuple):
    steps: IntArray
    """Each voxel's depth, in whole steps."""
    step: float
    unit: str


class Spectra(NamedTuple):
    wavelengths_nm: tuple[float, ...]
    absorption_per_cm: FloatArray
    signal: FloatArray
    label: str
    """Absorption with its unit, for an axis."""


@dataclass(frozen=True, eq=False)
class RankedImage:
    """One image of values, with what ranks them. Arrays are contiguous, so that regions can index them flat."""

    values: FloatArray
    confidence: FloatArray
    by_error: bool
    """Whether `confidence` is minus the expected error, which the slider bounds. If not, it keeps a share."""
    depth: Depth
    label: str
    """The quantity with its unit, for an axis."""
    truth: FloatArray | None = None
    error_in_points: bool = False
    """Whether errors are differences, as for sO2, and not ratios."""
    spectra: Spectra | None = None
    errors: VoxelErrors | None = None

    @property
    def error_unit(self) -> str:
        return "points" if self.error_in_points else "%"


class RankedRegion:
    """Each kind of summary builds its index when first asked for, and is then exact and quick for any count."""

    def __init__(self, name: str, voxels: IntArray, image: RankedImage) -> None:
        self.name, self.image = name, image
        self.ranking = ConfidenceRanking.of_voxels(image.values, image.confidence, voxels, image.errors)
        self.size = self.ranking.size
        steps = np.arange(LAST_STEP + 1, dtype=np.uint16)
        if image.by_error:
            counts = self.ranking.count_above(-(steps / LAST_STEP))
        else:
            counts = top_count(self.size, steps / STEPS_PER_PERCENT)
        self.entry_steps = steps.repeat(np.diff(counts, prepend=0))
        """For each ranked voxel that can be kept at all, the slider's lowest position that keeps it."""

    def count(self, percent: float) -> int:
        return int(self.entry_steps.searchsorted(step_of(percent), side="right"))

    @cached_property
    def whole(self) -> Statistics:
        return self.ranking.first(self.size)

    def notes(self, kept: Statistics) -> tuple[Note, ...]:
        """What a reader of these statistics must be told."""
        tied = self.ranking.tied(kept.count) > NOTABLE_TIE * kept.count
        return (UNREPRESENTATIVE,) * (kept.represents(self.whole) is False) + (TIED,) * tied

    def depth_counts(self, count: int) -> IntArray:
        return self._depths.first(count)

    def median_depth(self, count: int) -> float:
        ends = np.cumsum(self.depth_counts(count))
        return quartiles(count, lambda place: float(ends.searchsorted(place, side="right")))[1] * self.image.depth.step

    def histogram(self, count: int) -> IntArray:
        """Counts between `bin_edges`. The outer bins also hold the values beyond them."""
        return self._histogram.first(count)

    def error_quartiles(self, count: int) -> tuple[float, ...]:
        """Of the true error, in percent or points, over those kept voxels that have one."""
        known, errors = self._errors
        return errors.quartiles(int(known.searchsorted(count)))

    def spectrum(self, count: int) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The mean and spread of absorption, and the mean signal, at each wavelength."""
        totals = self._spectra.first(count)
        with np.errstate(invalid="ignore"):
            mean, square, signal = totals[1:] / totals[0]
            return mean, np.sqrt(np.maximum(square - mean**2, 0)), signal

    def prepare(self) -> None:
        """Build every index now, so that no move of the slider has to."""
        self.notes(self.whole)
        self.depth_counts(0)
        self.histogram(0)
        if self.image.truth is not None:
            self.error_quartiles(0)
        if self.image.spectra is not None:
            self.spectrum(0)

    @cached_property
    def bin_edges(self) -> FloatArray:
        """The range of the values, short of outliers."""
        if not self.size:
            return np.linspace(0, 1, HISTOGRAM_BINS + 1)
        reach = 4 * (self.whole.upper_quartile - self.whole.lower_quartile) or np.inf
        low = max(float(self.ranking.values.min()), self.whole.lower_quartile - reach, -1e300)
        high = min(float(self.ranking.values.max()), self.whole.upper_quartile + reach, 1e300)
        return np.linspace(low, high if high > low else low + max(abs(low), 1), HISTOGRAM_BINS + 1)

    @cached_property
    def _histogram(self) -> PrefixTotals:
        bins = np.digitize(self.ranking.values, self.bin_edges[1:-1])
        return prefix_histogram(bins.astype(np.uint8), HISTOGRAM_BINS)

    @cached_property
    def _depths(self) -> PrefixTotals:
        steps = self._ranked(self.image.depth.steps)
        return prefix_histogram(steps, int(steps.max(initial=0)) + 1)

    @cached_property
    def _errors(self) -> tuple[IntArray, PrefixStatistics]:
        assert self.image.truth is not None
        values, truth = self.ranking.values, self._ranked(self.image.truth)
        with np.errstate(all="ignore"):
            errors = 100 * np.abs(values - truth if self.image.error_in_points else values / truth - 1)
        known = np.flatnonzero(np.isfinite(errors))
        return known, PrefixStatistics(errors[known])

    @cached_property
    def _spectra(self) -> PrefixTotals:
        assert self.image.spectra is not None
        _, absorption, signal, _ = self.image.spectra
        return PrefixTotals(np.stack([self._ranked(absorption).T, self._ranked(signal).T], axis=1), _spectral_sums)

    def _ranked(self, image: Array) -> Array:
        return image.reshape(*image.shape[: -self.image.values.ndim], -1)[..., self.ranking.voxels]


def _spectral_sums(voxels: FloatArray) -> FloatArray:
    """Count, absorption, its square and signal, summed over the voxels that have all wavelengths."""
    absorption, signal = voxels[np.isfinite(voxels).all(axis=(1, 2))].astype(float).transpose(1, 0, 2)
    return np.array([part.sum(axis=0) for part in (np.ones_like(signal), absorption, absorption**2, signal)])
