"""A scan's signal with its clipping undone, and its noise, which may vary over the image."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage, special

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.resampling import enlarge, shrink
from napari_qpai.core.threads import map_threads
from napari_qpai.quantification.noise import MAD_PER_SIGMA, NoiseLevel
from napari_qpai.quantification.observation import Observation

BLOCK_VOXELS = 400  # enough for a block's noise to within 10%
FAR_LAG = 3  # voxels; noise that neighbours share is taken to end here
CLIPPED_SHARES = (0.03, 0.99)  # of a block: fewer bias nothing, and more are a mask


class Measurement(NamedTuple):
    signal: FloatArray
    """(wavelength, z, y, x), with its baseline still in it."""
    block_std: FloatArray
    """The noise by wavelength and block."""
    correlation: float
    """The noise over what neighbours' differences show of it: 1 if it is white, and 10 after a blur of one voxel."""

    @property
    def sharing(self) -> float:
        """How many voxels share their noise. The power makes that right for a blur of one voxel."""
        return min(self.correlation, 10) ** (0.55 * sum(n > 1 for n in self.signal.shape[1:]))

    @property
    def quiet_std(self) -> FloatArray:
        return self.block_std.min(axis=(1, 2, 3))

    def std(self, shape: tuple[int, ...]) -> FloatArray:
        return enlarge(self.block_std, shape)


def measure(observation: Observation) -> Measurement:
    side = BLOCK_VOXELS ** (1 / sum(n > 1 for n in observation.shape))
    blocks = tuple(max(n // math.ceil(side), 1) for n in observation.shape)

    def one(image: FloatArray, darkest: NoiseLevel) -> tuple[FloatArray, FloatArray, float]:
        image, clipped_std = _unclipped(image, observation.valid, blocks)
        near, far = (_roughness(image, observation.valid, lag, blocks) for lag in (1, FAR_LAG))
        if not near.any():
            return image, np.full(blocks, darkest.std, np.float32), 1
        quiet = float(np.quantile(near[near > 0], 0.25))
        # Structures add both to distant differences and to the dark voxels' spread, so the lesser is the noise.
        std = clipped_std or max(min(float(np.quantile(far[near > 0], 0.25)), darkest.std), quiet)
        correlation = 1 if clipped_std else std / quiet
        if observation.noise_is_marked:
            return image, np.full(blocks, min(darkest.std, std * 2), np.float32), correlation
        return image, np.maximum(near * correlation, std), correlation

    signal, std, correlation = zip(
        *map_threads(lambda pair: one(*pair), zip(observation.signal, observation.noise, strict=True)), strict=True
    )
    return Measurement(np.array(signal, np.float32), np.array(std, np.float32), float(np.mean(correlation)))


def _unclipped(image: FloatArray, valid: BoolArray, blocks: tuple[int, ...]) -> tuple[FloatArray, float | None]:
    """Values that were raised to a floor get their expected value back, so that means carry no bias.

    For normal noise, the share of a block that lies on the floor gives its mean in standard deviations, and its
    mean above the floor then gives the standard deviation, which is returned too.
    """
    floor = image.min(where=valid, initial=np.inf)
    clipped = (image == floor) & valid
    share = shrink(clipped, blocks)
    # At the edge of a masked area, blocks are partly on the floor without being clipped. There, no voxel stands alone.
    alone = shrink(clipped[..., 1:] != clipped[..., :-1], (*blocks[:2], min(blocks[2], image.shape[2] - 1)))
    noisy = (share > CLIPPED_SHARES[0]) & (share < CLIPPED_SHARES[1]) & (alone > share * (1 - share))
    if not noisy.any():
        return image, None
    step = image.min(where=(image > floor) & valid, initial=np.inf) - floor  # 1 for integers, and else about 0
    edge, height = floor + step / 2, -special.ndtri(share.clip(*CLIPPED_SHARES))
    density = np.exp(-(height**2) / 2) / math.sqrt(2 * math.pi)
    dark = noisy & (share > share[noisy].mean() / 1.2)  # where the signal adds least to the spread
    above = shrink(np.maximum(image - edge, 0) * valid, blocks)[dark]
    per_std = (height * special.ndtr(height) + density)[dark]
    std = float(np.median(above / per_std))
    std = max(float(np.median((above - step**2 * density[dark] / (12 * std)) / per_std)), std / 2)  # Sheppard's
    below = edge + std * (height - density / special.ndtr(-height))
    below = enlarge(np.where(noisy | (share <= CLIPPED_SHARES[0]), below, floor), image.shape)
    return np.where(clipped, below, image), std


def _roughness(image: FloatArray, valid: BoolArray, lag: int, blocks: tuple[int, ...]) -> FloatArray:
    """By block, the noise that the median second difference in both z and x implies. It ignores layers and slopes."""
    stencil = np.zeros(2 * lag + 1)
    stencil[::lag] = np.array([1, -2, 1]) / math.sqrt(6)
    step = min(1 + image.shape[1] // 64, 4)  # a large volume has slices to spare
    image, valid = image[:, ::step], valid[:, ::step]
    for axis in (0, 2):
        image = ndimage.convolve1d(image, stencil, axis, mode="mirror")
    sides = np.floor_divide(image.shape, blocks)
    whole = (abs(image) * valid)[tuple(slice(n) for n in sides * blocks)]
    by_block = whole.reshape(np.ravel([blocks, sides], "F")).transpose(0, 2, 4, 1, 3, 5).reshape(*blocks, -1)
    return np.median(by_block, axis=-1) / MAD_PER_SIGMA
