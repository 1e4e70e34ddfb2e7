"""From an analysis to its journal figure."""

from functools import partial

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, LinearSegmentedColormap
from matplotlib.figure import Figure

from napari_qpai.core.arrays import Array, BoolArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.evaluation.colours import CONFIDENCE, OXYGENATION, colour_limits, colour_map
from napari_qpai.evaluation.journal import Panel, Plane, journal_figure
from napari_qpai.evaluation.journal_settings import PlotName
from napari_qpai.evaluation.numbers import expected_error, interval, number
from napari_qpai.evaluation.selection_plots import draw_plot
from napari_qpai.quantification.ranked_region import RankedRegion
from napari_qpai.workflows.analysis import STALE, Analysis
from napari_qpai.workflows.choices import Style, View
from napari_qpai.workflows.selecting import RankedRegions


def styled_colours(name: str, style: Style) -> Colormap:
    if style.colormap is None:
        return colour_map(name)
    if isinstance(style.colormap, tuple):
        return LinearSegmentedColormap.from_list("custom", style.colormap)
    if style.colormap in (own := {colours.name: colours for colours in (CONFIDENCE, OXYGENATION)}):
        return own[style.colormap]
    if style.colormap not in colormaps:
        raise QpaiError(f"matplotlib has no colour map '{style.colormap}'. Try viridis, magma or gray.")
    return colormaps[style.colormap]


def styled_panel(analysis: Analysis, name: str) -> Panel:
    """A whole map, with the view's colours where it has any and the quantity's own otherwise."""
    image, style = analysis.map(name), analysis.recipe.view.style(name)
    like = name.removesuffix("_low").removesuffix("_high")  # an interval shares its estimate's scale
    limits = style.limits or colour_limits(like, analysis.map(like), analysis.estimate.region)
    return Panel(analysis.label(name), image, styled_colours(name, style), limits, style.gamma)


def default_panels(ranked: RankedRegions) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, ("signal", ranked.quantity, ranked.ranking_map))))


def slice_index(kept: BoolArray, view: View) -> tuple[int | slice, ...]:
    """The index that cuts the view's plane out of a spatial array."""
    if kept.ndim == 2:
        return (slice(None), slice(None))
    axis = "zyx".index(view.across)
    counts = kept.sum(axis=tuple({0, 1, 2} - {axis}))
    position = view.slice if view.slice is not None else int(counts.argmax()) if counts.any() else counts.size // 2
    if position >= counts.size:
        raise QpaiError(f"There is no slice {position} across {view.across}. The slices are 0 to {counts.size - 1}.")
    return tuple(position if index == axis else slice(None) for index in range(3))


def _about_the_median(region: RankedRegion, percent: float) -> list[str]:
    kept, image = region.ranking.first(region.count(percent)), region.image
    if not kept.count:
        return []
    text = f"In {region.name}, the kept voxels' median {image.label} is {number(kept.median)}"
    if np.isfinite(kept.median_low):
        text += f" (68% interval {interval(kept)}, expected error {expected_error(kept, image)})"
    return [f"{text}, and the whole region's {number(region.whole.median)}.", *region.notes(kept)]


def analysis_figure(analysis: Analysis) -> Figure:
    recipe, scan = analysis.recipe, analysis.estimate.scan
    ranked, percent = RankedRegions(analysis), recipe.selection.slider
    kept = ranked.kept(percent)
    index = slice_index(kept, recipe.view)
    known = all(scan.spacing_mm)
    spacing = [size or 1 if known else 1 for size in scan.spacing_mm]
    shown = [axis for axis, cut in enumerate(index) if isinstance(cut, slice)]
    plane = Plane(
        "".join(scan.spatial_axes[axis] for axis in shown),
        tuple(spacing[axis] for axis in shown),
        "mm" if known else "pixels",
        kept[index],
    )

    def cut(panel: Panel) -> Panel:
        image: Array = analysis.at_wavelength(panel.image, recipe.view.wavelength)
        return panel._replace(image=np.clip(image[index].astype(float), -1e38, 1e38))

    names = default_panels(ranked) if recipe.figure.panels is None else recipe.figure.panels
    panels = [styled_panel(analysis, name) for name in names]
    if own := analysis.own_confidence:
        style = analysis.own_style
        limits = style.limits or colour_limits("confidence", own.data, analysis.estimate.region)
        panels.append(Panel(own.name, own.data, styled_colours("confidence", style), limits, style.gamma))
    regions = {region.name: region for region in ranked.regions}
    plotted = recipe.figure.region or ranked.regions[0].name
    if plotted not in regions:
        raise QpaiError(f"There is no region '{plotted}' to plot. There are: {', '.join(list(regions)[:12])}.")

    def plot(name: PlotName, axes: Axes) -> None:
        draw_plot(name, axes, regions[plotted])(percent)

    where = [analysis.scan_name]
    if recipe.scan.frame is not None:
        where.append(f"frame {recipe.scan.frame}")
    if scan.wavelengths_nm and (ranked.wavelength_nm or any(analysis.has_wavelengths(p.image) for p in panels)):
        where.append(f"{scan.wavelengths_nm[min(recipe.view.wavelength, len(scan.wavelengths_nm) - 1)]:g} nm")
    for axis, position in enumerate(index):
        if isinstance(position, int):
            where.append(f"{scan.spatial_axes[axis]} = {position * spacing[axis]:.4g} {plane.unit}")
    caption = [f"{', '.join(where)}."]
    if recipe.figure.outline and panels:
        caption.append(f"Outlined: {recipe.selection.rule(ranked.ranking_label)}.")
    if recipe.figure.plots:
        band = ", median and quartiles" if {"curve", "error"} & set(recipe.figure.plots) else ""
        dashed = "curve" in recipe.figure.plots and ranked.image.errors is not None
        caption.append(f"Plotted: {plotted}{band}" + "; dashed, the median's 68% interval" * dashed + ".")
    if recipe.figure.plots or (recipe.figure.outline and panels):
        caption += _about_the_median(regions[plotted], percent)
    caption += analysis.remarks
    if analysis.stale:
        caption.append(STALE)
    plots = [partial(plot, name) for name in recipe.figure.plots]
    return journal_figure([cut(panel) for panel in panels], plane, plots, " ".join(caption), recipe.figure)
