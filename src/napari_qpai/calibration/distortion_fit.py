"""How other software distorts a phantom's image.

Each band's energy is compared, and not its values. That holds for an envelope or a clipped image too, and for one that
a wrong speed of sound has shifted a little.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_qpai.core.arrays import BoolArray, FloatArray, IntArray
from napari_qpai.core.bands import BLURS_MM, band_filters, filtered
from napari_qpai.devices.calibration import Distortion

GAIN_BANDS = slice(1, 4)  # the sizes of vessels
LOCAL_BANDS = 4  # coarser ones mix neighbouring inclusions
AROUND_MM = 0.6
SCATTER, GROWTH_PER_CM = 0.12, 0.3  # expected of one inclusion's log gain, and of the gain's trend with depth


class DistortionFit(NamedTuple):
    gain: float
    distortion: Distortion
    uncertainty: float
    by_region: dict[int, float]
    """The gain that each inclusion asks for, over the common one."""
    agreement: float
    """The correlation of the image's energy with the pressure's."""


def fit_distortion(
    image: FloatArray, pressure: FloatArray, labels: IntArray, spacing_mm: tuple[float, ...], from_above: bool
) -> DistortionFit:
    """All are (z, x). Inclusions have labels from 2. The gain follows the depth only for an array `from_above`."""
    filters, size = band_filters(image.shape, spacing_mm), float(abs(image).max()) or 1
    seen, true = filtered(image / np.float32(size), filters), filtered(pressure, filters)
    inclusions = labels * (labels > 1) if labels.max() > 1 else labels
    distance_mm, nearest = ndimage.distance_transform_edt(inclusions == 0, spacing_mm, return_indices=True)
    owners, clear = inclusions[*nearest], (labels > 0) & (distance_mm > 2 * AROUND_MM)
    names = np.unique(inclusions[inclusions > 0])
    depths_mm = (ndimage.mean(np.indices(labels.shape)[0], inclusions, names) + 0.5) * spacing_mm[0]

    logs, weights, correlations = [], [], []
    for band, (found, wanted) in enumerate(zip(seen.astype(float), true.astype(float), strict=True)):
        near = distance_mm < AROUND_MM + BLURS_MM[band] if band < LOCAL_BANDS else (labels > 0) | (distance_mm < 3)
        regions = owners * near if band < LOCAL_BANDS else near * names[0]
        clutter = np.median(found[clear] ** 2) if band < LOCAL_BANDS and clear.any() else 0
        energy, expected = (
            ndimage.mean(each**2, regions, names[: None if band < LOCAL_BANDS else 1]) + 1e-30
            for each in (found, wanted)
        )
        logs.append(np.log(np.maximum(energy - clutter, energy / 10) / expected) / 2)
        weights.append(1 / (SCATTER**2 + (2 * clutter / energy) ** 2))
        correlations.append(_correlation(found, wanted, near))

    weight = np.mean(weights[GAIN_BANDS], axis=0)
    depth_mm, each = np.average(depths_mm, weights=weight), np.mean(logs[GAIN_BANDS], axis=0)
    log_gain, below_cm = np.average(each, weights=weight), (depths_mm - depth_mm) / 10
    growth = from_above * (weight * below_cm) @ (each - log_gain) / (weight @ below_cm**2 + GROWTH_PER_CM**-2)
    off = each - log_gain - growth * below_cm
    contrast = [np.exp(np.average(log, weights=w) - log_gain) for log, w in zip(logs, weights, strict=True)]
    distortion = Distortion(
        contrast=tuple(np.clip(contrast, 0.001, 1000).round(3).tolist()),
        correlation=tuple(np.round(correlations, 3).tolist()),
        depth_mm=round(depth_mm, 1),
        growth_per_cm=round(growth, 3),
    )
    found, wanted = (
        np.sqrt(ndimage.gaussian_filter(np.square(each[GAIN_BANDS]).sum(axis=0), 1 / np.array(spacing_mm)))
        for each in (seen, true)
    )
    return DistortionFit(
        size * float(np.exp(log_gain)),
        distortion,
        float(np.sqrt((np.average(off**2, weights=weight) + SCATTER**2 / len(names)) / len(names))),
        dict(zip(names.tolist(), np.exp(off).tolist(), strict=True)),
        _correlation(found, wanted, np.ones(image.shape, bool)),
    )


def _correlation(a: FloatArray, b: FloatArray, where: BoolArray) -> float:
    a, b = (each[where] - each[where].mean(dtype=float) for each in (a, b))
    return float(a @ b / (np.sqrt((a @ a) * (b @ b)) + 1e-300))
