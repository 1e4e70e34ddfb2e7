"""The network's layers: its edges, coloured by marginal, and the edge in question."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap

from napari_qpai.core.arrays import BoolArray, FloatArray, IntArray
from napari_qpai.gui.drawn import NAMES_KEY
from napari_qpai.gui.kept_layer import place
from napari_qpai.gui.vessels.shown import Shown

COLOURS = ("#ff2fd0", "#ffb000", "#00c8ff")
"""For marginals of 0, 1/2 and 1. All stand out against both black and white."""
MARGINAL = LinearSegmentedColormap.from_list("marginal", COLOURS)
NETWORK, QUESTION, BRANCHES = "vessel network", "edge in question", "vessel branches"
ROLE_KEY = "qpai_vessels"
VIEW_VOXELS = 160  # the most that is left in view around an edge in question


class NetworkLayers:
    def __init__(self, viewer: Any, clicked: Callable[[int], object]) -> None:
        self._viewer, self._clicked = viewer, clicked
        self._shown: Shown | None = None

    def find(self, role: str) -> Any:
        return next((layer for layer in self._viewer.layers if layer.metadata.get(ROLE_KEY) == role), None)

    def draw(self, shown: Shown, kept: BoolArray) -> None:
        self._shown, paths = shown, shown.network.graph.paths
        if paths is None:
            self.remove(NETWORK)
            return
        pieces, edge = paths.segments
        colours = MARGINAL(shown.network.marginal[edge[kept[edge]]])
        layer = self._set(NETWORK, shown, pieces[kept[edge]], colours, 1)
        if self._pick not in layer.mouse_drag_callbacks:
            layer.mouse_drag_callbacks.append(self._pick)

    def mark(self, shown: Shown, edge: int, *, go_there: bool) -> None:
        """A box around the edge, which leaves the image beneath it in view, and a thin line along it."""
        if (paths := shown.network.graph.paths) is None:
            return
        line, radius = paths.of(edge), np.nan_to_num(paths.radius[edge])
        margin = max(radius, np.median(paths.length) / 3)
        low, high = line.min(0) - margin, line.max(0) + margin
        corners = np.array([np.where(corner, high, low) for corner in np.ndindex((2,) * len(low))])
        box = [(a, b) for a in corners for b in corners if (a != b).sum() == 1 and (a <= b).all()]
        pieces = np.array([*pairwise(line), *box])
        layer = self._set(QUESTION, shown, pieces, np.tile((0.3, 1, 0.2, 1), (len(pieces), 1)), 0.4)
        if go_there:
            self._go_to(layer, shown.in_voxels(line[(len(line) - 1) // 2]))

    def add_branches(self, shown: Shown, labels: IntArray, count: int) -> Any:
        """Always a new layer, as the user may have painted on the last one."""
        # Not as features: in 3D, napari 0.10 fails on those until the pointer has moved over the canvas.
        names = {NAMES_KEY: {number: f"branch {number}" for number in range(1, count + 1)}}
        return self._viewer.add_labels(labels, name=BRANCHES, metadata=names, opacity=0.4, **shown.geometry)

    def remove(self, role: str) -> None:
        if (layer := self.find(role)) is not None:
            self._viewer.layers.remove(layer)

    def release(self) -> None:
        """The layers stay, but no longer answer clicks."""
        if (layer := self.find(NETWORK)) is not None and self._pick in layer.mouse_drag_callbacks:
            layer.mouse_drag_callbacks.remove(self._pick)

    def turning_to_3d(self, shown: Shown) -> Iterator[None]:
        """One slice shows little of a network."""
        yield
        paths = shown.network.graph.paths
        solid = paths and len(paths.points) and paths.points.shape[1] == 3 and np.ptp(paths.points, axis=0).all()
        if solid and self._viewer.dims.ndisplay == 2:
            self._viewer.dims.ndisplay = 3
            yield
            self._viewer.scene.camera.set_view_direction((-0.8, 0.35, 0.5), up_direction=(0, -1, 0))
            self._viewer.fit_to_view()

    def _set(self, role: str, shown: Shown, pieces: FloatArray, colours: FloatArray, width: float) -> Any:
        ends, layer = shown.in_voxels(pieces), self.find(role)
        vectors = np.stack([ends[:, 0], ends[:, 1] - ends[:, 0]], axis=1)
        if layer is not None and layer.ndim == vectors.shape[2]:
            place(layer, shown.geometry)
            layer.data = vectors
            if len(vectors):
                layer.edge_color = colours
            return layer
        self.remove(role)
        active = self._viewer.layers.selection.active
        extent = np.ptp(shown.in_voxels(shown.network.graph.known_paths().points), axis=0).max() if len(ends) else 1
        layer = self._viewer.add_vectors(
            vectors,
            name=role,
            edge_color=colours if len(vectors) else COLOURS[-1],
            edge_width=width * round(max(extent / 400, min(extent / 120, 1)), 2),
            vector_style="line",
            opacity=1,
            blending="translucent_no_depth",
            metadata={ROLE_KEY: role},
            **shown.geometry,
        )
        if role == QUESTION and active is not None:  # so that clicks go on choosing edges
            self._viewer.layers.selection.active = active
        return layer

    def _go_to(self, layer: Any, voxel: FloatArray) -> None:
        dims, camera = self._viewer.dims, self._viewer.scene.camera
        world = np.r_[dims.point[: dims.ndim - layer.ndim], layer.data_to_world(voxel)]
        dims.point = tuple(world)
        camera.center = tuple(world[list(dims.displayed)])
        camera.zoom = max(camera.zoom, 700 / (VIEW_VOXELS * abs(layer.scale).min()))

    def _pick(self, layer: Any, event: Any) -> Iterator[None]:
        """A click chooses the candidate edge nearest to it, or in 3D to the line of sight. A drag moves the view."""
        pressed, shown = np.array(event.pos), self._shown
        yield
        while event.type == "mouse_move":
            yield
        if shown is None or not shown.network.graph.paths or np.linalg.norm(event.pos - pressed) > 3:
            return
        pieces, edge = shown.network.graph.paths.segments
        offsets = (shown.in_voxels(pieces.mean(1)) - layer.world_to_data(event.position)) * layer.scale
        if event.view_direction is not None:
            ahead = layer.world_to_data(np.add(event.position, event.view_direction))
            sight = np.subtract(ahead, layer.world_to_data(event.position)) * layer.scale
            offsets -= np.outer(offsets @ sight, sight) / (sight @ sight)
        if len(edge):
            self._clicked(int(edge[np.linalg.norm(offsets, axis=1).argmin()]))
