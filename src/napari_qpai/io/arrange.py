"""From a stored image and the user's corrections to a volume with depth first."""

import math
from dataclasses import replace
from pathlib import Path

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.volume import Volume
from napari_qpai.io.axes import DROPPED, are_guessed, axis_letters
from napari_qpai.io.lazy import LazyArray
from napari_qpai.io.options import ReadOptions
from napari_qpai.io.stored import StoredImage, shape_text
from napari_qpai.io.world import placement_of

AXIS_NAMES = {"z": "slices (z)", "y": "rows (y)", "x": "columns (x)"}


def arrange(path: Path, image: StoredImage, options: ReadOptions) -> Volume:
    """The image as a lazy volume. No voxel is read."""
    assumed = {}
    if options.ignore_geometry and image.without_geometry:
        image, assumed["geometry"] = image.without_geometry, "The file's geometry is ignored, so depth may be wrong."
    letters = axis_letters(path, image, options)
    record = None if options.axes else image.record
    spatial = [axis for axis, letter in enumerate(letters) if letter in "zyx"]
    recorded = record.placement.order if record else ()
    order = _spatial_order([letters[axis] for axis in spatial], recorded, options)
    stored = [spatial[position] for position in order]
    leading = "".join(letter for letter in "tw" if letter in letters)
    upwards = _upwards(image, options)
    data = LazyArray(
        path,
        image,
        (*map(letters.index, leading), *stored),
        reversed_axis=len(leading) if upwards else None,
        colour_axis=letters.index("c") if "c" in letters else None,
        channel=options.channel or "grey",
    )

    turned = () if order == sorted(order) else tuple(order)
    placement = replace(placement_of(image, spatial), order=turned, upwards=upwards)
    if are_guessed(image, options):
        assumed["axes"] = f"The axes of {shape_text(image.lengths)} are taken as {letters.replace(DROPPED, '')}."
    stated = image.upwards is not None or (record and record.depth_stated) or "z" in (options.axes or "")
    if not (stated or options.depth_axis or turned or upwards):
        assumed["depth_axis"] = f"Depth is taken to run along the {AXIS_NAMES[placement.depth_axis(len(order))]}."
    if "c" in letters and not options.channel:
        assumed["channel"] = "The colour image is taken as its luminance."

    spacing_mm = _spacing_mm(path, image, spatial, order, options)
    unitless = tuple(image.unitless_spacing[axis] for axis in stored if axis in image.unitless_spacing)
    if set(unitless) == {1}:  # what a header holds when it has nothing to say
        unitless = ()
    about = image.record or image
    as_stored = not options.axes and upwards == _upwards(image, ReadOptions())
    as_stored &= order == _spatial_order([letters[axis] for axis in spatial], recorded, ReadOptions())
    return Volume(
        data,
        leading + ("zyx" if len(stored) == 3 else "zx"),
        spacing_mm,
        _wavelengths_nm(path, image, image.shape[letters.index("w")] if "w" in letters else 1, options),
        name=about.name,
        unit=about.unit,
        note=about.note,
        source=path.absolute(),
        placement=placement,
        assumed=assumed,
        unitless_spacing=unitless if len(unitless) == len(stored) and not any(spacing_mm) else None,
        aperture=about.aperture if as_stored else None,
        reconstruction=image.record.reconstruction if image.record else "",
    )


def _spatial_order(letters: list[str], recorded: tuple[int, ...], options: ReadOptions) -> list[int]:
    """Which stored spatial axis becomes z, (y) and x. A chosen depth axis changes places with z."""
    order = sorted(range(len(letters)), key=lambda position: "zyx".index(letters[position]))
    if options.depth_axis:
        depth = max(0, len(order) - 1 - "xyz".index(options.depth_axis))
        depth = depth if options.axes else order.index(depth)
        order[0], order[depth] = order[depth], order[0]
    elif sorted(recorded) == sorted(order):
        return list(recorded)
    return order


def _upwards(image: StoredImage, options: ReadOptions) -> bool:
    if options.depth_direction:
        return options.depth_direction == "up"
    return image.record.placement.upwards if image.record else bool(image.upwards)


def _spacing_mm(
    path: Path, image: StoredImage, spatial: list[int], order: list[int], options: ReadOptions
) -> tuple[float | None, ...]:
    if given := options.spacing_mm:
        if len(given) not in (1, len(order)):
            axes = "Z Y X" if len(order) == 3 else "Z X"
            raise QpaiError(f"{path.name} is a {len(order)}D scan, so give its voxel size as --spacing-mm {axes}.")
        return given * (len(order) // len(given))
    sizes = [image.spacing_mm.get(axis) for axis in spatial]
    if image.record and len(image.record.spacing_mm) == len(spatial):
        for position, (axis, exact) in enumerate(zip(spatial, image.record.spacing_mm, strict=True)):
            rounded = sizes[position] or image.unitless_spacing.get(axis, 0)
            if exact and math.isclose(exact, rounded, rel_tol=1e-5):  # unless another program has changed it
                sizes[position] = exact
    return tuple(sizes[position] for position in order)


def _wavelengths_nm(path: Path, image: StoredImage, count: int, options: ReadOptions) -> tuple[float, ...] | None:
    if given := options.wavelengths_nm:
        if len(given) != count:
            raise QpaiError(
                f"{path.name} has {count} wavelength{'s' * (count > 1)}, but {len(given)} given. "
                "If another axis holds them, name it w with --axes."
            )
        return given
    stated = image.wavelengths_nm or (image.record.wavelengths_nm if image.record else None)
    return stated if stated and len(stated) == count and all(0 < nm < math.inf for nm in stated) else None
