"""napari with the dock, as `qpai view` opens it."""

from pathlib import Path

import napari

from napari_qpai.gui.dock import QpaiDock
from napari_qpai.gui.sample import sample_layers, truth_layers
from napari_qpai.gui.volumes import OPTIONS_KEY, LayerData, layer_data
from napari_qpai.io.read import ReadOptions, read_scan
from napari_qpai.io.truth import read_labelled, truth_path
from napari_qpai.workflows.recipe import Recipe, stored_device
from napari_qpai.workflows.results import RECIPE

PLUGIN, DOCK = "napari-qpai", "Quantify with confidence"


def launch(path: Path | None, device: str | None, options: ReadOptions) -> None:
    dock = open_viewer(path, device, options)
    napari.run()
    dock.scan.job.cancel()


def open_viewer(path: Path | None, device: str | None = None, options: ReadOptions | None = None) -> QpaiDock:
    """Files are read first, so that bad input is reported before a window opens."""
    chosen = stored_device(device) if device else None
    saved = path is not None and (path.suffix.lower() == ".toml" or (path / RECIPE).exists())
    if path is None:
        layers = sample_layers()
    elif saved:
        layers = []
        Recipe.load(path / RECIPE if path.is_dir() else path)
    else:
        layers = _scan_layers(path, options or ReadOptions())
    viewer = napari.Viewer(title="napari-qpai")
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


def _scan_layers(path: Path, options: ReadOptions) -> list[LayerData]:
    labelled = read_labelled(path, options) if truth_path(path).exists() else None
    scan = labelled.scan if labelled else read_scan(path, options)
    signal = layer_data(scan, layer_type="image", metadata={OPTIONS_KEY: options})
    return [*(truth_layers(labelled) if labelled else ()), signal]
