"""napari's Save menu."""

import re
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from napari_qpai.core.volume import Volume
from napari_qpai.gui.volumes import LayerData, volume_from_layer
from napari_qpai.io.write import WRITTEN_ENDINGS, check_replaceable, write_volume


def write_layer(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    return _save(path, _volume(data, attributes), ".ome.tif")


def write_nrrd(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    return _save(path, _volume(data, attributes), ".nrrd")


def write_nifti(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    return _save(path, _volume(data, attributes), ".nii.gz")


def write_layers(path: str, layers: list[LayerData]) -> list[str]:
    """A folder with an OME-TIFF for each layer. Nothing is written if any name is taken."""
    volumes: dict[Path, Volume] = {}
    for data, attributes, _ in layers:
        name = re.sub(r'[\\/:*?"<>|\s]+', " ", attributes["name"]).strip(" .") or "layer"
        while any(file.name.lower() == f"{name}.ome.tif".lower() for file in volumes):
            name += "_"
        volumes[Path(path, f"{name}.ome.tif")] = _volume(data, attributes)
    for file, volume in volumes.items():
        check_replaceable(file, volume, overwrite=False)
    for file, volume in volumes.items():
        write_volume(file, volume)
    return list(map(str, volumes))


def _save(path: str, volume: Volume, default_ending: str) -> list[str]:
    """The dialog asked before replacing the name that it gave, but not that name with an ending added."""
    complete = path.lower().endswith(WRITTEN_ENDINGS)
    path = path if complete else path + default_ending
    write_volume(path, volume, overwrite=complete)
    return [path]


def _volume(data: Any, attributes: dict[str, Any]) -> Volume:
    """napari hands a writer the layer's attributes, not the layer."""
    layer = SimpleNamespace(**{**attributes, "data": data, "source": SimpleNamespace(path=None)})
    return volume_from_layer(layer)
