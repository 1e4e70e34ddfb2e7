"""A folder of numbered 2D slices, or of one image for each wavelength."""

import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from napari_qpai.core.arrays import Array
from napari_qpai.core.errors import QpaiError
from napari_qpai.io.formats import PICTURE, TIFF, format_of, stem
from napari_qpai.io.stored import Block, StoredImage, reading, shape_text
from napari_qpai.io.units import wavelengths_in

_NUMBER = re.compile(r"\d+")


def is_slice_folder(folder: Path) -> bool:
    files = _files(folder)
    return len(files) > 1 and len({_pattern(file) for file in files}) == 1


def images(folder: Path) -> list[StoredImage]:
    files = _files(folder)
    if not files:
        raise QpaiError(f"{folder.name} holds no TIFF, PNG or JPEG slices.")
    if odd := next((file for file in files if _pattern(file) != _pattern(files[0])), None):
        raise QpaiError(f"{folder.name} is not one series of numbered slices: it has {files[0].name} and {odd.name}.")
    first = _only_image(files[0])
    if len(files) == 1 or (format_of(files[0]) is TIFF and TIFF.module.spans_files(files[0])):
        return [first]

    wavelengths_nm = wavelengths_in(map(stem, files))
    by_wavelength = wavelengths_nm is not None and len(set(wavelengths_nm)) == len(files)
    letter = "w" if by_wavelength else "z"
    if any(first.axes[axis] in ("w" if by_wavelength else "z?") for axis in first.long_axes):
        raise QpaiError(
            f"{folder.name} holds stacks, such as {files[0].name}, not slices. Open one, or use qpai batch."
        )
    if not by_wavelength:
        _check_numbering(folder, files)

    def read(block: Block) -> Array:
        return np.stack([_read_slice(file, first, block[1:]) for file in files[block[0]]])

    # A slice's own thickness says nothing about the step between files.
    axes = first.axes.replace(letter, "?")
    return [
        replace(
            first,
            name=folder.absolute().name,
            shape=(len(files), *first.shape),
            read=read,
            sliceable=True,
            axes=letter + axes,
            spacing_mm={axis + 1: size for axis, size in first.spacing_mm.items()},
            unitless_spacing={},
            wavelengths_nm=wavelengths_nm if by_wavelength else first.wavelengths_nm,
            record=None,
        )
    ]


def _files(folder: Path) -> list[Path]:
    files = [file for file in folder.iterdir() if format_of(file) in (TIFF, PICTURE) and not file.name.startswith(".")]
    return sorted(files, key=lambda file: (_numbers(file), file.name))


def _numbers(file: Path) -> list[int]:
    return [int(number) for number in _NUMBER.findall(stem(file))]


def _pattern(file: Path) -> str:
    return _NUMBER.sub("#", stem(file).lower())


def _check_numbering(folder: Path, files: list[Path]) -> None:
    """A lost slice, or two series in one folder, would shift everything after it."""
    varying = [column for column in zip(*map(_numbers, files), strict=True) if len(set(column)) > 1]
    counters = [column for column in varying if len(set(column)) == len(files)]
    if not counters:
        raise QpaiError(f"{folder.name} holds more than one series of slices. Give each its own folder.")
    steps = [after - before for before, after in pairwise(counters[0])]
    for step, (before, after) in zip(steps, pairwise(files), strict=True):
        if step != min(steps):
            raise QpaiError(f"{folder.name} lacks a slice between {before.name} and {after.name}.")


def _only_image(file: Path) -> StoredImage:
    found = format_of(file) or TIFF
    with reading(file, found.kind):
        return found.module.images(file)[0]


def _read_slice(file: Path, first: StoredImage, block: Block) -> Array:
    image = _only_image(file)
    if (image.shape, image.dtype) != (first.shape, first.dtype):
        found, wanted = (f"{shape_text(each.lengths)} {each.dtype}" for each in (image, first))
        raise QpaiError(f"{file.name} is {found}, but the first slice in {file.parent.name} is {wanted}.")
    with reading(file, "an image"):
        return image.read(block)
