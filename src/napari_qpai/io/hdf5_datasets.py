"""The datasets of an HDF5 file, whatever program laid it out."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from napari_qpai.core.arrays import Array, FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.io.stored import Block, StoredImage, missing_companion


def open_hdf5(path: Path) -> h5py.File:
    """Even if another program has it open. The plain way comes first: no other opens what this process has open."""
    with suppress(OSError):
        return h5py.File(path)
    try:
        return h5py.File(path, locking=False)
    except OSError as error:
        if "already open for write" not in str(error):
            raise
    with suppress(OSError):
        return h5py.File(path, locking=False, swmr=True)
    raise QpaiError(
        f"{path.name} is being written by another program. Close it there, or run h5clear -s if it crashed."
    )


def datasets_under(group: h5py.Group | None) -> list[h5py.Dataset]:
    found: list[h5py.Dataset] = []
    if isinstance(group, h5py.Group):
        group.visititems(lambda _, node: found.append(node) if isinstance(node, h5py.Dataset) else None)
    return found


def stored_dataset(path: Path, dataset: h5py.Dataset) -> StoredImage:
    dtype = np.dtype(complex) if dataset.dtype.names == ("real", "imag") else dataset.dtype
    return StoredImage(dataset.name.lstrip("/"), dataset.shape or (), dtype, partial(_read, path, dataset.name))


def floats(value: Any) -> FloatArray:
    """The numbers in a dataset or an attribute, without axes of length 1. Empty if it is missing, or is text."""
    array = np.asarray(None if isinstance(value, h5py.Group) else value)
    return np.atleast_1d(array.squeeze()).astype(float) if array.dtype.kind in "biuf" else np.empty(0)


def number(value: Any) -> float | None:
    """The one positive number in a dataset or an attribute."""
    values = floats(value)
    return float(values[0]) if values.size == 1 and 0 < values[0] < np.inf else None


def _read(path: Path, name: str, block: Block) -> Array:
    with open_hdf5(path) as file:
        dataset = file[name]
        for source in dataset.virtual_sources() if dataset.is_virtual else ():
            if source.file_name != "." and not (path.parent / source.file_name).is_file():  # HDF5 would give zeros
                raise missing_companion(path, source.file_name)
        try:
            return dataset[block]
        except OSError as error:
            # A filter that runs out of memory fails as it does on bad data. This raises MemoryError if it did.
            np.empty((2, *(dataset.chunks or ())), dataset.dtype)
            stored = dataset.id.get_create_plist()
            if all(h5py.h5z.filter_avail(stored.get_filter(index)[0]) for index in range(stored.get_nfilters())):
                raise
            raise QpaiError(
                f"{path.name} is compressed with an HDF5 plugin that is not installed. "
                "Save it with gzip, or set HDF5_PLUGIN_PATH."
            ) from error
