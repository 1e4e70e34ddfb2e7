"""The scan's voxel size, depth axis and wavelengths: shown, marked where the file is silent, and correctable."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QApplication, QLabel, QLineEdit, QWidget

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.volume import Volume
from napari_qpai.gui.controls import Choice, ask_file, ask_folder, button, column, form, row, show_row, text_label
from napari_qpai.gui.opener import Opener
from napari_qpai.gui.reader import correct_layer, layer_images, with_depth_axis
from napari_qpai.gui.volumes import read_options, volume_from_layer
from napari_qpai.io.arrange import AXIS_NAMES
from napari_qpai.io.axes import axis_letters
from napari_qpai.io.formats import ENDINGS, RAW_ENDING
from napari_qpai.io.options import Channel, ReadOptions
from napari_qpai.io.read import choose_image
from napari_qpai.io.stored import shape_text
from napari_qpai.io.units import to_mm

NAMES = {"spacing_mm": "Voxel size:", "wavelengths_nm": "Wavelengths:", "axes": "Axes:"}
AMBER, RED = "#d98c00", "#e5534b"


class ScanPanel(QWidget):
    changed = Signal()
    """A scan was opened or corrected. `layer` is then the layer that holds it, which may be a new one."""

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self._viewer = viewer
        self.layer: Any = None
        self._shown_axes = ""
        self.opener = Opener(viewer)
        self.open_file = button("Open…", "Open an image, or a scanner's raw file.", self._ask_for_file)
        self.open_folder = button(
            "Folder…", "Open a folder of numbered slices as one scan, or iThera's export.", self._ask_for_folder
        )
        self.dataset = Choice("Which of the file's images to show.")
        self.spacing = {
            axis: _field(f"The voxel size {meaning}, in mm. Quantification needs all of them.")
            for axis, meaning in {"z": "in depth (z)", "y": "in elevation (y)", "x": "laterally (x)"}.items()
        }
        self._mm = QLabel(toolTip="The sizes are in this order: depth, (elevation,) lateral.")
        self.unit = Choice("The file gives these sizes with no unit. Say which it is: MITK simulations use cm.")
        self.unit.addItems(["not stated", "mm", "cm", "µm"])
        self.depth_axis = Choice("The axis of the file that runs into the tissue. Choose it to confirm it.")
        self.depth_direction = Choice("Whether the file starts at the surface and goes down, or comes up to it.")
        self.depth_direction.addItems(["down", "up"])
        self.wavelengths = _field("The wavelength of each image in nm, in the file's order, such as 750 800 850.")
        self.axes = _field(
            "What each stored axis is: t frame, w wavelength, z depth, y elevation, x lateral, c colour."
        )
        self.stored_shape = QLabel(toolTip="The length of each stored axis.")
        self.channel = Choice("What to take from the colour image. Grey is its luminance.")
        self.channel.addItems(get_args(Channel))
        self.status = text_label()
        self._lay_out()
        self._connect()
        self._show()

    def _lay_out(self) -> None:
        self._rows = {
            "Image": self.dataset,
            "Voxel": row(*self.spacing.values(), self._mm),
            "Unit": self.unit,
            "Depth": row(self.depth_axis, self.depth_direction),
            "λ, nm": self.wavelengths,
            "Axes": row(self.axes, self.stored_shape),
            "Colour": self.channel,
        }
        fields = form(row(self.open_file, self.open_folder), *self._rows.items())
        column(self, fields, self.opener, self.status)  # in a form, a wrapped label loses its last lines

    def _connect(self) -> None:
        self.opener.opened.connect(self._take)
        self.dataset.activated.connect(self._choose_dataset)
        self.unit.activated.connect(self._give_unit)
        self.depth_axis.activated.connect(self._choose_depth_axis)
        self.depth_direction.textActivated.connect(lambda text: self._correct(depth_direction=text))
        self.channel.textActivated.connect(lambda text: self._correct(channel=text))
        for field in self.spacing.values():
            _when_edited(field, self._enter_spacing)
        _when_edited(self.wavelengths, self._enter_wavelengths)
        _when_edited(self.axes, self._enter_axes)

    def set_layer(self, layer: Any) -> None:
        self.layer = layer
        with self._reporting():
            self._show()

    def _take(self, layer: Any) -> None:
        self.set_layer(layer)
        self.changed.emit()

    def _ask_for_file(self) -> None:
        patterns = " ".join(f"*{ending}" for ending in (*ENDINGS, RAW_ENDING))
        if path := ask_file(self, "Open a scan", f"Scans ({patterns});;All files (*)"):
            self.opener.open(path)

    def _ask_for_folder(self) -> None:
        if path := ask_folder(self, "Open a folder of slices"):
            self.opener.open(path)

    def _choose_dataset(self) -> None:
        """Corrections belong to one image, so they are kept only if it is chosen again."""
        name = self.dataset.value
        same = name == choose_image(Path(), layer_images(self.layer), read_options(self.layer).dataset).name
        self._correct(**{**({} if same else ReadOptions().model_dump()), "dataset": name})

    def _enter_spacing(self) -> None:
        axes = volume_from_layer(self.layer).spatial_axes
        sizes = [self.spacing[axis].text().strip().replace(",", ".") for axis in axes]
        if all(sizes) or not any(sizes):  # otherwise the user is still filling them in
            self._correct(spacing_mm=sizes if all(sizes) else None)

    def _give_unit(self) -> None:
        if self.unit.currentIndex():
            sizes = volume_from_layer(self.layer).unitless_spacing or ()
            self._correct(spacing_mm=[to_mm(size, self.unit.currentText()) for size in sizes])

    def _choose_depth_axis(self) -> None:
        options = with_depth_axis(self.layer, self.depth_axis.value)
        self._correct(**options.model_dump())

    def _enter_wavelengths(self) -> None:
        words = self.wavelengths.text().lower().replace("nm", " ").replace(",", " ").replace(";", " ").split()
        self._correct(wavelengths_nm=words or None)

    def _enter_axes(self) -> None:
        axes = self.axes.text().strip().lower()
        void = () if axes == self._shown_axes else ("depth_axis", "spacing_mm", "wavelengths_nm")
        self._correct(axes=axes or None, **dict.fromkeys(void))

    def _correct(self, **changes: Any) -> None:
        with self._reporting():
            options = ReadOptions.model_validate({**read_options(self.layer).model_dump(), **changes})
            with _busy():
                layer = correct_layer(self._viewer, self.layer, options)
            self._take(layer)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """On bad input, show what still holds, and the cause."""
        try:
            yield
        except QpaiError as error:
            try:
                self._show()
            except QpaiError:
                self.layer = None
                self._show()
            # Of the problems with a field's values, the first is enough.
            cause = re.sub(
                r"^(spacing_mm|wavelengths_nm|axes)\S*:([^;]*).*", lambda key: NAMES[key[1]] + key[2], str(error)
            )
            self._say(cause, RED)

    def _show(self) -> None:
        for widget in self._rows.values():
            show_row(widget, self.layer is not None)
        self._say("", AMBER)
        if self.layer is None:
            return
        volume, options, images = volume_from_layer(self.layer), read_options(self.layer), layer_images(self.layer)
        image = choose_image(Path(), images, options.dataset)
        letters = axis_letters(Path(), image, options)
        _offer(self.dataset, {each.name: str(each) for each in images}, image.name)
        show_row(self.dataset, len(images) > 1)
        self._show_spacing(volume)
        count = len(volume.spatial_axes)
        depth = options.depth_axis or ("z" if options.axes else volume.placement.depth_axis(count))
        _offer(self.depth_axis, {axis: AXIS_NAMES[axis] for axis in "zyx"[-count:]}, depth)
        self.depth_direction.setCurrentText("up" if volume.placement.upwards else "down")
        self.wavelengths.setText(" ".join(f"{nm:.10g}" for nm in volume.wavelengths_nm or ()))
        self.wavelengths.setPlaceholderText("not stated")
        self._shown_axes = "".join(letters[axis] for axis in image.long_axes)
        self.axes.setText(self._shown_axes)
        self.stored_shape.setText(f"of {shape_text(image.lengths)}")
        show_row(self._rows["Axes"], len(image.lengths) > 2)
        self.channel.setCurrentText(options.channel or "grey")
        show_row(self.channel, "c" in letters)
        self._mark_unstated(volume)

    def _show_spacing(self, volume: Volume) -> None:
        self.spacing["y"].setVisible("y" in volume.axes)
        for position, axis in enumerate(volume.spatial_axes):
            size, unitless = volume.spacing_mm[position], volume.unitless_spacing
            self.spacing[axis].setText("" if size is None else f"{size:.7g}")
            self.spacing[axis].setCursorPosition(0)
            self.spacing[axis].setPlaceholderText(f"{unitless[position]:g}" if unitless else f"{axis}?")
            _mark(self.spacing[axis], size is None)
        self.unit.setCurrentIndex(0)
        show_row(self.unit, volume.unitless_spacing is not None)
        self._mm.setText(f"mm ({volume.spatial_axes})")

    def _mark_unstated(self, volume: Volume) -> None:
        unstated = {
            "which image is the signal": ("dataset" in volume.assumed, self.dataset),
            "unit of the voxel size": (volume.unitless_spacing is not None, self.unit),
            "voxel size": (None in volume.spacing_mm and not volume.unitless_spacing, None),
            "depth axis": ("depth_axis" in volume.assumed, self.depth_axis),
            "wavelength": (volume.wavelengths_nm is None, self.wavelengths),
            "order of axes": ("axes" in volume.assumed, self.axes),
            "colour": ("channel" in volume.assumed, self.channel),
        }
        for marked, widget in unstated.values():
            if widget is not None:
                _mark(widget, marked)
        _mark(self.depth_direction, "depth_axis" in volume.assumed and not read_options(self.layer).depth_direction)
        names = ", ".join(name for name, (marked, _) in unstated.items() if marked)
        self._say(" ".join(filter(None, (names and f"Not stated: {names}.", volume.note))), AMBER)
        self.status.setToolTip(" ".join(volume.assumed.values()) or "What the file does not state.")

    def _say(self, text: str, colour: str) -> None:
        self.status.setText(text)
        self.status.setStyleSheet(f"QLabel {{ color: {colour}; }}")
        self.status.setVisible(bool(text))


def _field(tip: str) -> QLineEdit:
    field = QLineEdit(toolTip=tip)
    field.setMinimumWidth(36)
    return field


def _offer(choice: Choice, texts: dict[str, str], current: str) -> None:
    choice.set_options((text, key) for key, text in texts.items())
    choice.choose(current)
    choice.view().setMinimumWidth(choice.view().sizeHintForColumn(0))


def _when_edited(field: QLineEdit, apply: Callable[[], None]) -> None:
    """On Enter, or on leaving a field that was changed. Only passing through one confirms nothing."""
    field.returnPressed.connect(lambda: field.setModified(True))
    field.editingFinished.connect(lambda: apply() if field.isModified() else None)


def _mark(widget: QWidget, unstated: bool) -> None:
    widget.setStyleSheet(f"{type(widget).__name__} {{ border: 1px solid {AMBER}; }}" if unstated else "")


@contextmanager
def _busy() -> Iterator[None]:
    QApplication.setOverrideCursor(Qt.CursorShape.WaitCursor)
    try:
        yield
    finally:
        QApplication.restoreOverrideCursor()
