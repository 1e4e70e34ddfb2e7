"""PATATO's reconstructions and maps: arrays of (frame, wavelength, z, y, x)."""

from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np

from napari_qpai.io.hdf5_datasets import datasets_under, stored_dataset
from napari_qpai.io.stored import StoredImage
from napari_qpai.io.units import to_mm

_GROUPS = ("recons", "so2", "thb", "unmixed")


def images(path: Path, file: h5py.File) -> list[StoredImage]:
    """The first reconstruction comes first."""
    datasets = [each for group in _GROUPS for each in datasets_under(file.get(group))]
    return [_image(path, each) for each in datasets if each.ndim in (4, 5) and each.name.count("/") == 3]


def _image(path: Path, dataset: h5py.Dataset) -> StoredImage:
    is_signal = dataset.name.startswith("/recons/")
    wavelengths = dataset.attrs.get("wavelengths", dataset.file.get("wavelengths")) if is_signal else None
    spectra = np.ravel(dataset.attrs.get("SPECTRA", ())).astype(str) if dataset.name.startswith("/unmixed/") else ()
    axes = "twzyx" if dataset.ndim == 5 else "twyx"
    return replace(
        stored_dataset(path, dataset),
        axes=axes,
        spacing_mm={
            axis: _pixel_mm(dataset, letter, dataset.shape[axis]) for axis, letter in enumerate(axes[2:].upper(), 2)
        },
        wavelengths_nm=None if wavelengths is None else tuple(map(float, np.ravel(wavelengths))),
        upwards=True if sum(n > 1 for n in dataset.shape[2:]) == 2 else None,  # PATATO draws row 0 at the bottom
        note=f"In place of wavelengths: {', '.join(spectra)}." if len(spectra) else "",
        is_signal=is_signal,
    )


def _pixel_mm(dataset: h5py.Dataset, letter: str, count: int) -> float | None:
    """The field of view spans the pixels' centres. The attribute RECONSTRUCTION_NX is stale on derived maps."""
    field_m = dataset.attrs.get(f"RECONSTRUCTION_FIELD_OF_VIEW_{letter}", dataset.attrs.get("RECON_FOV"))
    if field_m is None or count == 1 or np.size(field_m) not in (1, 2):
        return None
    span_m = np.ptp(field_m) if np.size(field_m) == 2 else np.ravel(field_m)[0]
    return to_mm(float(span_m) / (count - 1), "m")
