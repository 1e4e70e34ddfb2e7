"""Where a scan's voxels lie in the viewer."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.volume import Volume
from napari_qpai.gui.volumes import VOLUME_KEY, layer_data, volume_from_layer


def voxels_to_world(layer: Any, ndim: int) -> FloatArray:
    """The affine matrix of a layer's last `ndim` axes."""
    corners = np.vstack([np.eye(layer.ndim)[-ndim:], np.zeros(layer.ndim)])
    world = np.array([layer.data_to_world(corner) for corner in corners])[:, -ndim:]
    matrix = np.eye(ndim + 1)
    matrix[:ndim] = np.vstack([world[:ndim] - world[ndim], world[ndim]]).T
    return matrix


@dataclass(frozen=True, eq=False)
class Grid:
    """A copy of a layer's placement, which outlives the layer."""

    scan: Volume
    to_world: FloatArray
    transforms: dict[str, Any]

    @classmethod
    def of(cls, layer: Any, scan: Volume) -> Self:
        names = ("scale", "translate", "units", "rotate")
        transforms = {name: getattr(layer, name) for name in names} | {"affine": layer.affine.affine_matrix}
        return cls(scan, voxels_to_world(layer, len(scan.spatial_axes)), transforms)

    @property
    def ndim(self) -> int:
        return len(self.scan.spatial_axes)

    def geometry(self, ndim: int) -> dict[str, Any]:
        """Keywords that lay a layer of `ndim` axes over the scan."""
        rotate, affine = self.transforms["rotate"], self.transforms["affine"]
        along = {name: tuple(self.transforms[name][-ndim:]) for name in ("scale", "translate", "units")}
        return along | {"rotate": rotate[-ndim:, -ndim:], "affine": affine[-ndim - 1 :, -ndim - 1 :]}

    def voxels(self, world: FloatArray) -> FloatArray:
        """Fractional indices of points in the viewer's world."""
        inverse = np.linalg.inv(self.to_world)
        return world[..., -self.ndim :] @ inverse[:-1, :-1].T + inverse[:-1, -1]

    def world(self, voxels: FloatArray) -> FloatArray:
        return voxels @ self.to_world[:-1, :-1].T + self.to_world[:-1, -1]


def upright(viewer: Any, layer: Any) -> Any:
    """The layer, if its array lies as its volume's does. A colour image, say, is first added again as a scan."""
    if VOLUME_KEY in layer.metadata and layer.metadata[VOLUME_KEY].data.ndim == layer.ndim:
        return layer
    volume = volume_from_layer(layer)
    if volume.data.shape == layer.data.shape:
        return layer
    data, kwargs, _ = layer_data(volume, layer_type="image", name=f"{layer.name}, as a scan")
    layer.visible = False
    return viewer.add_image(data, **kwargs)


def spatial_ndim(layer: Any) -> int:
    return 3 if layer is None else len(_axes(layer).lstrip("tw"))


def leading_index(viewer: Any, layer: Any, axis: str) -> int | None:
    """Which frame (t) or wavelength (w) of a layer is on show. None if it has no such axis."""
    if (place := _axes(layer).find(axis)) < 0:
        return None
    position = layer.world_to_data(viewer.dims.point)[place]
    return int(np.clip(round(position), 0, layer.data.shape[place] - 1))


def _axes(layer: Any) -> str:
    volume = layer.metadata.get(VOLUME_KEY)
    return volume.axes if volume and len(volume.axes) == layer.ndim else "twzyx"[-layer.ndim :]
