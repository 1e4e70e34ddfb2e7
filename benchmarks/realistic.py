"""The default method on realistic scans that it has not seen: accuracy, ranking and coverage.

python benchmarks/realistic.py FOLDER [SCANS]    FOLDER keeps the simulations. About 10 minutes for 30 scans a scanner.

Each built-in scanner gets Monte Carlo light, which training did not use. Each scan is imaged by other software, which a
phantom's image calibrates, and by `reconstruct`.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from region_intervals import report
from scipy import ndimage

from napari_qpai import load_device, quantify
from napari_qpai.acoustics.geometry import FieldOfView
from napari_qpai.quantification.network.training.cases import cases_of
from napari_qpai.simulation.cohorts.cohort import simulate_cohort, unfamiliar_cohort
from napari_qpai.simulation.cohorts.scanners import Setup

FIRST_SEED = 2_000_000
WAVELENGTHS_NM, PIXEL_MM = (700, 750, 800, 850), 0.15
SCANNERS = {  # the anatomy, and the image's edges in z and x
    "msot-ring": ("animal", (-15, 15), (-15, 15)),
    "linear-array": ("layers", (0, 21), (-19.2, 19.2)),
    "msot-acuity": ("layers", (0, 21), (-18, 18)),
}
PIXELS_A_SCAN = 2000


def cohort(name, seed):
    if name == "held-out kinds":
        return unfamiliar_cohort(seed, model_based=True)
    anatomy, z, x = SCANNERS[name]
    setup = Setup(load_device(name), FieldOfView.spanning(np.array([z, (0, 0), x]), PIXEL_MM), WAVELENGTHS_NM)
    return simulate_cohort(setup, [anatomy] * 2, np.random.default_rng(seed), model_based=True, monte_carlo=True)


def cases(folder, scans):
    for number, name in enumerate([*SCANNERS, "held-out kinds"]):
        for n in range(scans // 2):
            if not (path := folder / f"{name}-{n}.pickle").exists():
                path.write_bytes(pickle.dumps(cohort(name, FIRST_SEED + 1000 * number + n)))
            found = pickle.loads(path.read_bytes())
            for case in cases_of(found._replace(images=[found.images[0], found.images[-1]])):
                if case.device.calibration.gain and case.truth.roi.any():
                    yield name, "time series" if case.scan.reconstruction else "images", case


def pixels(case, estimate):
    """Rows for absorption at a middle wavelength, and for sO2."""
    scan, _, truth, _, melanosomes, _ = case
    maps, roi, middle, pixel_mm = estimate.maps, truth.roi, len(scan.data) // 2, scan.spacing_mm[0]
    labels = ndimage.label(roi)[0]
    common = {
        "signal": scan.data.mean(axis=0)[roi],
        "depth, mm": ndimage.distance_transform_edt(truth.tissue, pixel_mm)[roi],
        "diameter, mm": 2 * pixel_mm * np.sqrt(np.bincount(labels.ravel()) / np.pi)[labels[roi]],
        "melanosomes, %": 100 * melanosomes,
    }
    true = truth.absorption_per_cm[middle]
    quantities = {"absorption": (true, true, np.nan, "expected_error")}
    if "so2" in maps:
        quantities["so2"] = (truth.so2, np.ones_like(true), maps["so2_linear"], "so2_expected_error")
    for name, (true, scale, plain, expected) in quantities.items():
        value, low, high, error = (
            maps[key].reshape(-1, *roi.shape)[middle * (name == "absorption")][roi]
            for key in (name, f"{name}_low", f"{name}_high", expected)
        )
        rows = pd.DataFrame(
            {
                "quantity": name,
                "off": np.nan_to_num((value - true[roi]) / scale[roi], nan=1) * 100,
                "plain": (plain - true)[roi] * 100,
                "expected": np.nan_to_num(error, nan=1) * 100,
                "held": 100.0 * ((low <= true[roi]) & (true[roi] <= high)),
                **common,
            }
        )[np.isfinite(true[roi])]
        rows["confident"], rows["bright"] = rows.expected.rank(pct=True) <= 0.1, rows.signal.rank(pct=True) > 0.9
        yield rows.sample(min(len(rows), PIXELS_A_SCAN), random_state=0)


def scores(rows):
    error = rows.off.abs()
    return pd.Series(
        {
            "linear unmixing": rows.plain.abs().median(),
            "error": error.median(),
            "confident tenth": error[rows.confident].median(),
            "brightest tenth": error[rows.bright].median(),
            "expected": rows.expected.median(),
            "held, %": rows.held.mean(),
        }
    )


def main(folder, scans=30):
    (folder := Path(folder)).mkdir(exist_ok=True)
    tables, pairs = [], []
    for scanner, source, case in cases(folder, int(scans)):
        estimate = quantify(case.scan, case.device)
        tables += [rows.assign(scanner=scanner, source=source) for rows in pixels(case, estimate)]
        pairs.append((estimate, case.truth))
    rows = pd.concat(tables, ignore_index=True)
    print(rows.groupby(["quantity", "scanner", "source"]).apply(scores).round(1).to_string(), end="\n\n")
    rows = rows[rows.scanner.isin(SCANNERS)]
    edges = {"depth, mm": (0, 3, 6, 99), "diameter, mm": (0, 1.5, 4, 99), "melanosomes, %": (0, 1.5, 6, 99)}
    for name, cuts in edges.items():
        print(rows.groupby(["quantity", pd.cut(rows[name], cuts)], observed=True).held.mean().unstack().round(), "\n")
    rows = rows[(rows.quantity == "so2") & (rows.scanner != "msot-ring")]
    by_skin = rows.groupby(pd.cut(rows[name], cuts), observed=True)[["off", "plain"]].median()
    print("sO2's bias in points, and linear unmixing's", by_skin.round(1), sep="\n", end="\n\n")
    report(pairs)


if __name__ == "__main__":
    main(*sys.argv[1:])
