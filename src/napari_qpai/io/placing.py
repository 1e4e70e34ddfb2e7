"""A mask on its scan's grid, by where both files say that their voxels lie."""

import itertools
from dataclasses import replace

import numpy as np

from napari_qpai.core.arrays import Array, FloatArray
from napari_qpai.core.volume import Volume
from napari_qpai.io.read import list_images
from napari_qpai.io.record import Slab
from napari_qpai.io.result import to_stored_order
from napari_qpai.io.stored import StoredImage
from napari_qpai.io.world import affine_of, signs_towards_ras
from napari_qpai.io.write import WRITTEN_ENDINGS, default_format

SAME_PLACE = 0.05  # voxels


def can_be_placed(mask: Volume, like: Volume) -> bool:
    """Whether both files say where they lie. If not, a mask of the scan's shape holds voxel for voxel."""
    own, scans = _header(mask), _header(like)
    if not (_has_geometry(mask, own) and _has_geometry(like, scans)):
        return False
    if stored_shape(mask) != stored_shape(like):
        return True
    first, second = (_in_ras(each, np.ones(len(each.spatial_axes))) for each in (mask, like))
    if any(each and each.record for each in (own, scans)) and np.allclose(first, second, atol=1e-4):
        return False  # this package wrote one of them, perhaps with a corrected voxel size
    if own and own.record and not (own.record.placement.space or own.record.format_version > 1):
        return False  # release 0.1 may have mirrored it
    if own and own.record and not own.record.placement.directions:
        return False  # its header's position is made up, as its source had none
    if not any(mask.placement.origin_mm) and set(_steps(mask)) == {1} != set(_header_steps(like)[0]):
        return False  # what a program writes when it knows no position
    in_two_dimensions = len(mask.spatial_axes) == 2 and not (mask.placement.space or isinstance(mask.placement, Slab))
    return _states_origin(mask) and _states_origin(like) and not (in_two_dimensions and like.placement.space)


def _header(volume: Volume) -> StoredImage | None:
    """Of a NRRD, NIfTI or TIFF file: the last has a position only in this package's record."""
    path = volume.source
    if (
        volume.placement.directions
        and path
        and path.name.lower().endswith((*WRITTEN_ENDINGS, ".nhdr"))
        and path.exists()
    ):
        return list_images(path)[0]
    return None


def _has_geometry(volume: Volume, header: StoredImage | None) -> bool:
    return bool(volume.placement.directions) and (all(volume.spacing_mm) or bool(header and header.directions))


def _states_origin(volume: Volume) -> bool:
    from napari_qpai.io.nrrd import states_origin

    if volume.source and default_format(volume.source) == "nrrd" and volume.source.exists():
        return states_origin(volume.source)
    return True


def scan_to_mask(mask: Volume, like: Volume) -> FloatArray | None:
    """From the scan's stored (x, y, z) indices to the mask's. None if the two files share one grid.

    The user's correction of the scan's voxel size moves no mask: it holds for both.
    """
    stated, mm_per_unit = _header_steps(like)
    if None in mask.spacing_mm:  # ITK programs keep a scan's numbers, and drop their unit
        origin = tuple(mm_per_unit * value for value in mask.placement.origin_mm)
        mask = replace(mask, placement=replace(mask.placement, origin_mm=origin))  # type: ignore[arg-type]
    else:
        mm_per_unit = 1
    own = _in_ras(mask, _steps(mask) * mm_per_unit)
    as_stated, as_corrected = (_in_ras(like, steps) for steps in (stated, _steps(like)))
    if len(mask.spatial_axes) == 2 and not isinstance(
        mask.placement, Slab
    ):  # a plane is as thick as one of the scan's slices
        normal = own[:3, 2] / np.linalg.norm(own[:3, 2])
        own[:3, 2] = normal * (abs(normal @ as_stated[:3, :3]).max() if len(stated) == 3 else stated.min())
    shape = stored_shape(like)
    corners = np.array([(*corner, 1) for corner in itertools.product(*((0, n - 1) for n in shape[::-1]))]).T
    maps = [np.linalg.solve(own, scan) for scan in (as_stated, as_corrected)]
    if stored_shape(mask) == shape and any(abs(each @ corners - corners).max() < SAME_PLACE for each in maps):
        return None
    return maps[0]


def resample(values: Array, to_mask: FloatArray, shape: tuple[int, ...]) -> Array:
    """Each voxel takes the label nearest to its centre, or zero outside the mask. Both arrays are as stored."""
    values = values.reshape(-1, *values.shape[-2:])
    placed, (y, x) = np.zeros(shape, values.dtype), np.indices(shape[1:])
    for z, plane in enumerate(placed):
        at = np.floor([row[0] * x + row[1] * y + row[2] * z + row[3] + 0.5 + 1e-9 for row in to_mask[2::-1]])
        inside = ((at >= 0) & (at < np.reshape(values.shape, (3, 1, 1)))).all(axis=0)
        plane[inside] = values[tuple(at[:, inside].astype(np.intp))]
    return placed


def stored_shape(volume: Volume) -> tuple[int, ...]:
    """As (z, y, x), with one slice for a plane."""
    return (1, *to_stored_order(np.broadcast_to(0, volume.spatial_shape), volume).shape)[-3:]


def _steps(volume: Volume) -> FloatArray:
    """In the file's order."""
    unitless = volume.unitless_spacing or (1.0,) * len(volume.spacing_mm)
    steps = np.array([size or number for size, number in zip(volume.spacing_mm, unitless, strict=True)])
    return steps[np.argsort(volume.placement.order)] if volume.placement.order else steps


def _header_steps(scan: Volume) -> tuple[FloatArray, float]:
    """The steps as the scan's file states them, and the mm in that file's unit."""
    if image := _header(scan):
        axes = [axis for each in scan.placement.directions for axis, own in image.directions.items() if own == each]
        if len(axes) == len(scan.spatial_axes):
            steps = np.array([image.spacing_mm[axis] or image.unitless_spacing[axis] for axis in axes])
            return steps, steps[0] / image.unitless_spacing[axes[0]]
    return _steps(scan), 1


def _in_ras(volume: Volume, steps: FloatArray) -> FloatArray:
    return np.diag([*signs_towards_ras(volume.placement.space), 1]) @ affine_of(volume.placement, tuple(steps))
