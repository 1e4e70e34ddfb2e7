"""Reading a file in the background, and adding its scan and its ground truth to the viewer."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from napari.layers import Layer
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QInputDialog

from napari_qpai.core.progress import Progress
from napari_qpai.gui.reader import scan_layer
from napari_qpai.gui.sample import truth_layers
from napari_qpai.gui.steps import Steps
from napari_qpai.gui.volumes import LayerData
from napari_qpai.gui.worker import JobBar
from napari_qpai.io.options import ReadOptions
from napari_qpai.io.raw.read import is_raw
from napari_qpai.io.read import has_obvious_signal, list_images
from napari_qpai.io.stored import StoredImage
from napari_qpai.io.truth import read_labelled, truth_path


class Opener(JobBar):
    making_room = Signal()
    """A scan has been read, and is about to be added."""
    opened = Signal(object)
    raw_found = Signal(object)
    """With the path of a file that has to be reconstructed."""

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self._viewer, self._steps = viewer, Steps(self, self.attempt)

    @property
    def running(self) -> bool:
        return super().running or self._steps.busy

    def open(self, path: Path) -> None:
        """If no image in the file is obviously the signal, ask which."""
        self.start(
            lambda _: [] if is_raw(path) else list_images(path),
            lambda images: self._read(path, images) if images else self.raw_found.emit(path),
        )

    def _read(self, path: Path, images: list[StoredImage]) -> None:
        options = ReadOptions()
        if not has_obvious_signal(images):
            offered = list(map(str, images))
            text, accepted = QInputDialog.getItem(self, path.name, "Which image is the scan?", offered, 0, False)
            if not accepted:
                return
            options = ReadOptions(dataset=images[offered.index(text)].name)

        def read(progress: Progress) -> LayerData:
            progress(0, f"Reading {path.name}")
            return scan_layer(path, options, images)

        self.start(read, lambda scan: self._steps.add(self._adding(scan, path, options)))

    def _adding(self, scan: LayerData, path: Path, options: ReadOptions) -> Iterator[None]:
        self.making_room.emit()
        yield
        layer = self._viewer.add_layer(Layer.create(*scan))
        yield
        self.opened.emit(layer)
        if truth_path(path).exists():
            self.start(
                lambda _: list(truth_layers(read_labelled(path, options))),
                lambda truths: self._steps.add(self._adding_truth(truths, layer)),
            )

    def _adding_truth(self, truths: list[LayerData], scan: Any) -> Iterator[None]:
        layers = self._viewer.layers
        for truth in truths:
            if scan in layers:
                layers.insert(layers.index(scan), Layer.create(*truth))
                layers.selection.active = scan
            yield
