"""MATLAB files. Version 7.3 is HDF5 with every array's axes reversed; both versions give MATLAB's own order."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pymatreader
from scipy.io.matlab import matfile_version, whosmat

from napari_qpai.core.arrays import Array
from napari_qpai.io.bare import signal_first
from napari_qpai.io.hdf5_datasets import open_hdf5, stored_dataset
from napari_qpai.io.stored import Block, StoredImage, reversed_axes, truncated

_DTYPES = {"double": "float64", "single": "float32", "logical": "bool"}
_DTYPES |= {f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
_MAX_NESTING = 16
_FILE_HEADER_BYTES = 128
_VARIABLE_HEADER_BYTES = 4096  # ample, compressed or not


def images(path: Path) -> list[StoredImage]:
    return signal_first(arrays(path))


def arrays(path: Path) -> list[StoredImage]:
    if h5py.is_hdf5(path):
        with open_hdf5(path) as file:
            found = [each for name in file if name[0] != "#" for each in _hdf5_arrays(path, name, file[name])]
    else:
        found = list(_v5_arrays(path))
    return sorted(found, key=lambda image: image.name)


def _v5_arrays(path: Path) -> Iterator[StoredImage]:
    for name, shape, matlab_class in _v5_variables(path):
        if matlab_class in _DTYPES:
            read = partial(_read_variable, path, name, shape)
            yield StoredImage(name, tuple(map(int, shape)), np.dtype(_DTYPES[matlab_class]), read, sliceable=False)
        elif matlab_class in ("struct", "cell"):  # their headers do not say what they hold
            yield from _nested_arrays(name, pymatreader.read_mat(path, [name])[name])


def _v5_variables(path: Path) -> Iterator[tuple[str, tuple[int, ...], str]]:
    """One at a time, because SciPy cannot list a file that holds an object, such as a datetime or a string."""
    with path.open("rb") as file:
        if matfile_version(file)[0] == 0:  # version 4 has no objects
            yield from whosmat(file)
            return
        header = file.read(_FILE_HEADER_BYTES)
        while tag := file.read(8):
            size = int.from_bytes(tag[4:], "little" if header.endswith(b"IM") else "big")
            end = file.tell() + size
            if len(tag) < 8 or end > path.stat().st_size:
                raise truncated(path)
            start = file.read(min(size, _VARIABLE_HEADER_BYTES))
            with suppress(TypeError):  # an object has no shape
                yield from whosmat(io.BytesIO(header + tag + start))
            file.seek(end)


def _read_variable(path: Path, name: str, shape: tuple[int, ...], block: Block) -> Array:
    return np.reshape(pymatreader.read_mat(path, [name])[name], shape)[block]


def _nested_arrays(name: str, value: Any) -> Iterator[StoredImage]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _nested_arrays(f"{name}.{key}", member)
    elif isinstance(value, list):
        for number, member in enumerate(value, 1):
            yield from _nested_arrays(f"{name}{{{number}}}", member)
    elif isinstance(value, np.ndarray):
        yield StoredImage(name, value.shape, value.dtype, value.__getitem__, sliceable=False)


def _hdf5_arrays(path: Path, name: str, node: Any, depth: int = 0) -> Iterator[StoredImage]:
    matlab_class = np.bytes_(node.attrs.get("MATLAB_class", "double")).decode()
    if depth > _MAX_NESTING or "MATLAB_empty" in node.attrs or "MATLAB_sparse" in node.attrs:
        return
    if isinstance(node, h5py.Group):
        for key in node:
            yield from _hdf5_arrays(path, f"{name}.{key}", node[key], depth + 1)
    elif h5py.check_ref_dtype(node.dtype):
        for number, reference in enumerate(node[()].flat, 1):
            member = name if node.size == 1 else f"{name}{{{number}}}"
            yield from _hdf5_arrays(path, member, node.file[reference], depth + 1)
    elif matlab_class in _DTYPES:
        image = reversed_axes(stored_dataset(path, node))
        yield replace(image, name=name, dtype=np.dtype(bool) if matlab_class == "logical" else image.dtype)
