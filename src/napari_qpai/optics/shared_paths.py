"""Fast Monte Carlo for a swept probe: each photon's path serves every position of the probe.

Where scattering does not vary along y, a path depends on absorption only through its weight. So a path is
traced once, relative to the probe, and replayed with a vector of weights, one for each slice. Steps have one
length, with deflections matched to the reduced scattering; the result tends to the exact one as they shrink.
"""

import math
from typing import Any

import numpy as np

from napari_qpai.core.arrays import Array, FloatArray, floats
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.threads import kernel, map_threads
from napari_qpai.devices.scanner import Scanner
from napari_qpai.optics.lanes import (
    END,
    FLIGHT,
    LANES,
    PHOTON_FIELDS,
    RARITY,
    SCORE,
    SURVIVAL,
    VOXEL,
    WEIGHT,
    draw,
    move,
    scatter,
)
from napari_qpai.optics.medium import Medium
from napari_qpai.optics.rays import emit_rays

BLOCK = 64  # probe positions replayed together; a constant, so that the loop is unrolled
LONGEST_PATH = 4000
STEPS_PER_ROUND = 4
PHOTONS_PER_BATCH = 60_000
SEEN = np.uint32(1 << 31)


def paths_can_be_shared(medium: Medium, scanner: Scanner) -> bool:
    scattering = medium.per_voxel(medium.scattering_per_cm)
    return scanner.swept and medium.shape[1] > 1 and bool((scattering == scattering[:, :1]).all())


def swept_fluence(
    medium: Medium,
    scanner: Scanner,
    photons: int,
    seed: int,
    step_mm: float,
    shared_slices: int,
    progress: Progress = silent,
) -> FloatArray:
    """The fluence in each slice of the image, from `photons` for every position of the probe.

    Each slice also counts the light of probes up to `shared_slices` away.
    """
    (nz, ny, nx), spacing, slices = medium.shape, np.array(medium.spacing_mm, float), medium.image[1]
    reduced = medium.per_voxel(medium.scattering_per_cm)[:, 0] * (1 - medium.anisotropy)
    step_cm = min(step_mm / 10, 1 / max(float(reduced.max()), 1e-9))
    persistence = (2 - reduced * step_cm) / (2 + reduced * step_cm)  # the mean cosine that diffuses equally fast
    g = min(medium.anisotropy, float(persistence.min()), 0.999)
    rarity = ((1 - g) / np.maximum(1 - persistence, 1e-10)).astype(np.float32).ravel()

    # Rows run along y. The first probe stands at `far`, which no path can pass without leaving every probe's box.
    margin, first = round(medium.margin_mm[1] / spacing[1]), slices.start - shared_slices
    probes = slices.stop + shared_slices - first
    blocks, far = math.ceil(probes / BLOCK), ny + margin + shared_slices
    width = 2 * far + 1 + blocks * BLOCK
    thickness = np.maximum(medium.absorption_per_cm.transpose(0, 2, 1) * np.float32(step_cm), 1e-6)
    survival = np.zeros((nz, nx, width), np.float32)
    columns = slice(far - first - margin, far - first + ny + margin)
    survival[..., columns] = np.pad(np.exp(-thickness), ((0, 0), (0, 0), (margin, margin)), "edge")

    box = medium.box_mm / spacing
    box[:, 1] = 0, 2 * far + 1
    step, corners, counts = map(floats, (10 * step_cm / spacing, box, (nz, 2 * far + 1, nx)))
    strides = tuple(np.array([nx * width, 1, width], np.int32))
    corridor = Medium(
        np.broadcast_to(np.float32(0), (nz, 2 * far + 1, nx)),
        0,
        0,
        medium.spacing_mm,
        (medium.margin_mm[0], 0, medium.margin_mm[2]),
        (medium.padding[0], 0, 0),
    )
    batches = 2 * math.ceil(photons * blocks / PHOTONS_PER_BATCH / 2)

    def run(batch: int) -> FloatArray:
        rng = np.random.default_rng([seed, batch])
        rays = emit_rays(scanner, corridor, (photons + batch) // batches, rng)
        rays *= np.array([*1 / spacing, 1, 1, 1, 1 / spacing[1]], np.float32)
        rays[:, :3] -= rays[:, 3:6] * (rng.random((len(rays), 1), np.float32) * np.array(step))
        seeds = rng.integers(1, 2**32, VOXEL, np.uint32)
        reach = np.float32(shared_slices + 0.5)
        tally = _trace(
            rays, seeds, survival.ravel(), rarity, blocks, step, corners, counts, strides, np.float32(g), reach
        )
        return tally.reshape(survival.shape)[..., far - first : far - first + ny]

    total = np.zeros(thickness.shape)
    for done, tally in enumerate(map_threads(run, range(batches)), 1):
        total += tally
        progress(done / batches, "Simulating light")
    total *= -np.expm1(-thickness) / thickness * (step_cm * 1000 / (spacing.prod() * photons * (2 * shared_slices + 1)))
    return np.ascontiguousarray(total.transpose(0, 2, 1)[medium.image], np.float32)


@kernel(fastmath=True)
def _trace(
    rays: Array,
    seeds: Array,
    survival: Array,
    rarity: Array,
    blocks: int,
    step: Any,
    box: Any,
    counts: Any,
    strides: Any,
    g: Any,
    reach: Any,
) -> Array:
    tally = np.zeros(len(survival), np.float32)
    lanes, ints = np.zeros(END, np.float32), np.zeros(VOXEL + LANES, np.uint32)
    ints[:VOXEL] = seeds
    lanes[SURVIVAL : SURVIVAL + LANES] = 1
    paths = np.empty((LANES, LONGEST_PATH + 2 * STEPS_PER_ROUND), np.uint32)
    lengths, last_seen = np.zeros(LANES, np.uint32), np.zeros(LANES, np.uint32)
    weights = np.empty(BLOCK, np.float32)
    launched, alive, per_row = 0, True, 1 / strides[2]
    while alive:
        alive = False
        for i in range(LANES):
            if lanes[WEIGHT + i] == 0 or lengths[i] >= LONGEST_PATH:
                if last_seen[i]:
                    for block in range(blocks):
                        _replay(paths[i, : last_seen[i]], block * BLOCK, survival, weights, tally)
                lanes[WEIGHT + i] = lengths[i] = last_seen[i] = 0
                if launched < len(rays):
                    for field in range(PHOTON_FIELDS - 1):
                        lanes[field * LANES + i] = rays[launched, field]
                    lanes[WEIGHT + i] = 1
                    launched += 1
            alive |= lanes[WEIGHT + i] > 0
        for _ in range(STEPS_PER_ROUND):
            draw(lanes, ints)
            lanes[FLIGHT : FLIGHT + LANES] = 1
            move(lanes, ints, step, box, counts, strides, reach)
            for i in range(LANES):
                voxel, seen, length = ints[VOXEL + i], lanes[SCORE + i] > 0, lengths[i]
                paths[i, length] = voxel | (SEEN if seen else np.uint32(0))
                lengths[i] = length + 1
                last_seen[i] = length + np.uint32(1) if seen else last_seen[i]
                lanes[RARITY + i] = rarity[np.uint32((voxel + 0.5) * per_row)]
            scatter(lanes, g)
    return tally


@kernel(fastmath=True, inline="always")
def _replay(path: Array, shift: int, survival: Array, weights: Array, tally: Array) -> None:
    for k in range(BLOCK):
        weights[k] = 1
    for entry in path:
        start = np.uint64(entry & ~SEEN) + np.uint64(shift)
        if entry & SEEN:
            for k in range(BLOCK):
                tally[start + np.uint64(k)] += weights[k]
        for k in range(BLOCK):
            weights[k] *= survival[start + np.uint64(k)]
