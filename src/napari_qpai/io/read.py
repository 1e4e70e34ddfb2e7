"""Opening a scan: the one path that the viewer, the command line and the library share."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.volume import Volume
from napari_qpai.io.arrange import arrange
from napari_qpai.io.channel_data import is_channel_data
from napari_qpai.io.folder import is_slice_folder
from napari_qpai.io.formats import ENDINGS, FOLDER, Format, format_of, is_ithera, stem
from napari_qpai.io.lazy import MAX_IMAGE_BYTES
from napari_qpai.io.options import ReadOptions as ReadOptions
from napari_qpai.io.stored import RAW_TIME_SERIES, StoredImage, complex_values, guarded, reading

LAZY_BYTES = 256 * 2**20
"""Larger images are read slice by slice, where the format allows."""
COMPANION_STEMS = (".truth", ".tissue")


def read_scan(path: str | Path, options: ReadOptions | None = None) -> Volume:
    """Read an image with its spacing and wavelengths, as `[t][w]zyx` or `[t][w]zx`."""
    return read_chosen(Path(path), list_images(path), options or ReadOptions())


def read_chosen(path: Path, images: list[StoredImage], options: ReadOptions) -> Volume:
    """Read the one of `list_images(path)` that the options name, or else the first."""
    image = choose_image(path, images, options.dataset)
    if image.is_property and not options.dataset:
        raise QpaiError(
            f"{path.name} holds no signal, only a simulation's properties, such as {image}. "
            "Choose one with --dataset, or run qpai reconstruct if it holds time series."
        )
    volume = read_image(path, image, options)
    if not options.dataset and not has_obvious_signal(images):
        volume.assumed["dataset"] = f"Of the file's {len(images)} images, {image} is taken as the signal."
    return volume


def list_images(path: str | Path) -> list[StoredImage]:
    """The images in a file, the default first. Each has a `name` and a `shape`, and prints as both."""
    path = Path(path).absolute()
    found = existing_format(path)
    with reading(path, found.kind):
        images: list[StoredImage] = found.module.images(path)
    if not images:
        raise QpaiError(f"{path.name} holds no 2D or 3D array of numbers.")
    return [guarded(path, found.kind, image) for image in images]


def has_obvious_signal(images: list[StoredImage]) -> bool:
    return len(images) == 1 or (images[0].is_signal and not images[1].is_signal)


def choose_image(path: Path, images: list[StoredImage], name: str | None) -> StoredImage:
    """By its full name, or by an ending of it that only one image has."""
    if name is None:
        return images[0]
    wanted = name.strip("/")
    matches = [image for image in images if image.name == wanted]
    matches = matches or [image for image in images if image.name.endswith((f"/{wanted}", f".{wanted}"))]
    if len(matches) != 1:
        offered = ", ".join(map(str, (matches or images)[:12])) + ", …" * (len(matches or images) > 12)
        raise QpaiError(
            f"{path.name} has {'several images' if matches else 'no image'} '{name}'. Choose from: {offered}."
        )
    return matches[0]


def read_image(path: Path, image: StoredImage, options: ReadOptions) -> Volume:
    """Read one of `list_images(path)`."""
    if options.names_raw_axes:
        raise QpaiError(f"{path.name}: {image} {RAW_TIME_SERIES}.")
    if not (options.dataset or options.axes) and is_channel_data(image):
        raise QpaiError(f"{path.name}: {image} {RAW_TIME_SERIES}. If it is an image, choose it with --dataset.")
    if image.dtype.kind == "c":
        raise complex_values(f"{path.name}: {image}")
    if image.dtype.kind not in "biuf":
        raise QpaiError(f"{path.name}: {image} holds {image.dtype}, not plain numbers.")
    if min(image.shape, default=0) < 1:
        raise QpaiError(f"{path.name}: {image} is empty.")
    if image.nbytes > MAX_IMAGE_BYTES:
        raise QpaiError(f"{path.name}: {image} is larger than the limit of {MAX_IMAGE_BYTES >> 30} GB.")
    volume = arrange(path, image, options)
    if image.sliceable and image.nbytes > LAZY_BYTES:
        volume.data[(-1,) * volume.data.ndim]  # fails now if the file is cut short
        return volume
    return replace(volume, data=np.asarray(volume.data))


def is_readable(path: str | Path) -> bool:
    """Whether the name is a scan's: not hidden, nor a scan's `.truth` or `.tissue` companion."""
    path = Path(path)
    if path.name.startswith("."):
        return False
    if is_ithera(path):
        return True
    if path.is_dir():
        return is_slice_folder(path)
    return format_of(path) is not None and not stem(path).lower().endswith(COMPANION_STEMS)


def existing_format(path: Path) -> Format:
    if not path.exists():
        raise QpaiError(f"{path} does not exist.")
    if is_ithera(path):
        raise QpaiError(f"{path.name} {RAW_TIME_SERIES}.")
    if path.is_dir():
        return FOLDER
    found = format_of(path)
    if found is None:
        raise QpaiError(f"{path.name} is not in a format that can be read. The endings are: {' '.join(ENDINGS)}.")
    if not path.stat().st_size:
        raise QpaiError(f"{path.name} is empty.")
    return found
