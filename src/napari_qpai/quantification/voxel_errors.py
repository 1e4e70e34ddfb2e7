"""What an estimate states about each voxel's error, in one form for every quantity and method."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.estimate import Estimate
from napari_qpai.core.quantities import quantity_of
from napari_qpai.quantification.confidence import SIGMA_PER_MEDIAN

HAEMOGLOBINS = ("total_haemoglobin", "oxyhaemoglobin", "deoxyhaemoglobin")


class VoxelErrors(NamedTuple):
    low: FloatArray
    high: FloatArray
    """The ends of the 68% interval."""
    error_per_width: FloatArray
    """The median size of the error over the interval's `half_width`: 0.67 if it is normal, and more if clipped."""
    noise_share: FloatArray
    """The aleatoric part of the error's variance."""
    relative: bool
    """Whether errors are ratios. If not, they are differences of a fraction, which lies from 0 to 1."""


def half_width(value: ArrayLike, span: ArrayLike, relative: bool) -> FloatArray:
    """Of an interval from low to low + `span`. Relative, it is the w of value × exp(∓w), but allows a low of 0."""
    with np.errstate(all="ignore"):
        return np.arcsinh(np.divide(span, 2 * np.abs(value))) if relative else np.divide(span, 2)


def voxel_errors(estimate: Estimate, quantity: str, wavelength: int = 0) -> VoxelErrors | None:
    """Contiguous images of the scan's spatial shape, or None if the quantity has no interval."""
    maps, wavelengths_nm = estimate.maps, estimate.scan.wavelengths_nm
    if quantity == "absorption" and "w" in estimate.scan.axes:
        maps = {name: image[wavelength] for name, image in maps.items() if image.ndim > estimate.region.ndim}

    def has(*names: str) -> bool:
        return all(f"{name}{ending}" in maps for name in names for ending in ("", "_low", "_high"))

    relative, stated = not quantity_of(quantity).in_points, quantity_of(quantity).expected_error
    with np.errstate(all="ignore"):
        if has(quantity):
            low, high = maps[f"{quantity}_low"], maps[f"{quantity}_high"]
        elif quantity in HAEMOGLOBINS and has("absorption", "so2") and wavelengths_nm:
            down, up = _haemoglobin_reach(maps, quantity, wavelengths_nm)
            low, high = np.maximum(maps[quantity] - down, 0), maps[quantity] + up
        else:
            return None
        if has(quantity) and stated in maps:
            error_per_width = maps[stated] / half_width(maps[quantity], high - low, relative)
        else:
            error_per_width = np.full_like(low, 1 / SIGMA_PER_MEDIAN)
        images = map(np.ascontiguousarray, (low, high, error_per_width, _noise_share(maps, low.shape)))
    return VoxelErrors._make((*images, relative))


def _noise_share(maps: Mapping[str, FloatArray], shape: tuple[int, ...]) -> FloatArray:
    """Absorption's, which over several wavelengths stands in for that of what is unmixed from them."""
    if not {"expected_error", "confidence_aleatoric"} <= maps.keys():  # the paper's interval is of the fluence alone
        return np.zeros(shape, np.float32)
    share = np.minimum(10 ** -maps["confidence_aleatoric"] / maps["expected_error"], 1) ** 2
    return share.reshape(-1, *shape).mean(axis=0)


def _haemoglobin_reach(
    maps: Mapping[str, FloatArray], quantity: str, wavelengths_nm: Sequence[float]
) -> tuple[FloatArray, FloatArray]:
    """How far the interval reaches below and above the value.

    The total's errors at the wavelengths add up, as if wholly shared. Each form is the total times a fraction that
    comes from the spectrum's shape and not its level, so those two errors add as independent ones.
    """
    from napari_qpai.quantification.oxygenation import unmix

    count = len(wavelengths_nm)
    totals = np.add(*unmix(np.eye(count, count + 1, dtype=np.float32), wavelengths_nm))  # the last is of no absorption
    weights = abs(totals[:-1] - totals[-1])
    used, absorption = np.flatnonzero(weights), maps["absorption"]
    down, up = (
        np.tensordot(weights[used], abs(maps[end][used] - absorption[used]), 1)
        for end in ("absorption_low", "absorption_high")
    )
    if quantity == "total_haemoglobin":
        return down, up
    fraction, less, more = maps["so2"], maps["so2"] - maps["so2_low"], maps["so2_high"] - maps["so2"]
    if quantity == "deoxyhaemoglobin":
        fraction, less, more = 1 - fraction, more, less
    total = maps["total_haemoglobin"]
    return np.hypot(fraction * down, total * less), np.hypot(fraction * up, total * more)
