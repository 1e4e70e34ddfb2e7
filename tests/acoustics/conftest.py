"""Small scanners, and signals from closed forms that share no code with the product's model."""

from types import SimpleNamespace

import numpy as np
import pytest

from napari_qpai import Device, TimeSeries
from napari_qpai.acoustics.geometry import FieldOfView
from napari_qpai.acoustics.speeds import Body, Speeds
from napari_qpai.simulation.recording import record

RING = {"array": "ring", "count": 96, "radius_mm": 16}
LINE = {"array": "linear", "count": 64, "pitch_mm": 0.3, "centre_mm": (-8, 0, 0)}
FIELD = FieldOfView((64, 1, 64), (0.2, 0.2, 0.2), (0, 0, 0))
Z, X = (np.indices((64, 64)) - 31.5) * 0.2
BODY = np.hypot(Z, X) < 5.5


def scanner(array=RING, spreading=None, **detectors):
    """With a `spreading`, it is calibrated to a flat response."""
    flat = spreading and {
        "frequencies_mhz": (0.01, 20),
        "magnitude": (1, 1),
        "phase_rad": (0, 0),
        "spreading": spreading,
    }
    light = {"shape": "disc", "size_mm": 14, "position_mm": (-12, 0, 0), "around": 4}
    return Device(
        name="small",
        scanner={"origin": "centre", "lights": [light], "detectors": {"sampling_rate_mhz": 20, **array, **detectors}},
        calibration={"response": flat},
        tissue={"coupling": "bath", "margin_mm": (0, 6, 0)},
    )


def n_waves(positions_mm, spheres, speed_m_s=1500, rate_mhz=20, samples=400):
    """Of uniform spheres of unit pressure, as (z, y, x, radius): (r − ct) / 2r while |r − ct| < radius."""
    travelled = (np.arange(8 * samples) - 3.5) / 8 / rate_mhz * speed_m_s / 1000
    traces = 0
    for *centre, radius in spheres:
        distance = np.linalg.norm(positions_mm - centre, axis=1, keepdims=True)
        traces = traces + (distance - travelled) / (2 * distance) * (abs(distance - travelled) < radius)
    return TimeSeries(traces.reshape(1, 1, -1, samples, 8).mean(axis=-1), rate_mhz, positions_mm)


def pressure():
    """(wavelength, z, y, x): a body with two vessels, whose order of brightness changes with the wavelength."""
    first, second = np.hypot(Z + 2, X - 1.5) < 0.9, np.hypot(Z - 1.5, X + 2.5) < 0.6
    return np.array([BODY + 4 * first + 2 * second, BODY + 2 * first + 5 * second], np.float32)[:, :, None]


def recorded(device, water_m_s=1500, body_m_s=None):
    speeds = Speeds(water_m_s, body_m_s and Body(body_m_s, BODY[:, None], FIELD))
    return record(pressure(), FIELD, device, speeds)


@pytest.fixture
def bench():
    return SimpleNamespace(**globals())
