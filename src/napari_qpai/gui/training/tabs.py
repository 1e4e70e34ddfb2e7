"""The settings of simulation, training and evaluation. Their defaults and help come from the library's."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QDoubleSpinBox, QFileDialog, QLineEdit, QWidget

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.settings import Settings
from napari_qpai.gui import controls
from napari_qpai.gui.controls import Choice, Numbers, button, column, form, row, show_row, spin
from napari_qpai.gui.run_panel import METHOD_CHOICES
from napari_qpai.quantification.settings import FEWEST_SCANS, QuantifySettings, TrainSettings
from napari_qpai.simulation.settings import SimulateSettings


class PathField(QWidget):
    """A path to type or to choose. Without `ask`, it is a folder's."""

    def __init__(self, hint: str, tip: str, ask: Callable[[], Path | None] | None = None) -> None:
        super().__init__()
        self._ask = ask or (lambda: controls.ask_folder(self, f"Choose {hint}"))
        self.edit = QLineEdit(placeholderText=hint, toolTip=tip)
        self.choose_button = button("…", f"Choose {hint}.", self._choose)
        column(self, row(self.edit, self.choose_button)).setContentsMargins(0, 0, 0, 0)

    @property
    def path(self) -> Path | None:
        text = self.edit.text().strip().strip('"')
        return Path(text).expanduser().absolute() if text else None

    def required(self) -> Path:
        if (path := self.path) is None:
            raise QpaiError(f"Choose {self.edit.placeholderText()}.")
        return path

    def _choose(self) -> None:
        if path := self._ask():
            self.edit.setText(str(path))


class SimulateTab(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.folder = PathField("a folder for the scans", "Scans that it already holds are kept, so a run resumes.")
        self.numbers, self.scheduler = _numbers(SimulateSettings, 1), _scheduler()
        _lay_out(self, ("Into", self.folder), *_labelled(self.numbers), ("Cluster", self.scheduler))

    def settings(self) -> SimulateSettings:
        return SimulateSettings(**_values(self.numbers))


class TrainTab(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.method = Choice(TrainSettings.help_for("method"), METHOD_CHOICES)
        self.source = Choice("What the model learns from.", [("new simulations", False), ("a folder of scans", True)])
        self.folder = PathField("the folder of scans", "Each scan.tif needs its scan.truth.npz.")
        self.gain = Numbers("Gain", "the device's", TrainSettings.help_for("gain"))
        self.model = PathField("a file for the model", "Where the model is written.", self._ask_model)
        self.numbers, self.scheduler = _numbers(TrainSettings, FEWEST_SCANS), _scheduler()
        _lay_out(
            self,
            ("Method", self.method),
            ("Learn from", self.source),
            ("Folder", self.folder),
            ("Gain", self.gain),
            *_labelled(self.numbers),
            ("Cluster", self.scheduler),
            ("Model", self.model),
        )
        self.source.changed.connect(self._show_rows)
        self._show_rows()

    def settings(self) -> TrainSettings:
        gain = self.gain.value if self.source.value else None
        return TrainSettings(method=self.method.value, gain=gain, **_values(self.numbers))

    def _show_rows(self) -> None:
        for field in (self.folder, self.gain):
            show_row(field, self.source.value)
        for field in (self.numbers["scans"], self.numbers["quality"], self.scheduler):
            show_row(field, not self.source.value)

    def _ask_model(self) -> Path | None:
        """Train asks before it replaces a model."""
        option = QFileDialog.Option.DontConfirmOverwrite
        name, _ = QFileDialog.getSaveFileName(self, "Name the model", "model.npz", "Models (*.npz)", "", option)
        return Path(name.removesuffix(".npz") + ".npz") if name else None


class EvaluateTab(QWidget):
    def __init__(self) -> None:
        super().__init__()
        sources = [("the viewer's result", False), ("a folder of scans", True)]
        self.source = Choice("The viewer's result needs a layer of true absorption.", sources)
        self.folder = PathField("the folder of scans", "Scans with ground truth that the model was not trained on.")
        self.method = Choice(QuantifySettings.help_for("method"), METHOD_CHOICES)
        self.model = PathField(
            "the shipped model",
            QuantifySettings.help_for("model"),
            lambda: controls.ask_file(self, "Choose a model", "Models (*.npz)"),
        )
        self.gain = Numbers("Gain", "the device's", QuantifySettings.help_for("gain"))
        self.out = PathField("a folder for the report", "Where the tables and figures are written.")
        self._of_folder = {"Folder": self.folder, "Method": self.method, "Model": self.model, "Gain": self.gain}
        _lay_out(self, ("Evaluate", self.source), *self._of_folder.items(), ("Into", self.out))
        self.source.changed.connect(self._show_rows)
        self._show_rows()

    def settings(self) -> QuantifySettings:
        return QuantifySettings(method=self.method.value, model=self.model.path, gain=self.gain.value)

    def _show_rows(self) -> None:
        for field in self._of_folder.values():
            show_row(field, self.source.value)


def _lay_out(tab: QWidget, *rows: tuple[str, QWidget]) -> None:
    column(tab, form(*rows)).addStretch(1)


def _numbers(settings: type[Settings], fewest_scans: int) -> dict[str, QDoubleSpinBox]:
    ranges = {"scans": (fewest_scans, 100_000, 0), "quality": (0.01, 1000, 2), "seed": (0, 2**31, 0)}
    return {
        name: spin(settings.help_for(name), settings.model_fields[name].default, low, high, decimals=decimals)
        for name, (low, high, decimals) in ranges.items()
    }


def _labelled(numbers: dict[str, QDoubleSpinBox]) -> list[tuple[str, QWidget]]:
    return [(name.capitalize(), box) for name, box in numbers.items()]


def _values(numbers: dict[str, QDoubleSpinBox]) -> dict[str, Any]:
    return {name: box.value() for name, box in numbers.items()}


def _scheduler() -> QLineEdit:
    return QLineEdit(placeholderText="local cores", toolTip="A Dask scheduler's address, to simulate on a cluster.")
