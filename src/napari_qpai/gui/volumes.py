"""Volumes to napari layers, and back."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.volume import Volume
from napari_qpai.io.arrange import arrange
from napari_qpai.io.options import ReadOptions
from napari_qpai.io.stored import StoredImage
from napari_qpai.io.units import to_mm

LayerData = tuple[Any, dict[str, Any], str]

VOLUME_KEY = "qpai_volume"
OPTIONS_KEY = "qpai_read_options"
AXIS_LABELS = {"t": "frame", "w": "wavelength", "z": "z", "y": "y", "x": "x"}


def layer_data(volume: Volume, **layer_kwargs: Any) -> LayerData:
    """A layer in the volume's axis order, scaled in mm. Masks become labels, as does `layer_type="labels"`."""
    layer_type = layer_kwargs.pop("layer_type", "labels" if volume.data.dtype == bool else "image")
    kwargs = {"name": volume.name, **layer_geometry(volume)}
    if layer_type == "image" and "contrast_limits" not in layer_kwargs:
        kwargs["contrast_limits"] = contrast_limits(volume)
    if layer_type == "image":
        kwargs["rgb"] = False
    metadata = {VOLUME_KEY: volume, **layer_kwargs.pop("metadata", {})}
    return volume.data, {**kwargs, **layer_kwargs, "metadata": metadata}, layer_type


def layer_geometry(volume: Volume) -> dict[str, Any]:
    """Scale, units and axis labels. With any size unknown, the layer is in pixels."""
    leading, count = volume.axes.index("z"), len(volume.spatial_axes)
    known = None not in volume.spacing_mm
    return {
        "scale": (1.0,) * leading + (volume.spacing_mm if known else (1.0,) * count),
        "units": ("pixel",) * leading + ("mm" if known else "pixel",) * count,
        "axis_labels": tuple(AXIS_LABELS[axis] for axis in volume.axes),
    }


def contrast_limits(volume: Volume) -> tuple[float, float]:
    """Finite and apart, even as the float32 that the graphics card takes. Of a lazy array, one plane is read."""
    data = volume.data
    if not isinstance(data, np.ndarray):
        data = data[
            tuple(slice(None) if a in "zx" else (n - 1) // 2 for a, n in zip(volume.axes, data.shape, strict=True))
        ]
    values = np.asarray(data)
    low, high = float(np.fmin.reduce(values, None)), float(np.fmax.reduce(values, None))
    if not np.isfinite([low, high]).all():
        finite = values[np.isfinite(values)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0, 1)
    largest = float(np.finfo(np.float32).max) / (2 if low < 0 < high else 1)  # their difference must fit too
    low, high = (float(np.clip(limit, -largest, largest)) for limit in (low, high))
    if np.float32(high) - np.float32(low) < np.finfo(np.float32).tiny:
        low, high = (min(low, 0), max(high, 0)) if abs(high) > 1e-30 else (0, 1)
    return low, high


def is_as_read(layer: Any) -> bool:
    """Whether the layer was read with options, and has not been given other data since."""
    return OPTIONS_KEY in layer.metadata and layer.metadata[VOLUME_KEY].data is _full_data(layer)


def read_options(layer: Any) -> ReadOptions:
    """The options that give this layer's volume from its file."""
    return layer.metadata[OPTIONS_KEY] if is_as_read(layer) else ReadOptions()


def source_path(layer: Any) -> Path | None:
    """The file that the layer was read from, by this plugin or another. For a result, its scan's."""
    if (volume := layer.metadata.get(VOLUME_KEY)) is not None:
        return volume.source
    return Path(layer.source.path) if layer.source.path else None


def volume_from_layer(layer: Any) -> Volume:
    """The layer's present data, with all that is known about it."""
    data = _full_data(layer)
    volume: Volume | None = layer.metadata.get(VOLUME_KEY)
    if volume is None or volume.data.ndim != data.ndim:
        volume = arrange(Path(layer.name), stored_image(layer), ReadOptions())
        as_it_is = volume.data.shape == data.shape and volume.data.stored_axes == tuple(range(data.ndim))
        return replace(volume, data=data if as_it_is else np.asarray(volume.data), source=source_path(layer))
    spacing_mm = _spacing_mm(layer)[-len(volume.spatial_axes) :]
    if "w" in volume.axes and data.shape[volume.axes.index("w")] != len(volume.wavelengths_nm or ()):
        volume = replace(volume, wavelengths_nm=None)
    return replace(volume, data=data, spacing_mm=volume.spacing_mm if None in spacing_mm else spacing_mm)


def stored_image(layer: Any) -> StoredImage:
    """A layer that came from elsewhere, as if it were a file."""
    data = _full_data(layer)
    if not hasattr(data, "dtype"):
        raise QpaiError(f"{layer.name} is not an image.")
    by_label = {label: letter for letter, label in AXIS_LABELS.items()}
    axes = "".join(by_label.get(str(label).lower(), "?") for label in layer.axis_labels)
    return StoredImage(
        layer.name,
        tuple(data.shape),
        np.dtype(data.dtype),
        lambda block: np.asarray(data[block]),
        axes=axes + "c" * getattr(layer, "rgb", False),
        spacing_mm=dict(enumerate(_spacing_mm(layer))),
        unitless_spacing=dict(enumerate(map(float, layer.scale))) if any(size != 1 for size in layer.scale) else {},
    )


def _full_data(layer: Any) -> Any:
    return layer.data[0] if getattr(layer, "multiscale", False) else layer.data


def _spacing_mm(layer: Any) -> tuple[float | None, ...]:
    return tuple(to_mm(abs(float(size)), str(unit)) for size, unit in zip(layer.scale, layer.units, strict=True))
