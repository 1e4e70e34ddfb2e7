"""Reconstructing a raw file: the method, the pixel size, and a speed of sound that refocuses the image live."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari.layers import Layer
from qtpy.QtCore import QSignalBlocker, Qt, Signal
from qtpy.QtWidgets import QLabel, QSlider, QWidget

from napari_qpai.acoustics.settings import ReconstructSettings
from napari_qpai.devices.device import Device
from napari_qpai.gui.controls import Choice, Numbers, button, column, form, row, show_row, spin, text_label
from napari_qpai.gui.raw_layer import FOUND_KEY, RAW_KEY, RawRequest, raw_layer, request_of
from napari_qpai.gui.reader import update_layer
from napari_qpai.gui.volumes import VOLUME_KEY, LayerData, source_path
from napari_qpai.gui.worker import JobBar
from napari_qpai.io.options import ReadOptions
from napari_qpai.io.raw.read import holds_raw

SLIDER_M_S = (1380, 1620)
METHODS = {
    "model-based": {"method": "model-based", "envelope": False},
    "back-projection": {"method": "backprojection", "envelope": False},
    "its envelope": {"method": "backprojection", "envelope": True},
}


class RawPanel(QWidget):
    making_room = Signal()
    """A first image of a file is about to be added."""
    shown = Signal(object)
    """With the layer that was added."""

    def __init__(self, viewer: Any, device: Callable[[], Device | str | None]) -> None:
        super().__init__()
        self._viewer, self._device = viewer, device
        self._base: RawRequest | None = None
        """The file, and the settings that have no control."""
        self._layer: Any = None
        self._again = False
        self.job, self.live = JobBar(), JobBar(quiet=True)
        tip = ReconstructSettings.help_for
        self.method = Choice(tip("method"), ((name, name) for name in METHODS))
        self.reconstruct_button = button("Reconstruct", "Make the image by this method.", self.reconstruct)
        self.speed = QSlider(Qt.Orientation.Horizontal, toolTip="The speed of sound. The image follows as you drag.")
        self.speed.setRange(*SLIDER_M_S)
        self.speed_label = QLabel(toolTip="The speed of sound in m/s.")
        self.focus_button = button("Auto", tip("autofocus"), lambda: self._set(speed_m_s=None, autofocus=True))
        self.body_speed = Numbers("Body", "body, m/s", tip("body_speed_m_s"))
        self.pixel = Numbers("Pixel", "pixel, mm", tip("pixel_mm"))
        self.wavelengths = Numbers("Wavelengths", "not stated", ReadOptions.help_for("wavelengths_nm"))
        self.frame = spin("Which frame of the series to reconstruct, from 0.", 0, 0, 0)
        self.status = text_label()
        fields = form(
            ("Raw data", row(self.method, self.reconstruct_button)),
            ("Sound", row(self.speed, self.speed_label, self.focus_button)),
            ("", row(self.body_speed, self.pixel)),
            ("λ, nm", self.wavelengths),
            ("Frame", self.frame),
        )
        column(self, fields, self.job, self.live, self.status)
        self.speed.valueChanged.connect(lambda speed: self._set(speed_m_s=float(speed), autofocus=False))
        self.frame.valueChanged.connect(self.preview)
        for field in (self.body_speed, self.pixel, self.wavelengths):
            field.editingFinished.connect(lambda field=field: self.preview() if field.isModified() else None)
        self.live.running_changed.connect(self._catch_up, Qt.ConnectionType.QueuedConnection)
        self.hide()

    @property
    def running(self) -> bool:
        return self.job.running or self.live.running or self._again

    def cancel(self) -> None:
        self._again = False
        self.job.cancel()
        self.live.cancel()

    def open(self, path: Path) -> None:
        self._take(RawRequest(path), None)
        self.job.attempt(lambda: self._start(self.job, self.request(preview=True)))

    def set_layer(self, layer: Any) -> None:
        """Follow the signal: a reconstruction, an image whose file holds time series too, or neither."""
        if request := request_of(layer):
            if layer is not self._layer:
                self._take(request, layer)
        else:
            path = None if layer is None else source_path(layer)
            self._take(RawRequest(path) if path and holds_raw(path) else None, None)

    def device_changed(self) -> None:
        """A bare array that could not be opened without detectors may open now."""
        if self._base and self._layer is None and not holds_raw(self._base.path):
            self.preview()

    def request(self, preview: bool = False) -> RawRequest:
        """What the controls ask for."""
        assert self._base is not None
        given = {"body_speed_m_s": self.body_speed.value, "pixel_mm": self.pixel.value, **METHODS[self.method.value]}
        return self._base._replace(
            read=ReadOptions.model_validate(self._base.read.model_dump() | {"wavelengths_nm": self.wavelengths.values}),
            device=self._device(),
            settings=ReconstructSettings.model_validate(self._base.settings.model_dump() | given),
            frame=int(self.frame.value()),
            preview=preview and given["method"] != "backprojection",
        )

    def is_outdated(self) -> bool:
        """Whether the signal is a reconstruction, but not the one that the controls and the device ask for."""
        return self._layer is not None and request_of(self._layer) != self.request()

    def reconstruct(self, then: Callable[[], object] = lambda: None) -> None:
        self.cancel()
        self.job.attempt(lambda: self._start(self.job, self.request(), then))

    def preview(self) -> None:
        """While one is being made, only the latest request waits."""
        self.job.cancel()
        self.job.say("")
        self._again = self.live.running
        if not self._again:
            self.live.attempt(lambda: self._start(self.live, self.request(preview=True)))

    def _catch_up(self) -> None:
        if self._again and not self.live.running:
            self.preview()

    def _set(self, **changes: object) -> None:
        assert self._base is not None
        self._base = self._base._replace(settings=self._base.settings.but(**changes))
        self.speed_label.setText(str(self.speed.value()))
        self.preview()

    def _start(self, job: JobBar, request: RawRequest, then: Callable[[], object] = lambda: None) -> None:
        def done(made: LayerData) -> None:
            if self._layer is None or self._layer not in self._viewer.layers:
                self.making_room.emit()
                layer = self._viewer.add_layer(Layer.create(*made))
                self._take(request, layer)
                self.shown.emit(layer)
            else:
                update_layer(self._viewer, self._layer, made)
                self._describe()
            then()

        job.start(lambda progress: raw_layer(request, progress), done)

    def _take(self, request: RawRequest | None, layer: Any) -> None:
        self.cancel()
        for job in (self.job, self.live):
            job.say("")
        self._base, self._layer = request, layer
        settings = request.settings if request else ReconstructSettings()
        chosen = {"method": settings.method, "envelope": settings.envelope}
        self.method.choose(next(name for name, method in METHODS.items() if method == chosen))
        self.body_speed.set_values(filter(None, [settings.body_speed_m_s]))
        self.pixel.set_values(filter(None, [settings.pixel_mm]))
        self.wavelengths.set_values(request and request.read.wavelengths_nm)
        with QSignalBlocker(self.frame):
            self.frame.setRange(0, request.frame if request else 0)
            self.frame.setValue(self.frame.maximum())
        self._describe()

    def _describe(self) -> None:
        self.setVisible(self._base is not None)
        about = self._layer.metadata if self._layer is not None else {}
        volume, found = about.get(VOLUME_KEY), about.get(FOUND_KEY)
        for field in (self.speed, self.body_speed):
            show_row(field.parentWidget(), bool(found) or bool(self.pixel.text()))
        show_row(self.wavelengths, volume is not None and (not volume.wavelengths_nm or bool(self.wavelengths.text())))
        show_row(self.frame, found is not None and found.frame_count > 1)
        previewed = bool(volume) and about[RAW_KEY].preview
        self.status.setText(volume.note + " This is a preview: Run reconstructs first." * previewed if volume else "")
        self.status.setToolTip(" ".join(volume.assumed.values()) if volume else "")
        self.status.setVisible(bool(volume))
        if found:
            self.frame.setMaximum(found.frame_count - 1)
        if found and not (self._again or self.speed.isSliderDown()):
            with QSignalBlocker(self.speed):
                self.speed.setValue(round(found.speed_m_s))
            self.speed_label.setText(f"{found.speed_m_s:.0f}")
