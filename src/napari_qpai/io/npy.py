"""NumPy's .npy and .npz. Nothing is ever unpickled."""

import zipfile
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from napari_qpai.core.arrays import Array
from napari_qpai.core.errors import QpaiError
from napari_qpai.io.bare import named_by_file, signal_first
from napari_qpai.io.formats import stem
from napari_qpai.io.stored import Block, StoredImage, mapped, reversed_axes


def images(path: Path) -> list[StoredImage]:
    return signal_first(arrays(path)) if path.suffix.lower() == ".npz" else list(map(named_by_file, arrays(path)))


def arrays(path: Path) -> list[StoredImage]:
    if path.suffix.lower() == ".npz":
        return archive_members(path)
    with path.open("rb") as file:
        shape, fortran, dtype = _header(file)
        offset = file.tell()
    if dtype.hasobject:
        raise QpaiError(f"{path.name} holds pickled Python objects, which are never loaded. Save a plain array.")
    shape = shape[::-1] if fortran else shape
    image = StoredImage(stem(path), shape, dtype, mapped(path, dtype, shape, offset))
    return [reversed_axes(image) if fortran else image]


def archive_members(path: Path) -> list[StoredImage]:
    found = []
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as file:
                    shape, _, dtype = _header(file)
                read = partial(_read_member, path, member)
                found.append(StoredImage(member.removesuffix(".npy"), shape, dtype, read, sliceable=False))
    return found


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    return (npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0)(file)


def _read_member(path: Path, member: str, block: Block) -> Array:
    with np.load(path, allow_pickle=False) as archive:
        return archive[member][block]
