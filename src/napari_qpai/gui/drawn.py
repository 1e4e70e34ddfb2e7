"""Labels and Shapes layers to the regions that a recipe stores, and back."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from napari.layers import Labels, Shapes

from napari_qpai.core.arrays import Array, FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.gui.grid import Grid, voxels_to_world
from napari_qpai.gui.watch import Watcher
from napari_qpai.workflows.regions import DrawnRegion, PaintedRegions, ShapeRegion

AREAS = ("rectangle", "ellipse", "polygon")
NAMES_KEY = "qpai_region_names"
OUTLINE = {"edge_color": "#00e5ff", "face_color": "transparent"}
Later = Callable[[], DrawnRegion]
"""Finishes reading a layer, in the job's thread."""


class Drawn(NamedTuple):
    layer: Any
    through: bool = False
    """Whether its shapes go through every slice."""

    def fingerprint(self, watcher: Watcher) -> Hashable:
        return watcher.fingerprint(self.layer), self.through

    def names(self) -> dict[int, str]:
        """By label, or by a shape's index: from the layer's `name` feature, or as typed into the table of regions."""
        features = self.layer.features
        keys = features["index"] if isinstance(self.layer, Labels) and "index" in features else range(len(features))
        named = zip(keys, features.get("name", ()), strict=False)
        names = {int(key): name for key, name in named if isinstance(name, str) and name}
        return names | self.layer.metadata.get(NAMES_KEY, {})

    def rename(self, key: int, name: str) -> None:
        if isinstance(self.layer, Labels):
            self.layer.metadata[NAMES_KEY] = {**self.layer.metadata.get(NAMES_KEY, {}), key: name}
        else:  # a feature stays with its shape when others are deleted
            names = self.names() | {key: name}
            self.layer.features = self.layer.features.assign(name=[names.get(i, "") for i in range(self.layer.nshapes)])
            self.layer.feature_defaults = self.layer.feature_defaults.assign(name="")

    def read(self, grid: Grid) -> Iterator[tuple[int, Later]]:
        """Each shape with its index, or the labels."""
        layer, names = self.layer, self.names()
        if layer.ndim < grid.ndim:
            raise QpaiError(f"'{layer.name}' has {layer.ndim} axes, but the scan has {grid.ndim}. Draw on a new layer.")
        if isinstance(layer, Labels):
            labels = layer.data[0] if layer.multiscale else layer.data
            yield 0, partial(_painted, labels, voxels_to_world(layer, grid.ndim), grid, layer.name, names)
            return
        to_world = voxels_to_world(layer, grid.ndim)
        for index, (kind, vertices) in enumerate(zip(layer.shape_type, layer.data, strict=True)):
            if kind in AREAS and len(vertices) > 2:
                voxels = grid.voxels(vertices[:, -grid.ndim :] @ to_world[:-1, :-1].T + to_world[:-1, -1])
                name = names.get(index, f"{kind} {index + 1}")
                yield index, partial(_shape, kind, name, voxels, grid, self.through)


def drawn_options(viewer: Any, grid_ndim: int) -> Iterator[tuple[str, Drawn]]:
    for layer in viewer.layers:
        if isinstance(layer, Shapes) and grid_ndim == 3:
            yield f"{layer.name}, each in its slice", Drawn(layer)
            yield f"{layer.name}, through all slices", Drawn(layer, through=True)
        elif isinstance(layer, Labels | Shapes):
            yield layer.name, Drawn(layer)


def _painted(labels: Array, to_world: FloatArray, grid: Grid, name: str, names: dict[int, str]) -> PaintedRegions:
    """What was painted at any wavelength or frame holds for all."""
    labels = np.asarray(labels)
    if labels.ndim > grid.ndim:
        labels = labels.max(axis=tuple(range(labels.ndim - grid.ndim)))
    unplaced = np.array_equal(to_world, np.eye(grid.ndim + 1))
    if labels.shape != grid.scan.spatial_shape or not (unplaced or np.allclose(to_world, grid.to_world)):
        from scipy.ndimage import affine_transform

        to_labels = np.linalg.solve(to_world, grid.to_world)
        labels = affine_transform(
            labels, to_labels, output_shape=grid.scan.spatial_shape, order=0, mode="grid-constant"
        )
    return PaintedRegions.of(labels, name, names)


def _shape(kind: Any, name: str, voxels: FloatArray, grid: Grid, through: bool) -> ShapeRegion:
    points_mm = (voxels * _spacing(grid)).round(6)
    if grid.ndim == 2:
        return ShapeRegion(kind=kind, name=name, vertices_mm=points_mm.tolist())
    across = int(np.ptp(voxels, axis=0).argmin())
    plane: Any = "zyx".replace("zyx"[across], "")
    slice_mm = None if through else float(points_mm[0, across])
    vertices_mm = np.delete(points_mm, across, axis=1).tolist()
    return ShapeRegion(kind=kind, name=name, vertices_mm=vertices_mm, plane=plane, slice_mm=slice_mm)


def _spacing(grid: Grid) -> FloatArray:
    return np.array([size or 1 for size in grid.scan.spacing_mm])


def add_labels(viewer: Any, grid: Grid, name: str, labels: Array | None = None) -> Drawn:
    data = np.zeros(grid.scan.spatial_shape, np.uint8) if labels is None else labels.copy()
    layer = viewer.add_labels(
        data.view(np.uint8) if data.dtype == bool else data, name=name, **grid.geometry(grid.ndim)
    )
    layer.opacity = 0.35
    layer.brush_size = max(3, min(data.shape[0], data.shape[-1]) // 12)
    return Drawn(layer)


def add_shapes(viewer: Any, grid: Grid, name: str) -> Drawn:
    width = max(grid.scan.spatial_shape) / 200
    return Drawn(viewer.add_shapes(name=name, ndim=grid.ndim, edge_width=width, **OUTLINE, **grid.geometry(grid.ndim)))


def add_stored(viewer: Any, grid: Grid, name: str, stored: Iterable[DrawnRegion]) -> list[Drawn]:
    """Layers for a recipe's regions: one for each image of labels, and one for each run of like shapes."""
    added: list[Drawn] = []
    for item in stored:
        if isinstance(item, PaintedRegions):
            added.append(add_labels(viewer, grid, item.name, item.labels(grid.scan)))
            added[-1].layer.metadata[NAMES_KEY] = item.names
            continue
        item.draw(grid.scan)  # refuses a plane that the scan lacks
        through = item.slice_mm is None and grid.ndim == 3
        if not (added and isinstance(added[-1].layer, Shapes) and added[-1].through == through):
            added.append(add_shapes(viewer, grid, name)._replace(through=through))
        points_mm = np.array(item.vertices_mm)
        if grid.ndim == 3:
            across = next(index for index, axis in enumerate("zyx") if axis not in item.plane)
            shown_mm = round(grid.voxels(np.array(viewer.dims.point))[across]) * _spacing(grid)[across]
            points_mm = np.insert(points_mm, across, shown_mm if item.slice_mm is None else item.slice_mm, axis=1)
        added[-1].layer.add([points_mm / _spacing(grid)], shape_type=item.kind, **OUTLINE)
        added[-1].rename(added[-1].layer.nshapes - 1, item.name or item.kind)
    return added
