"""TIFF: ImageJ, OME, BigTIFF and plain."""

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from napari_qpai.core.arrays import Array
from napari_qpai.core.errors import QpaiError
from napari_qpai.io import ome
from napari_qpai.io.formats import stem
from napari_qpai.io.imagej_calibration import calibrated
from napari_qpai.io.ome import write
from napari_qpai.io.stored import Block, StoredImage, mapped, stacked, truncated
from napari_qpai.io.units import to_mm, wavelengths_in

__all__ = ["images", "spans_files", "write"]

_LETTERS = {"T": "t", "C": "w", "E": "w", "Z": "z", "Y": "y", "X": "x", "S": "c"}


def images(path: Path) -> list[StoredImage]:
    with _opened(path) as tiff:
        document = ome.parse(tiff.ome_metadata)
        if document is not None:
            ome.check_companions(path, document)
        found = [_image(path, tiff, number) for number in range(len(tiff.series))]
        if not found:
            raise truncated(path)
        is_ome = tiff.series[0].kind == "ome"
        if is_ome and document is not None:
            found = ome.describe(found, document)
        elif tiff.imagej_metadata:
            found[0] = _with_imagej_metadata(path, tiff, found[0])
        keyframes = [series.keyframe for series in tiff.series]
    names = [image.name for image in found]
    found = [
        image if image.name and names.count(image.name) == 1 else replace(image, name=f"series{number}")
        for number, image in enumerate(found)
    ]
    found = _scan_first(found, keyframes, is_ome)
    return [replace(found[0], name=stem(path))] if len(found) == 1 else found


def _scan_first(found: list[StoredImage], pages: list[Any], is_ome: bool) -> list[StoredImage]:
    """Previews and transparency masks come last. A preview that is not flagged as one is at least smaller."""
    page_sizes = {
        image: page.size for image, page in zip(found, pages, strict=True) if not (page.is_reduced or page.is_mask)
    }
    scans, flagged = list(page_sizes), [image for image in found if image not in page_sizes]
    if scans and not is_ome:
        scans.sort(key=lambda image: -math.prod(image.shape))
        size = math.prod(scans[0].shape)
        largest = [image for image in scans if math.prod(image.shape) == size]
        if (
            len(largest) > 1
            and len({(image.shape, image.dtype) for image in largest}) == 1
            and size == page_sizes[scans[0]]
        ):
            scans[: len(largest)] = [stacked(largest)]  # slices that were written one by one
    return [replace(image, is_signal=len(scans) == 1) for image in scans] + flagged


def spans_files(path: Path) -> bool:
    """Whether this is one file of a multi-file OME set."""
    with _opened(path) as tiff:
        return bool(tiff.series[0].is_multifile)


@contextmanager
def _opened(path: Path) -> Iterator[tifffile.TiffFile]:
    """tifffile only logs that a file is cut short, and carries on with what is left. That must be an error."""
    errors: list[str] = []
    thread, logger = threading.get_ident(), logging.getLogger("tifffile")

    def intercept(record: logging.LogRecord) -> bool:
        if record.thread == thread and record.levelno >= logging.ERROR:
            errors.append(record.getMessage())
        return record.thread != thread

    logger.addFilter(intercept)
    try:
        with tifffile.TiffFile(path) as tiff:
            yield tiff
    finally:
        logger.removeFilter(intercept)
    if any("offset" in error or "corrupted" in error for error in errors):
        raise truncated(path)


def _unsqueezed(tiff: Any, number: int) -> tuple[Any, tuple[int, ...], str]:
    """A series with its shape and axes, those of length 1 included."""
    if callable(tiff.series):
        series = tiff.series(squeeze=False)[number]
        return series, series.shape, series.axes
    series = tiff.series[number]  # the last tifffile for Python 3.11
    return series, series.get_shape(False), series.get_axes(False)


def _image(path: Path, tiff: tifffile.TiffFile, number: int) -> StoredImage:
    series, shape, axes = _unsqueezed(tiff, number)
    letters = "".join(_LETTERS.get(axis, "?") for axis in axes)
    if series.keyframe.photometric not in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR):
        letters = letters.replace("c", "?")
    elif series.kind == "shaped" and (series.dtype != np.uint8 or not axes.endswith("S")):
        # tifffile takes any axis of length 3 or 4 for colour, unless it is told otherwise.
        letters = "?" * len(shape)
    if series.dataoffset is not None and not series.is_multifile:
        read = mapped(path, series.dtype.newbyteorder(tiff.byteorder), shape, series.dataoffset)
    else:
        if series.kind == "ome" and any(page is None for page in series):
            raise QpaiError(f"{path.name} lacks some of its planes: it is truncated, or part of a set of files.")
        read = partial(_read_pages, path, number, shape)
    return StoredImage(series.name, shape, series.dtype, read, axes=letters)


def _read_pages(path: Path, number: int, shape: tuple[int, ...], block: Block) -> Array:
    with _opened(path) as tiff:
        series, _, axes = _unsqueezed(tiff, number)
        split = next(axis for axis in range(len(shape)) if math.prod(shape[axis:]) == series.keyframe.size)
        numbers = np.arange(math.prod(shape[:split])).reshape(shape[:split])[block[:split]]
        height, row_axis = series.keyframe.imagelength, axes.rfind("Y")
        rows = block[row_axis] if row_axis >= split and shape[row_axis] == height else slice(0, height)
        values = np.empty([len(range(part.start, part.stop, part.step)) for part in block], series.dtype)
        for index, page_number in np.ndenumerate(numbers):
            page = series[int(page_number)]
            if page is None:
                raise truncated(path)
            values[index] = _read_rows(path, page, rows).reshape(shape[split:])[block[split:]]
        return values


def _read_rows(path: Path, page: tifffile.TiffPage | tifffile.TiffFrame, rows: slice) -> Array:
    """A page with only the strips or tiles that hold `rows` filled: a (z, x) plane needs one row of each page."""
    key: Any = page.keyframe
    file = page.parent.filehandle
    file.open()  # the other files of a set are closed between reads
    if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > file.size:
        raise truncated(path)
    if rows.stop - rows.start == key.imagelength or key.compression == tifffile.COMPRESSION.JPEG:
        return page.asarray()
    values = np.zeros(key.shaped, key.dtype)
    for number, (offset, count) in enumerate(zip(page.dataoffsets, page.databytecounts, strict=True)):
        _, (sample, z, y, x, _), (depth, height, width, _) = key.decode(None, number)
        if count and y < rows.stop and rows.start < y + height:
            file.seek(offset)
            segment = key.decode(file.read(count), number)[0]
            target = values[sample, z : z + depth, y : y + height, x : x + width]
            target[...] = segment[tuple(map(slice, target.shape))]
    return values


def _with_imagej_metadata(path: Path, tiff: tifffile.TiffFile, image: StoredImage) -> StoredImage:
    metadata = tiff.imagej_metadata or {}
    if metadata.get("images", 1) * tiff.pages.first.size > math.prod(image.shape) * tiff.pages.first.samplesperpixel:
        raise truncated(path)
    sizes = {"z": metadata.get("spacing")}
    for letter in "yx":
        pixels, units = tiff.pages.first.tags.valueof(f"{letter.upper()}Resolution", (0, 0))
        sizes[letter] = units / pixels if pixels else None
    axes = image.axes if "z" in image.axes or "spacing" not in metadata else image.axes.replace("?", "z", 1)
    spacing_mm = {
        axes.index(letter): to_mm(size, str(metadata.get(f"{letter}unit", metadata.get("unit"))))
        for letter, size in sizes.items()
        if letter in axes
    }
    labels = metadata.get("Labels", [])
    labels = [labels] if isinstance(labels, str) else labels
    wavelengths_nm = wavelengths_in(labels[: metadata.get("channels", 1)])
    if (each := wavelengths_in(labels)) and len(set(each)) == len(each) == max(
        image.shape[: axes.index("y")], default=1
    ):
        # A plain stack whose every slice is labelled with another wavelength.
        wavelengths_nm = each
        axes = "".join("?" if letter in "twz" else letter for letter in axes)
    image = replace(image, axes=axes, spacing_mm=spacing_mm, wavelengths_nm=wavelengths_nm)
    return calibrated(image, metadata, inverted=tiff.pages.first.photometric == tifffile.PHOTOMETRIC.MINISWHITE)
