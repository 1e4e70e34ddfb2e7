"""PATATO's reconstructions and maps: arrays of (frame, wavelength, z, y, x)."""

from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np

from napari_qpai.core.aperture import Aperture
from napari_qpai.core.arrays import Array, FloatArray
from napari_qpai.core.slices import group_slices, grouping_note
from napari_qpai.io.hdf5_datasets import datasets_under, floats, stored_dataset
from napari_qpai.io.raw.orientation import Grid, Orientation, facing_away, flat_axes
from napari_qpai.io.stored import Block, StoredImage
from napari_qpai.io.units import to_mm

_GROUPS = ("recons", "so2", "thb", "unmixed")


def images(path: Path, file: h5py.File) -> list[StoredImage]:
    """The first reconstruction comes first."""
    return [_placed(_as_drawn(path, each), each) for each in image_datasets(file)]


def image_datasets(file: h5py.File) -> list[h5py.Dataset]:
    datasets = [each for group in _GROUPS for each in datasets_under(file.get(group))]
    return [each for each in datasets if each.ndim in (4, 5) and each.name.count("/") == 3]


def detectors_mm(file: h5py.File) -> FloatArray | None:
    """As (x, y, z)."""
    positions_m = floats(file.get("GEOMETRY"))
    usable = positions_m.shape[1:] == (3,) and np.isfinite(positions_m).all() and positions_m.any()
    return 1000 * positions_m if usable else None


def slice_positions_mm(file: h5py.File, frame_count: int) -> FloatArray | None:
    stated = floats(file.get("Z-POS"))
    fits = stated.size and len(file["Z-POS"].shape) and len(file["Z-POS"]) == frame_count
    return stated.reshape(frame_count, -1)[:, 0] if fits and np.isfinite(stated).all() else None


def layout(dataset: h5py.Dataset) -> tuple[Grid, list[int], Orientation]:
    """The image's grid, which of the file's x, y and z each of its three stored axes is, and how it is turned."""
    shape, detectors = (1, *dataset.shape[2:])[-3:], detectors_mm(dataset.file)
    spans = [_span_mm(dataset, letter) for letter in "ZYX"]
    stored = [2, 1, 0]
    if is_from_simpa(dataset):  # as (x, y, z) or (x, z, 1), between the pixels' outer edges
        stored = [0, 2, 1] if shape[2] == 1 else [0, 1, 2]
        spans = [span * (count - 1) / count for span, count in zip(spans, shape, strict=True)]
        return _grid(stored, shape, spans), stored, Orientation((2, 1, 0))
    if _is_from_view_msot(dataset, shape):  # its attributes are in the order of the stored axes, whichever those are
        spans.reverse()
        if shape.count(1) == 1 and detectors is not None and len(flat := flat_axes(detectors)) == 1:
            stored.remove(flat[0])
            stored.insert(shape.index(1), flat[0])
    grid = _grid(stored, shape, spans)
    return grid, stored, facing_away(detectors, grid)


def is_from_simpa(dataset: h5py.Dataset) -> bool:
    """Such an image has its field of view in the volume's frame, and its detectors in the device's."""
    return bool(dataset.name.split("/")[2] == "initial_pressure")


def _grid(stored: list[int], shape: tuple[int, ...], spans: list[FloatArray]) -> Grid:
    order = np.argsort(stored)
    return Grid(np.array(shape)[order], np.array(spans)[order])


def _is_from_view_msot(dataset: h5py.Dataset, shape: tuple[int, ...]) -> bool:
    counts = tuple(floats(dataset.attrs.get(f"RECONSTRUCTION_N{letter}")).sum() for letter in "XYZ")
    return dataset.name.split("/")[2].startswith("iThera") or counts == shape != shape[::-1]


def _span_mm(dataset: h5py.Dataset, letter: str) -> FloatArray:
    """The centres of the outer pixels, or NaN. The attribute RECONSTRUCTION_NX is stale on derived maps."""
    field_m = floats(dataset.attrs.get(f"RECONSTRUCTION_FIELD_OF_VIEW_{letter}", dataset.attrs.get("RECON_FOV")))
    if field_m.size == 1:
        return field_m * [-500, 500]
    return 1000 * np.sort(field_m) if field_m.size == 2 else np.full(2, np.nan)


def _as_drawn(path: Path, dataset: h5py.Dataset) -> StoredImage:
    is_signal = dataset.name.startswith("/recons/")
    wavelengths = dataset.attrs.get("wavelengths", dataset.file.get("wavelengths")) if is_signal else None
    spectra = np.ravel(dataset.attrs.get("SPECTRA", ())).astype(str) if dataset.name.startswith("/unmixed/") else ()
    axes = "twzyx" if dataset.ndim == 5 else "twyx"
    return replace(
        stored_dataset(path, dataset),
        axes=axes,
        spacing_mm={
            axis: to_mm(np.ptp(_span_mm(dataset, letter)) / (dataset.shape[axis] - 1), "mm")
            for axis, letter in enumerate(axes[2:].upper(), 2)
            if dataset.shape[axis] > 1
        },
        wavelengths_nm=None if wavelengths is None else tuple(map(float, np.ravel(wavelengths))),
        upwards=True if sum(n > 1 for n in dataset.shape[2:]) == 2 else None,  # PATATO draws row 0 at the bottom
        note=f"In place of wavelengths: {', '.join(spectra)}." if len(spectra) else "",
        is_signal=is_signal,
    )


def _placed(drawn: StoredImage, dataset: h5py.Dataset) -> StoredImage:
    """Turned as the detectors require, with its frames stacked where the probe moved."""
    grid, stored, turn = layout(dataset)
    if 0 in drawn.shape or (grid.counts > 1).sum() < 2:
        return drawn
    spatial = list(enumerate(stored[5 - dataset.ndim :], 2))
    image = replace(
        drawn,
        axes="tw" + "".join("zyx"[turn.axes.index(each)] for _, each in spatial),
        spacing_mm={axis: to_mm(grid.pixels_mm[each], "mm") for axis, each in spatial},
        upwards=None if turn.assumed and grid.normal is None else turn.upwards,
        without_geometry=drawn,
    )
    positions_mm, step_mm = slice_positions_mm(dataset.file, len(dataset)), None
    if positions_mm is not None and grid.normal is not None:
        frames, step_mm = group_slices(positions_mm)
        image = replace(image, note=f"{image.note} {grouping_note(positions_mm)}".strip())
        if step_mm:
            image = _swept(image, frames, step_mm)
    if (detectors := detectors_mm(dataset.file)) is None or is_from_simpa(dataset):
        return image
    aperture = Aperture.of(turn(detectors), turn(grid.centre_mm), swept=step_mm is not None)
    return replace(image, aperture=aperture)


def _swept(image: StoredImage, frames: Array, step_mm: float) -> StoredImage:
    """With (repetition, slice) in place of the frame."""

    def read(block: Block) -> Array:
        picked = frames[block[:2]]
        planes = [image.read((slice(frame, frame + 1, 1), *block[2:]))[0] for frame in picked.flat]
        return np.reshape(planes, (*picked.shape, *planes[0].shape))

    return replace(
        image,
        shape=(*frames.shape, *image.shape[1:]),
        read=read,
        axes="ty" + image.axes[1:].replace("y", "?"),
        spacing_mm={1: step_mm} | {axis + 1: size for axis, size in image.spacing_mm.items()},
    )
