"""Fluence by the diffusion approximation: finite volumes, with delta-Eddington sources and Robin faces."""

import numpy as np
from scipy import ndimage

from napari_qpai.core.arrays import FloatArray
from napari_qpai.devices.scanner import Scanner
from napari_qpai.optics.direct_light import march
from napari_qpai.optics.medium import Medium
from napari_qpai.optics.poisson import solve
from napari_qpai.optics.rays import emit_rays

RAYS = 60_000
MARGIN_GROWTH = 1.5


def diffusion_holds(reduced_scattering_per_cm: float, absorption_per_cm: float, depth_mm: float) -> bool:
    """Whether light turns round many times within the tissue, and well before it is absorbed."""
    free_path_mm = 10 / reduced_scattering_per_cm
    return free_path_mm <= min(2.5, depth_mm / 3) and absorption_per_cm <= reduced_scattering_per_cm / 2


class Diffusion:
    """Solves for media that share one grid and outline, each from the solution before it.

    A swept probe stands over the middle slice. Margins are cells that grow outwards. Clear voxels get the
    direct light alone.
    """

    def __init__(self, medium: Medium, scanner: Scanner, rays: int = RAYS) -> None:
        self._emitted = rays
        self._rays = emit_rays(scanner, medium, rays, np.random.default_rng(0))
        self._widths, self._pads = [], []
        for axis, (count, size) in enumerate(zip(medium.shape, medium.spacing_mm, strict=True)):
            after = _margin_cells(medium.margin_mm[axis], size if count > 1 else size / 2)
            before = after[::-1] if axis else after[:0]
            self._widths.append(np.concatenate([before, np.full(count, size), after]))
            self._pads.append((len(before), len(after)))
        self._edges = np.zeros((3, 1 + max(map(len, self._widths))))
        for edges, widths, start in zip(self._edges, self._widths, medium.box_mm[0], strict=True):
            edges[: len(widths) + 1] = start + np.cumulative_sum(widths, include_initial=True)
        self._voxels = tuple(slice(pad[0], pad[0] + n) for pad, n in zip(self._pads, medium.shape, strict=True))
        self._volume_mm3 = np.einsum("i,j,k", *self._widths)[self._voxels]
        self._tissue = np.pad(medium.scatters, self._pads, "edge")
        self._facing = self._surface_cosines()
        self._diffuse: FloatArray = np.zeros(self._tissue.shape)

    def fluence(self, medium: Medium, tolerance: float = 1e-7) -> FloatArray:
        """In 1/cm² per unit of delivered energy, in all of the medium's voxels."""
        reduced = medium.per_voxel(medium.scattering_per_cm * (1 - medium.anisotropy))
        absorption, reduced = (
            np.pad(per_cm.astype(np.float32) / 10, self._pads, "edge") for per_cm in (medium.absorption_per_cm, reduced)
        )
        reduced *= self._tissue
        track, source = march(self._rays, self._edges, absorption, reduced, medium.anisotropy)
        self._diffuse = solve(self._widths, absorption, reduced, self._facing, source, self._diffuse, tolerance)
        per_mm2 = self._diffuse[self._voxels] + track[self._voxels] / self._volume_mm3
        return np.maximum(per_mm2 * (100 / self._emitted), 1e-20).astype(np.float32)

    def _surface_cosines(self) -> FloatArray:
        """How squarely the true surface faces each axis. Its staircase of voxels would leak too much light."""
        if self._tissue.all():
            return np.ones((3, *self._tissue.shape), np.float32)
        outline = self._tissue.astype(np.float32)
        slopes = [ndimage.gaussian_filter(outline, 1.2, order=order, mode="nearest") for order in np.eye(3, dtype=int)]
        normal = np.abs(slopes) / np.array([widths.min() for widths in self._widths], np.float32)[:, None, None, None]
        return (normal + 1e-6) / (np.linalg.norm(normal, axis=0) + 1e-6)


def _margin_cells(margin_mm: float, voxel_mm: float) -> FloatArray:
    if margin_mm <= 0:
        return np.empty(0)
    count = max(1, round(np.log1p(margin_mm / voxel_mm * (1 - 1 / MARGIN_GROWTH)) / np.log(MARGIN_GROWTH)))
    widths = MARGIN_GROWTH ** np.arange(count)
    return widths * margin_mm / widths.sum()
