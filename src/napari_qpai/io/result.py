"""A volume turned back to lie as its source did: what every format's writer receives."""

import re
import unicodedata
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from napari_qpai.core.arrays import Array, FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.volume import Placement, Volume
from napari_qpai.io.record import FORMAT_VERSION, Record, Slab
from napari_qpai.io.stored import StoredImage
from napari_qpai.io.world import affine_of


@dataclass(frozen=True, eq=False)
class Result:
    data: Array
    """Frames and wavelengths if any, then (z,) y, x."""
    record: Record
    steps: tuple[float, ...]
    """The voxel size for a header that needs a number on every axis. In mm only if `calibrated`."""

    @property
    def leading_axes(self) -> str:
        return self.record.axes[: -len(self.steps)]

    @property
    def calibrated(self) -> bool:
        return None not in self.record.spacing_mm

    @property
    def description(self) -> str:
        """For people who open the file in another program."""
        title = self.record.name + (f" in {self.record.unit}" if self.record.unit else "")
        return f"{title}; {self.record.note}" if self.record.note else title

    @property
    def ascii_description(self) -> str:
        """With the wavelengths, for the formats that have no field for them."""
        listed = " ".join(f"{nm:g}" for nm in self.record.wavelengths_nm or ())
        text = unicodedata.normalize("NFKD", self.description + (listed and f"; {listed} nm"))
        return re.sub(r"[^!-~]+", " ", text.encode("ascii", "ignore").decode()).strip()

    def in_3d(self) -> tuple[Array, FloatArray]:
        """The data with three spatial axes, as its source had them, and the affine from (x, y, z) to the world."""
        placement = self.record.whole_placement()
        affine = affine_of(placement, self.steps)
        if len(self.steps) == 3:
            return self.data, affine
        thin, columns = placement.thin_axis if isinstance(placement, Slab) else 0, [0, 1, 3]
        columns.insert(2 - thin, 2)
        return np.expand_dims(self.data, thin - 3), affine[:, columns]


def to_stored_order(array: Array, like: Volume) -> Array:
    """Turn an array on the grid of `like` back to lie as that volume's file has it."""
    leading = array.ndim - len(like.spatial_axes)
    upright = np.flip(array, leading) if like.placement.upwards else array
    return upright.transpose(*range(leading), *(leading + axis for axis in _stored_axes(like)))


def _stored_axes(volume: Volume) -> list[int]:
    order, count = volume.placement.order, len(volume.spatial_axes)
    return [order.index(axis) if len(order) == count else axis for axis in range(count)]


def to_result(volume: Volume) -> Result:
    data, back = to_stored_order(np.asarray(volume.data), volume), _stored_axes(volume)
    portable, placement = _portable_dtype(volume.name, data), volume.placement
    record = Record.model_validate(
        {
            "format_version": FORMAT_VERSION,
            "name": volume.name,
            "axes": volume.axes,
            "dtype": None if portable.name == data.dtype.name else data.dtype.name,
            "unit": volume.unit,
            "note": volume.note,
            "wavelengths_nm": volume.wavelengths_nm,
            "spacing_mm": [volume.spacing_mm[axis] for axis in back],
            "placement": {field.name: getattr(placement, field.name) for field in fields(Placement)},
            "slab": (placement.thin_axis, placement.thin_step) if isinstance(placement, Slab) else None,
            "depth_stated": "depth_axis" not in volume.assumed,
            "aperture": volume.aperture,
            "reconstruction": volume.reconstruction,
        }
    )
    unitless = volume.unitless_spacing or (1.0,) * len(back)
    steps = tuple(float(volume.spacing_mm[axis] or unitless[axis]) for axis in back)
    return Result(np.ascontiguousarray(data, portable), record, steps)


def as_stored_image(volume: Volume) -> StoredImage:
    """The volume as reading its own file would find it, so that reading options apply to one in memory too."""
    result = to_result(volume)
    leading = len(result.leading_axes)
    return StoredImage(
        volume.name,
        result.data.shape,
        result.data.dtype,
        result.data.__getitem__,
        axes=result.leading_axes + "zyx"[-len(result.steps) :],
        spacing_mm=dict(enumerate(result.record.spacing_mm, leading)),
        unitless_spacing=dict(enumerate(result.steps, leading)) if volume.unitless_spacing else {},
        record=result.record,
    )


def _portable_dtype(name: str, data: Array) -> np.dtype[Any]:
    """A type that OME-TIFF, NRRD, NIfTI and their viewers all know, and that loses nothing."""
    if data.dtype.kind not in "biuf" or data.dtype.itemsize > 8 or not data.size:
        raise QpaiError(f"{name} cannot be written: it must hold real numbers, and at least one.")
    if data.dtype.name in ("int64", "uint64"):
        largest = max(-int(data.min()), int(data.max()))
        if largest > 2**53:
            raise QpaiError(f"{name} cannot be written: it holds integers beyond 2^53.")
        return np.dtype("int32" if largest < 2**31 else "float64")
    return np.dtype({"bool": "uint8", "float16": "float32"}.get(data.dtype.name, data.dtype.name))
