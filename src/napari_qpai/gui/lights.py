"""The chosen device's lights and fluence, drawn over the scan while the Lights button is down."""

from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import numpy as np
from napari.layers import Image

from napari_qpai.core.progress import Progress
from napari_qpai.devices.device import load_device
from napari_qpai.gui.grid import Grid, leading_index
from napari_qpai.gui.result_layers import GUIDE_KEY
from napari_qpai.gui.run_panel import RunPanel
from napari_qpai.gui.steps import Steps
from napari_qpai.gui.views import fit_visible
from napari_qpai.workflows.analysis import load_frame
from napari_qpai.workflows.regions import drawn_mask

if TYPE_CHECKING:
    from napari_qpai.workflows.lights import LightSketch

OUTLINE_COLOUR, ARROW_COLOUR = "#00b8e6", "#ffb000"


class LightsView:
    """In a slice, every light is projected onto it, since most lie outside the imaging plane."""

    def __init__(self, viewer: Any, steps: Steps, scan: RunPanel) -> None:
        self._viewer, self._steps, self._scan = viewer, steps, scan
        self._drawn_for: Hashable = None
        self._projected_for: Hashable = None
        self._hidden: WeakSet[Any] = WeakSet()
        self._was_side_by_side = False
        self._shown: tuple[Grid, LightSketch] | None = None

    @property
    def on(self) -> bool:
        return self._scan.lights_button.isChecked()

    def sync(self) -> None:
        if self._shown and not self._layers():  # the user deleted them
            self._scan.lights_button.setChecked(False)
        prints = self._scan.fingerprints() if self.on else {}
        wanted = tuple(prints[name] for name in ("signal", "device", "tissue region")) if self.on else None
        if wanted != self._drawn_for:
            self._drawn_for = wanted
            self._shown = None
            self._steps.add(self._removing(restore=not self.on))
            if self.on:
                self._scan.job.attempt(self._start)
        self._project()

    def _start(self) -> None:
        self._scan.lights_button.setChecked(False)  # unless all that follows succeeds
        grid, device, signal = self._scan.grid(), load_device(self._scan.chosen_device()), self._scan.signal.value
        frame, tissue = leading_index(self._viewer, signal, "t"), self._scan.read_mask("tissue", grid)
        grid.scan.known_spacing_mm()
        self._scan.lights_button.setChecked(True)

        def job(progress: Progress) -> "LightSketch":
            from napari_qpai.workflows.lights import sketch_lights

            return sketch_lights(load_frame(grid.scan, frame), device, drawn_mask(tissue(), grid.scan), progress)

        def done(sketch: "LightSketch") -> None:
            if self.on:
                self._scan.job.say(sketch.summary, error=sketch.fluence_per_cm2 is None)
                self._steps.add(self._showing(grid, sketch, signal, device.name))

        self._scan.job.start(job, done)

    def _showing(self, grid: Grid, sketch: "LightSketch", signal: Any, name: str) -> Iterator[None]:
        viewer = self._viewer
        self._was_side_by_side |= viewer.canvas.grid.enabled
        viewer.canvas.grid.enabled = False
        for layer in list(viewer.layers):
            if isinstance(layer, Image) and layer.visible and layer is not signal:
                self._hidden.add(layer)
                layer.visible = False
                yield
        signal.visible = True
        common = {"metadata": {GUIDE_KEY: True}, **grid.geometry(grid.ndim)}
        if (fluence := sketch.fluence_per_cm2) is not None:
            style = {"colormap": "inferno", "gamma": 0.6, "opacity": 0.6, "blending": "additive"}
            limits = 0, float(fluence.max())
            viewer.add_image(fluence, name="uniform-tissue fluence", contrast_limits=limits, **style, **common)
            yield
        lines = np.concatenate([sketch.outlines, sketch.arrows])
        colours = [OUTLINE_COLOUR] * len(sketch.outlines) + [ARROW_COLOUR] * len(sketch.arrows)
        width = max(*grid.scan.spatial_shape, np.ptp(lines[..., [0, -1]], axis=(0, 1)).max()) / 160
        style = {"edge_color": colours, "edge_width": width, "vector_style": "line", "opacity": 1}
        self._shown, self._projected_for = (grid, sketch), None
        viewer.add_vectors(self._vectors(), name=f"lights of {name}", **style, **common)
        yield
        fit_visible(viewer)

    def _vectors(self) -> Any:
        assert self._shown is not None
        (grid, sketch), dims = self._shown, self._viewer.dims
        lines, here = np.concatenate([sketch.outlines, sketch.arrows]), grid.voxels(np.array(dims.point))
        for axis in range(grid.ndim):
            if axis + dims.ndim - grid.ndim in dims.not_displayed:
                lines[..., axis] = here[axis]
        return np.stack([lines[:, 0], lines[:, 1] - lines[:, 0]], axis=1)

    def _project(self) -> None:
        dims = self._viewer.dims
        where = tuple((axis, dims.point[axis]) for axis in dims.not_displayed)
        if self._shown and where != self._projected_for:
            self._projected_for = where
            for layer in self._layers():
                if not isinstance(layer, Image):
                    layer.data = self._vectors()

    def _layers(self) -> list[Any]:
        return [layer for layer in self._viewer.layers if GUIDE_KEY in layer.metadata]

    def _removing(self, restore: bool) -> Iterator[None]:
        while layers := self._layers():
            self._viewer.layers.remove(layers[-1])
            yield
        if not restore:
            return
        for layer in list(self._hidden):
            layer.visible = True
            yield
        if self._hidden or self._projected_for is not None:
            self._viewer.canvas.grid.enabled = self._was_side_by_side
            fit_visible(self._viewer)
        self._hidden, self._was_side_by_side, self._projected_for = WeakSet(), False, None
