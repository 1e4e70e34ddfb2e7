"""Weight windows, which keep about as many photons deep in the tissue as near the light."""

import math

import numpy as np
from threadpoolctl import threadpool_limits

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.resampling import coarse_shape, enlarge
from napari_qpai.devices.scanner import Scanner
from napari_qpai.optics.diffusion import Diffusion, diffusion_holds
from napari_qpai.optics.medium import Medium

POWER = 0.9
FAINT, FAINT_POWER = 0.01, 0.6  # light too faint to give much signal gets fewer photons
DYNAMIC_RANGE = 1e-7
MOST_VOXELS = 40_000


def is_diffusive(medium: Medium) -> bool:
    """Whether the diffusion approximation suits the typical voxel of this medium."""
    tissue = medium.scatters
    if not tissue.any():
        return False
    reduced = np.median(medium.per_voxel(medium.scattering_per_cm)[tissue]) * (1 - medium.anisotropy)
    thinnest_mm = np.ptp(medium.box_mm, axis=0).min()
    return diffusion_holds(float(reduced), float(np.median(medium.absorption_per_cm[tissue])), thinnest_mm)


def diffuse_once(medium: Medium, scanner: Scanner) -> FloatArray:
    with threadpool_limits(1, "blas"):  # on matrices this small, threads mostly wait for each other
        return Diffusion(medium, scanner).fluence(medium)


def weight_windows(medium: Medium, scanner: Scanner, power: float = POWER) -> FloatArray | None:
    """A power of the diffusion fluence on a coarse grid, or None where diffusion is no guide."""
    if not is_diffusive(medium):
        return None
    coarse = medium.shrunk(coarse_shape(medium.shape, medium.spacing_mm, 0.8, MOST_VOXELS))
    fluence = diffuse_once(coarse, scanner)
    if scanner.swept:
        fluence = fluence[:, [fluence.shape[1] // 2]]
    # The reference is the fluence where light is typically absorbed, not the peak under a narrow beam.
    inside = fluence[coarse.scatters[:, : fluence.shape[1]]]
    if not inside.size:
        return None
    reference = np.average(inside, weights=inside)
    dimming = np.log((fluence / reference).clip(DYNAMIC_RANGE, 1))
    relief = max(power - FAINT_POWER, 0) * np.maximum(math.log(FAINT) - dimming, 0)
    windows = np.exp(enlarge(power * dimming + relief, medium.shape))
    return np.where(medium.scatters, windows, 0)  # in clear water, a photon is left as it is
