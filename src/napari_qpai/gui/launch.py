"""napari with the dock, as `qpai view` opens it."""

import gc
from pathlib import Path

import napari
from qtpy.QtGui import QGuiApplication

from napari_qpai.devices.device import Device
from napari_qpai.gui.dock import QpaiDock
from napari_qpai.gui.reader import file_layer
from napari_qpai.gui.sample import mouse_layers, truth_layers
from napari_qpai.gui.volumes import LayerData
from napari_qpai.io.raw.read import is_raw
from napari_qpai.io.read import ReadOptions
from napari_qpai.io.truth import read_labelled, truth_path
from napari_qpai.workflows.recipe import Recipe, stored_device
from napari_qpai.workflows.results import RECIPE

PLUGIN, DOCK = "napari-qpai", "Quantify with confidence"
WINDOW, TITLE_BAR = (1440, 860), 32  # pixels


def launch(path: Path | None, device: str | None, options: ReadOptions) -> None:
    dock = open_viewer(path, device, options)
    gc.freeze()  # what has loaded stays for good, and sweeping it makes every full collection a visible pause
    napari.run()
    dock.scan.job.cancel()
    dock.scan.raw.cancel()


def open_viewer(path: Path | None, device: str | None = None, options: ReadOptions | None = None) -> QpaiDock:
    """Files are read first, so that bad input is reported before a window opens."""
    chosen = stored_device(device) if device else None
    saved = path is not None and (path.suffix.lower() == ".toml" or (path / RECIPE).exists())
    if path is None:
        layers = mouse_layers()
    elif saved:
        layers = []
        Recipe.load(path / RECIPE if path.is_dir() else path)
    else:
        layers = _scan_layers(path, options or ReadOptions(), chosen)
    viewer = napari.Viewer(title="napari-qpai")
    _widen(viewer)
    for data, kwargs, _ in layers:
        viewer.add_image(data, **kwargs)
    dock: QpaiDock = viewer.window.add_plugin_dock_widget(PLUGIN, DOCK)[1]
    if chosen:
        dock.scan.choose_device(chosen)
    if path is not None and saved:
        dock.open_recipe(path)
    elif path is None or chosen:
        dock.runner.run()
    return dock


def _widen(viewer: napari.Viewer) -> None:
    """napari's first window is so small that the dock would leave little of the canvas."""
    screen = QGuiApplication.primaryScreen().availableGeometry().adjusted(0, TITLE_BAR, 0, 0)
    width, height = min(WINDOW[0], screen.width()), min(WINDOW[1], screen.height())
    if viewer.window.geometry()[2] < 0.8 * width:
        left, top = screen.x() + (screen.width() - width) // 2, screen.y() + (screen.height() - height) // 2
        viewer.window.set_geometry(left, top, width, height)


def _scan_layers(path: Path, options: ReadOptions, device: Device | str | None) -> list[LayerData]:
    truth = truth_layers(read_labelled(path, options)) if truth_path(path).exists() and not is_raw(path) else ()
    return [*truth, file_layer(path, options, device)]
