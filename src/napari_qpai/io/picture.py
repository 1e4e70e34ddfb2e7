"""PNG and JPEG. Their dpi is not a calibration."""

from pathlib import Path

import imageio.v3 as iio

from napari_qpai.core.arrays import Array
from napari_qpai.io.formats import stem
from napari_qpai.io.stored import Block, StoredImage


def images(path: Path) -> list[StoredImage]:
    with path.open("rb") as file, iio.imopen(file, "r", plugin="pillow") as picture:
        mode = "RGB" if picture.metadata(index=0)["mode"] == "CMYK" else None

    def read(block: Block) -> Array:
        with path.open("rb") as file:
            return iio.imread(file, plugin="pillow", index=0, mode=mode)[block]

    with path.open("rb") as file:
        found = iio.improps(file, plugin="pillow", index=0)
    shape = (*found.shape[:2], 3) if mode else found.shape
    return [StoredImage(stem(path), shape, found.dtype, read, sliceable=False, axes="yxc"[: len(shape)])]
