"""The forward model and the reconstructions against j-Wave, which solves the wave equation on a grid.

It needs `pip install jwave`. A body of another speed of sound refracts the waves, which straight rays leave out.
"""

import jax.numpy as jnp
import numpy as np
from jwave import FourierSeries
from jwave.acoustics import simulate_wave_propagation
from jwave.acoustics.time_varying import TimeWavePropagationSettings
from jwave.geometry import Domain, Medium, Sensors, TimeAxis
from outline import random_body
from scipy import ndimage

from napari_qpai import Device, ReconstructSettings, TimeSeries, load_device, reconstruct
from napari_qpai.acoustics.geometry import Elements, FieldOfView
from napari_qpai.acoustics.responses import wave
from napari_qpai.acoustics.sound import Sound, Window
from napari_qpai.acoustics.speeds import Body, Speeds

NODES, STEP_MM, RADIUS_MM, RATE_MHZ, SAMPLES = 640, 0.1, 28, 50, 1500
FIELD = FieldOfView((200, 1, 200), (STEP_MM,) * 3, (-0.05, 0, -0.05))
FLAT = {"frequencies_mhz": (0.01, 20), "magnitude": (1, 1), "phase_rad": (0, 0), "spreading": 0.5}
DEVICE = Device(name="flat", scanner=load_device("wide-field").scanner, calibration={"response": FLAT})

pressure, inside = random_body(np.random.default_rng(3))
pressure = ndimage.gaussian_filter(pressure, 1)
angles = np.linspace(0, 2 * np.pi, 256, endpoint=False)
nodes = np.rint(RADIUS_MM / STEP_MM * np.array([np.cos(angles), np.sin(angles)])).astype(int)
positions = np.column_stack([nodes[0], 0 * angles, nodes[1]]) * STEP_MM
domain, margin = Domain((NODES, NODES), (STEP_MM / 1000,) * 2), (NODES - 200) // 2
window = Window(RATE_MHZ, 0, 0, SAMPLES, SAMPLES, 4)

for body_m_s in (1500, 1550):
    speeds = FourierSeries(jnp.pad(np.where(inside, body_m_s, 1500.0), margin, "edge")[..., None], domain)
    medium, sensors = Medium(domain, speeds, pml_size=20), Sensors(tuple(nodes + NODES // 2))
    times = TimeAxis(1e-6 / RATE_MHZ, 1e-6 * (SAMPLES + 1) / RATE_MHZ)
    start = FourierSeries(jnp.pad(pressure, margin)[..., None], domain)
    settings = TimeWavePropagationSettings(smooth_initial=False)
    solved = simulate_wave_propagation(medium, times, p0=start, sensors=sensors, settings=settings)
    # Its first sample follows the first step.
    traces = np.pad(np.asarray(solved)[..., 0].T, ((0, 0), (1, 0)))[:, :SAMPLES]

    exact, transfer = window.spectra(traces[..., None], 1500, 0), wave(window.frequencies_mhz, 1500, 0.5)
    model = Speeds(1500, Body(body_m_s, inside[:, None], FIELD))
    found = Sound(FIELD, Elements.facing(FIELD, positions), model, window, 0.5, transfer).forward(
        pressure[:, None, :, None]
    )
    above = window.frequencies_mhz > 0.2  # a cylindrical wave's tail outlasts the recording
    misfit = np.linalg.norm((found - exact)[:, above]) / np.linalg.norm(exact[:, above])
    print(f"Body at {body_m_s} m/s: the time series differ by {misfit:.1%}")
    series = TimeSeries(
        traces[None, None], RATE_MHZ, positions, speed_of_sound_m_s=1500, field_of_view_mm=FIELD.edges_mm
    )
    for method in ("backprojection", "model-based"):
        image = reconstruct(series, DEVICE, ReconstructSettings(method=method, pixel_mm=STEP_MM))
        error = np.median(abs(image.data[inside] / pressure[inside] - 1))
        correlation = np.corrcoef(image.data[inside], pressure[inside])[0, 1]
        print(f"  {image.note} Correlation {correlation:.3f}, median error {error:.1%}")
