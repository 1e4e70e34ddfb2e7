"""Small controls. Each needs its tooltip to be made."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from qtpy.QtCore import QSignalBlocker, Qt, Signal
from qtpy.QtWidgets import (
    QComboBox,
    QDoubleSpinBox,
    QFileDialog,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QMessageBox,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from napari_qpai.core.errors import QpaiError

Options = Iterable[tuple[str, Any]]
"""What each entry says, and what it stands for."""


class Choice(QComboBox):
    """A drop-down list of Python values. The choice survives new options; if it is gone, the first is chosen."""

    changed = Signal()

    def __init__(self, tip: str, options: Options = ()) -> None:
        super().__init__(toolTip=tip)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumWidth(60)
        self.options: list[tuple[str, Any]] = []
        self.set_options(options)
        self.currentIndexChanged.connect(self.changed)

    @property
    def value(self) -> Any:
        return self.options[self.currentIndex()][1] if self.options else None

    def choose(self, value: Any) -> None:
        """Nothing changes if the value is not on offer."""
        values = [each for _, each in self.options]
        if value in values:
            self.setCurrentIndex(values.index(value))

    def offer(self, label: str, value: Any) -> None:
        """Choose the value, adding it if need be."""
        if value not in [each for _, each in self.options]:
            self.set_options([*self.options, (label, value)])
        self.choose(value)

    def set_options(self, options: Options) -> None:
        if (options := list(options)) == self.options:
            return
        before = self.value
        with QSignalBlocker(self):
            self.options = options
            self.clear()
            self.addItems([label for label, _ in options])
            self.choose(before)
        if self.value != before:
            self.changed.emit()


class CheckList(QListWidget):
    """A list of Python values to tick. Ticks survive new options."""

    changed = Signal()

    def __init__(self, tip: str, rows: int) -> None:
        super().__init__(toolTip=tip)
        self.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setStyleSheet("QListWidget::item { padding: 0px; margin: 0px; height: 18px; }")
        self.setFixedHeight(18 * rows + 6)
        self.options: list[tuple[str, Any]] = []
        self.itemChanged.connect(self.changed)

    @property
    def ticked(self) -> list[Any]:
        states = (self.item(index).checkState() for index in range(self.count()))
        return [value for (_, value), state in zip(self.options, states, strict=True) if state == Qt.CheckState.Checked]

    def tick(self, values: Iterable[Any]) -> None:
        """These and no others."""
        values = list(values)
        for index, (_, value) in enumerate(self.options):
            self.item(index).setCheckState(Qt.CheckState.Checked if value in values else Qt.CheckState.Unchecked)

    def set_options(self, options: Options) -> None:
        if (options := list(options)) == self.options:
            return
        before = self.ticked
        with QSignalBlocker(self):
            self.options = options
            self.clear()
            for label, _ in options:
                self.addItem(QListWidgetItem(label))
            self.tick(before)


class Numbers(QLineEdit):
    """Positive numbers of any size, with spaces between them."""

    def __init__(self, name: str, hint: str, tip: str) -> None:
        super().__init__(placeholderText=hint, toolTip=tip)
        self._name = name

    @property
    def values(self) -> tuple[float, ...] | None:
        words = re.sub(r";|,(\s|$)", " ", self.text()).split()
        try:
            return tuple(map(float, words)) or None
        except ValueError as error:
            raise QpaiError(f"{self._name}: write numbers such as 0.5 or 2e4, with spaces between them.") from error

    @property
    def value(self) -> float | None:
        if len(values := self.values or ()) > 1:
            raise QpaiError(f"{self._name}: give one number.")
        return values[0] if values else None

    def set_values(self, values: Iterable[float] | None) -> None:
        self.setText(" ".join(repr(value).removesuffix(".0") for value in values or ()))


def button(text: str, tip: str, action: Callable[[], object]) -> QPushButton:
    made = QPushButton(text, toolTip=tip)
    made.clicked.connect(lambda _=False: action())
    return made


def spin(tip: str, value: float, low: float, high: float, suffix: str = "", decimals: int = 0) -> QDoubleSpinBox:
    made = QDoubleSpinBox(toolTip=tip, decimals=decimals, suffix=suffix, keyboardTracking=False)
    made.setRange(low, high)
    made.setValue(value)
    return made


def text_label(wrap: bool = True) -> QLabel:
    """It shows users' words as typed, and never widens the dock."""
    label = QLabel(wordWrap=wrap, textFormat=Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setMinimumWidth(1)
    return label


def row(*widgets: QWidget) -> QWidget:
    """Side by side. Spare width goes to what is not a button, if there is any such."""
    holder = QWidget()
    holder.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
    layout = QHBoxLayout(holder, spacing=3)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget, 0 if isinstance(widget, QPushButton | QLabel) else 1)
    return holder


def column(holder: QWidget, *widgets: QWidget, stretch: QWidget | None = None) -> QVBoxLayout:
    layout = QVBoxLayout(holder, spacing=3)
    layout.setContentsMargins(0, 3, 0, 0)
    for widget in widgets:
        layout.addWidget(widget, int(widget is stretch))
    return layout


def form(*rows: tuple[str, QWidget] | QWidget) -> QWidget:
    holder = QWidget()
    layout = QFormLayout(holder, spacing=3)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for item in rows:
        layout.addRow(*item if isinstance(item, tuple) else (item,))
    return holder


def show_row(field: QWidget, visible: bool) -> None:
    """Show or hide a field of a `form`, with its label."""
    field.parentWidget().layout().setRowVisible(field, visible)


def scrolling(content: QWidget) -> QScrollArea:
    """So that a short screen never pushes the slider out of view."""
    area = QScrollArea(widgetResizable=True, frameShape=QFrame.Shape.NoFrame)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
    area.setWidget(content)
    return area


def confirm(parent: QWidget, question: str) -> bool:
    return QMessageBox.question(parent, "napari-qpai", question) == QMessageBox.StandardButton.Yes


def ask_file(parent: QWidget, title: str, kinds: str) -> Path | None:
    name, _ = QFileDialog.getOpenFileName(parent, title, "", kinds)
    return Path(name) if name else None


def ask_folder(parent: QWidget, title: str) -> Path | None:
    name = QFileDialog.getExistingDirectory(parent, title)
    return Path(name) if name else None


def ask_new_file(parent: QWidget, title: str, name: str, endings: tuple[str, ...]) -> Path | None:
    """The dialog asks before replacing a file. A name with no known ending gets that of the chosen kind."""
    kinds = {f"{ending[1:].upper()} (*{ending})": ending for ending in endings}
    name, kind = QFileDialog.getSaveFileName(parent, title, name, ";;".join(kinds))
    if not name or Path(name).suffix.lower() in endings:
        return Path(name) if name else None
    path = Path(name + kinds.get(kind, endings[0]))
    if path.exists():
        raise QpaiError(f"{path.name} exists. Choose it by its full name to replace it.")
    return path
