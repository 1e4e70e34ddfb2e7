"""Random scanners, on which the model for any device is trained."""

import math

import numpy as np

from napari_qpai.core.draws import log_uniform
from napari_qpai.devices.calibration import Calibration, Noise
from napari_qpai.devices.device import Device
from napari_qpai.devices.light import Light
from napari_qpai.devices.scanner import Scanner
from napari_qpai.devices.simulator import Anatomy, ImageGrid, SimulatorSettings
from napari_qpai.devices.tissue import TissuePrior
from napari_qpai.optics.fluence import PLANE_THICKNESS_MM

GAIN = 1000


def random_device(rng: np.random.Generator) -> Device:
    """A beam from above, a pair of lines that may sweep, or a ring; in 2D or 3D; with random tissue and noise."""
    kind = rng.choice(["beam", "lines", "ring"], p=(0.5, 0.3, 0.2))
    grid = _grid(rng, planar=rng.random() < (0.8 if kind == "ring" else 0.4), square=kind == "ring")
    depth_mm, _, width_mm = np.multiply(grid.shape, grid.spacing_mm)
    lights, lit_cm2 = {"beam": _beam, "lines": _lines, "ring": _ring}[kind](rng, width_mm)
    reduced = (
        rng.uniform(1.5, 4) if rng.random() < {"beam": 0.08, "lines": 0.3, "ring": 0}[kind] else rng.uniform(6, 14)
    )
    spread = rng.choice([1, 1.3, 1.7])
    background = log_uniform(rng, 0.06, 0.9 if kind == "ring" else 0.4)
    std = GAIN * background * (1 + reduced / 5) / lit_cm2 / log_uniform(rng, 3, 100)
    clipped = bool(rng.random() < 0.25)
    margin = rng.uniform(4, 12)
    count = rng.choice([0, 2, 3], p=(0.45, 0.25, 0.3))
    wavelengths = [rng.integers(680, 771), rng.integers(830, 921), rng.integers(780, 820)][:count]
    return Device(
        name=f"random {kind}",
        scanner=Scanner(
            origin="centre" if kind == "ring" else "top",
            swept=bool(kind == "lines" and grid.shape[1] > 1 and rng.random() < 0.7),
            lights=lights,
        ),
        tissue=TissuePrior(
            background_absorption_per_cm=(background / 2, background * 2),
            vessel_absorption_per_cm=(max(1, 3 * background), rng.uniform(6, 14)),
            reduced_scattering_per_cm=(reduced / spread, reduced * spread),
            anisotropy=rng.choice([0.7, 0.8, 0.9]),
            margin_mm=(0, 12, 0) if kind == "ring" else (margin, margin + 6 * (grid.shape[1] == 1), margin),
            coupling="bath" if kind == "ring" else rng.choice(["contact", "layer"], p=(0.25, 0.75)),
        ),
        simulator=SimulatorSettings(
            wavelengths_nm=tuple(sorted(map(float, wavelengths))),
            grid=grid,
            anatomy=Anatomy(
                vessel_count=(0 if kind == "ring" else 1, 7),
                vessel_radius_mm=(0.6 * grid.spacing_mm[0], rng.uniform(0.05, 0.14) * depth_mm),
                vessel_direction="elevation"
                if grid.shape[1] == 1 and rng.random() < 0.8
                else rng.choice(["lateral", "any"]),
                branching=bool(rng.random() < 0.7),
                variety=rng.choice([0, 0.3, 0.6]),
            ),
        ),
        calibration=Calibration(
            gain=GAIN,
            noise=Noise(
                mean=std * clipped * rng.uniform(0.5, 1.5), std=std, relative=rng.uniform(0, 0.05), clipped=clipped
            ),
        ),
    )


def _grid(rng: np.random.Generator, planar: bool, square: bool) -> ImageGrid:
    size = rng.uniform(0.18, 0.5) if planar else rng.uniform(0.25, 0.7)
    nz, ny, nx = (
        np.round(rng.uniform(14, 30, 3) / size if planar else rng.uniform((30, 20, 30), (44, 32, 44)))
        .astype(int)
        .tolist()
    )
    elevation = PLANE_THICKNESS_MM if planar else size * rng.choice([1, 1, 1.6])
    return ImageGrid(shape=(nx if square else nz, 1 if planar else ny, nx), spacing_mm=(size, elevation, size))


def _beam(rng: np.random.Generator, width_mm: float) -> tuple[tuple[Light, ...], float]:
    size = width_mm * rng.uniform(0.5, 1.3) * np.array([1, rng.choice([1, rng.uniform(0.4, 1)])])
    tilt = rng.normal(0, 0.3, 2) * (rng.random() < 0.3)
    light = Light(
        shape=rng.choice(["rectangle", "disc", "gaussian"]),
        size_mm=(size[0], size[1]),
        position_mm=(-5, -5 * tilt[0], -5 * tilt[1]),
        direction=(1, tilt[0], tilt[1]),
        spread_rad=(spread := rng.choice([0, 0.15]), spread),
    )
    return (light,), size.prod() / 100 + 1


def _lines(rng: np.random.Generator, width_mm: float) -> tuple[tuple[Light, ...], float]:
    length, apart, tilt, spread = width_mm * rng.uniform(0.6, 1.2), rng.uniform(2, 8), *rng.uniform(0.1, (0.7, 0.3))
    lights = tuple(
        Light(
            shape="line",
            size_mm=(length, 0),
            position_mm=(0, side * apart, 0),
            direction=(math.cos(tilt), -side * math.sin(tilt), 0),
            spread_rad=(spread, spread),
        )
        for side in (-1, 1)
    )
    return lights, length * (2 * apart + 10) / 100 + 1


def _ring(rng: np.random.Generator, width_mm: float) -> tuple[tuple[Light, ...], float]:
    count, height, radius = rng.integers(3, 9), rng.uniform(4, 14), rng.uniform(1, 1.6) * width_mm
    angles = rng.uniform(0, 2 * math.pi) + np.arange(count) * 2 * math.pi / count
    size, spread = (rng.uniform(0.3, 0.8) * width_mm, height), rng.uniform(0.02, 0.12)
    lights = tuple(
        Light(
            shape="rectangle",
            size_mm=size,
            position_mm=(radius * math.cos(angle), 0, radius * math.sin(angle)),
            direction=(-math.cos(angle), 0, -math.sin(angle)),
            along=(-math.sin(angle), 0, math.cos(angle)),
            spread="gaussian",
            spread_rad=(spread, spread),
        )
        for angle in angles
    )
    return lights, 2.6 * width_mm * (height + 6) / 100
