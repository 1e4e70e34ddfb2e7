"""How often a region's interval holds its kept voxels' true median, and which constants would make that 68%.

python benchmarks/region_intervals.py FOLDER [FOLDER ...]    folders of scans from qpai simulate
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import label

from napari_qpai import ConfidenceRanking, QuantifySettings, quantify
from napari_qpai.core.quantities import quantity_of
from napari_qpai.quantification.median_interval import SHARED, Shared, median_interval
from napari_qpai.quantification.oxygenation import unmix
from napari_qpai.quantification.voxel_errors import HAEMOGLOBINS
from napari_qpai.workflows.evaluate import read_case
from napari_qpai.workflows.simulate import cases_in

PERCENTS = (10, 25, 50, 100)
SMALLEST_STRUCTURE = 10  # voxels
TRIED = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 1)


def coverage(pairs, by=("quantity", "region", "percent")):
    """The scores of an iterable of (Estimate, Truth)."""
    return scores(medians(pairs), by)


def medians(pairs):
    """A row for each scan, quantity, region and share. Absorption is taken at one wavelength, each in turn."""
    rows = []
    for scan, (estimate, truth) in enumerate(pairs):
        labels, count = label(truth.roi, np.ones((3,) * truth.roi.ndim))
        wavelength = scan % (estimate.scan.data.size // truth.roi.size)
        for (quantity, true), index in product(true_maps(estimate, truth, wavelength).items(), range(count + 1)):
            region = (labels == index if index else truth.roi) & np.isfinite(true)
            if region.sum() < SMALLEST_STRUCTURE:
                continue
            ranking = ConfidenceRanking.of_estimate(estimate, quantity, region, wavelength)
            ranked_truth = true.take(ranking.voxels).astype(float)
            for percent in PERCENTS if ranking.size else ():
                kept = ranking.top(percent)
                rows.append(
                    {
                        "scan": scan,
                        "quantity": quantity,
                        "region": "structure" if index else "whole",
                        "percent": percent,
                        "voxels": f"1e{int(np.log10(kept.count))}",
                        "median": kept.median,
                        "typical": ranking.errors.first(kept.count),
                        "true": np.median(ranked_truth[: kept.count]),
                        "true_of_region": np.median(ranked_truth),
                        "noted": kept.represents(ranking.top(100)) is False,
                    }
                )
    return pd.DataFrame(rows)


def true_maps(estimate, truth, wavelength):
    found = {"absorption": truth.absorption_per_cm.reshape(-1, *truth.roi.shape)[wavelength]}
    if truth.so2 is not None and "so2" in estimate.maps:
        total = np.add(*unmix(truth.absorption_per_cm, estimate.scan.wavelengths_nm))
        found["so2"] = truth.so2
        forms = np.where(np.isfinite(truth.so2), total, np.nan), total * truth.so2, total * (1 - truth.so2)
        found |= dict(zip(HAEMOGLOBINS, forms, strict=True))
    return found


def scores(rows, by=("quantity",), shared=SHARED):
    """A missing interval counts as a miss. A note is false if the true medians differ by under the expected error."""
    pairs = zip(rows["median"], rows.typical, strict=True)
    low, high, expected = np.transpose([median_interval(median, typical, shared) for median, typical in pairs])
    scale = rows.true.where([not quantity_of(name).in_points for name in rows.quantity], 1)
    groups = rows.assign(
        held=(low <= rows.true) & (rows.true <= high),
        error=abs(rows["median"] - rows.true) / scale,
        expected=expected,
        false=rows.noted & (abs(rows.true - rows.true_of_region) / scale < expected),
    ).groupby(list(by))
    return pd.DataFrame(
        {
            "medians": groups.size(),
            "held, %": 100 * groups.held.mean(),
            "true error, %": 100 * groups.error.median(),
            "true / expected": groups.error.median() / groups.expected.median(),
            "noted, %": 100 * groups.noted.mean(),
            "falsely, %": 100 * groups.false.mean(),
        }
    )


def held_with_other_constants(rows):
    """Percent held: the shared part of the epistemic variance across, and of the aleatoric down."""
    rows = rows[~rows.quantity.isin(HAEMOGLOBINS)]
    held = {pair: scores(rows, shared=Shared(*pair))["held, %"] for pair in product(TRIED, TRIED)}
    return pd.concat(held, names=Shared._fields).unstack("epistemic").swaplevel().sort_index()


def report(pairs):
    rows = medians(pairs)
    print(f"{(rows.quantity == 'absorption').sum() // len(PERCENTS)} regions, with {SHARED}")
    for by in (["quantity"], ["quantity", "region", "percent"], ["quantity", "voxels"]):
        print(scores(rows, by).round(2).to_string(), end="\n\n")
    print(held_with_other_constants(rows).round().to_string())


def quantified(folders):
    for folder in folders:
        for case in cases_in(Path(folder)):
            (scan, truth), outline, settings = read_case(case, QuantifySettings())
            yield quantify(scan, case.device, settings, tissue=outline), truth


if __name__ == "__main__":
    report(quantified(sys.argv[1:]))
