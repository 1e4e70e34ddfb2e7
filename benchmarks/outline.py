"""The outline's Dice score on simulated bodies with hollows, in four kinds of image.

python benchmarks/outline.py [bodies] [first seed]
"""

import sys

import numpy as np
from scipy import ndimage

from napari_qpai import ReconstructSettings, load_device, reconstruct
from napari_qpai.acoustics.geometry import FieldOfView
from napari_qpai.acoustics.speeds import Body, Speeds
from napari_qpai.core.outline import body_in_bath
from napari_qpai.simulation.chain import scanner_image
from napari_qpai.simulation.recording import record, with_faults

PIXEL_MM = 0.15
FIELD = FieldOfView((200, 1, 200), (PIXEL_MM,) * 3, (0, 0, 0))
RING = load_device("msot-ring")


def random_body(rng):
    """Its pressure and its outline: lobed, unevenly lit, with organs, vessels and perhaps skin."""
    z, x = (np.indices((200, 200)) - 99.5) * PIXEL_MM - rng.normal(0, 1, (2, 1, 1))
    angle = np.arctan2(x, z)
    lobes = sum(rng.uniform(0, 0.35 / n) * np.cos(n * angle + rng.uniform(0, 7)) for n in range(2, 7))
    inside = np.hypot(z, x) < rng.uniform(7, 11.5) * (1 + lobes * (rng.random() < 0.8))
    depth = ndimage.distance_transform_edt(inside) * PIXEL_MM
    absorption = inside * rng.uniform(0.05, 0.6) + (rng.random() < 0.6) * (inside & (depth < 0.35)) * rng.uniform(0, 2)
    for radius in [*rng.uniform(1.5, 4, rng.integers(1, 5)), *rng.uniform(0.2, 0.8, rng.integers(0, 12))]:
        away = np.hypot(z - rng.normal(0, 4), x - rng.normal(0, 4))
        absorption[(away < radius) & (depth > 0.5)] = rng.uniform(0.5, 5)
    light = np.exp(-depth / rng.uniform(2, 8)) * (1 + rng.uniform(0, 0.6) * np.cos(angle + rng.uniform(0, 7)))
    return (absorption * light).astype(np.float32), inside


def images(seed):
    rng = np.random.default_rng(seed)
    pressure, inside = random_body(rng)
    speeds = Speeds(1500, Body(rng.uniform(1500, 1550), inside[:, None], FIELD))
    series = with_faults(record(pressure[None, :, None], FIELD, RING, speeds), rng)
    filtered = reconstruct(series, RING, ReconstructSettings(pixel_mm=PIXEL_MM, method="backprojection")).data
    kinds = {
        "model-based": reconstruct(series, RING, ReconstructSettings(pixel_mm=PIXEL_MM)).data,
        "back-projected": filtered,
        "band-passed": scanner_image(series, RING, PIXEL_MM).data,
        "hazy, as with no ramp": sum(ndimage.gaussian_filter(filtered, 2**n) * 1.6**n for n in range(6)),
    }
    return kinds, inside


def dice(found, true):
    return 2 * (found & true).sum() / (found.sum() + true.sum())


if __name__ == "__main__":
    count, first = map(int, [*sys.argv[1:], *("20", "100")[len(sys.argv) - 1 :]])
    scores = {}
    for kinds, inside in map(images, range(first, first + count)):
        for kind, image in kinds.items():
            scores.setdefault(kind, []).append(dice(body_in_bath(image, (PIXEL_MM, PIXEL_MM)), inside))
    for kind, found in scores.items():
        print(f"{kind}: median {np.median(found):.3f}, lowest {min(found):.3f}")
