"""Where the voxels of a NRRD or NIfTI file lie in space."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_qpai.core.arrays import Array, FloatArray
from napari_qpai.core.volume import Placement, Vector
from napari_qpai.io.record import Slab
from napari_qpai.io.stored import StoredImage
from napari_qpai.io.units import is_length, to_mm

RAS = "right-anterior-superior"
_TOWARDS_RAS = {
    **dict.fromkeys((RAS, "ras"), (1, 1, 1)),
    **dict.fromkeys(("left-anterior-superior", "las"), (-1, 1, 1)),
}


def placement_of(image: StoredImage, spatial: list[int]) -> Placement:
    """In the world, for these axes of the image."""
    if not all(axis in image.directions for axis in spatial):
        return image.record.whole_placement() if image.record else Placement()
    world: dict[str, Any] = {"space": image.space, "origin_mm": image.origin_mm}
    world["directions"] = tuple(image.directions[axis] for axis in spatial)
    if len(spatial) == 3 or len(image.directions) != 3:
        return Placement(**world)
    (thin,) = image.directions.keys() - spatial
    step = np.multiply(image.directions[thin], image.spacing_mm[thin] or image.unitless_spacing[thin])
    return Slab(**world, thin_axis=sorted(image.directions).index(thin), thin_step=_vector(step))


def affine_of(placement: Placement, steps: tuple[float, ...]) -> FloatArray:
    """From (x, y, z) indices to the world, for the file's steps. A plane is one slice in z, by default a unit thick."""
    count = len(steps)
    directions = placement.directions[::-1] if len(placement.directions) == count else np.eye(3)[:count]
    columns = [np.multiply(direction, step) for direction, step in zip(directions, steps[::-1], strict=True)]
    if count == 2:
        columns.append(np.array(placement.thin_step) if isinstance(placement, Slab) else np.cross(*directions))
    return np.vstack([np.column_stack([*columns, placement.origin_mm]), (0, 0, 0, 1)])


def with_geometry(image: StoredImage, steps: dict[int, tuple[Array, str]], origin: Array) -> StoredImage:
    """Add the geometry, from each spatial axis's step and its unit. A step of one number has no direction."""
    spacing_mm, unitless, directions, mm_per_unit = {}, {}, {}, 1.0
    for axis, (step, unit) in steps.items():
        size = float(f"{np.linalg.norm(step):.{7 if step.dtype == np.float32 else 12}g}")
        if not is_length(size):
            continue
        spacing_mm[axis], unitless[axis] = to_mm(size, unit), size
        if step.size > 1:
            directions[axis] = _vector(step / np.linalg.norm(step))
        mm_per_unit = to_mm(1, unit) or mm_per_unit
    return replace(
        image,
        spacing_mm=spacing_mm,
        unitless_spacing=unitless,
        directions=directions,
        origin_mm=_vector(origin * mm_per_unit),
    )


def signs_towards_ras(space: str) -> tuple[int, int, int]:
    """What turns each of a NRRD space's axes into NIfTI's. As in ITK, a space with no such name is LPS."""
    return _TOWARDS_RAS.get(space.lower(), (-1, -1, 1))


def point_the_same_way(one: Placement, other: Placement) -> bool:
    """False only if both files name their world, and their axes run differently in it."""
    if not (one.space and other.space) or len(one.directions) != len(other.directions):
        return True
    first, second = (np.multiply(each.directions, signs_towards_ras(each.space)) for each in (one, other))
    return bool(np.allclose(first, second, atol=1e-3))


def _vector(values: Array) -> Vector:
    x, y, z, *_ = (*map(float, values), 0.0, 0.0, 0.0)
    return x, y, z
