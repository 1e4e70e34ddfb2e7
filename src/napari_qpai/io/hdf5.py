"""HDF5: SIMPA's layout, PATATO's, k-Wave's, or any other."""

import json
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np

from napari_qpai.core.arrays import Array
from napari_qpai.core.errors import QpaiError
from napari_qpai.io import patato, simpa
from napari_qpai.io.bare import signal_first
from napari_qpai.io.hdf5_datasets import datasets_under, floats, open_hdf5, stored_dataset
from napari_qpai.io.raw import kwave
from napari_qpai.io.raw.layouts import raw_layout
from napari_qpai.io.stored import RAW_TIME_SERIES, Block, StoredImage, reading
from napari_qpai.io.units import to_mm

_LETTERS = {"t": "t", "c": "w", "w": "w", "wavelength": "w", "z": "z", "y": "y", "x": "x"}


def images(path: Path) -> list[StoredImage]:
    with open_hdf5(path) as file:
        known, has_raw = known_images(path, file), raw_layout(file)
    if has_raw and not known:
        raise QpaiError(f"{path.name} {RAW_TIME_SERIES}.")
    return known or signal_first(arrays(path))


def known_images(path: Path, file: h5py.File) -> list[StoredImage]:
    return simpa.images(path, file) or patato.images(path, file) or kwave.images(path, file)


def arrays(path: Path) -> list[StoredImage]:
    with open_hdf5(path) as file:
        return [_unpacked(_labelled(stored_dataset(path, each), each), each) for each in datasets_under(file)]


def has_simpa_truth(path: Path) -> bool:
    with reading(path, "HDF5"), open_hdf5(path) as file:
        return simpa.ABSORPTION in file


def _labelled(image: StoredImage, dataset: h5py.Dataset) -> StoredImage:
    """With the names of its axes, and the voxel size that Fiji and ilastik store."""
    labels = _axis_labels(dataset)
    axes = "".join(_LETTERS.get(label.lower(), "?") for label in labels) if len(labels) == len(image.shape) else ""
    sizes_um = np.atleast_1d(dataset.attrs.get("element_size_um", ()))[::-1]
    spatial = [axes.find(letter) for letter in "xyz"] if "x" in axes else range(len(image.shape))[::-1]
    spacing_mm = {axis: to_mm(float(str(size)), "um") for axis, size in zip(spatial, sizes_um, strict=False)}
    return replace(image, axes=axes, spacing_mm=spacing_mm)


def _axis_labels(dataset: h5py.Dataset) -> list[str]:
    """ilastik's tags, HDF5's own labels, or the names of netCDF's dimensions."""
    if "axistags" in dataset.attrs:
        return [axis["key"] for axis in json.loads(np.ravel(dataset.attrs["axistags"])[0])["axes"]]
    if "DIMENSION_LIST" in dataset.attrs and "DIMENSION_LABELS" not in dataset.attrs:
        names = [axis[0].name.rsplit("/", 1)[1] if len(axis) else "" for axis in dataset.dims]
        return ["t" if name == "time" else name for name in names] if {"x"} < set(names) else []
    return list(np.atleast_1d(dataset.attrs.get("DIMENSION_LABELS", ())).astype(str))


def _unpacked(image: StoredImage, dataset: h5py.Dataset) -> StoredImage:
    """By netCDF's conventions: stored × scale_factor + add_offset, and NaN for a fill value."""
    scale, offset = floats(dataset.attrs.get("scale_factor", 1)), floats(dataset.attrs.get("add_offset", 0))
    fills = np.concatenate([floats(dataset.attrs.get(name)) for name in ("_FillValue", "missing_value")])
    fills = fills[~np.isnan(fills)]
    if image.dtype.kind not in "iuf" or not (np.any(scale != 1) or np.any(offset) or fills.size):
        return image
    dtype = np.result_type(image.dtype, np.float32)

    def read(block: Block) -> Array:
        if scale.size != 1 or offset.size != 1:
            raise QpaiError(f"{image} must have one number as its scale_factor, and one as its add_offset.")
        stored = image.read(block)
        missing = np.isin(stored, fills.astype(stored.dtype) if stored.dtype.kind == "f" else fills)
        return np.where(missing, np.nan, stored * scale[0] + offset[0]).astype(dtype)

    return replace(image, dtype=dtype, read=read)
