"""The scan's geometry and wavelengths."""

from typing import Any

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QWidget


class ScanPanel(QWidget):
    changed = Signal()

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self._viewer = viewer
        self._layer: Any = None

    def set_layer(self, layer: Any) -> None:
        self._layer = layer
