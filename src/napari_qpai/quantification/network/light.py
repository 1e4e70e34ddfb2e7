"""The light that a scanner would give uniform tissue within an outline. The network learns what the anatomy changes."""

import numpy as np
from scipy import ndimage

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.resampling import coarse_shape, resized_spacing, shrink
from napari_qpai.devices.device import Device
from napari_qpai.optics.diffusion import Diffusion
from napari_qpai.optics.fluence import PLANE_THICKNESS_MM
from napari_qpai.optics.medium import Medium
from napari_qpai.optics.uniform import depth_below_surface

ABSORPTIONS_PER_CM, REDUCED_PER_CM, ANISOTROPY = (0.15, 0.6), 10, 0.9
VOXEL_MM, MOST_VOXELS, RAYS = 0.45, 64**3, 12_000
DARKEST = 1e-7  # 1/cm²


def typical_light(device: Device, tissue: BoolArray, spacing_mm: tuple[float, ...]) -> FloatArray:
    """(3, z, y, x) on a coarse grid: the log fluence at each of the two absorptions, and the depth in mm.

    A swept probe's slices are each lit as the middle of a long body, which has their mean outline.
    """
    if device.scanner.swept:
        tissue, spacing_mm = (
            tissue.mean(axis=1, keepdims=True) >= min(0.5, tissue.mean()),
            (spacing_mm[0], PLANE_THICKNESS_MM, spacing_mm[2]),
        )
    finest_mm = min(VOXEL_MM, min(np.multiply(tissue.shape, spacing_mm)[::2]) / 24)
    shape = coarse_shape(tissue.shape, spacing_mm, finest_mm, MOST_VOXELS)
    filled, spacing_mm = shrink(tissue, shape), resized_spacing(spacing_mm, tissue.shape, shape)
    inside = filled >= min(0.5, filled.max())
    scattering = inside * np.float32(
        np.clip(REDUCED_PER_CM, *device.tissue.reduced_scattering_per_cm) / (1 - ANISOTROPY)
    )
    media = [
        Medium(inside * np.float32(per_cm), scattering, ANISOTROPY, spacing_mm, device.tissue.margin_mm)
        for per_cm in ABSORPTIONS_PER_CM
    ]
    diffusion = Diffusion(media[0], device.scanner, RAYS * (1 if shape[1] == 1 else 5))
    logs = np.log([np.maximum(diffusion.fluence(medium, 1e-4), DARKEST) for medium in media])
    nearest = ndimage.distance_transform_edt(~inside, return_distances=False, return_indices=True)
    depth_mm = depth_below_surface(inside, spacing_mm)
    return np.concatenate([ndimage.gaussian_filter(logs[:, *nearest], (0, 0.6, 0, 0.6)), [depth_mm]], dtype=np.float32)
