"""PNG and JPEG. Their dpi is not a calibration."""

from pathlib import Path

import imageio.v3 as iio
import numpy as np
from PIL import Image

from napari_qpai.core.arrays import Array
from napari_qpai.io.formats import stem
from napari_qpai.io.stored import Block, StoredImage

MOST_LABELS = 32
"""A palette picture with more colours in use is by default a picture, not labels."""


def images(path: Path) -> list[StoredImage]:
    with path.open("rb") as file, iio.imopen(file, "r", plugin="pillow") as picture:
        stored_mode = picture.metadata(index=0)["mode"]
    if stored_mode == "P":
        return _palette_images(path)
    mode = "RGB" if stored_mode == "CMYK" else None

    def read(block: Block) -> Array:
        with path.open("rb") as file:
            return iio.imread(file, plugin="pillow", index=0, mode=mode)[block]

    with path.open("rb") as file:
        found = iio.improps(file, plugin="pillow", index=0)
    shape = (*found.shape[:2], 3) if mode else found.shape
    return [StoredImage(stem(path), shape, found.dtype, read, sliceable=False, axes="yxc"[: len(shape)])]


def _palette_images(path: Path) -> list[StoredImage]:
    """Labelling tools store each label as an index. A palette of distinct greys is only a compressed grey image."""
    with Image.open(path) as picture:
        indices, listed = np.asarray(picture), np.reshape(picture.getpalette() or [], (-1, 3))
    palette, used = np.zeros((256, 3), np.uint8), np.unique(indices)
    palette[: len(listed)] = listed

    def image(name: str, values: Array) -> StoredImage:
        shape = indices.shape + values.shape[1:]
        return StoredImage(name, shape, values.dtype, lambda block: values[indices][block], False, "yxc"[: len(shape)])

    if (palette == palette[:, :1]).all() and len(np.unique(palette[used, 0])) == len(used):
        return [image(stem(path), palette[:, 0])]
    both = [image("labels", np.arange(256, dtype=np.uint8)), image("colours", palette)]
    return both if len(used) <= MOST_LABELS else both[::-1]
