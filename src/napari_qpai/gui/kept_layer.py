"""The layer that shows the kept voxels' values and dims all others."""

from typing import Any

import numpy as np
from napari.utils import Colormap
from qtpy.QtCore import QObject, QTimer

from napari_qpai.core.arrays import FloatArray, IntArray
from napari_qpai.gui.grid import Grid
from napari_qpai.quantification.ranked_region import step_of

VEIL = (0, 0, 0, 0.55)
THROTTLE_3D_MS = 80


class KeptValues:
    """An array of the kept values, with NaN elsewhere. Only the slice that napari asks for is ever computed."""

    dtype = np.dtype(np.float32)

    def __init__(self, values: FloatArray, entry_steps: IntArray, percent: float) -> None:
        self._values, self._entry_steps, self.percent = values, entry_steps, percent
        self.shape, self.ndim, self.size = values.shape, values.ndim, values.size

    def __getitem__(self, index: Any) -> FloatArray:
        with np.errstate(over="ignore"):
            values = np.asarray(self._values[index], np.float32)
        return np.where(self._entry_steps[index] <= step_of(self.percent), values, np.float32("nan"))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> FloatArray:
        return np.asarray(self[...], dtype)


class KeptLayer(QObject):
    """Its colour map draws NaN as translucent black, which dims whatever lies beneath."""

    def __init__(self, viewer: Any, parent: QObject) -> None:
        super().__init__(parent)
        self._viewer = viewer
        self._followed: Any = None
        self._throttle = QTimer(self, singleShot=True, interval=THROTTLE_3D_MS)
        self._throttle.timeout.connect(self._redraw)

    @property
    def layer(self) -> Any:
        return next((layer for layer in self._viewer.layers if isinstance(layer.data, KeptValues)), None)

    def show(self, data: KeptValues, grid: Grid, name: str, limits: tuple[float, float]) -> Any:
        layer, geometry = self.layer, grid.geometry(data.ndim)
        if layer is not None and layer.ndim == data.ndim:
            layer.data, layer.name = data, name
            place(layer, geometry)
            return layer
        self.remove()
        active = self._viewer.layers.selection.active
        layer = self._viewer.add_image(
            data, name=name, contrast_limits=limits, rgb=False, interpolation3d="nearest", **geometry
        )
        layer.colorbar.size, layer.colorbar.position = (10, 110), "bottom_left"
        if active is not None:  # so that painting can go on
            self._viewer.layers.selection.active = active
        return layer

    def follow(self, colormap: Any, limits: tuple[float, float], gamma: float) -> None:
        """Take on the colours of the values' own layer, when those change."""
        layer, wanted = self.layer, (colormap.name, tuple(limits), gamma)
        if layer is None or self._followed == (id(layer), wanted):
            return
        self._followed = id(layer), wanted
        colours = {"colors": colormap.colors, "controls": colormap.controls, "interpolation": colormap.interpolation}
        layer.colormap = Colormap(**colours, nan_color=VEIL, name=f"{colormap.name}, kept")
        layer.contrast_limits_range, layer.contrast_limits, layer.gamma = limits, limits, gamma

    def move(self, percent: float) -> None:
        if (layer := self.layer) is None:
            return
        layer.data.percent = percent
        if self._viewer.dims.ndisplay == 2:
            self._redraw()
        elif not self._throttle.isActive():
            self._throttle.start()

    def remove(self) -> None:
        self._followed = None
        if (layer := self.layer) is not None:
            self._viewer.layers.remove(layer)

    def _redraw(self) -> None:
        if (layer := self.layer) is not None:
            layer.refresh(extent=False, thumbnail=False, highlight=False)


def place(layer: Any, geometry: dict[str, Any]) -> None:
    """Set only what differs, as napari slices every layer again for each."""
    for name, value in geometry.items():
        now = layer.affine.affine_matrix if name == "affine" else getattr(layer, name)
        if not (tuple(now) == tuple(value) if name == "units" else np.array_equal(now, value)):
            setattr(layer, name, value)
