"""The datasets of an HDF5 file, whatever program laid it out."""

from functools import partial
from pathlib import Path

import h5py
import numpy as np

from napari_qpai.core.arrays import Array
from napari_qpai.io.stored import Block, StoredImage, missing_companion


def datasets_under(group: h5py.Group | None) -> list[h5py.Dataset]:
    found: list[h5py.Dataset] = []
    if isinstance(group, h5py.Group):
        group.visititems(lambda _, node: found.append(node) if isinstance(node, h5py.Dataset) else None)
    return found


def stored_dataset(path: Path, dataset: h5py.Dataset) -> StoredImage:
    dtype = np.dtype(complex) if dataset.dtype.names == ("real", "imag") else dataset.dtype
    return StoredImage(dataset.name.lstrip("/"), dataset.shape or (), dtype, partial(_read, path, dataset.name))


def _read(path: Path, name: str, block: Block) -> Array:
    with h5py.File(path) as file:
        dataset = file[name]
        for source in dataset.virtual_sources() if dataset.is_virtual else ():
            if source.file_name != "." and not (path.parent / source.file_name).is_file():  # HDF5 would give zeros
                raise missing_companion(path, source.file_name)
        return dataset[block]
