"""Opening files in napari, and reading a layer's image again with the user's corrections."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari.layers import Layer

from napari_qpai.core.volume import Volume
from napari_qpai.devices.device import Device
from napari_qpai.gui.raw_layer import RawRequest, raw_layer
from napari_qpai.gui.volumes import (
    OPTIONS_KEY,
    VOLUME_KEY,
    LayerData,
    is_as_read,
    layer_data,
    read_options,
    source_path,
    stored_image,
    volume_from_layer,
)
from napari_qpai.io.arrange import arrange
from napari_qpai.io.folder import is_slice_folder
from napari_qpai.io.formats import format_of, is_ithera, stem
from napari_qpai.io.lazy import LazyArray
from napari_qpai.io.raw.read import is_raw
from napari_qpai.io.read import ReadOptions, choose_image, list_images, read_chosen
from napari_qpai.io.result import as_stored_image
from napari_qpai.io.stored import StoredImage

IMAGES_KEY = "qpai_images"
_LABELS_ONLY = {"spacing_mm": None, "wavelengths_nm": None}
"""The options that move no voxel."""


def get_reader(path: str | list[str]) -> Callable[[Any], list[LayerData]] | None:
    """napari's hook, for drag and drop and File > Open."""
    paths = [path] if isinstance(path, str | Path) else path
    if len(paths) != 1:
        return None
    file = Path(paths[0])
    known = is_ithera(file) or (is_slice_folder(file) if file.is_dir() else format_of(file))
    return (lambda _: [file_layer(file, ReadOptions())]) if known else None


def file_layer(path: Path, options: ReadOptions, device: Device | str | None = None) -> LayerData:
    """A file's image, or a preview of its time series."""
    if is_raw(path, options):
        return raw_layer(RawRequest(path, options, device, preview=True))
    return scan_layer(path, options)


def scan_layer(path: Path, options: ReadOptions | None = None, images: list[StoredImage] | None = None) -> LayerData:
    """The layer for one image of a file. It remembers how it was read, and what else the file holds."""
    options, images = options or ReadOptions(), images or list_images(path)
    volume = read_chosen(path, images, options)
    return layer_data(
        volume, name=_layer_name(path, volume, images), metadata={OPTIONS_KEY: options, IMAGES_KEY: images}
    )


def layer_images(layer: Any) -> list[StoredImage]:
    """The images of the layer's file. A layer that was not read from one stands in for its own."""
    if is_as_read(layer) and IMAGES_KEY not in layer.metadata and (path := source_path(layer)):
        layer.metadata[IMAGES_KEY] = list_images(path)
    if is_as_read(layer) and IMAGES_KEY in layer.metadata:
        return layer.metadata[IMAGES_KEY]
    if isinstance(layer.data, LazyArray):
        return [layer.data.image]
    return [as_stored_image(volume_from_layer(layer)) if VOLUME_KEY in layer.metadata else stored_image(layer)]


def with_depth_axis(layer: Any, axis: str) -> ReadOptions:
    """The layer's options with another depth axis. Sizes that the user gave stay with their axes of the file."""
    before = read_options(layer)
    after = before.model_copy(update={"depth_axis": axis})
    if before.spacing_mm is None or len(before.spacing_mm) == 1:
        return after
    image = choose_image(Path(), layer_images(layer), before.dataset)
    old, new = (arrange(Path(), image, each).data.stored_axes[-len(before.spacing_mm) :] for each in (before, after))
    return after.model_copy(update={"spacing_mm": tuple(before.spacing_mm[old.index(stored)] for stored in new)})


def correct_layer(viewer: Any, layer: Any, options: ReadOptions) -> Any:
    """Apply the options, and return the layer: a new one in its place, if its number of axes changes."""
    images, before, source = layer_images(layer), volume_from_layer(layer), source_path(layer)
    path = source or Path(layer.name)
    volume = arrange(path, choose_image(path, images, options.dataset), options)
    same_options = options.model_copy(update=_LABELS_ONLY) == read_options(layer).model_copy(update=_LABELS_ONLY)
    if same_options and volume.axes == before.axes:
        assumed = {key: sentence for key, sentence in before.assumed.items() if key in (*volume.assumed, "dataset")}
        volume = replace(volume, data=before.data, assumed=assumed)
    else:
        volume = read_chosen(path, images, options)
    volume = replace(volume, source=source)
    kind = "labels" if layer.as_layer_data_tuple()[2] == "labels" and volume.data.dtype.kind in "biu" else "image"
    metadata = {**layer.metadata, VOLUME_KEY: volume, OPTIONS_KEY: options, IMAGES_KEY: images}
    name = _layer_name(path, volume, images) if volume.name != before.name and len(images) > 1 else layer.name
    return update_layer(viewer, layer, layer_data(volume, layer_type=kind, name=name, metadata=metadata))


def update_layer(viewer: Any, layer: Any, made: LayerData) -> Any:
    """Give the layer new contents, and return it: a new one in its place, if its kind or number of axes changes."""
    data, kwargs, kind = made
    if layer.multiscale or not data.ndim == layer.ndim == layer.data.ndim or kind != layer.as_layer_data_tuple()[2]:
        return _replace_layer(viewer, layer, Layer.create(data, kwargs, kind))
    if data is not layer.data:
        layer.data = data
        if kind == "image":
            layer.contrast_limits_range = layer.contrast_limits = kwargs["contrast_limits"]
    for key in ("metadata", "name", "scale", "units", "axis_labels"):
        setattr(layer, key, kwargs[key])
    return layer


def _layer_name(path: Path, volume: Volume, images: list[StoredImage]) -> str:
    return f"{stem(path)}: {volume.name}" if len(images) > 1 else stem(path)


def _replace_layer(viewer: Any, old: Any, new: Any) -> Any:
    index = viewer.layers.index(old)
    viewer.layers.remove(old)
    viewer.layers.insert(index, new)
    return new
