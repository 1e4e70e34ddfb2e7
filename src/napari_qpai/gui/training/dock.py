"""The Train and evaluate dock. Each tab calls what the command of its name calls."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QEvent, QSize, QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QPushButton, QSizePolicy, QTabWidget, QWidget

from napari_qpai.core.errors import QpaiError, WouldReplace
from napari_qpai.core.progress import Progress
from napari_qpai.devices.device import built_in_devices, load_device
from napari_qpai.gui import controls
from napari_qpai.gui.controls import Choice, button, column, form, row, scrolling, text_label
from napari_qpai.gui.dock import WIDTH, QpaiDock
from napari_qpai.gui.docking import prepare_dock
from napari_qpai.gui.launch import DOCK, PLUGIN
from napari_qpai.gui.training.current import current_result
from napari_qpai.gui.training.tabs import EvaluateTab, SimulateTab, TrainTab
from napari_qpai.gui.worker import JobBar
from napari_qpai.workflows import evaluate
from napari_qpai.workflows.simulate import ANY_DEVICE, simulate, simulation_in
from napari_qpai.workflows.train import check_model_name, train, work_folder

if TYPE_CHECKING:
    import napari


class TrainingDock(QWidget):
    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__()
        prepare_dock(self)
        self.viewer: Any = inspect.unwrap(napari_viewer)
        self.job, self.report = JobBar(), text_label()
        self.device = Choice(
            "The scanner. Simulated scans record theirs, and are evaluated with that.",
            [("choose…", None), *((name, name) for name in built_in_devices()), ("random scanners", ANY_DEVICE)],
        )
        self.simulating, self.training, self.evaluating = SimulateTab(), TrainTab(), EvaluateTab()
        self.tabs = QTabWidget(usesScrollButtons=False, documentMode=True)
        self.tabs.tabBar().setDrawBase(False)
        self.buttons: dict[str, QPushButton] = {}
        for name, tab, action, tip in (
            ("Simulate", self.simulating, self._simulate, "Simulate the scans that the folder lacks."),
            ("Train", self.training, self._train, "Train a model. After Cancel, it resumes where it stopped."),
            ("Evaluate", self.evaluating, self._evaluate, "Write tables and figures of the error against the truth."),
        ):
            self.buttons[name] = self._button(name, tip, action)
            self.job.running_changed.connect(self.buttons[name].setDisabled)
            tab.layout().insertWidget(1, self.buttons[name])
            self.tabs.addTab(tab, name)
        self.tabs.setCurrentWidget(self.training)
        self._next: Callable[[], object] = lambda: None
        self.next_button = self._button("", "Go on with what the job made.", lambda: self._next())
        self.next_button.hide()

        content = QWidget()
        device = form(
            ("Device", row(self.device, self._button("File…", "Use a device's TOML file.", self._ask_device)))
        )
        column(content, device, self.tabs, self.job, self.next_button, self.report).addStretch(1)
        column(self, scrolling(content)).setContentsMargins(4, 0, 4, 2)
        self.setMinimumWidth(WIDTH)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.job.running_changed.connect(self._offer_to_resume)
        self.training.model.edit.textChanged.connect(self._offer_to_resume)
        if (main := self._main_dock()) is not None and (chosen := main.scan.device.value) is not None:
            self.device.offer(main.scan.device.currentText(), chosen)

    def sizeHint(self) -> QSize:
        return QSize(WIDTH, 900)

    def changeEvent(self, event: QEvent) -> None:
        """napari closes a dock by taking its parent away."""
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self.job.cancel()

    def _simulate(self) -> None:
        tab, device = self.simulating, self._device()
        folder, settings, scheduler = tab.folder.required(), tab.settings(), tab.scheduler.text().strip() or None
        self._start(
            lambda progress: simulate(device, folder, settings, scheduler=scheduler, progress=progress),
            lambda cases: self._finish(f"{len(cases)} scans with ground truth are in {folder.name}.", folder),
        )

    def _train(self) -> None:
        tab, device, device_label = self.training, self._device(), self.device.currentText()
        model, settings, scheduler = tab.model.required(), tab.settings(), tab.scheduler.text().strip() or None
        data = tab.folder.required() if tab.source.value else None
        check_model_name(model, overwrite=True)
        if model.exists() and not controls.confirm(self, f"{model.name} exists. Replace it?"):
            return

        def use() -> None:
            main = self._main_dock() or self.viewer.window.add_plugin_dock_widget(PLUGIN, DOCK)[1]
            if device != ANY_DEVICE:
                main.scan.device.offer(device_label, device)
            main.scan.method.choose(settings.method)
            main.scan.model.offer(model.name, model)
            main.tabs.setCurrentWidget(main.scan)
            main.parentWidget().show()
            main.parentWidget().raise_()

        def done(header: Any) -> None:
            heading = f"Trained {model.name} on {header.training_scans} scans. Medians on the validation scans:"
            self._finish(f"{heading}\n{evaluate.scores_text(header.scores)}", use)

        self._start(
            lambda progress: train(
                device, model, settings, data=data, overwrite=True, scheduler=scheduler, progress=progress
            ),
            done,
        )

    def _evaluate(self) -> None:
        tab, out = self.evaluating, self.evaluating.out.required()
        if tab.source.value:
            scans, settings = tab.folder.required(), tab.settings()
            device = None if self.device.value == ANY_DEVICE or simulation_in(scans) else self.device.value
            scope = ""

            def measure(progress: Progress) -> evaluate.Evaluation:
                return evaluate.evaluate_into(scans, out, device, settings, overwrite=True, progress=progress)
        else:
            compared, scope = current_result(self._main_dock())

            def measure(progress: Progress) -> evaluate.Evaluation:
                evaluation = evaluate.compare([compared])
                evaluate.write_evaluation(evaluation, out, overwrite=True, progress=progress)
                return evaluation

        def done(evaluation: evaluate.Evaluation) -> None:
            count, noted = len(evaluation.scans), evaluation.scans["notes"].astype(bool).sum()
            lines = [f"Medians over {count} scan{'s' * (count > 1)}{scope}:", evaluate.scores_text(evaluation.scores)]
            lines += [f"Scans with notes, in scans.csv: {noted}."] * bool(noted)
            self._finish("\n".join([*lines, f"Tables and figures are in {out.name}."]), out)

        try:
            evaluate.check_free(out, overwrite=False)
        except WouldReplace:
            if not controls.confirm(self, f"{out.name} holds an earlier evaluation. Replace it?"):
                return
        self._start(measure, done)

    def _start(self, job: Callable[[Progress], Any], done: Callable[[Any], object]) -> None:
        self.report.clear()
        self.next_button.hide()
        self.job.start(job, done)

    def _finish(self, report: str, then: Path | Callable[[], object]) -> None:
        """Offer to open a folder, or to use a model."""
        self.report.setText(report)
        if isinstance(then, Path):
            self._next = lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(str(then)))
        else:
            self._next = then
        self.next_button.setText("Open the folder" if isinstance(then, Path) else "Quantify with this model")
        self.next_button.show()

    def _offer_to_resume(self) -> None:
        model = self.training.model.path
        stopped = model is not None and bool(model.name) and not self.job.running and work_folder(model).is_dir()
        self.buttons["Train"].setText("Resume" if stopped else "Train")

    def _main_dock(self) -> QpaiDock | None:
        return next((each for each in self.viewer.window.dock_widgets.values() if isinstance(each, QpaiDock)), None)

    def _device(self) -> Any:
        if self.device.value is None:
            raise QpaiError("Choose the device.")
        return self.device.value

    def _ask_device(self) -> None:
        if path := controls.ask_file(self, "Choose a device", "Devices (*.toml)"):
            load_device(path)
            self.device.offer(path.name, path)

    def _button(self, text: str, tip: str, action: Callable[[], object]) -> QPushButton:
        return button(text, tip, lambda: self.job.attempt(action))
