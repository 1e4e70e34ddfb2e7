"""One signal for every change in the viewer that the dock cares about."""

import zlib
from collections.abc import Hashable, Iterator
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from napari.layers import Image, Labels, Shapes
from qtpy.QtCore import QObject, QTimer, Signal

from napari_qpai.gui.kept_layer import KeptValues
from napari_qpai.gui.volumes import VOLUME_KEY

CONTENT_EVENTS = ("data", "paint", "features")
OTHER_EVENTS = ("name", "scale", "translate", "rotate", "affine", "units", "colormap", "contrast_limits", "gamma")
SAMPLED_VOXELS = 2**20


class Watcher(QObject):
    """Emits `changed` once after a burst of events. Listeners then compare `fingerprint`s to see what differs."""

    changed = Signal()

    def __init__(self, viewer: Any, parent: QObject) -> None:
        super().__init__(parent)
        self.viewer = viewer
        self._checksums: WeakKeyDictionary[Any, Hashable] = WeakKeyDictionary()
        self._slices: WeakKeyDictionary[Any, Hashable] = WeakKeyDictionary()
        self._timer = QTimer(self, singleShot=True, interval=10)
        self._timer.timeout.connect(self.changed)
        self._attached = False

    @property
    def pending(self) -> bool:
        return self._timer.isActive()

    def poke(self, *_: object) -> None:
        if self._attached and not self._timer.isActive():
            self._timer.start()

    def attach(self, attached: bool) -> None:
        self._attached = attached
        self._checksums.clear()
        self._timer.stop()
        layers, dims = self.viewer.layers, self.viewer.dims
        links: list[Any] = [(layers.events.inserted, self._inserted), (layers.events.removed, self._removed)]
        links += [(emitter, self.poke) for emitter in (dims.events.point, dims.events.ndisplay, dims.events.order)]
        for emitter, callback in (*links, *(link for layer in layers for link in self._links(layer))):
            (emitter.connect if attached else emitter.disconnect)(callback)
        self.poke()

    def fingerprint(self, layer: Any) -> Hashable:
        """Equal for equal content in the same place, so that undoing an edit restores it."""
        if layer not in self._checksums:
            self._checksums[layer] = _checksum(layer)
        volume = layer.metadata.get(VOLUME_KEY)
        place = (layer.scale, layer.translate, layer.rotate, layer.affine.affine_matrix)
        about = volume and (volume.axes, volume.wavelengths_nm)
        return self._checksums[layer], about, str(layer.units), *(np.asarray(part).tobytes() for part in place)

    def _links(self, layer: Any) -> Iterator[tuple[Any, Any]]:
        if isinstance(layer, Image | Labels | Shapes) and not isinstance(layer.data, KeptValues):
            self._slices[layer] = self._slice()
            yield layer.events.set_data, self._redrawn
            for names, callback in ((CONTENT_EVENTS, self._edited), (OTHER_EVENTS, self.poke)):
                yield from ((layer.events[name], callback) for name in names if name in layer.events.emitters)

    def _inserted(self, event: Any) -> None:
        self._checksums.pop(event.value, None)
        for emitter, callback in self._links(event.value):
            emitter.connect(callback)
        self.poke()

    def _removed(self, event: Any) -> None:
        for emitter, callback in self._links(event.value):
            emitter.disconnect(callback)
        self.poke()

    def _edited(self, event: Any) -> None:
        self._checksums.pop(event.source, None)
        self.poke()

    def _redrawn(self, event: Any) -> None:
        """Undo shows only as a redraw. So does a new slice, which changes no content."""
        if self._slices.get(event.source) == self._slice() or not event.source.visible:
            self._edited(event)
        self._slices[event.source] = self._slice()

    def _slice(self) -> Hashable:
        dims = self.viewer.dims
        return tuple(dims.point[axis] for axis in dims.not_displayed), dims.order


def _checksum(layer: Any) -> Hashable:
    if isinstance(layer, Shapes):
        return tuple(shape.tobytes() for shape in layer.data), tuple(layer.shape_type)
    data = layer.data
    if not isinstance(data, np.ndarray):
        return id(data)
    if isinstance(layer, Labels) or data.size <= SAMPLED_VOXELS:
        return data.shape, zlib.crc32(np.ascontiguousarray(data).view(np.uint8).data)
    return data.shape, id(data), zlib.crc32(data.flat[:: data.size // SAMPLED_VOXELS * 16 + 1].tobytes())
