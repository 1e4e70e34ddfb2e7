"""The files behind the viewer's layers, which no export may replace."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from napari_qpai.gui.volumes import OPTIONS_KEY, source_path


def opened_files(layers: Iterable[Any]) -> list[Path]:
    """Whichever reader opened them. A result's layer has none."""
    paths = (source_path(layer) if OPTIONS_KEY in layer.metadata else layer.source.path for layer in layers)
    return [Path(path) for path in paths if path]
