"""A network with all that the dock shows of it, worked out in the job's thread."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.progress import Progress
from napari_qpai.core.volume import Volume
from napari_qpai.vessels.intervals import intervals
from napari_qpai.vessels.network import Network


@dataclass(frozen=True, eq=False)
class Shown:
    network: Network
    intervals: FloatArray
    image: Volume | None
    """What the network lies on, without its voxels."""
    geometry: dict[str, Any]
    """Keywords that lay a layer of voxel coordinates over that image."""

    @classmethod
    def of(cls, network: Network, image: Volume | None, geometry: dict[str, Any], progress: Progress) -> Self:
        """Without a geometry, the network lies where its own voxel size puts it."""
        paths = network.graph.paths
        if paths and not geometry:
            ndim = paths.points.shape[1]
            scale = paths.grid.spacing if paths.grid else (1.0,) * ndim
            geometry = {"scale": scale, "units": ("mm" if paths.unit == "mm" else "pixel",) * ndim}
        hollow = image and replace(image, data=np.broadcast_to(False, image.data.shape))
        return cls(network, intervals(network, progress), hollow, geometry)

    def then(self, network: Network, progress: Progress) -> Self:
        return self.of(network, self.image, self.geometry, progress)

    def in_voxels(self, points: FloatArray) -> FloatArray:
        grid = self.network.graph.known_paths().grid
        return points / grid.spacing if grid else points
