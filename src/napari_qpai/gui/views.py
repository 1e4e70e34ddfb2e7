"""The three arrangements of the layers, and the slice on show."""

from collections.abc import Iterator
from typing import Any
from weakref import WeakSet

import numpy as np
from napari.layers import Image

from napari_qpai.core.quantities import quantity_of
from napari_qpai.gui.grid import Grid, spatial_ndim
from napari_qpai.gui.result_layers import CONFIDENCES, result_layers
from napari_qpai.workflows.choices import Layout

OVERLAY_OPACITY = 0.7
FONT_PT = 9
BESIDE_SO2 = ("so2", "so2_linear", "total_haemoglobin", "confidence_so2")


class Views:
    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer
        self._hidden: WeakSet[Any] = WeakSet()
        self._faded: WeakSet[Any] = WeakSet()
        self._slice: dict[int, float] = {}

    @property
    def layout(self) -> Layout:
        if self._viewer.dims.ndisplay == 3:
            return "3D"
        return "side by side" if self._viewer.canvas.grid.enabled else "overlay"

    def arrange(self, layout: Layout, quantity: str, signal: Any, values: Any, kept: Any) -> Iterator[None]:
        """Pauses between steps, as napari redraws much for each. Any of the layers may be None."""
        viewer, grid, results = self._viewer, self._viewer.canvas.grid, result_layers(self._viewer)
        before, apart = self.layout, layout == "side by side"
        shown = [signal, kept] if layout == "3D" else [signal, values, kept]
        if apart and signal is not values:
            shown += [results.get(name) for name in (BESIDE_SO2 if quantity_of(quantity).in_points else CONFIDENCES)]
        shown = [layer for layer in shown if layer is not None]
        if not apart or before != layout:
            grid.enabled = False
        for layer in list(viewer.layers):
            visible = layer.visible
            if layer in shown or layer in results.values():
                visible = layer in shown
            elif layout != "overlay" and layer.visible:  # it would take a panel, or hide the vessels
                self._hidden.add(layer)
                visible = False
            elif layout == "overlay" and layer in self._hidden:
                self._hidden.discard(layer)
                visible = True
            if visible != layer.visible:
                layer.visible = visible
                yield
        self._fade(values if layout == "overlay" and values is not signal else None)
        self.set_3d(layout == "3D")
        yield
        if apart:
            for setting, value in (("stride", 1), ("shape", (-1, -1)), ("spacing", 6), ("enabled", True)):
                setattr(grid, setting, value)
            yield
        # Each of napari's overlays takes long to build, and a colour bar covers much of a small panel.
        for layer in dict.fromkeys((*shown, *results.values())):
            named, barred = layer in shown and (apart or layer is kept), layer is kept
            for overlay, wanted in ((layer.name_overlay, named), (layer.colorbar, barred)):
                if overlay.visible != wanted:
                    overlay.font_size, overlay.visible = FONT_PT, wanted
                    yield
        if layout != before:
            fit_visible(viewer)

    def set_3d(self, wanted: bool) -> None:
        """Coming back, the slice is the one that was left."""
        viewer, dims = self._viewer, self._viewer.dims
        if wanted and dims.ndisplay == 2:
            self._slice = {axis: dims.point[axis] for axis in dims.order[-3:-2]}
            dims.ndisplay = 3
            viewer.scene.camera.set_view_direction((-0.8, 0.35, 0.5), up_direction=(0, -1, 0))
        elif not wanted and dims.ndisplay == 3:
            dims.ndisplay = 2
            for axis in self._slice.keys() & set(dims.not_displayed):
                dims.set_point(axis, self._slice[axis])

    def _fade(self, layer: Any) -> None:
        """The values let the signal show through."""
        for faded in set(self._faded) - {layer}:
            faded.opacity = 1
        self._faded.clear()
        if layer is not None:
            layer.opacity = OVERLAY_OPACITY
            self._faded.add(layer)


def stack(viewer: Any, signal: Any, values: Any, kept: Any) -> Iterator[None]:
    """The signal beneath the results, and the kept voxels just above their values, whose controls are offered."""
    layers = viewer.layers
    lowest = min(map(layers.index, result_layers(viewer).values()), default=len(layers))
    if signal is not None and signal is not values and layers.index(signal) > lowest:
        layers.move(layers.index(signal), lowest)  # a scan that was opened after an earlier run
        yield
    beneath = [layers.index(layer) for layer in (signal, values) if layer is not None]
    if kept is not None and beneath and layers.index(kept) != max(beneath) + 1:
        layers.move(layers.index(kept), max(beneath) + 1)
        yield
    if values is not None and isinstance(layers.selection.active, Image):
        layers.selection.active = values


def fit_visible(viewer: Any) -> None:
    layers = [layer for layer in viewer.layers if layer.visible]
    ndim = max((layer.ndim for layer in layers), default=0)
    shown = np.subtract(viewer.dims.displayed, viewer.dims.ndim - ndim)
    if ndim == viewer.dims.ndim:
        viewer.fit_to_view(layers=layers)
    elif shown.size == 2 and shown.min() >= 0:  # napari can only fit layers that have all the viewer's axes
        extent, camera = viewer.layers.get_extent(layers), viewer.scene.camera
        size = (np.ptp(extent.world, axis=0) + extent.step)[shown]
        camera.center = extent.world.mean(axis=0)[shown]
        camera.zoom = 0.95 * np.min(viewer.canvas.viewbox_size(viewer.layers) / size)
    else:
        viewer.fit_to_view()


def show_alone(viewer: Any, scan: Any) -> Iterator[None]:
    """Hide the other images, and bring the sliders and the camera to this one."""
    viewer.canvas.grid.enabled = False
    for layer in list(viewer.layers):
        if isinstance(layer, Image) and layer.visible != (layer is scan):
            layer.visible = layer is scan
            yield
    dims, middle = viewer.dims, scan.data_to_world([(length - 1) // 2 for length in scan.level_shapes[0]])
    for axis, (low, high, point) in enumerate(zip(*scan.extent.world, middle, strict=True), dims.ndim - scan.ndim):
        spatial = axis >= dims.ndim - spatial_ndim(scan)  # a frame or a wavelength that it has stays chosen
        if axis in dims.not_displayed and (spatial or not low <= dims.point[axis] <= high):
            dims.set_point(axis, point)
    fit_visible(viewer)


def face_plane(viewer: Any, grid: Grid, across: str = "y") -> None:
    """Show the plane across an axis with depth downwards, and a scale bar."""
    ndim = viewer.dims.ndim
    spatial = list(range(ndim - grid.ndim, ndim))
    if grid.ndim == 3:
        spatial.insert(0, spatial.pop("zyx".index(across)))
    order = (*range(ndim - grid.ndim), *spatial)
    if order != viewer.dims.order:
        viewer.dims.order = order
        viewer.reset_view()
    viewer.canvas.overlays.scale_bar.visible = True


def shown_slice(viewer: Any, grid: Grid) -> dict[str, Any]:
    """The `across` and `slice` of a view."""
    if grid.ndim == 2 or viewer.dims.ndim < 3:
        return {}
    axis = viewer.dims.order[-3] - (viewer.dims.ndim - 3)
    axis = axis if axis >= 0 else 1
    position = round(grid.voxels(np.array(viewer.dims.point))[axis])
    return {"across": "zyx"[axis], "slice": int(np.clip(position, 0, grid.scan.spatial_shape[axis] - 1))}


def go_to_slice(viewer: Any, grid: Grid, index: tuple[int | slice, ...]) -> None:
    for axis, position in enumerate(index):
        if isinstance(position, int):
            world = grid.world(np.eye(grid.ndim)[axis] * position)
            viewer.dims.set_point(viewer.dims.ndim - grid.ndim + axis, world[axis])


def go_to_leading(viewer: Any, layer: Any, axis: int, index: int) -> None:
    """Show a frame or a wavelength, by the layer's own axis."""
    world = layer.data_to_world(np.eye(layer.ndim)[axis] * min(index, layer.data.shape[axis] - 1))
    viewer.dims.set_point(viewer.dims.ndim - layer.ndim + axis, world[axis])
