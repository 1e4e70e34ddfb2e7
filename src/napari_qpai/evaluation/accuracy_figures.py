"""The figures of Gröhl et al. 2018 for any method and test set, and one that goes beyond them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter

from napari_qpai.core.arrays import Array
from napari_qpai.evaluation.colours import CONFIDENCE
from napari_qpai.evaluation.metrics import ERRORS, PAIRS, RANKINGS, SHARES
from napari_qpai.evaluation.saving import plain

MOST_POINTS = 6000
LABELS = {
    "fluence_error": "fluence error (%)",
    "absorption_error": "absorption error (%)",
    "confidence_epistemic": "epistemic confidence",
    "confidence_aleatoric": "aleatoric confidence",
    "confidence_joint": "joint confidence",
    "signal": "signal",
}
SCOPES = {"all": "All voxels", "region": "Region"}


class Plane(NamedTuple):
    """One imaging plane of a scan's `error_maps`."""

    title: str
    maps: Mapping[str, Array]
    roi: Array
    spacing_mm: tuple[float, float]


def example_figure(planes: list[Plane]) -> Figure:
    """Figure 2: a row of error and confidence maps for each scan, with the region outlined."""
    names = ["signal", *(name for pair in PAIRS.items() if pair[0] in planes[0].maps for name in pair)]
    figure = Figure((2.3 * len(names), 2.2 * len(planes) + 0.8), layout="constrained")
    grid = figure.subplots(len(planes), len(names), squeeze=False)
    for column, name in zip(grid.T, names, strict=True):
        values = np.concatenate([plane.maps[name].ravel() for plane in planes])
        is_error = name in ERRORS
        low, high = (0, 100) if is_error else np.nanquantile(values, (0.01, 0.995))
        colours = "Reds" if is_error else "gray" if name == "signal" else CONFIDENCE
        for axes, plane in zip(column, planes, strict=True):
            depth, width = np.multiply(plane.roi.shape, plane.spacing_mm)
            image = plane.maps[name] * (100 if is_error else 1)
            shown = axes.imshow(image, colours, vmin=low, vmax=high, extent=(0, width, depth, 0))
            if plane.roi.any() and not plane.roi.all():
                axes.contour(
                    plane.roi, [0.5], colors="#00b3b3", linewidths=0.5, extent=(0, width, 0, depth), origin="lower"
                )
            axes.tick_params(labelsize=7)
        figure.colorbar(shown, ax=column.tolist(), location="top", label=LABELS[name], shrink=0.9)
        column[-1].set_xlabel("x (mm)")
    for axes, plane in zip(grid[:, 0], planes, strict=True):
        axes.set_ylabel(f"{plain(plane.title)}\ndepth (mm)", fontsize=8)
    return figure


def error_figure(voxels: pd.DataFrame, shares: pd.DataFrame, error: str) -> Figure:
    """Figures 3 and 4: an error against its confidence, as a scatter with its trend and as box plots of the top n%."""
    ranking = PAIRS[error]
    figure = Figure((9, 6), layout="constrained")
    for (scatter, boxes), (scope, title) in zip(figure.subplots(2, 2).T, SCOPES.items(), strict=True):
        rows = voxels[voxels["in_region"] == (scope == "region")]
        _scatter(scatter, rows, error, color="#345b8c")
        trend = rows.groupby(pd.qcut(rows[ranking].rank(method="first"), min(20, len(rows))), observed=True)[
            [ranking, error]
        ].median()
        scatter.plot(trend[ranking], 100 * trend[error], color="red", label="trend (running median)")
        scatter.set_title(title)
        scatter.legend(loc="lower left")
        top = _select(shares, scope, error, ranking, "test set")
        stats = [
            {"whislo": r.p5, "q1": r.q1, "med": r.median, "q3": r.q3, "whishi": r.p95, "label": f"{r.top_percent:g}"}
            for r in top.itertuples()
        ]
        boxes.bxp(stats, showfliers=False)
        boxes.plot(np.arange(len(top)) + 1, top["median"], color="orange")
        boxes.set(xlabel=f"top % by {LABELS[ranking]}, over the test set", ylabel=LABELS[error], yscale="log")
        boxes.yaxis.set_major_formatter(FormatStrFormatter("%g"))
    return figure


def partition_figure(voxels: pd.DataFrame, quadrants: pd.DataFrame) -> Figure:
    """Figure 5: the region split at the mean confidence and the median error, coloured by true absorption."""
    region = voxels[voxels["in_region"]]
    errors = quadrants["error"].unique()
    figure = Figure((4.6 * len(errors) + 0.6, 4), layout="constrained")
    for axes, error in zip(figure.subplots(1, len(errors), squeeze=False)[0], errors, strict=True):
        points = _scatter(axes, region, error)
        axes.axvline(region[PAIRS[error]].mean(), color="blue")
        axes.axhline(100 * region[error].median(), color="red")
        for row in quadrants[quadrants["error"] == error].itertuples():
            right, top = row.confidence_level == "high", row.error_level == "high"
            axes.text(
                0.02 + 0.96 * right,
                0.02 + 0.96 * top,
                f"{row.quadrant}: {row.share_percent:.0f}%\n{row.mean_absorption_per_cm:.1f}/cm",
                ha="right" if right else "left",
                va="top" if top else "bottom",
                transform=axes.transAxes,
                bbox={"facecolor": "white", "alpha": 0.8, "linewidth": 0},
            )
    figure.colorbar(points, label="true absorption (1/cm)")
    return figure


def ranking_figure(voxels: pd.DataFrame, shares: pd.DataFrame) -> Figure:
    """Beyond the paper: the same share chosen in other ways, and how often the interval holds the truth."""
    figure = Figure((9, 3.8), layout="constrained")
    choice, coverage = figure.subplots(1, 2)
    for ranking in RANKINGS["absorption_error"]:
        top = _select(shares, "region", "absorption_error", ranking, "scan")
        style = {"confidence_joint": "-o", "absorption_error": "k:"}.get(ranking, "-")
        choice.plot(SHARES, top["median"], style, ms=3, label="true error" if ranking in ERRORS else LABELS[ranking])
    choice.set(xlabel="top % of each scan's region", ylabel=f"median {LABELS['absorption_error']}", ylim=0)
    choice.legend(title="chosen by", fontsize=8)
    region = voxels[voxels["in_region"]]
    tenth = np.ceil(10 * region["confidence_joint"].rank(method="first", ascending=False, pct=True))
    covered = 100 * region["covered"].groupby(tenth).mean()
    coverage.bar(covered.index, covered, color="#345b8c")
    coverage.axhline(68.27, color="red")
    coverage.set(
        xlabel="tenth of the region, most confident first", ylabel="truth in the 68% interval (%)", ylim=(0, 100)
    )
    return figure


def _select(shares: pd.DataFrame, *key: str) -> pd.DataFrame:
    return shares[(shares[["scope", "error", "ranking", "taken_within"]] == list(key)).all(axis=1)]


def _scatter(axes: Axes, rows: pd.DataFrame, error: str, color: str | None = None) -> PathCollection:
    some = rows.sample(min(len(rows), MOST_POINTS), random_state=0)
    percent = (100 * some[error]).clip(0.03, 3000)
    points = axes.scatter(
        some[PAIRS[error]], percent, 3, color or some["true_absorption"], alpha=0.5, linewidths=0, rasterized=True
    )
    axes.set(xlabel=LABELS[PAIRS[error]], ylabel=LABELS[error], yscale="log")
    axes.yaxis.set_major_formatter(FormatStrFormatter("%g"))
    return points
