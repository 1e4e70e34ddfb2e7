"""Estimates against ground truth: a table of voxels, and the scores that follow from it."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from napari_qpai.core.arrays import Array
from napari_qpai.core.estimate import Estimate
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.quantities import quantity_of
from napari_qpai.core.truth import Truth
from napari_qpai.quantification import confidence

MOST_VOXELS = {"region": 40_000, "all": 15_000}  # of each scan, drawn at random
SHARES = (2.5, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 100)
QUANTILES = {"p5": 0.05, "q1": 0.25, "median": 0.5, "q3": 0.75, "p95": 0.95}
RANKINGS = {
    "fluence_error": ("confidence_epistemic", "signal", "fluence_error"),
    "absorption_error": (
        "confidence_joint",
        "confidence_epistemic",
        "confidence_aleatoric",
        "signal",
        "absorption_error",
    ),
    "so2_error": ("confidence_so2", "signal", "so2_error"),
}
ERRORS = {*RANKINGS, "expected_error", "so2_linear_error"}
PAIRS = {"fluence_error": "confidence_epistemic", "absorption_error": "confidence_joint"}
"""Each error, and the confidence that should foretell it."""


def error_maps(estimate: Estimate, truth: Truth) -> dict[str, Array]:
    """Errors, and what may rank them. Relative errors are |estimate / truth − 1|; sO2's is a difference."""
    maps, true = estimate.maps, truth.absorption_per_cm
    found: dict[str, Array] = {
        name: image
        for name, image in maps.items()
        if quantity_of(name).kind == "confidence" or name in ("cnr", "expected_error")
    }
    found |= {"signal": estimate.scan.data, "true_absorption": true, **estimate.internals}
    with np.errstate(all="ignore"):
        found["absorption_error"] = np.where(true > 0, abs(maps["absorption"] / true - 1), np.nan)
        found["covered"] = (maps["absorption_low"] <= true) & (true <= maps["absorption_high"])
        if truth.fluence_per_cm2 is not None:
            found["fluence_error"] = confidence.fluence_error(maps["fluence"], np.maximum(truth.fluence_per_cm2, 1e-9))
    if truth.vessels is not None:
        found["vessel"] = truth.vessels
    if truth.so2 is not None and "so2" in maps:
        known = np.isfinite(truth.so2)
        for name in ("so2", "so2_linear"):  # a missing estimate counts as wholly wrong
            found[f"{name}_error"] = np.where(known, np.nan_to_num(abs(maps[name] - truth.so2), nan=1), np.nan)
        found["so2_covered"] = np.where(known, (maps["so2_low"] <= truth.so2) & (truth.so2 <= maps["so2_high"]), np.nan)
    return {name: np.broadcast_to(image, true.shape).reshape(-1, *truth.roi.shape) for name, image in found.items()}


def voxel_table(maps: Mapping[str, Array], roi: Array, scan: int) -> pd.DataFrame:
    """A row for each voxel and wavelength, in two scopes: the truth's "region", and "all" voxels."""
    rng, parts = np.random.default_rng(scan), []
    count, scored = len(maps["signal"]), np.isfinite(maps["absorption_error"]).all(axis=0)
    for scope, mask in (("region", roi & scored), ("all", scored)):
        voxels = np.unravel_index(rng.permutation(np.flatnonzero(mask))[: MOST_VOXELS[scope] // count], roi.shape)
        for wavelength in range(count):
            columns = {name: image[wavelength][voxels].astype(np.float32) for name, image in maps.items()}
            parts.append(
                pd.DataFrame({**columns, "scan": scan, "wavelength": wavelength, "in_region": scope == "region"})
            )
    return pd.concat(parts, ignore_index=True)


def standardised_over(test_set: pd.DataFrame, measures: Mapping[str, Array] | pd.DataFrame) -> dict[str, Array]:
    """The paper's confidences as the paper has them, standardised over all voxels of the test set."""
    everywhere = test_set[~test_set["in_region"]]
    return confidence.combine(measures, {name: everywhere[name].to_numpy() for name in ("cnr", "width")})


def percent_rank(voxels: pd.DataFrame, ranking: str, within_scan: bool) -> Array:
    """For each voxel, the share in percent that is kept before it. Errors rank from low, and the rest from high."""
    values = voxels[ranking] * (1 if ranking in ERRORS else -1)
    groups = values.groupby([voxels["scan"], voxels["wavelength"]] if within_scan else np.zeros(len(values)))
    return (100 * (groups.rank(method="first", na_option="bottom") - 1) / groups.transform("size")).to_numpy()


def by_share(voxels: pd.DataFrame, progress: Progress = silent) -> pd.DataFrame:
    """The error of the top n%, taken within each scan as the slider does, and over the test set as the paper does."""
    rows: list[tuple[object, ...]] = []
    for in_region, scope in voxels.groupby("in_region"):
        for error, rankings in RANKINGS.items():
            known = scope[scope[error].notna()] if error in scope else scope[:0]
            for ranking in rankings if len(known) else ():
                for taken in ("scan", "test set"):
                    progress(min(len(rows) / 450, 1), "Making tables")
                    rank, errors = percent_rank(known, ranking, taken == "scan"), known[error].to_numpy()
                    for share in SHARES:
                        spread = 100 * np.quantile(errors[rank < share], list(QUANTILES.values()))
                        rows.append(("region" if in_region else "all", error, ranking, taken, share, *spread))
    return pd.DataFrame(rows, columns=["scope", "error", "ranking", "taken_within", "top_percent", *QUANTILES])


def partition(voxels: pd.DataFrame) -> pd.DataFrame:
    """The region split at the mean confidence and the median error (Gröhl et al. 2018, section 3.3)."""
    region, rows = voxels[voxels["in_region"]], []
    quadrants = {"Q1": (False, False), "Q2": (True, False), "Q3": (True, True), "Q4": (False, True)}
    for error, ranking in PAIRS.items():
        if error in region:
            confident, wrong = region[ranking] > region[ranking].mean(), region[error] > region[error].median()
            for name, (high_confidence, high_error) in quadrants.items():
                inside = (confident == high_confidence) & (wrong == high_error)
                levels = ("high" if high else "low" for high in (high_confidence, high_error))
                rows.append(
                    (error, ranking, name, *levels, 100 * inside.mean(), region["true_absorption"][inside].mean())
                )
    names = [
        "error",
        "ranking",
        "quadrant",
        "confidence_level",
        "error_level",
        "share_percent",
        "mean_absorption_per_cm",
    ]
    return pd.DataFrame(rows, columns=names)


def scores(voxels: pd.DataFrame) -> dict[str, float]:
    """Median errors and coverage in percent (sO2 in points), over the region. The top n% is taken within each scan."""
    region, everywhere = voxels[voxels["in_region"]], voxels[~voxels["in_region"]]

    def top(rows: pd.DataFrame, error: str, ranking: str, share: float) -> float:
        return float(rows[error][percent_rank(rows, ranking, True) < share].median())

    found = {
        "absorption error": region["absorption_error"].median(),
        "absorption error, top 50%": top(region, "absorption_error", "confidence_joint", 50),
        "absorption error, top 10%": top(region, "absorption_error", "confidence_joint", 10),
        "absorption error, top 10% by signal": top(region, "absorption_error", "signal", 10),
        "truth in the 68% interval": region["covered"].mean(),
    }
    if "expected_error" in region:
        found["expected error"] = region["expected_error"].median()
    if "fluence_error" in region:
        found["fluence error"] = region["fluence_error"].median()
    if "vessel" in region:
        found["background error"] = everywhere.query("vessel == 0 and cnr >= 2")["absorption_error"].median()
    if "so2_error" in region:
        blood = region[(region["wavelength"] == 0) & region["so2_error"].notna()]
        found["sO2 error"] = blood["so2_error"].median()
        found["sO2 error, top 10%"] = top(blood, "so2_error", "confidence_so2", 10)
        found["sO2 error, linear unmixing"] = blood["so2_linear_error"].median()
        found["sO2 in the 68% interval"] = blood["so2_covered"].mean()
    return {name: 100 * float(value) for name, value in found.items() if np.isfinite(value)}
