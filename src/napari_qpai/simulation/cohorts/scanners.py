"""Random imaging scanners: as their owners describe them, and as they really are."""

import math
from typing import NamedTuple

import numpy as np

from napari_qpai.acoustics import responses
from napari_qpai.acoustics.geometry import FieldOfView
from napari_qpai.core.draws import log_uniform
from napari_qpai.devices.calibration import Response
from napari_qpai.devices.detectors import Detectors
from napari_qpai.devices.device import Device
from napari_qpai.devices.light import Light
from napari_qpai.devices.scanner import Scanner
from napari_qpai.devices.tissue import TissuePrior

IN_BATH = ("ring", "sparse ring", "half ring")
FREQUENCIES_MHZ = np.geomspace(0.01, 25, 48)


class Setup(NamedTuple):
    device: Device
    field: FieldOfView
    wavelengths_nm: tuple[float, ...]


def random_setup(kind: str, rng: np.random.Generator) -> Setup:
    """`kind` is one of `IN_BATH`, "linear", "arc" or "stood-off"."""
    bath = kind in IN_BATH
    pixel_mm = 0.15 if rng.random() < 0.5 else log_uniform(rng, 0.125, 0.33)
    depth, width = (rng.uniform(24, 34),) * 2 if bath else (rng.uniform(19, 26), rng.uniform(26, 40))
    top = -depth / 2 * bath
    scanner = Scanner(
        origin="centre" if bath else "top",
        lights=_ring_lights(rng) if bath else _probe_lights(rng, width),
        detectors=_detectors(kind, rng, width),
    )
    tissue = TissuePrior(margin_mm=(0, 15, 0) if bath else (10, 15, 10), coupling="bath" if bath else "layer")
    shape = np.rint(np.array([depth, width]) / pixel_mm) * pixel_mm
    field = FieldOfView.spanning(np.array([[top, top + shape[0]], [0, 0], [-shape[1] / 2, shape[1] / 2]]), pixel_mm)
    return Setup(Device(name=kind, scanner=scanner, tissue=tissue), field, _wavelengths(rng))


def as_built(device: Device, rng: np.random.Generator) -> Device:
    """With lights that differ from their description, and a response that differs from the nominal band."""
    slack = rng.choice([0, 0.03, 0.1], p=(0.65, 0.27, 0.08))
    widen, shift = rng.uniform(0, slack), rng.normal(0, 6 * slack, 3)
    lights = tuple(
        light.moved(0, tuple(shift * (0, 1, 1))).but(
            energy=math.exp(rng.normal(0, 2 * slack)), spread_rad=tuple(np.add(light.spread_rad, widen).tolist())
        )
        for light in device.scanner.emitters
    )
    low, high = np.multiply(device.scanner.detectors.band_mhz or (3, 7), np.exp(rng.normal(0, 0.12)))
    order = rng.choice(3, p=(0.45, 0.45, 0.1) if device.tissue.coupling == "bath" else (0.2, 0.6, 0.2))
    transfer = responses.band_pass((low, high), order)(FREQUENCIES_MHZ)
    transfer = transfer / (1 + 1j * FREQUENCIES_MHZ / high / rng.uniform(0.7, 2.5)) ** rng.integers(order == 0, 3)
    transfer /= 1 - 1j * log_uniform(rng, 0.01, 0.3) / FREQUENCIES_MHZ
    response = Response(
        frequencies_mhz=tuple(FREQUENCIES_MHZ),
        magnitude=tuple(abs(transfer) / abs(transfer).max()),
        phase_rad=tuple(np.unwrap(np.angle(transfer))),
        spreading=rng.uniform(0.5, 1),
    )
    return device.but(scanner={"lights": lights}, calibration={"response": response})


def _wavelengths(rng: np.random.Generator) -> tuple[float, ...]:
    count = rng.choice([1, 2, 3, 4, 8], p=(0.02, 0.08, 0.04, 0.82, 0.04))
    if count == 1:
        return (float(rng.integers(680, 950)),)
    low, high = rng.choice(
        [(700, 850), (680, 900), (750, 850), (700, 950), (660, 770)], p=(0.55, 0.15, 0.15, 0.1, 0.05)
    )
    places = np.linspace(0, 1, count) ** rng.uniform(1, 1.4)
    return tuple(
        np.sort(low + places * (high - low) + rng.normal(0, 24 / count, count)).clip(650, 1000).round().tolist()
    )


def _detectors(kind: str, rng: np.random.Generator, width_mm: float) -> Detectors:
    common = Detectors(bandwidth=rng.uniform(0.5, 0.9), sampling_rate_mhz=40)
    if kind in ("linear", "stood-off"):
        count = rng.choice([96, 128, 128])
        pitch = width_mm * rng.uniform(0.95, 1.1) / count
        flat = common.but(
            array="linear", count=int(count), pitch_mm=pitch, element_size_mm=(0.9 * pitch, 10),
            centre_frequency_mhz=rng.uniform(4, 8.5), sampling_rate_mhz=32,
        )  # fmt: skip
        return flat if kind == "linear" else flat.but(centre_mm=(-rng.uniform(5, 12), 0, 0), centre_frequency_mhz=3)
    radius = rng.uniform(35, 60)
    count, degrees = {
        "arc": (rng.choice([128, 192, 256]), rng.uniform(100, 175)),
        "ring": (rng.choice([192, 256]), rng.choice([270, 359, rng.uniform(220, 340)], p=(0.55, 0.2, 0.25))),
        "sparse ring": (rng.choice([64, 96]), 356),
        "half ring": (128, 190),
    }[kind]
    return common.but(
        array="arc",
        count=int(count),
        radius_mm=radius,
        pitch_mm=radius * math.radians(degrees) / count,
        centre_mm=(rng.uniform(5, 18) * (kind == "arc"), 0, 0),
        facing="up" if kind != "arc" and rng.random() < 0.75 else "down",
        centre_frequency_mhz=rng.uniform(2.5, 5.5),
    )


def _ring_lights(rng: np.random.Generator) -> tuple[Light, ...]:
    """Pairs of slits that are aimed at the sample from either side of the plane."""
    radius, offset = rng.uniform(30, 45), rng.uniform(0, 16)
    tilt = math.atan2(offset, radius - rng.uniform(3, 13))
    light = Light(
        shape="rectangle",
        size_mm=(rng.uniform(9, 22), rng.uniform(0, 6)),
        position_mm=(radius, -offset, 0),
        direction=(-math.cos(tilt), math.sin(tilt), 0),
        spread="gaussian",
        spread_rad=(spread := rng.uniform(0.04, 0.13), spread),
        mirrored=True,
        around=int(rng.choice([3, 4, 5, 5, 5, 6, 8, 12])),
    )
    return tuple(each.moved(turn) for turn in [rng.uniform(0, 7)] for each in light.copies())


def _probe_lights(rng: np.random.Generator, width_mm: float) -> tuple[Light, ...]:
    """Bundles either side of the array, or one slit or beam that crosses the plane near the skin."""
    length = width_mm * rng.uniform(0.6, 1.15)
    if paired := rng.random() < 0.6:
        height, tilt, offset = 0.0, rng.uniform(0.2, 0.85), rng.uniform(3, 9)
    else:
        height, tilt = rng.uniform(10, 45), rng.uniform(0, 0.6)
        offset = (height + rng.uniform(0, 9)) * math.tan(tilt)
    light = Light(
        shape="rectangle",
        size_mm=(length, rng.uniform(0.5, 4 if paired else 12)),
        position_mm=(-height, -offset, 0),
        direction=(math.cos(tilt), math.sin(tilt), 0),
        spread="gaussian",
        spread_rad=(spread := rng.uniform(0.03, 0.22 if paired else 0.12), spread),
        mirrored=bool(paired),
    )
    return (light,)
