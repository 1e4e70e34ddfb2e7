"""Input unlike the training scans: how wrong the default method is, and whether it says so.

python benchmarks/unfamiliar.py FOLDER    FOLDER keeps the scans
"""

import sys
from dataclasses import replace

import numpy as np
from accuracy import unseen_scans

from napari_qpai import QuantifySettings, load_device, quantify
from napari_qpai.io.truth import read_labelled
from napari_qpai.simulation.artefacts import as_linear_array
from napari_qpai.simulation.scans import simulate_scan

SCANS = 4
WRONG_DEVICE = {"swept-probe": "wide-field", "wide-field": "swept-probe"}


def one_wavelength(scan, truth):
    if "w" not in scan.axes:
        return scan, truth
    scan = replace(scan, data=scan.data[1], axes=scan.axes[1:], wavelengths_nm=None)
    return scan, replace(truth, absorption_per_cm=truth.absorption_per_cm[1])


def trials(case, seed):
    """Each trial's name, scan, truth, device and gain."""
    device, (scan, truth) = case.device, one_wavelength(*read_labelled(case.path))
    yield "nothing wrong", scan, truth, device, device.calibration.gain
    for factor in (0.3, 0.7, 3):
        yield f"gain × {factor:g}", scan, truth, device, factor * device.calibration.gain
    yield "another device", scan, truth, load_device(WRONG_DEVICE[device.name]), device.calibration.gain
    ranges = device.tissue.model_copy(update={"vessel_absorption_per_cm": (30, 60)})
    strong = device.but(tissue=ranges, simulator={"wavelengths_nm": ()})
    yield "vessels of 30–60/cm", *simulate_scan(strong, seed, 0.5), device, device.calibration.gain
    noise = np.random.default_rng(seed).normal(
        device.calibration.noise.mean, device.calibration.noise.std, scan.data.shape
    )
    yield "pure noise", replace(scan, data=noise), truth, device, device.calibration.gain
    seen = as_linear_array(scan)
    yield "limited view and band", seen, truth, device, device.calibration.gain
    yield "the same, negatives clipped", replace(seen, data=seen.data.clip(0)), truth, device, device.calibration.gain


if __name__ == "__main__":
    print("| Device | Input | Error, % | Expected error, % | Scans with a note | Unremarked, % |\n" + "|---" * 6 + "|")
    for name in WRONG_DEVICE:
        found = {}
        for seed, case in enumerate(unseen_scans(sys.argv[1], name, SCANS)):
            for trial, scan, truth, device, gain in trials(case, seed):
                estimate = quantify(scan, device, QuantifySettings(gain=gain))
                error = abs(estimate.maps["absorption"] / truth.absorption_per_cm - 1)[truth.roi]
                noted = any("lowered" in note for note in estimate.notes)
                found.setdefault(trial, []).append(
                    (error, estimate.maps["expected_error"][truth.roi], np.full(len(error), noted))
                )
        for trial, scans in found.items():
            error, expected, noted = map(np.concatenate, zip(*scans, strict=True))
            # The region's voxels that are over 30% wrong, with an expected error under 10% and no note.
            unremarked = 100 * np.mean((error > 0.3) & (expected < 0.1) & ~noted)
            notes = sum(scan[2].any() for scan in scans)
            cells = f"{100 * np.median(error):.0f} | {100 * np.median(expected):.0f} | {notes} of {SCANS}"
            print(f"| {name} | {trial} | {cells} | {unremarked:.1f} |", flush=True)
