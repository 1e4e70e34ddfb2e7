"""An estimate's maps as layers. A later run updates them, whatever they have been renamed to."""

from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from napari.layers import Image
from napari.utils import Colormap
from napari.utils.colormaps import ALL_COLORMAPS

from napari_qpai.evaluation.journal import Panel
from napari_qpai.gui.grid import Grid
from napari_qpai.gui.kept_layer import KeptValues, place
from napari_qpai.gui.volumes import VOLUME_KEY, layer_data
from napari_qpai.workflows.analysis import Analysis
from napari_qpai.workflows.choices import Style
from napari_qpai.workflows.figure import styled_colours

VALUES = ("absorption", "so2", "so2_linear", "total_haemoglobin", "oxyhaemoglobin", "deoxyhaemoglobin", "fluence")
CONFIDENCES = ("confidence_epistemic", "confidence_aleatoric", "confidence_joint")
SHOWN = (*VALUES, *CONFIDENCES, "confidence_so2", "expected_error")
STALE_MARK = "STALE: "
GUIDE_KEY = "qpai_guide"
"""In the metadata of a layer that is only to be looked at."""

_MAPS: WeakKeyDictionary[Any, str] = WeakKeyDictionary()
"""Which map each layer shows. A user's duplicate of a layer is not in here, so no run overwrites it."""
_GIVEN: WeakKeyDictionary[Any, tuple[str, Any]] = WeakKeyDictionary()
"""The name and limits that a layer was given, to tell them from the user's own."""


def result_layers(viewer: Any) -> dict[str, Any]:
    """By their maps' names. A layer whose data the user has replaced is theirs."""
    ours = (layer for layer in viewer.layers if layer in _MAPS)
    return {_MAPS[layer]: layer for layer in ours if getattr(layer.metadata.get(VOLUME_KEY), "data", 0) is layer.data}


def user_images(viewer: Any) -> list[Any]:
    """The Image layers that are not the plugin's results."""
    ours = result_layers(viewer).values()
    images = (layer for layer in viewer.layers if isinstance(layer, Image) and GUIDE_KEY not in layer.metadata)
    return [layer for layer in images if layer not in ours and not isinstance(layer.data, KeptValues)]


def layer_name(analysis: Analysis, name: str) -> str:
    return analysis.quantity(name).label + ", relative" * bool(analysis.relative_to(name))


def kept_name(analysis: Analysis, name: str) -> str:
    """The canvas shows it as its title, so it has room for the unit or for the whole assumption."""
    assumption = analysis.relative_to(name)
    return f"kept {layer_name(analysis, name)} to {assumption}" if assumption else f"kept {analysis.label(name)}"


def show_results(viewer: Any, analysis: Analysis, grid: Grid, panels: dict[str, Panel]) -> Iterator[None]:
    """Add or update a layer for each panel, pausing after each so that the viewer can answer."""
    mark_stale(viewer, False)
    for name, layer in result_layers(viewer).items():
        if name not in panels or layer.data.shape != panels[name].image.shape:
            if layer in viewer.layers:
                viewer.layers.remove(layer)
            yield
    for name, panel in panels.items():
        volume, title = analysis.volume(name), layer_name(analysis, name)
        geometry = grid.geometry(volume.data.ndim)
        if (layer := result_layers(viewer).get(name)) is None:
            colours = {"colormap": napari_colormap(panel.colours), "contrast_limits": panel.limits}
            data, kwargs, _ = layer_data(volume, name=title, visible=False, **colours, **geometry)
            layer = viewer.add_image(data, **kwargs)
            _MAPS[layer] = name
        else:
            given_name, given_limits = _GIVEN[layer]
            layer.metadata[VOLUME_KEY] = volume
            layer.data = volume.data
            place(layer, geometry)
            if layer.name == given_name:
                layer.name = title
            if given_limits == tuple(layer.contrast_limits):
                set_limits(layer, panel.limits)
        _GIVEN[layer] = (layer.name if layer.name.startswith(title) else title), tuple(panel.limits)
        yield


def mark_stale(viewer: Any, stale: bool) -> None:
    for layer in result_layers(viewer).values():
        if layer.name.startswith(STALE_MARK) != stale:
            layer.name = STALE_MARK + layer.name if stale else layer.name.removeprefix(STALE_MARK)


def set_limits(layer: Any, limits: tuple[float, float]) -> None:
    low, high = layer.contrast_limits_range
    layer.contrast_limits_range = min(low, limits[0]), max(high, limits[1])
    layer.contrast_limits = limits


def napari_colormap(colours: Any) -> Any:
    """napari's own, where it has one of that name."""
    if colours.name in ALL_COLORMAPS:
        return ALL_COLORMAPS[colours.name]
    return Colormap(colours(np.linspace(0, 1, 256)), name=colours.name)


def apply_style(layer: Any, name: str, style: Style) -> None:
    layer.colormap, layer.gamma = napari_colormap(styled_colours(name, style)), style.gamma
    if style.limits is not None:
        set_limits(layer, style.limits)


def layer_style(layer: Any, default: Any) -> Style:
    """The layer's colours, as a recipe stores them."""
    name = layer.colormap.name
    if name == default.name:
        colormap = None
    elif name in colormaps:
        colormap = name
    else:
        colormap = tuple(to_hex(colour) for colour in layer.colormap.map(np.linspace(0, 1, 64)))
    low, high = np.clip(layer.contrast_limits, -1e38, 1e38).tolist()
    return Style(colormap=colormap, limits=(low, high) if low < high else None, gamma=layer.gamma)
