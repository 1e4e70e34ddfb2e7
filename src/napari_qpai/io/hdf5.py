"""HDF5: SIMPA's layout, PATATO's, or any other."""

from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np

from napari_qpai.core.errors import QpaiError
from napari_qpai.io import patato, simpa
from napari_qpai.io.bare import signal_first
from napari_qpai.io.hdf5_datasets import datasets_under, stored_dataset
from napari_qpai.io.stored import RAW_TIME_SERIES, StoredImage, reading
from napari_qpai.io.units import to_mm


def images(path: Path) -> list[StoredImage]:
    with h5py.File(path) as file:
        if known := simpa.images(path, file) or patato.images(path, file):
            return known
        if "binary_time_series_data" in file or ("raw_data" in file and "GEOMETRY" in file):  # IPASC; PATATO
            raise QpaiError(f"{path.name} {RAW_TIME_SERIES}.")
        return signal_first([_labelled(stored_dataset(path, each), each) for each in datasets_under(file)])


def has_simpa_truth(path: Path) -> bool:
    with reading(path, "HDF5"), h5py.File(path) as file:
        return simpa.ABSORPTION in file


def _labelled(image: StoredImage, dataset: h5py.Dataset) -> StoredImage:
    """With HDF5's own axis labels, and the voxel size that Fiji and ilastik store."""
    labels = np.atleast_1d(dataset.attrs.get("DIMENSION_LABELS", ())).astype(str)
    letters = {"t": "t", "c": "w", "w": "w", "wavelength": "w", "z": "z", "y": "y", "x": "x"}
    axes = "".join(letters.get(label.lower(), "?") for label in labels) if len(labels) == len(image.shape) else ""
    sizes_um = np.atleast_1d(dataset.attrs.get("element_size_um", ()))[::-1]
    spatial = [axes.find(letter) for letter in "xyz"] if "x" in axes else range(len(image.shape))[::-1]
    spacing_mm = {axis: to_mm(float(str(size)), "um") for axis, size in zip(spatial, sizes_um, strict=False)}
    return replace(image, axes=axes, spacing_mm=spacing_mm)
