"""A figure for a journal: lettered panels of one slice, and plots."""

import math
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
    width, em = settings.width_mm / MM_PER_INCH, settings.font_pt / PT_PER_INCH
    rows = math.ceil(count / max(1, int(width / (16.5 * em))))
    columns = math.ceil(count / rows)
    aspect = float(np.clip(plane.aspect, 0.6, 1.6)) if panels else 0.75
    lines = textwrap.wrap(caption, int(width / (0.56 * em)))
    ruled = settings.ruler == "axes"
    row_height = max(width / columns - (7.5 if ruled else 5) * em, 6 * em) * aspect + 6.5 * em
    figure = Figure(figsize=(width, rows * row_height + (1.25 * len(lines) + 0.5) * em), layout="constrained")
    for index in range(count):
        axes = figure.add_subplot(rows, columns, index + 1)
        if index < len(panels):
            style_axes(_draw_panel(axes, panels[index], plane, settings), settings.font_pt)
            if settings.outline:
                voxel_pt = PT_PER_INCH * row_height / max(plane.kept.shape)
                draw_outline(axes, plane.kept, plane.spacing, min(0.5, voxel_pt / 3))
        else:
            plots[index - len(panels)](axes)
            axes.set_box_aspect(aspect)
        style_axes(axes, settings.font_pt)
        if index < len(panels) and not ruled:
            _draw_scale_bar(axes, plane, settings.font_pt)
        if settings.letters:
            axes.set_title(ascii_lowercase[index], loc="left", weight="bold", size=settings.font_pt + 2, pad=4)
    figure.supxlabel(plain("\n".join(lines)), x=0.005, ha="left", size=settings.font_pt)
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


def _draw_panel(axes: Axes, panel: Panel, plane: Plane, settings: FigureSettings) -> Axes:
    """Returns the colour bar's axes."""
    (rows, columns), (down, across) = panel.image.shape, plane.spacing
    picture = axes.imshow(
        panel.image,
        cmap=panel.colours.with_extremes(bad="black"),
        norm=PowerNorm(panel.gamma, *panel.limits),
        extent=(-across / 2, (columns - 0.5) * across, (rows - 0.5) * down, -down / 2),
        interpolation="none",
    )
    bar = axes.inset_axes((1.04, 0, 0.05, 1))
    axes.figure.colorbar(picture, cax=bar, label=plain(panel.label), ticks=MaxNLocator(5, steps=[1, 2, 5, 10]))
    bar.ticklabel_format(axis="y", scilimits=(-3, 4))
    bar.yaxis.set_offset_position("left")
    if settings.ruler == "axes":
        axes.set_ylabel(f"{AXIS_NAMES[plane.axes[0]]} ({plane.unit})")
        axes.set_xlabel(f"{AXIS_NAMES[plane.axes[1]]} ({plane.unit})")
        axes.locator_params(nbins=5, steps=[1, 2, 5, 10])
    else:
        axes.set(xticks=[], yticks=[])
    return bar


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
