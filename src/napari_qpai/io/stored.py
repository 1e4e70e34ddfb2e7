"""An image as a file holds it: what every format's module returns."""

import errno
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_qpai.core.aperture import Aperture
from napari_qpai.core.arrays import Array
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.volume import Vector
from napari_qpai.io.record import Record

Block = tuple[slice, ...]
"""One slice for each axis, with explicit bounds and a positive step."""

RAW_TIME_SERIES = "holds raw time series, not an image. Run qpai reconstruct, or give a device with detectors"
_NO_MEMORY = re.compile(
    r"memory allocation failed|(unable to|can't|cannot) allocate|out of memory|not enough memory", re.I
)


@dataclass(frozen=True, eq=False)
class StoredImage:
    """A description that costs no pixels to make, and the way to read them."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[Block], Array]
    sliceable: bool = True
    """False if reading any block costs as much as reading all."""
    axes: str = ""
    """One of t, w, z, y, x, c (colour) or ? (not stated) for each axis. Empty for a bare array."""
    spacing_mm: dict[int, float | None] = field(default_factory=dict)
    """By the number of the axis, as are `unitless_spacing` and `directions`."""
    unitless_spacing: dict[int, float] = field(default_factory=dict)
    directions: dict[int, Vector] = field(default_factory=dict)
    origin_mm: Vector = (0, 0, 0)
    space: str = ""
    wavelengths_nm: tuple[float, ...] | None = None
    upwards: bool | None = None
    """Whether the deepest voxel comes first, if the format says where depth is."""
    unit: str = ""
    note: str = ""
    aperture: Aperture | None = None
    """Relative to the image as it is read with no options."""
    record: Record | None = None
    is_signal: bool = False
    """Whether the format, or the name, marks this image as the photoacoustic signal."""
    seems_raw: bool = False
    """Whether the name is one that raw time series go by."""
    may_be_raw: bool = False
    """Whether nothing but its values can tell it from channel data."""
    is_property: bool = False
    """Whether the format marks it as a simulation's input, such as absorption, and so as no scan."""
    without_geometry: "StoredImage | None" = None
    """The image for `ReadOptions.ignore_geometry`, if the file has a geometry to ignore."""

    @property
    def long_axes(self) -> list[int]:
        """Users see, and name, only the axes that are longer than 1."""
        return [axis for axis, length in enumerate(self.shape) if length != 1]

    @property
    def lengths(self) -> list[int]:
        return [self.shape[axis] for axis in self.long_axes]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def whole(self) -> Block:
        return tuple(slice(0, length, 1) for length in self.shape)

    def __str__(self) -> str:
        return f"{self.name} ({shape_text(self.lengths)})"


def shape_text(shape: Iterable[int]) -> str:
    return " × ".join(map(str, shape))


def mapped(path: Path, dtype: np.dtype[Any], shape: tuple[int, ...], offset: int) -> Callable[[Block], Array]:
    """Read blocks of uncompressed voxels, keeping no file open in between."""
    needed, size = offset + math.prod(shape) * dtype.itemsize, path.stat().st_size

    def read(block: Block) -> Array:
        if offset < 0 or size < needed:
            raise truncated(path)
        first, *rest = block  # only its span is mapped, so that a file may be larger than the address space
        start = offset + first.start * math.prod(shape[1:]) * dtype.itemsize
        span = np.memmap(path, dtype, "r", start, (first.stop - first.start, *shape[1:]))
        return np.array(span[:: first.step, *rest])

    return read


def reversed_axes(image: StoredImage) -> StoredImage:
    """A bare array that was stored with its first axis fastest."""
    return replace(image, shape=image.shape[::-1], read=lambda block: image.read(block[::-1]).T)


def stacked(images: list[StoredImage]) -> StoredImage:
    """Images of one shape, along a new first axis."""
    return replace(
        images[0],
        shape=(len(images), *images[0].shape),
        dtype=np.result_type(*{image.dtype for image in images}),
        axes="?" + images[0].axes,
        read=lambda block: np.stack([image.read(block[1:]) for image in images[block[0]]]),
    )


def guarded(path: Path, kind: str, image: StoredImage) -> StoredImage:
    """Voxels may be read long after the header. By then the file may have changed, or gone."""
    listed_at = path.stat().st_mtime_ns

    def read(block: Block) -> Array:
        with reading(path, kind):
            if path.stat().st_mtime_ns != listed_at and path.is_file():
                raise QpaiError(f"{path.name} has changed since it was opened. Open it again.")
            return image.read(block)

    plain = image.without_geometry
    return replace(image, read=read, without_geometry=plain and guarded(path, kind, plain))


def complex_values(name: str) -> QpaiError:
    return QpaiError(f"{name} holds complex values. Save their magnitude or their real part.")


def missing_companion(path: Path, companion: str) -> QpaiError:
    return QpaiError(f"{path.name} needs its companion file {companion}, which is missing.")


def truncated(path: Path) -> QpaiError:
    return QpaiError(f"{path.name} is truncated: it holds less data than its header describes. Copy it again.")


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a format's library raises into one line, which blames the file only if nothing else failed."""
    try:
        yield
    except (QpaiError, MemoryError):
        raise
    except (PermissionError, FileNotFoundError) as error:
        raise QpaiError(f"Cannot read {path}: {error.strerror or error}.") from error
    except Exception as error:
        cause = " ".join(str(error).split())[:160].rstrip(".") or type(error).__name__
        code = error.errno if isinstance(error, OSError) else None
        if code == errno.ENOMEM or _NO_MEMORY.search(cause):
            raise MemoryError(f"{path.name} does not fit in memory.") from error
        if code and code not in (errno.EINVAL, errno.EOVERFLOW):  # those come of a header's impossible offset
            raise QpaiError(f"Cannot read {path}: {os.strerror(code)}.") from error
        if isinstance(error, NotImplementedError | ImportError):
            raise QpaiError(f"{path.name} uses a feature that cannot be read ({cause}).") from error
        raise QpaiError(f"{path.name} is truncated, damaged or not {kind} ({cause}).") from error
