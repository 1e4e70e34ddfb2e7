"""The rays that a device's lights emit."""

import math

import numpy as np

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.threads import kernel
from napari_qpai.devices.light import Light
from napari_qpai.devices.scanner import Scanner
from napari_qpai.optics.medium import Medium

FWHM_PER_SIGMA = 2.35482
RECTANGLE, DISC, GAUSSIAN = range(3)
PROFILES = {"line": RECTANGLE, "rectangle": RECTANGLE, "disc": DISC, "gaussian": GAUSSIAN}
# Irrational strides make an evenly spread sequence: two for position, two for angle, the light, the probe.
STRIDES = (0.7548776662466927, 0.5698402909980532, *(math.sqrt(prime) % 1 for prime in (2, 3, 7, 11)))


def light_frame(light: Light) -> FloatArray:
    """Unit vectors in rows: forwards, along and across."""
    forwards = np.divide(light.direction, np.linalg.norm(light.direction))
    along = light.along - forwards * np.dot(light.along, forwards)
    along /= np.linalg.norm(along)
    return np.array([forwards, along, np.cross(forwards, along)])


def light_size_mm(light: Light) -> tuple[float, float]:
    return (light.size_mm[0], 0) if light.shape == "line" else light.size_mm


def emit_rays(
    scanner: Scanner, medium: Medium, count: int, rng: np.random.Generator, probe_y_mm: FloatArray | None = None
) -> FloatArray:
    """Those of `count` rays that enter the box, where they enter: rows of position, direction and the probe's y.

    The rays are shared among the probe positions `probe_y_mm`; by default the probe is over the middle.
    """
    origin = medium.origin_mm(scanner)
    lights = scanner.emitters
    rays = _emit(
        count,
        rng.random(len(STRIDES)),
        np.cumsum([light.energy for light in lights]) / sum(light.energy for light in lights),
        np.array([light.position_mm for light in lights]) + origin * (1, 0, 1),
        np.array([light_frame(light) for light in lights]),
        np.array([(light_size_mm(light), light.spread_rad) for light in lights], float),
        np.array([(PROFILES[light.shape], RECTANGLE if light.spread == "uniform" else GAUSSIAN) for light in lights]),
        origin[1:2] if probe_y_mm is None else probe_y_mm,
        medium.box_mm,
    )
    if not len(rays) and count >= 1000:
        raise QpaiError("No light of the scanner reaches the image. Check its positions and directions.")
    return rays


def share_entering(scanner: Scanner, medium: Medium) -> float:
    """The share of the device's energy that enters the box."""
    count = 10_000
    return len(emit_rays(scanner, medium, count, np.random.default_rng(0))) / count


@kernel(inline="always")
def _draw(profile: int, u: float, v: float) -> tuple[float, float]:
    """Two uniform numbers to a point in the square or disc of radius 1, or of a standard normal."""
    if profile == RECTANGLE:
        return 2 * u - 1, 2 * v - 1
    radius = math.sqrt(u if profile == DISC else -2 * math.log(1 - u))
    return radius * math.cos(2 * math.pi * v), radius * math.sin(2 * math.pi * v)


@kernel()
def _emit(
    count: int,
    u: FloatArray,
    shares: FloatArray,
    centres: FloatArray,
    frames: FloatArray,
    widths: FloatArray,
    profiles: FloatArray,
    probes: FloatArray,
    box: FloatArray,
) -> FloatArray:
    rays = np.empty((count, 7), np.float32)
    position, direction = np.empty(3), np.empty(3)
    kept = 0
    for _ in range(count):
        for k in range(len(STRIDES)):
            u[k] += STRIDES[k]
            u[k] -= u[k] >= 1
        n = min(np.searchsorted(shares, u[4]), len(shares) - 1)
        probe = probes[int(u[5] * len(probes))]
        a, b = _draw(profiles[n, 0], u[0], u[1])
        scale = 1 / FWHM_PER_SIGMA if profiles[n, 0] == GAUSSIAN else 0.5
        a, b = a * scale * widths[n, 0, 0], b * scale * widths[n, 0, 1]
        s, t = _draw(profiles[n, 1], u[2], u[3])
        s, t = math.tan(s * widths[n, 1, 0]), math.tan(t * widths[n, 1, 1])
        norm = 1 / math.sqrt(1 + s * s + t * t)
        enter, leave = 0.0, math.inf
        for k in range(3):
            position[k] = centres[n, k] + a * frames[n, 1, k] + b * frames[n, 2, k] + (probe if k == 1 else 0)
            direction[k] = norm * (frames[n, 0, k] + s * frames[n, 1, k] + t * frames[n, 2, k]) + 1e-20
            low, high = (box[0, k] - position[k]) / direction[k], (box[1, k] - position[k]) / direction[k]
            enter, leave = max(enter, min(low, high)), min(leave, max(low, high))
        if enter < leave:
            for k in range(3):
                rays[kept, k] = position[k] + enter * direction[k]
                rays[kept, 3 + k] = direction[k]
            rays[kept, 6] = probe
            kept += 1
    return rays[:kept]
