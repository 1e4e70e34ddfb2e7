"""Calibrate each built-in scanner on a simulated phantom, then reconstruct its scans of random tissue.

The true response is not the stated one. An argument sets the number of scans.
"""

import sys
import time

import numpy as np
from scipy import ndimage

from napari_qpai import PhantomOptics, ReconstructSettings, Volume, calibrate, load_device, quantify, reconstruct
from napari_qpai.acoustics.geometry import FieldOfView
from napari_qpai.acoustics.responses import band_pass
from napari_qpai.acoustics.speeds import Body, Speeds
from napari_qpai.calibration.phantom import phantom_pressure
from napari_qpai.devices.calibration import Response
from napari_qpai.simulation.chain import simulate_chain
from napari_qpai.simulation.recording import record, with_faults
from napari_qpai.simulation.scans import GAIN_IF_UNKNOWN

OPTICS = PhantomOptics(absorption_per_cm=(0.2, 2, 4, 1), reduced_scattering_per_cm=10)
USUAL = ReconstructSettings(pixel_mm=0.15)
WAYS = {
    "back-projection": USUAL.but(method="backprojection"),
    "model-based": USUAL,
    "200 steps": USUAL.but(steps=200),
    "a third of the regularisation": USUAL.but(regularisation=1 / 3),
    "three times it": USUAL.but(regularisation=3),
}


def as_built(device):
    """With a steeper, lower band than stated, a delay, and waves that spread otherwise."""
    frequencies = np.geomspace(0.02, 20, 200)
    factors = band_pass(np.multiply(device.scanner.detectors.band_mhz, (0.5, 1.1)), 2)(frequencies)
    table = {"magnitude": abs(factors).tolist(), "phase_rad": np.unwrap(np.angle(factors)).tolist()}
    response = Response(frequencies_mhz=frequencies.tolist(), **table, delay_us=0.1, spreading=0.6)
    return device.but(calibration={"response": response}, simulator={"wavelengths_nm": (750, 850)})


def phantom_scan(true):
    """On a grid twice as fine as its labels."""
    ring = true.scanner.origin == "centre"
    field = FieldOfView((320, 1, 400), (0.075,) * 3, (0 if ring else 12, 0, 0))
    z, x = (np.indices((320, 400)) + 0.5) * 0.075 - np.reshape([12, 15], (2, 1, 1))
    labels = 1 * (np.hypot(z, x) < 10 if ring else z > -9)
    for label, (down, across, radius) in enumerate([(-5, -4, 1.5), (-4, 5, 0.8), (-1, 0, 2)], 2):
        labels[np.hypot(z - down, x - across) < radius] = label
    pressure = phantom_pressure(labels[:, None], OPTICS.but(seed=1), Volume(labels, "zx", (0.075, 0.075)), true)
    series = record(GAIN_IF_UNKNOWN * pressure, field, true, Speeds(1500, Body(1530, labels[:, None] > 0, field)))
    return with_faults(series, np.random.default_rng(0)), labels[::2, ::2]


for name in ("msot-ring", "msot-acuity", "linear-array"):
    stated = load_device(name)
    series, labels = phantom_scan(true := as_built(stated))
    start = time.perf_counter()
    fitted = calibrate(series, stated, labels, OPTICS, USUAL)
    print(f"{name}: calibrated in {time.perf_counter() - start:.0f} s, with the gain ± {fitted.fit.uncertainty:.0%}")
    scores, errors = {}, []
    for seed in range(int(sys.argv[1]) if sys.argv[1:] else 6):
        series, (scan, truth) = simulate_chain(true, seed, 0.3)
        pressure, inside = (
            truth.absorption_per_cm * truth.fluence_per_cm2,
            ndimage.binary_erosion(truth.tissue, iterations=5),
        )
        images = {"the scanner's image": scan.data, "uncalibrated": reconstruct(series, stated, USUAL).data}
        images |= {way: reconstruct(series, fitted.device, settings).data for way, settings in WAYS.items()}
        for way, image in images.items():
            ratio = image[:, truth.roi] / pressure[:, truth.roi] / fitted.device.calibration.gain
            correlation = np.corrcoef(image[:, inside].ravel(), pressure[:, inside].ravel())[0, 1]
            scores.setdefault(way, []).append((correlation, np.median(abs(ratio - 1)) if way in WAYS else np.nan))
        maps = quantify(reconstruct(series, fitted.device, USUAL), fitted.device).maps
        wrong = np.nan_to_num(abs(maps["absorption"] / truth.absorption_per_cm - 1), nan=1)
        errors.append([np.median(each[:, truth.roi]) for each in (wrong, maps["expected_error"])])
    print("  absorption: error {:.0%}, expected {:.0%}".format(*np.median(errors, axis=0)))
    for way, found in scores.items():
        print(f"  {way}: correlation {np.mean(found, 0)[0]:.3f}, error {np.median(found, 0)[1]:.0%}", flush=True)
