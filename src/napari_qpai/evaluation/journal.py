"""A figure for a journal: lettered panels of one slice, and plots."""

import math
import re
import textwrap
from collections.abc import Callable, Sequence
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, PowerNorm
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.evaluation.journal_settings import FigureSettings
from napari_qpai.evaluation.saving import plain
from napari_qpai.evaluation.selection_plots import style_axes

MM_PER_INCH = 25.4
PT_PER_INCH = 72
NARROWEST_COLUMN, LETTER_WIDTH, LINE_HEIGHT = 16.5, 0.55, 1.25  # in font heights
AXIS_NAMES = {"z": "depth z", "y": "elevation y", "x": "lateral x"}


class Panel(NamedTuple):
    label: str
    """The quantity with its unit."""
    image: FloatArray
    colours: Colormap
    limits: tuple[float, float]
    gamma: float = 1


class Plane(NamedTuple):
    axes: str
    """The axis down the page, then the one across it."""
    spacing: tuple[float, ...]
    unit: str
    kept: BoolArray

    @property
    def aspect(self) -> float:
        return self.kept.shape[0] * self.spacing[0] / (self.kept.shape[1] * self.spacing[1])


def journal_figure(
    panels: Sequence[Panel],
    plane: Plane,
    plots: Sequence[Callable[[Axes], object]],
    caption: str,
    settings: FigureSettings,
) -> Figure:
    count = len(panels) + len(plots)
    if not count:
        raise QpaiError("Choose at least one panel or plot for the figure.")
    # Lengths here are in font heights, so that the margins suit the lettering at any size of figure.
    em_inches = settings.font_pt / PT_PER_INCH
    width, ruled = settings.width_mm / MM_PER_INCH / em_inches, settings.ruler == "axes"
    rows = math.ceil(count / max(1, int(width / NARROWEST_COLUMN)))
    columns = math.ceil(count / rows)
    gaps = [5 if index >= len(panels) else 4 if ruled and index % columns == 0 else 1.5 for index in range(count)]
    lefts = [max(gaps[column::columns]) for column in range(columns)]
    box_width = max((width - sum(lefts) - 1.5) / columns, 1)
    box_height = box_width * (float(np.clip(plane.aspect, 0.6, 1.6)) if panels else 0.75)
    labels = [_wrapped(panel.label, max(int(box_width / LETTER_WIDTH), 16)) for panel in panels]
    above = 4.2 + LINE_HEIGHT * max(label.count("\n") for label in labels) if panels else 2
    row_height = above + box_height + (3.6 if ruled or plots else 1)
    lines = textwrap.wrap(caption, int(width / LETTER_WIDTH))
    height = rows * row_height + LINE_HEIGHT * len(lines) + 0.6
    figure = Figure(figsize=(width * em_inches, height * em_inches))

    def add_axes(left: float, top: float, across: float, down: float) -> Axes:
        return figure.add_axes((left / width, 1 - (top + down) / height, across / width, down / height), anchor="NW")

    for index in range(count):
        row, column = divmod(index, columns)
        left, top = sum(lefts[: column + 1]) + column * box_width, row * row_height + above
        if index < len(panels):
            axes = add_axes(left, top, box_width, box_height)
            bar = add_axes(left, top - 1, max(min(box_width, box_height / plane.aspect), 0.7 * box_width), 0.6)
            _draw_panel(axes, bar, panels[index]._replace(label=labels[index]), plane, settings, column == 0)
            if settings.outline:
                voxel_pt = settings.font_pt * box_width / max(plane.kept.shape)
                draw_outline(axes, plane.kept, plane.spacing, min(0.5, voxel_pt / 3))
        else:
            axes = add_axes(left, top - above + 2, box_width, box_height + above - 2)
            plots[index - len(panels)](axes)
            style_axes(axes, settings.font_pt)
        if settings.letters:
            corner = (left - 1.3) / width, 1 - (row * row_height + 0.3) / height
            figure.text(*corner, ascii_lowercase[index], va="top", weight="bold", size=1.3 * settings.font_pt)
    figure.text(0.3 / width, 0.4 / height, plain("\n".join(lines)), va="bottom", size=settings.font_pt)
    return figure


def draw_outline(axes: Axes, mask: BoolArray, spacing: Sequence[float], width_pt: float) -> None:
    """Along the voxels' own edges, so that a single voxel shows too."""
    padded = np.pad(mask, 1)
    segments = []
    for axis, step in ((0, (0, 1)), (1, (1, 0))):
        starts = np.argwhere(np.diff(padded, axis=axis)) - 0.5 - step
        segments.append(np.stack([starts, starts + step, np.full_like(starts, np.nan)], axis=1).reshape(-1, 2))
    down, across = (np.concatenate(segments) * spacing).T
    halo = withStroke(linewidth=1.8 * width_pt, foreground="black")
    axes.plot(across, down, color="white", linewidth=width_pt, path_effects=[halo], scalex=False, scaley=False)


def _wrapped(label: str, letters: int) -> str:
    """A label that is too long breaks before its unit."""
    parts = re.split(r" (?=\()", label) if len(label) > letters else [label]
    return "\n".join(textwrap.fill(part, letters, max_lines=2) for part in parts[:2])


def _draw_panel(axes: Axes, bar: Axes, panel: Panel, plane: Plane, settings: FigureSettings, leftmost: bool) -> None:
    (rows, columns), (down, across) = panel.image.shape, plane.spacing
    picture = axes.imshow(
        panel.image,
        cmap=panel.colours.with_extremes(bad="black"),
        norm=PowerNorm(panel.gamma, *panel.limits),
        extent=(-across / 2, (columns - 0.5) * across, (rows - 0.5) * down, -down / 2),
        interpolation="none",
    )
    ticks = MaxNLocator(4, steps=[1, 2, 5, 10])
    axes.figure.colorbar(picture, cax=bar, location="top", label=plain(panel.label), ticks=ticks, format="{x:g}")
    if settings.ruler == "axes":
        axes.set_ylabel(f"{AXIS_NAMES[plane.axes[0]]} ({plane.unit})" if leftmost else "")
        axes.set_xlabel(f"{AXIS_NAMES[plane.axes[1]]} ({plane.unit})")
        axes.locator_params(nbins=5, steps=[1, 2, 5, 10])
        axes.tick_params(labelleft=leftmost)
    else:
        axes.set(xticks=[], yticks=[])
    style_axes(bar, settings.font_pt)
    style_axes(axes, settings.font_pt)
    if settings.ruler == "bar":
        _draw_scale_bar(axes, plane, settings.font_pt)


def _draw_scale_bar(axes: Axes, plane: Plane, font_pt: float) -> None:
    most = plane.kept.shape[1] * plane.spacing[1] / 3
    decade = 10.0 ** math.floor(math.log10(most))
    length = max(step * decade for step in (1, 2, 5) if step == 1 or step * decade <= most)
    bar = AnchoredSizeBar(
        axes.transData,
        length,
        f"{length:g} {plane.unit}",
        "lower right",
        pad=0.3,
        borderpad=0.3,
        color="white",
        size_vertical=most / 30,
        fontproperties=FontProperties(size=font_pt),
    )
    bar.patch.set(facecolor="black", alpha=0.5, linewidth=0)
    axes.add_artist(bar)
