"""Scans that break the estimator's assumptions: how wrong it is, whether it says so, and what it declines.

python benchmarks/unfamiliar.py FOLDER [SCANS]    FOLDER keeps the scans
"""

import sys
from dataclasses import replace

import numpy as np
from accuracy import unseen_scans
from scipy import ndimage, signal

from napari_qpai import QuantifySettings
from napari_qpai.core.progress import silent
from napari_qpai.io.truth import read_labelled
from napari_qpai.quantification.model_choice import choose_model
from napari_qpai.quantification.observation import observe
from napari_qpai.quantification.tissue import outline
from napari_qpai.simulation.artefacts import as_linear_array


def trials(scan):
    """Training saw nothing like those with a star."""
    data, band = scan.data, as_linear_array(scan).data
    return {
        "nothing wrong": data,
        "shifted, resampled *": ndimage.shift(
            ndimage.shift(data, 0.5, order=1, mode="nearest"), -0.5, order=1, mode="nearest"
        ),
        "saturated *": np.minimum(data, np.quantile(data, 0.98)),
        "gain × 0.7": data * 0.7,
        "gain × 3": data * 3,
        "haze *": data + 3 * ndimage.gaussian_filter(data, 12),
        "limited view and band": band,
        "the same, negatives clipped": band.clip(0),
        "the same, its envelope": abs(signal.hilbert(band, axis=0)),
        "noise": np.random.default_rng(0).normal(0, 3, data.shape),
    }


if __name__ == "__main__":
    found = {}
    for case in unseen_scans(sys.argv[1], "wide-field", int(sys.argv[2]) if sys.argv[2:] else 3):
        scan, truth = read_labelled(case.path)
        scan, true = replace(scan, data=scan.data[1], axes="zyx", wavelengths_nm=None), truth.absorption_per_cm[1]
        for name, data in trials(scan).items():
            observation = observe(replace(scan, data=data), case.device, QuantifySettings())
            findings = choose_model(observation, silent).estimator.estimate(observation, outline(observation), silent)
            maps = findings and findings.maps
            errors = maps and (abs(maps["absorption"][0] / true - 1)[truth.roi], maps["expected_error"][0][truth.roi])
            found.setdefault(name, []).append(errors)
    print("| Input | Declined | Error, % | Expected error, % |\n" + "|---" * 4 + "|")
    for name, scans in found.items():
        taken = [errors for errors in scans if errors]
        cells = [f"{100 * np.nanmedian(row):.1f}" for row in np.hstack(taken)] if taken else ["", ""]
        print(f"| {name} | {len(scans) - len(taken)} of {len(scans)} | {' | '.join(cells)} |")
