"""Any image or mask, brought to what the models know: bright vessels of a few voxels, on a grid of cubes."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from napari_qpai.core.arrays import Array, BoolArray, FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.resampling import enlarge, shrink
from napari_qpai.core.volume import Volume
from napari_qpai.vessels.graph import MAX_VOXELS, Grid, Paths
from napari_qpai.vessels.masks import vessels_of_mask
from napari_qpai.vessels.settings import NetworkSettings

WIDEST = {2: 11, 3: 7}  # the radius, in voxels, up to which the models are trained
MOST_GROWTH = 4  # how many times more voxels the cubes may be than the image's own
MOST_SAMPLED = 2**20


@dataclass(frozen=True, eq=False)
class WorkingImage:
    """Axes of one voxel are left out, so that a single slice is a 2D image."""

    image: FloatArray
    inside: BoolArray
    grid: Grid
    """The original's."""
    unit: str
    notes: tuple[str, ...]
    vessels: BoolArray | None = None
    """If the original is a mask, its vessels, on its own voxels."""

    @property
    def axes(self) -> list[int]:
        return [axis for axis, side in enumerate(self.grid.shape) if side > 1]

    @property
    def steps(self) -> FloatArray:
        return np.multiply(self.grid.shape, self.grid.spacing)[self.axes] / self.image.shape

    @property
    def voxel(self) -> float:
        return float(np.median(self.steps))

    @property
    def origin(self) -> FloatArray:
        return (self.steps - np.array(self.grid.spacing)[self.axes]) / 2

    def to_original(self, paths: Paths) -> Paths:
        points = np.zeros((len(paths.points), len(self.grid.shape)))
        points[:, self.axes] = self.origin + paths.points * self.steps
        points = points.clip(0, np.subtract(self.grid.shape, 1) * self.grid.spacing)  # the outermost voxels' centres
        return replace(paths, points=points, radius=paths.radius * self.voxel, unit=self.unit, grid=self.grid)

    def in_mask(self, points: FloatArray) -> FloatArray:
        """The original mask, from 0 to 1, at these points of the working grid. Binning would blur a thin vessel."""
        assert self.vessels is not None
        voxels = (points + 0.5) * np.divide(self.vessels.shape, self.image.shape) - 0.5
        mask = self.vessels.view(np.uint8)
        return ndimage.map_coordinates(mask, np.moveaxis(voxels, -1, 0), np.float32, order=1, mode="nearest")

    def to_voxels(self, points: FloatArray) -> FloatArray:
        return (points[..., self.axes] - self.origin) / self.steps


def grid_of(volume: Volume) -> tuple[Grid, str]:
    """The volume's voxels, and their unit: mm, or px if a size that matters is unknown."""
    sizes = list(zip(volume.spacing_mm, volume.spatial_shape, strict=True))
    if any(size is None and side > 1 for size, side in sizes) or not any(volume.spacing_mm):
        unitless = volume.unitless_spacing or (1.0,) * len(sizes)
        steps = tuple(float(size or other) for size, other in zip(volume.spacing_mm, unitless, strict=True))
        placed = volume.placement.directions and set(steps) != {1}
        return Grid(volume.spatial_shape, (1.0,) * len(sizes), volume.placement, steps if placed else ()), "px"
    finest = min(size for size in volume.spacing_mm if size)
    return Grid(volume.spatial_shape, tuple(float(size or finest) for size, _ in sizes), volume.placement), "mm"


def prepare(volume: Volume, mask: BoolArray | None, settings: NetworkSettings) -> WorkingImage:
    """An image that can hold no vessel comes back with nothing inside, and a note that says why."""
    if volume.frame_count > 1:
        raise QpaiError(f"{volume.name} has {volume.frame_count} frames. Choose one, with --frame.")
    volume, (grid, unit) = volume.frame(0), grid_of(volume)
    _check_size(volume.name, grid.shape)
    if mask is not None and mask.shape != grid.shape:
        raise QpaiError(f"The mask has shape {mask.shape}, but {volume.name} has {grid.shape}.")
    notes = [f"{volume.name} has no voxel size, so lengths are in pixels."] * (unit == "px")
    values = np.array(volume.data if "w" not in volume.axes else volume.data[0], float)
    if "w" in volume.axes:
        for index in range(1, len(volume.data)):
            values += np.asarray(volume.data[index])
        notes.append("The wavelengths are averaged.")
    inside = np.ones(grid.shape, bool) if mask is None else mask != 0
    if missing := np.count_nonzero(inside & ~np.isfinite(values)):
        notes.append(f"{missing:,} voxels have no finite value and are left out.")
    inside &= np.isfinite(values)
    values, inside, known = values.squeeze(), inside.squeeze(), values[inside]
    if values.ndim < 2 or not known.size or known.min() == known.max():
        why = (
            "is not a 2D or 3D image" if values.ndim < 2 else "is constant" if known.size else "has no voxel to search"
        )
        nothing = np.zeros(values.shape, bool)
        return WorkingImage(nothing.astype(np.float32), nothing, grid, unit, (*notes, f"{volume.name} {why}."))

    vessels = vessels_of_mask(values, inside, settings.dark, settings.labels)
    if vessels is None:
        image = _standardise(np.where(inside, values, known.min()), known, settings.dark)
    else:
        image = vessels.astype(np.float32)
        if (count := len(np.unique(values[vessels]))) > 1 and not settings.labels:
            notes.append(f"{volume.name} is taken as a mask with {count:,} labels. If it is not, run with --no-labels.")
    spacing = np.array([size for size, side in zip(grid.spacing, grid.shape, strict=True) if side > 1])
    voxel = max(spacing.min(), (spacing.prod() / MOST_GROWTH) ** (1 / image.ndim))
    widest = settings.max_radius
    if widest is None and vessels is not None:
        widest = _widest(vessels, spacing)
    if widest and widest > WIDEST[image.ndim] * voxel:
        voxel = widest / WIDEST[image.ndim]
        notes.append(f"For vessels of radius up to {widest:.3g} {unit}, voxels are binned to {voxel:.3g} {unit}.")
    shape = np.maximum(np.round(image.shape * spacing / voxel), 1).astype(int).tolist()
    _check_size(f"{volume.name}, in cubic voxels,", tuple(shape))
    share = _resize(inside, shape)
    image = _resize(image * inside, shape) / np.maximum(share, 0.5)
    return WorkingImage(image, share > 0.5, grid, unit, tuple(notes), vessels)


def _check_size(name: str, shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_VOXELS:
        raise QpaiError(f"{name} has {math.prod(shape):,} voxels, and the limit is {MAX_VOXELS:,}. Crop or bin it.")


def _standardise(values: FloatArray, known: FloatArray, dark: bool) -> FloatArray:
    """Single precision around 0, with wild outliers clipped, whatever the original's range."""
    largest = abs(known).max()
    low, middle, high = np.quantile(known[:: 1 + known.size // MOST_SAMPLED] / largest, [0.001, 0.5, 0.999])
    spread = (high - low) or (known.max() / largest - known.min() / largest)
    values /= largest
    values -= middle
    return (values.clip(-10 * spread, 10 * spread, out=values) / (-spread if dark else spread)).astype(np.float32)


def _widest(mask: BoolArray, spacing: FloatArray) -> float:
    """The radius that few of the mask's ridge voxels exceed, so that one blob does not cost the thin vessels."""
    step = math.ceil((mask.size / MOST_SAMPLED) ** (1 / mask.ndim))
    coarse = mask[(slice(None, None, step),) * mask.ndim]
    if coarse.all() or not coarse.any():
        return 0
    depth = ndimage.distance_transform_edt(coarse, spacing * step)
    ridge = depth[coarse & (depth == ndimage.maximum_filter(depth, 3))]
    return float(np.quantile(ridge, 0.95) - spacing.min() * step / 2)


def _resize(array: Array, shape: list[int]) -> FloatArray:
    return enlarge(shrink(array, np.minimum(array.shape, shape).tolist()), shape)
