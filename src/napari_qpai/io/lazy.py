"""A stored image in a volume's axis order, read only where it is indexed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from napari_qpai.core.arrays import Array
from napari_qpai.core.errors import QpaiError
from napari_qpai.io.options import Channel
from napari_qpai.io.stored import StoredImage, complex_values, shape_text

MAX_IMAGE_BYTES = 256 * 2**30
MAX_READ_BYTES = 16 * 2**30
CHUNK_BYTES = 64 * 2**20
_LUMINANCE = (0.299, 0.587, 0.114)


@dataclass(frozen=True, eq=False)
class LazyArray:
    """Integers and slices read that part of the file, and give a NumPy array. `np.asarray` reads all."""

    path: Path
    image: StoredImage
    stored_axes: tuple[int, ...]
    """For each axis, the stored axis that it shows."""
    reversed_axis: int | None = None
    colour_axis: int | None = None
    channel: Channel = "grey"

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.image.shape[axis] for axis in self.stored_axes)

    @property
    def ndim(self) -> int:
        return len(self.stored_axes)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        if self.colour_axis is not None and self.channel == "grey" and self.image.shape[self.colour_axis] >= 3:
            return np.dtype(np.float32)
        return np.dtype((self.image.record and self.image.record.dtype) or self.image.dtype).newbyteorder("=")

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[()], dtype)

    def __getitem__(self, key: Any) -> Array:
        keys = list(key) if isinstance(key, tuple) else [key]
        if not all(each is ... or isinstance(each, int | np.integer | slice) for each in keys):
            return self[()][key]
        gap = keys.index(...) if ... in keys else len(keys)
        keys[gap : gap + 1] = [slice(None)] * (self.ndim - len(keys) + (... in keys))
        if len(keys) != self.ndim:
            raise IndexError(f"too many indices for {self.ndim} axes")
        block = [slice(0, length, 1) for length in self.image.shape]
        finish: list[int | slice] = []
        for axis, (each, stored) in enumerate(zip(keys, self.stored_axes, strict=True)):
            picked = range(self.shape[axis])[:: -1 if axis == self.reversed_axis else 1][each]
            run = picked if isinstance(picked, range) else range(picked, picked + 1)
            if not run:
                return np.broadcast_to(np.zeros((), self.dtype), self.shape)[key].copy()
            block[stored] = slice(min(run[0], run[-1]), max(run[0], run[-1]) + 1, abs(run.step))
            finish.append(slice(None, None, -1 if run.step < 0 else 1) if isinstance(picked, range) else 0)
        return np.asarray(self._read(tuple(block))[tuple(finish)], self.dtype, order="C")

    def _read(self, block: tuple[slice, ...]) -> Array:
        shape = [len(range(part.start, part.stop, part.step)) for part in block]
        if math.prod(shape) * self.image.dtype.itemsize > MAX_READ_BYTES:
            raise QpaiError(
                f"{self.path.name}: {shape_text(n for n in shape if n > 1)} voxels are more than the limit of "
                f"{MAX_READ_BYTES >> 30} GB for reading at once."
            )
        values = np.asarray(self.image.read(block)).reshape(shape)
        if values.dtype.kind == "c":  # MATLAB's headers do not tell
            raise complex_values(f"{self.path.name}: {self.image}")
        if self.colour_axis is not None:
            values = np.expand_dims(self._one_channel(np.moveaxis(values, self.colour_axis, 0)), self.colour_axis)
        values = np.moveaxis(values, self.stored_axes, range(self.ndim))
        return values.reshape(values.shape[: self.ndim])

    def _one_channel(self, colours: Array) -> Array:
        if len(colours) < 3:  # grey with transparency
            return colours[0]
        if self.channel == "grey":
            return np.tensordot(_LUMINANCE, colours[:3], 1)
        return colours[("red", "green", "blue").index(self.channel)]


def chunks(data: Any, index: tuple[int, ...] = ()) -> Iterator[Array]:
    """Every value of an array, lazy or not, in pieces that fit in memory."""
    length, *rest = data.shape[len(index) :]
    step = CHUNK_BYTES // max(1, math.prod(rest) * data.dtype.itemsize)
    for start in range(0, length, step or 1):
        if step or len(rest) <= 1:
            yield np.asarray(data[(*index, slice(start, start + (step or 1)))])
        else:
            yield from chunks(data, (*index, start))
