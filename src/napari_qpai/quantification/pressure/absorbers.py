"""Tells absorbers from the background, and pools the absorption within them.

A voxel is either background or like the absorber around it, and probably what its neighbours are. That is an
Ising model, which a few mean-field steps solve.
"""

from collections.abc import Callable

import numpy as np
from scipy import ndimage, special

from napari_qpai.core.arrays import Array, BoolArray, FloatArray
from napari_qpai.core.resampling import blur
from napari_qpai.quantification.pressure.pooling import Pooled, pool

CONTRAST = 2.0  # an absorber's least, over the background
SIGNIFICANT = 4.5  # standard deviations, which noise passes in one voxel of 300,000
COUPLING, STEPS = 8, 4  # neighbours that all agree outweigh a likelihood ratio of e⁴, about three standard deviations
REACH = (2.5, 2.5, 2.5)  # voxels, over which an absorber's lit side stands for the rest
STRIDES = (1, 2, 4, 8)  # voxels; each pass doubles the reach
TOLERANCE = 0.02  # by which the fluence's error differs within a structure


def contrast(single: Pooled, level: FloatArray) -> Pooled:
    """Over the background, averaged over the wavelengths, as (z, y, x)."""
    return Pooled((single.value / level).mean(axis=0), (single.variance / level**2).sum(axis=0) / len(level) ** 2)


def detect(single: Pooled, usable: BoolArray, sharing: float) -> BoolArray:
    """Whatever is significantly brighter than the background. It holds while the fluence is still far off."""
    pooled = Pooled(single.value[None], single.variance[None])
    for stride in (1, 2):
        pooled = pool(pooled, stride, usable, TOLERANCE)
    value, std = pooled.value[0], np.sqrt(pooled.variance[0] * np.float32(sharing))
    return _settled(single, value, (value > CONTRAST) & (value - 1 > SIGNIFICANT * std), usable)


def refine(single: Pooled, absorbers: BoolArray, usable: BoolArray, heartbeat: Callable[[], None]) -> BoolArray:
    """Sharper edges, once the fluence within the absorbers is about right."""
    # Each voxel counts by its own excess, so that background which was taken for an absorber does not.
    weight = absorbers / (single.variance + 1)
    excess = single.value - 1
    level = blur(weight * (excess**2 - single.variance), REACH)
    heartbeat()
    level /= np.maximum(blur(weight * excess, REACH), 1e-20)
    del weight, excess
    return _settled(single, level + 1, absorbers, usable, heartbeat)


def _settled(
    single: Pooled, level: FloatArray, start: BoolArray, usable: BoolArray, heartbeat: Callable[[], None] = lambda: None
) -> BoolArray:
    """`level` is the contrast that each voxel would have as an absorber."""
    level = level.clip(2 * CONTRAST - 1, 1e5)
    log_odds = (single.value - (level + 1) / 2) * (level - 1) / single.variance - np.float32(COUPLING / 2)
    log_odds[single.value - CONTRAST > SIGNIFICANT * np.sqrt(single.variance)] = np.inf
    log_odds[~usable] = -np.inf
    share = start.astype(np.float32)
    for _ in range(STEPS):
        heartbeat()
        share = special.expit(log_odds + COUPLING * ndimage.uniform_filter(share, 3, mode="nearest"))
    return share > 0.5


def lit_side(single: Pooled, fluence: FloatArray, absorbers: BoolArray) -> FloatArray:
    """Each absorber at the value of its brightest voxels, whose fluence depends least on the absorber itself."""
    signal = np.maximum(single.value * fluence, 0).mean(axis=0) * absorbers
    weight = (signal / max(signal.max(), 1e-30)) ** 3
    return blur(single.value * weight, REACH) / (blur(weight, REACH) + 1e-30)


def pool_within(pooled: Pooled, classes: Array, tolerance: FloatArray | float, heartbeat: Callable[[], None]) -> Pooled:
    for stride in STRIDES:
        pooled = pool(pooled, stride, classes, tolerance, heartbeat)
    return pooled
