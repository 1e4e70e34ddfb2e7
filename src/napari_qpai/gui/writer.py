"""napari's Save menu."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import napari
import numpy as np

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.files import guard
from napari_qpai.core.volume import Volume
from napari_qpai.gui.opened_files import opened_files
from napari_qpai.gui.volumes import AXIS_LABELS, VOLUME_KEY, LayerData, volume_from_layer
from napari_qpai.io.write import WRITTEN_ENDINGS, check_replaceable, write_volume
from napari_qpai.workflows.own_files import is_own


def write_layer(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    return _save(path, data, attributes, ".ome.tif")


def write_nrrd(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    return _save(path, data, attributes, ".nrrd")


def write_nifti(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    return _save(path, data, attributes, ".nii.gz")


def write_layers(path: str, layers: list[LayerData]) -> list[str]:
    """A folder with an OME-TIFF for each layer. Nothing is written if any name is taken."""
    volumes: dict[Path, Volume] = {}
    with _reported():
        for data, attributes, _ in layers:
            name = re.sub(r'[\\/:*?"<>|\s]+', " ", attributes["name"]).strip(" .") or "layer"
            while any(file.name.lower() == f"{name}.ome.tif".lower() for file in volumes):
                name += "_"
            volumes[Path(path, f"{name}.ome.tif")] = _volume(data, attributes)
        guard(volumes, (volume.source for volume in volumes.values()), overwrite=True, is_own=is_own)
        for file, volume in volumes.items():
            check_replaceable(file, volume, overwrite=False)
        for file, volume in volumes.items():
            write_volume(file, volume)
    return list(map(str, volumes))


def _save(path: str, data: Any, attributes: dict[str, Any], default_ending: str) -> list[str]:
    """The dialog asked before replacing the name that it gave, but not that name with an ending added."""
    complete = path.lower().endswith(WRITTEN_ENDINGS)
    path = path if complete else path + default_ending
    with _reported():
        volume, viewer = _volume(data, attributes), napari.current_viewer()
        others = [layer for layer in (viewer.layers if viewer else ()) if layer.data is not data]
        guard([Path(path)], [volume.source, *opened_files(others)], overwrite=True, is_own=is_own)
        write_volume(path, volume, overwrite=complete)
    return [path]


@contextmanager
def _reported() -> Iterator[None]:
    """napari takes a writer's ValueError to mean that it cannot write such files, and drops the message."""
    try:
        yield
    except QpaiError as error:
        raise OSError(str(error)) from error


def _volume(data: Any, attributes: dict[str, Any]) -> Volume:
    """napari hands a writer the layer's attributes, not the layer."""
    layer = SimpleNamespace(**{**attributes, "data": data, "source": SimpleNamespace(path=None)})
    if attributes.get("rgb"):  # each colour is kept, as a channel
        colours = np.moveaxis(data[0] if layer.multiscale else data, -1, 0)
        layer.data, layer.rgb, layer.multiscale = colours, False, False
        layer.scale, layer.units = (1, *layer.scale), ("pixel", *layer.units)
        layer.axis_labels = (AXIS_LABELS["w"], *layer.axis_labels)
    volume = volume_from_layer(layer)
    return volume if VOLUME_KEY in layer.metadata else _placed_like_its_scan(volume)


def _placed_like_its_scan(volume: Volume) -> Volume:
    """Labels that were painted on a turned scan are turned back, like its results, so that they overlay its file."""
    viewer = napari.current_viewer()
    scans = [layer.metadata[VOLUME_KEY] for layer in (viewer.layers if viewer else ()) if VOLUME_KEY in layer.metadata]
    scans = [scan for scan in scans if scan.spatial_shape == volume.spatial_shape]
    if len({scan.placement for scan in scans}) > 1:
        raise QpaiError(f"{volume.name} fits several open scans that lie differently. Close those it is not drawn on.")
    if not scans:
        return volume
    return replace(volume, placement=scans[0].placement, source=scans[0].source, assumed=scans[0].assumed)
