"""Regions as a recipe stores them, and the voxels that they hold in a scan."""

import base64
import math
import zlib
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from napari_qpai.core.arrays import Array, BoolArray, IntArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.estimate import Estimate
from napari_qpai.core.settings import Settings
from napari_qpai.core.volume import Volume

MOST_REGIONS = 5000
Coordinate = Annotated[float, Field(ge=-1e9, le=1e9)]


class Region(NamedTuple):
    name: str
    voxels: IntArray
    """Rising flat indices into the scan's spatial shape."""
    label: int = 0
    origin: int = 0
    """Which of the recipe's regions it comes from. An image of labels gives many."""


class FoundRegion(Settings):
    """Found anew in each scan: its vessels and organs, its tissue, or the whole image."""

    kind: Literal["vessels", "tissue", "all"] = "vessels"
    name: str = ""

    def place(self, estimate: Estimate) -> list[Region]:
        mask = {"vessels": estimate.region, "tissue": estimate.tissue, "all": np.ones_like(estimate.tissue)}[self.kind]
        return [Region(self.name or self.kind, np.flatnonzero(mask))]


class CnrRegion(Settings):
    kind: Literal["cnr"] = "cnr"
    name: str = ""
    minimum: float = 2
    """The lowest contrast-to-noise ratio, which a voxel must reach at every wavelength."""

    def place(self, estimate: Estimate) -> list[Region]:
        reached = (estimate.maps["cnr"] >= self.minimum).reshape(-1, estimate.region.size).all(axis=0)
        return [Region(self.name or f"CNR ≥ {self.minimum:g}", np.flatnonzero(reached))]


class ShapeRegion(Settings):
    """The voxels whose centres lie in a flat shape."""

    kind: Literal["rectangle", "ellipse", "polygon"]
    name: str = ""
    vertices_mm: Annotated[tuple[tuple[Coordinate, Coordinate], ...], Field(min_length=3, max_length=100_000)]
    """From the first voxel's centre, along `plane`. An ellipse has the four corners of its box."""
    plane: Literal["zx", "zy", "yx"] = "zx"
    slice_mm: Coordinate | None = None
    """The shape's position along the third axis. Without one it goes through every slice."""

    @model_validator(mode="after")
    def _has_its_corners(self) -> Self:
        if self.kind != "polygon" and len(self.vertices_mm) != 4:
            raise ValueError("a rectangle or an ellipse needs four corners")
        return self

    def draw(self, scan: Volume) -> list[Region]:
        name, axes, shape = self.name or self.kind, scan.spatial_axes, scan.spatial_shape
        if not set(self.plane) <= set(axes):
            raise QpaiError(f"Region '{name}' lies in the {self.plane} plane, but {scan.name} has axes {axes}.")
        spacing = [size or 1 for size in scan.spacing_mm]
        first, second = (axes.index(axis) for axis in self.plane)
        vertices = np.array(self.vertices_mm) / (spacing[first], spacing[second])
        inside = _ellipse if self.kind == "ellipse" else _polygon
        rows, columns = np.nonzero(inside(vertices, (shape[first], shape[second])))
        index = {first: rows[:, None], second: columns[:, None]}
        for axis in set(range(len(axes))) - {first, second}:
            slices = np.arange(shape[axis])
            index[axis] = slices if self.slice_mm is None else slices[slices == round(self.slice_mm / spacing[axis])]
        return [Region(name, np.sort(np.ravel_multi_index([index[axis] for axis in sorted(index)], shape), axis=None))]


def _ellipse(corners: Array, shape: tuple[int, int]) -> BoolArray:
    half_sides = np.array([corners[1] - corners[0], corners[3] - corners[0]]) / 2
    if abs(np.linalg.det(half_sides)) < 1e-12:
        return np.zeros(shape, bool)
    offsets = np.moveaxis(np.indices(shape), 0, -1) - corners.mean(axis=0)
    return ((offsets @ np.linalg.inv(half_sides)) ** 2).sum(axis=-1) <= 1 + 1e-9


def _polygon(vertices: Array, shape: tuple[int, int]) -> BoolArray:
    from skimage.draw import polygon2mask

    # Rounding keeps an edge that runs through voxel centres on them, after the trip through millimetres.
    return polygon2mask(shape, vertices.round(4))


class PaintedRegions(Settings):
    """An image of labels, each a region."""

    kind: Literal["labels"] = "labels"
    name: str = "labels"
    names: dict[int, str] = Field(default_factory=dict)
    """The names of single labels."""
    shape: Annotated[tuple[PositiveInt, ...], Field(min_length=2, max_length=3)]
    dtype: Literal["uint8", "uint16", "int64"]
    data: str
    """Little-endian, in C order, compressed with zlib and written in Base64."""

    @classmethod
    def of(cls, labels: Array, name: str, names: dict[int, str] | None = None) -> Self:
        low, high = labels.min(initial=0), labels.max(initial=0)
        dtype: Literal["uint8", "uint16", "int64"] = (
            "int64" if low < 0 or high >= 2**16 else "uint16" if high >= 2**8 else "uint8"
        )
        packed = zlib.compress(np.ascontiguousarray(labels, np.dtype(dtype).newbyteorder("<")).data)
        return cls(
            name=name, names=names or {}, shape=labels.shape, dtype=dtype, data=base64.b64encode(packed).decode()
        )

    def labels(self, scan: Volume) -> IntArray:
        if self.shape != scan.spatial_shape:
            raise QpaiError(f"'{self.name}' has shape {self.shape}, but {scan.name} has {scan.spatial_shape}.")
        dtype = np.dtype(self.dtype).newbyteorder("<")
        size = math.prod(self.shape) * dtype.itemsize
        try:
            unpacked = zlib.decompressobj().decompress(base64.b64decode(self.data), size + 1)
            return np.frombuffer(unpacked, dtype).reshape(self.shape)
        except (zlib.error, ValueError) as error:
            raise QpaiError(f"The recipe's labels for '{self.name}' are damaged.") from error

    def draw(self, scan: Volume) -> list[Region]:
        labels = self.labels(scan).ravel()
        voxels = np.flatnonzero(labels)
        voxels = voxels[np.argsort(labels[voxels], kind="stable")]
        found, starts = np.unique(labels[voxels], return_index=True)
        if found.size > MOST_REGIONS:
            raise QpaiError(f"'{self.name}' holds {found.size} labels. The limit is {MOST_REGIONS}.")
        if not found.size:
            return [Region(self.name, voxels)]
        names = (self.names.get(label, f"{self.name} {label}") for label in found.tolist())
        return list(map(Region, names, np.split(voxels, starts[1:]), found.tolist()))


DrawnRegion = Annotated[ShapeRegion | PaintedRegions, Field(discriminator="kind")]
AnyRegion = Annotated[FoundRegion | CnrRegion | ShapeRegion | PaintedRegions, Field(discriminator="kind")]


def place_regions(stored: Iterable[AnyRegion], estimate: Estimate, vessels_only: bool = False) -> list[Region]:
    """The voxels of each region. A name that repeats gets a number, so that each row of a table is distinct."""
    regions: dict[str, Region] = {}
    repeats: Counter[str] = Counter()
    for origin, item in enumerate(stored):
        placed = item.draw(estimate.scan) if isinstance(item, ShapeRegion | PaintedRegions) else item.place(estimate)
        for name, voxels, label, _ in placed:
            unique = name
            while unique in regions:
                repeats[name] += 1
                unique = f"{name} ({repeats[name] + 1})"
            narrowed = voxels[estimate.region.ravel()[voxels]] if vessels_only else voxels
            regions[unique] = Region(unique, narrowed, label, origin)
    return list(regions.values())


def drawn_mask(stored: tuple[DrawnRegion, ...], scan: Volume) -> BoolArray | None:
    """Everything that was drawn, as one mask; None if nothing was."""
    if not stored:
        return None
    mask = np.zeros(scan.spatial_shape, bool)
    for item in stored:
        if isinstance(item, PaintedRegions):
            mask |= item.labels(scan) != 0
        else:
            mask.flat[item.draw(scan)[0].voxels] = True
    return mask
