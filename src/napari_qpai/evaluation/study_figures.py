"""Figures of a whole study: the contact sheet, and the plot over time."""

import math
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.evaluation.saving import plain
from napari_qpai.evaluation.selection_plots import style_axes

TILE_PIXELS = 160
GAP_PIXELS, TITLE_PIXELS = 8, 22
REJECTED_BRIGHTNESS = 0.45
MOST_NAMED_LINES = 10


class Tile(NamedTuple):
    title: str
    values: FloatArray
    kept: BoolArray

    @classmethod
    def of(cls, title: str, values: FloatArray, kept: BoolArray, spacing_mm: Sequence[float]) -> "Tile":
        """Resampled to square pixels and a fixed size."""
        extent = np.multiply(values.shape, spacing_mm)
        sizes = np.maximum(np.rint(TILE_PIXELS * extent / extent.max()), 1).astype(int)
        index = np.ix_(*(np.arange(size) * length // size for size, length in zip(sizes, values.shape, strict=True)))
        return cls(title, values[index].astype(np.float32), kept[index])


def contact_sheet(
    tiles: Sequence[Tile], colours: Colormap, limits: tuple[float, float], label: str, caption: str
) -> Figure:
    """All tiles on one colour scale, with the rejected voxels dimmed."""
    columns = min(len(tiles), max(4, math.ceil(math.sqrt(len(tiles)))))
    height = max(len(tile.values) for tile in tiles) + TITLE_PIXELS + GAP_PIXELS
    width = TILE_PIXELS + GAP_PIXELS
    down, across = math.ceil(len(tiles) / columns) * height, columns * width
    inches = (max(across / 110 + 1, 5), max(down / 110, 1.6) + 0.5)
    figure = Figure(figsize=inches, layout="constrained")
    axes = figure.add_subplot()
    scale, colours = Normalize(*limits), colours.with_extremes(bad="black")
    for index, (title, values, kept) in enumerate(tiles):
        top, left = index // columns * height + TITLE_PIXELS, index % columns * width
        pixels = colours(scale(values), bytes=True)[..., :3] * np.where(kept, 1, REJECTED_BRIGHTNESS)[..., None]
        # One image each, since matplotlib takes hundreds of bytes a pixel while it draws an image.
        extent = (left, left + kept.shape[1], top + kept.shape[0], top)
        axes.imshow(pixels.astype(np.uint8), extent=extent, interpolation="nearest", in_layout=False)
        short = title if len(title) <= 28 else f"{title[:11]}…{title[-16:]}"
        axes.text(left, top - 5, plain(short), size=7, in_layout=False)
    axes.set(xlim=(0, across), ylim=(down, 0))
    axes.set_axis_off()
    bar = axes.inset_axes((1.005, 0.05, 16 / across, min(0.8, 400 / down)))
    figure.colorbar(ScalarMappable(scale, colours), cax=bar, label=plain(label))
    style_axes(bar, 7)
    _add_caption(figure, caption)
    return figure


def time_plot(rows: pd.DataFrame, label: str, caption: str) -> Figure:
    """The median, its interval and the quartiles against the frame: a line for each scan and region in the rows."""
    figure = Figure(figsize=(7, 3.4), layout="constrained")
    axes = figure.add_subplot(xlabel="frame", ylabel=plain(label))
    lines, names = [], []
    for (scan, region), series in rows.groupby(["scan", "region"], sort=False):
        # A frame that failed leaves a gap.
        series = series.set_index("frame").reindex(range(series["frame"].max() + 1))
        lines += axes.plot(series.index, series["median"], marker="o", markersize=2.5, linewidth=1)
        colour = lines[-1].get_color()
        axes.fill_between(
            series.index, series["lower_quartile"], series["upper_quartile"], color=colour, alpha=0.2, lw=0
        )
        axes.vlines(series.index, series["median_low"], series["median_high"], color=colour, linewidth=0.8)
        names.append(plain(f"{scan}, {region}"))
    if len(lines) <= MOST_NAMED_LINES:
        figure.legend(lines, names, loc="outside upper left", ncols=3, frameon=False, fontsize=7)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    style_axes(axes, 7)
    _add_caption(figure, caption)
    return figure


def _add_caption(figure: Figure, caption: str) -> None:
    figure.supxlabel(plain(textwrap.fill(caption, int(18 * figure.get_figwidth()))), x=0.005, ha="left", size=7)
