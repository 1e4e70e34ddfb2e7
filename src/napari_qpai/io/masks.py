"""Masks and labels, read onto the grid of their scan."""

import math
import re
from pathlib import Path

import numpy as np

from napari_qpai.core.arrays import Array, BoolArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.volume import Volume
from napari_qpai.io.options import ReadOptions
from napari_qpai.io.placing import can_be_placed, resample, scan_to_mask, stored_shape
from napari_qpai.io.read import list_images, read_image
from napari_qpai.io.result import to_stored_order
from napari_qpai.io.stored import shape_text
from napari_qpai.io.world import point_the_same_way


def read_mask(path: str | Path, like: Volume) -> BoolArray:
    """The non-zero voxels of an image that was drawn on the scan `like`."""
    return read_on_grid(path, like) != 0


def read_on_grid(path: str | Path, like: Volume) -> Array:
    """A mask or labels of the scan's spatial shape, placed in the world if both files state their place.

    Otherwise it is turned as the scan was, unless the file says where depth is.
    """
    path = Path(path)
    images = list_images(path)
    fitting = [image for image in images if sorted(image.lengths) == sorted(n for n in like.spatial_shape if n > 1)]
    named = [image for image in fitting if re.search("mask|tissue|roi|label", image.name, re.IGNORECASE)]
    candidates = named or fitting or images[:1]
    if len(candidates) > 1:
        raise QpaiError(f"{path.name} holds several masks: {', '.join(map(str, candidates))}. Save one alone.")
    mask = read_image(path, candidates[0], ReadOptions())
    values = np.nan_to_num(np.asarray(mask.data))
    if values.size == math.prod(mask.spatial_shape) and can_be_placed(mask, like):
        return _placed(path, to_stored_order(values.reshape(mask.spatial_shape), mask), mask, like)
    if "depth_axis" in mask.assumed and mask.axes == like.spatial_axes:
        values = orient_like(values, like)
    if np.squeeze(values).shape != tuple(n for n in like.spatial_shape if n > 1):
        raise QpaiError(
            f"{path.name} is {shape_text(values.shape)}, but the scan is {shape_text(like.spatial_shape)}. "
            "A mask needs one value for each of the scan's voxels."
        )
    if not point_the_same_way(mask.placement, like.placement):
        raise QpaiError(f"The axes of {path.name} point another way than the scan's. Resample it to the scan's grid.")
    return values.reshape(like.spatial_shape)


def _placed(path: Path, stored: Array, mask: Volume, like: Volume) -> Array:
    shape, to_mask = stored_shape(like), scan_to_mask(mask, like)
    placed = stored if to_mask is None else resample(stored, to_mask, shape)
    if stored.any() and not placed.any():
        raise QpaiError(
            f"By the origin and directions in {path.name}, all that it marks lies outside {like.name}. "
            "Check that it belongs to this scan."
        )
    return orient_like(placed.reshape(shape[-len(like.spatial_axes) :]), like)


def orient_like(stored: Array, like: Volume) -> Array:
    """Turn an array whose last axes lie as the scan's file has them, as the scan was turned."""
    leading = stored.ndim - len(like.spatial_axes)
    if like.placement.order:
        stored = stored.transpose(*range(leading), *(leading + axis for axis in like.placement.order))
    return np.flip(stored, leading) if like.placement.upwards else stored
