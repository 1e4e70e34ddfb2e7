"""Where the voxels of a NRRD or NIfTI file lie in space."""

from dataclasses import replace

import numpy as np

from napari_qpai.core.arrays import Array
from napari_qpai.core.volume import Placement, Vector
from napari_qpai.io.stored import StoredImage
from napari_qpai.io.units import is_length, to_mm

RAS = "right-anterior-superior"
_TOWARDS_RAS = {
    **dict.fromkeys(("left-posterior-superior", "lps"), (-1, -1, 1)),
    **dict.fromkeys(("left-anterior-superior", "las"), (-1, 1, 1)),
}


def with_geometry(image: StoredImage, steps: dict[int, tuple[Array, str]], origin: Array) -> StoredImage:
    """Add the geometry, from each spatial axis's step and its unit. A step of one number has no direction."""
    spacing_mm, unitless, directions, mm_per_unit = {}, {}, {}, 1.0
    for axis, (step, unit) in steps.items():
        size = float(f"{np.linalg.norm(step):.{7 if step.dtype == np.float32 else 12}g}")
        if not is_length(size):
            continue
        spacing_mm[axis] = to_mm(size, unit)
        if spacing_mm[axis] is None:
            unitless[axis] = size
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
    """What turns each of a NRRD space's axes into NIfTI's."""
    return _TOWARDS_RAS.get(space.lower(), (1, 1, 1))


def point_the_same_way(one: Placement, other: Placement) -> bool:
    """False only if both files name their world, and their axes run differently in it."""
    if not (one.space and other.space) or len(one.directions) != len(other.directions):
        return True
    first, second = (np.multiply(each.directions, signs_towards_ras(each.space)) for each in (one, other))
    return bool(np.allclose(first, second, atol=1e-3))


def _vector(values: Array) -> Vector:
    x, y, z, *_ = (*map(float, values), 0.0, 0.0, 0.0)
    return x, y, z
