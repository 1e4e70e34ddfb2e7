"""Plots of one region that follow the slider. The dock shows them live, and figures print them.

Each function draws what is fixed and returns a `Move`.
"""

from collections.abc import Callable

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.text import Text
from matplotlib.ticker import EngFormatter, MaxNLocator

from napari_qpai.core.arrays import Array, FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.evaluation.journal_settings import PlotName
from napari_qpai.evaluation.saving import plain
from napari_qpai.optics.spectra import haemoglobin_per_cm
from napari_qpai.quantification.ranked_region import RankedImage, RankedRegion

Move = Callable[[float], list[Artist]]
"""Takes the slider's percentage, and returns the artists that it changed."""

KEPT, REJECTED, MARK = "#2f8fdd", "#8c8c8c", "#f07f13"
CURVE_PERCENTS = np.concatenate([[0.1], np.arange(0.5, 10, 0.5), np.arange(10, 20), np.arange(20, 101, 2)])
LARGEST_ERROR_SHOWN = 50
THOUSANDS = EngFormatter(sep="").format_eng


def curve(axes: Axes, region: RankedRegion) -> Move:
    def quartiles(count: int) -> tuple[float, ...]:
        kept = region.ranking.first(count)
        return kept.lower_quartile, kept.median, kept.upper_quartile, kept.median_low, kept.median_high

    return _against_slider(axes, region, quartiles, region.image.label)


def error(axes: Axes, region: RankedRegion) -> Move:
    move = _against_slider(axes, region, region.error_quartiles, f"true error ({region.image.error_unit})")
    axes.set_ylim(bottom=0)
    return move


def histogram(axes: Axes, region: RankedRegion) -> Move:
    return _kept_and_rejected(axes, region, region.histogram, region.bin_edges, region.image.label)


def depth(axes: Axes, region: RankedRegion) -> Move:
    steps = region.depth_counts(0).size
    starts = np.arange(0, steps, -(-steps // 40))
    edges = (np.append(starts, steps) - 0.5) * region.image.depth.step
    label = f"depth ({region.image.depth.unit})"
    return _kept_and_rejected(axes, region, lambda n: np.add.reduceat(region.depth_counts(n), starts), edges, label)


def spectrum(axes: Axes, region: RankedRegion) -> Move:
    """The kept voxels' mean absorption with its fit, and their raw signal scaled to the same mean with its own."""
    from napari_qpai.quantification.oxygenation import mixed_spectrum, unmix, usable_wavelengths

    assert region.image.spectra is not None
    wavelengths_nm = region.image.spectra.wavelengths_nm
    usable, usable_nm = usable_wavelengths(wavelengths_nm)
    fine_nm = np.linspace(min(usable_nm), max(usable_nm), 80).tolist()
    # The signal is unmixed as other tools do it, with no allowance for water.
    blood, linear_unmixing = haemoglobin_per_cm(fine_nm), np.linalg.pinv(haemoglobin_per_cm(usable_nm))
    spreads = LineCollection([], color=KEPT, linewidth=0.8)
    axes.add_collection(spreads, autolim=False)
    series = [
        (
            name,
            axes.plot([], [], marker, color=colour, markersize=3.5)[0],
            axes.plot([], [], line, color=colour, linewidth=1)[0],
            axes.annotate("", (0, 0), (3, rise), "axes fraction", "offset points", color=colour),
        )
        for name, colour, marker, line, rise in (
            ("absorption", KEPT, "o", "-", 12),
            ("signal, scaled", MARK, "x", "--", 3),
        )
    ]
    reach = [np.add(*region.spectrum(region.count(percent))[:2]) for percent in (1, 10, 50, 100)]
    margin_nm = 0.05 * np.ptp(wavelengths_nm)
    axes.set_xlim(min(wavelengths_nm) - margin_nm, max(wavelengths_nm) + margin_nm)
    axes.set_ylim(0, 1.1 * float(np.nan_to_num(reach).max()) or 1)
    axes.set(xlabel="wavelength (nm)", ylabel=f"mean {region.image.spectra.label}")

    def move(percent: float) -> list[Artist]:
        mean, spread, signal = region.spectrum(region.count(percent))
        spreads.set_segments(
            [[(nm, m - s), (nm, m + s)] for nm, m, s in zip(wavelengths_nm, mean, spread, strict=True)]
        )
        with np.errstate(all="ignore"):
            scaled = signal * mean.sum() / signal.sum()
            (oxy, deoxy), linear = map(float, unmix(mean, wavelengths_nm)), linear_unmixing @ scaled[usable]
            fits = (mean, (oxy, deoxy), mixed_spectrum(oxy, deoxy, fine_nm)), (scaled, linear, blood @ linear)
            for (name, points, fit, words), (measured, forms, fitted) in zip(series, fits, strict=True):
                points.set_data(wavelengths_nm, measured)
                fit.set_data(fine_nm, fitted)
                words.set_text(f"{name}: sO2 {np.clip(forms[0] / sum(forms), 0, 1):.2f}" if sum(forms) > 0 else "")
        return [spreads, *(artist for _, *artists in series for artist in artists)]

    return move


PLOTS: dict[PlotName, Callable[[Axes, RankedRegion], Move]] = {
    "curve": curve,
    "error": error,
    "histogram": histogram,
    "depth": depth,
    "spectrum": spectrum,
}


def possible_plots(image: RankedImage) -> list[PlotName]:
    lacking = {"error": image.truth is None, "spectrum": image.spectra is None}
    return [name for name in PLOTS if not lacking.get(name)]


def draw_plot(name: PlotName, axes: Axes, region: RankedRegion) -> Move:
    if name not in possible_plots(region.image):
        needs = "ground truth" if name == "error" else "a scan that gave sO2"
        raise QpaiError(f"The {name} plot needs {needs}.")
    axes.spines[["top", "right"]].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    for axis in (axes.xaxis, axes.yaxis):  # an offset, as matplotlib would write one, needs room of its own
        axis.set_major_formatter(lambda value, _: THOUSANDS(value) if 1e4 <= abs(value) < 1e12 else f"{value:g}")
    move = PLOTS[name](axes, region)
    if not region.size:
        axes.text(0.5, 0.5, "The region is empty.", color=REJECTED, ha="center", transform=axes.transAxes)
    return move


def style_axes(axes: Axes, font_pt: float, colour: str = "black") -> None:
    """Set the lettering on the axes themselves, as matplotlib's defaults are shared between threads."""
    axes.tick_params(labelsize=font_pt, colors=colour, length=2, width=0.5, pad=1.5)
    axes.xaxis.labelpad = axes.yaxis.labelpad = 0.4 * font_pt
    axes.spines[:].set(color=colour, linewidth=0.5)
    for text in axes.findobj(Text):
        text.set_fontsize(font_pt)
        if text not in axes.texts:
            text.set_color(colour)


def _against_slider(
    axes: Axes, region: RankedRegion, quartiles: Callable[[int], tuple[float, ...]], label: str
) -> Move:
    """`quartiles` may go on with the ends of the median's interval."""
    by_error = region.image.by_error
    percents = CURVE_PERCENTS[CURVE_PERCENTS <= (LARGEST_ERROR_SHOWN if by_error else 100)]  # noqa: SIM300
    lower, median, upper, *ends = np.clip([quartiles(region.count(percent)) for percent in percents], -1e300, 1e300).T
    axes.fill_between(percents, lower, upper, color=KEPT, alpha=0.3, linewidth=0)
    axes.plot(percents, median, color=KEPT, linewidth=1.2)
    for end in ends:
        axes.plot(percents, end, "--", color=KEPT, linewidth=0.7)
    across = f"expected error under ({region.image.error_unit})" if by_error else "voxels kept (%)"
    axes.set(xlim=(0, percents[-1]), xlabel=across, ylabel=plain(label))
    cursor = axes.axvline(0, color=MARK, linewidth=1)

    def move(percent: float) -> list[Artist]:
        cursor.set_xdata([percent, percent])
        return [cursor]

    return move


def _kept_and_rejected(
    axes: Axes, region: RankedRegion, counts: Callable[[int], Array], edges: FloatArray, label: str
) -> Move:
    whole = counts(region.size)
    rejected = axes.stairs(whole, edges, fill=True, color=REJECTED, alpha=0.6, linewidth=0, label="rejected")
    kept = axes.stairs(whole, edges, fill=True, color=KEPT, linewidth=0, label="kept")
    axes.set(xlabel=plain(label), ylabel="voxels", ylim=(0, 1.25 * max(whole.max(), 1)))
    axes.legend(
        handles=[kept, rejected], loc="upper right", frameon=False, fontsize=7, borderaxespad=0, handlelength=0.8
    )

    def move(percent: float) -> list[Artist]:
        """The kept voxels cover the region's, so what shows above them is the rejected."""
        kept.set_data(counts(region.count(percent)))
        return [kept]

    return move
