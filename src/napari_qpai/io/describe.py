"""What `qpai info` says about the images in a file."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.volume import Volume
from napari_qpai.io.lazy import chunks
from napari_qpai.io.read import ReadOptions, choose_image, list_images, read_image


def describe_file(path: Path, options: ReadOptions) -> tuple[list[dict[str, Any]], list[str]]:
    """Each image, or the one that the options name; and why any other could not be read."""
    images = list_images(path)
    descriptions, problems = [], []
    for image in [choose_image(path, images, options.dataset)] if options.dataset else images:
        try:
            descriptions.append(_describe(image.name, read_image(path, image, options)))
        except QpaiError as error:
            if not descriptions:  # the default image, which every other command would read
                raise
            problems.append(str(error))
    return descriptions, problems


def value_range(data: Any) -> tuple[float | None, float | None, int]:
    """The lowest and highest finite value, if there is any, and the number of others. Lazy arrays are streamed."""
    low, high, not_finite = math.inf, -math.inf, 0
    for chunk in chunks(data):
        finite = np.isfinite(chunk)
        values = chunk if finite.all() else chunk[finite]
        not_finite += chunk.size - values.size
        if values.size:
            low, high = min(low, float(values.min())), max(high, float(values.max()))
    return (low, high, not_finite) if low <= high else (None, None, not_finite)


def _describe(name: str, volume: Volume) -> dict[str, Any]:
    low, high, not_finite = value_range(volume.data)
    return {
        "name": name,
        "shape": volume.data.shape,
        "axes": volume.axes,
        "dtype": volume.data.dtype.name,
        "spacing_mm": volume.spacing_mm,
        "unitless_spacing": volume.unitless_spacing,
        "wavelengths_nm": volume.wavelengths_nm,
        "depth_axis": volume.placement.depth_axis(len(volume.spatial_axes)),
        "depth_direction": "up" if volume.placement.upwards else "down",
        "min": low,
        "max": high,
        "not_finite": not_finite,
        "unit": volume.unit,
        "note": volume.note,
        "assumed": volume.assumed,
    }
