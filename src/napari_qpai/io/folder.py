"""A folder of 2D slices, named by number or by position, or of one image for each wavelength."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_qpai.core.arrays import Array
from napari_qpai.core.errors import QpaiError
from napari_qpai.io.formats import PICTURE, TIFF, format_of, stem
from napari_qpai.io.slice_names import by_counters, in_order, pattern
from napari_qpai.io.stored import Block, StoredImage, reading, shape_text
from napari_qpai.io.units import wavelengths_in


def is_slice_folder(folder: Path) -> bool:
    files = _files(folder)
    return len(files) > 1 and len({pattern(file) for file in files}) == 1


def images(folder: Path) -> list[StoredImage]:
    files = _files(folder)
    if not files:
        raise QpaiError(f"{folder.name} holds no TIFF, PNG or JPEG slices.")
    if odd := next((file for file in files if pattern(file) != pattern(files[0])), None):
        raise QpaiError(f"{folder.name} is not one series of numbered slices: it has {files[0].name} and {odd.name}.")
    found = _images_in(files[0])
    if len(files) == 1 or (format_of(files[0]) is TIFF and TIFF.module.spans_files(files[0])):
        return found[:1]
    if format_of(files[0]) is PICTURE and len(found) > 1:  # a palette's labels and its colours
        return [_stack(folder, files, first, first.name) for first in found]
    return [_stack(folder, files, found[0], None)]


def _stack(folder: Path, files: list[Path], first: StoredImage, name: str | None) -> StoredImage:
    wavelengths_nm, step_mm = wavelengths_in(map(stem, files)), None
    by_wavelength = wavelengths_nm is not None and len(set(wavelengths_nm)) == len(files)
    letter = "w" if by_wavelength else "z"
    if any(first.axes[axis] in ("w" if by_wavelength else "z?") for axis in first.long_axes):
        raise QpaiError(
            f"{folder.name} holds stacks, such as {files[0].name}, not slices. Open one, or use qpai batch."
        )
    if not by_wavelength:
        files, step_mm = in_order(files)

    def read(block: Block) -> Array:
        return np.stack([_read_slice(file, first, name, block[1:]) for file in files[block[0]]])

    # A slice's own thickness says nothing about the step between files.
    return replace(
        first,
        name=name or folder.absolute().name,
        shape=(len(files), *first.shape),
        read=read,
        sliceable=True,
        axes=letter + first.axes.replace(letter, "?"),
        spacing_mm={0: step_mm} | {axis + 1: size for axis, size in first.spacing_mm.items()},
        unitless_spacing={},
        wavelengths_nm=wavelengths_nm if by_wavelength else first.wavelengths_nm,
        record=None,
    )


def _files(folder: Path) -> list[Path]:
    visible = (file for file in folder.iterdir() if not file.name.startswith("."))
    return by_counters([file for file in visible if format_of(file) in (TIFF, PICTURE)])


def _images_in(file: Path) -> list[StoredImage]:
    found = format_of(file) or TIFF
    with reading(file, found.kind):
        return found.module.images(file)


def _read_slice(file: Path, first: StoredImage, name: str | None, block: Block) -> Array:
    found = _images_in(file)
    image = next((image for image in found if image.name == name), found[0])
    if (image.shape, image.dtype) != (first.shape, first.dtype):
        own, wanted = (f"{shape_text(each.lengths)} {each.dtype}" for each in (image, first))
        raise QpaiError(f"{file.name} is {own}, but the first slice in {file.parent.name} is {wanted}.")
    with reading(file, "an image"):
        return image.read(block)
