"""Monte Carlo light transport in voxels."""

import math
from typing import NamedTuple

import numpy as np

from napari_qpai.core.arrays import FloatArray, floats
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.threads import map_threads
from napari_qpai.devices.scanner import Scanner
from napari_qpai.optics import lanes
from napari_qpai.optics.medium import Medium
from napari_qpai.optics.rays import emit_rays

ROULETTE_WEIGHT = 0.05
COLLISIONS_PER_BATCH = 2e7  # about a tenth of a second


class Transport(NamedTuple):
    fluence_per_cm2: FloatArray
    reflected: float
    transmitted: float


def transport(
    medium: Medium,
    scanner: Scanner,
    photons: int,
    seed: int,
    *,
    windows: FloatArray | None = None,
    shared_slices: int = 0,
    count_escapes: bool = False,
    progress: Progress = silent,
) -> Transport:
    """The fluence in the image, per unit of delivered energy, from `photons` in all.

    `windows` is the weight that photons should have in each voxel. With a swept device, each slice also
    counts the light of probes up to `shared_slices` away, which trades a slight blur for less noise.
    """
    spacing = np.array(medium.spacing_mm, float)
    absorption, scattering = medium.absorption_per_cm, medium.scattering_per_cm
    rate_per_cm = max(float(np.max(absorption + scattering)), 5 / spacing.max())
    voxels = np.empty((*medium.shape, 3), np.float32)
    voxels[..., 0] = 1 - absorption / rate_per_cm
    voxels[..., 1] = (rate_per_cm - absorption) / np.maximum(scattering, 1e-10)
    voxels[..., 2] = -ROULETTE_WEIGHT if windows is None else windows

    probe_y_mm, reach, pulses = None, 1e9, 1.0
    if scanner.swept:
        slices = medium.image[1]
        probe_y_mm = (np.arange(slices.start - shared_slices, slices.stop + shared_slices) + 0.5) * spacing[1]
        reach = shared_slices + 0.5
        pulses = len(probe_y_mm) / (2 * reach)
    to_voxels = np.array([*1 / spacing, 1, 1, 1, 1 / spacing[1]], np.float32)
    step, box, counts = map(floats, (10 / rate_per_cm / spacing, medium.box_mm / spacing, medium.shape))
    batches = _batch_count(medium, photons, rate_per_cm, windows is not None)

    def run(batch: int) -> tuple[FloatArray, FloatArray]:
        rng = np.random.default_rng([seed, batch])
        rays = emit_rays(scanner, medium, (photons + batch) // batches, rng, probe_y_mm) * to_voxels
        seeds = rng.integers(1, 2**32, lanes.VOXEL, np.uint32)
        escaped = np.zeros(2 * count_escapes)
        g, seen = floats((medium.anisotropy, reach))
        return lanes.trace(rays, seeds, voxels.reshape(-1, 3), step, box, counts, g, seen, escaped), escaped

    total, escaped = np.zeros(len(voxels.reshape(-1, 3))), np.zeros(2)
    for done, (tally, lost) in enumerate(map_threads(run, range(batches)), 1):
        total += tally
        escaped[: len(lost)] += lost
        progress(done / batches, "Simulating light")
    voxel_cm3 = spacing.prod() / 1000
    fluence = total.reshape(medium.shape)[medium.image] * (pulses / (photons * rate_per_cm * voxel_cm3))
    return Transport(fluence.astype(np.float32), *(escaped / photons))


def _batch_count(medium: Medium, photons: int, rate_per_cm: float, splitting: bool) -> int:
    """An even number of short batches. It depends on the scene alone, so that threads change no result."""
    path_cm = 0.1 * np.ptp(medium.box_mm, axis=0).min().clip(1, 30) * (4 if splitting else 1)
    per_batch = max(COLLISIONS_PER_BATCH, 20 * math.prod(medium.shape)) / (20 + rate_per_cm * path_cm)
    return 2 * math.ceil(photons / per_batch / 2)
