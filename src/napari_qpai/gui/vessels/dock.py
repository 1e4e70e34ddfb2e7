"""The vessel dock: it runs the jobs, keeps the history, and keeps the layers in step with the slider."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QEvent, QSize, QTimer
from qtpy.QtWidgets import QSizePolicy, QTabWidget, QWidget

from napari_qpai.core.errors import QpaiError, WouldReplace
from napari_qpai.core.progress import Progress, part
from napari_qpai.gui import controls
from napari_qpai.gui.controls import button, column, form, row, scrolling, text_label
from napari_qpai.gui.docking import prepare_dock
from napari_qpai.gui.opened_files import opened_files
from napari_qpai.gui.steps import Steps
from napari_qpai.gui.vessels import jobs
from napari_qpai.gui.vessels.layers import QUESTION, NetworkLayers
from napari_qpai.gui.vessels.review_panel import ReviewPanel
from napari_qpai.gui.vessels.shown import Shown
from napari_qpai.gui.vessels.slider_panel import SliderPanel
from napari_qpai.gui.vessels.source_panel import SourcePanel
from napari_qpai.gui.watch import Watcher
from napari_qpai.gui.worker import JobBar
from napari_qpai.vessels.drawing import branch_labels
from napari_qpai.vessels.editing import decide
from napari_qpai.vessels.inference import infer_network
from napari_qpai.workflows.network_outputs import check_free
from napari_qpai.workflows.network_results import write_network
from napari_qpai.workflows.network_tables import search_summary

if TYPE_CHECKING:
    import napari

WIDTH = 320
MOST_UNDONE, MOST_HISTORY_BYTES = 100, 2**29


class VesselDock(QWidget):
    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__()
        prepare_dock(self)
        self.viewer: Any = inspect.unwrap(napari_viewer)  # napari's proxy would wrap each layer anew
        self.history: list[tuple[Shown, int]] = []
        """Each network so far, with the edge whose decision led to it (-1 for a run). The last is on show."""
        self.watcher, self.layers = Watcher(self.viewer, self), NetworkLayers(self.viewer, self._clicked)
        self.source, self.review, self.slider = SourcePanel(self.viewer, self), ReviewPanel(), SliderPanel()
        self.job, self.decision_job, self.notes = JobBar(), JobBar(quiet=True), text_label()
        self.steps = Steps(self, self.job.attempt)
        self.buttons = {
            action.__name__: button(text, tip, lambda action=action: self.job.attempt(action))  # type: ignore[misc]
            for action, text, tip in (
                (self.run, "Find vessels", "Infer the network of the image."),
                (self.open_graph, "Open graph…", "Infer the network of a GraphML hypothesis graph, or of an export."),
                (self.solve_again, "Solve again", "Solve the whole graph with these settings, keeping your decisions."),
                (self.train, "Train…", "Train a model on the image and these labels, save it, and choose it."),
                (self.make_regions, "Make regions", "Add a Labels layer, a label for each branch, to quantify within."),
                (self.export, "Export…", "Write images, CSV tables, GraphML and SWC of the kept edges to a folder."),
            )
        }
        buttons, source = self.buttons, self.source
        self.tabs = QTabWidget(usesScrollButtons=False, documentMode=True)
        self.tabs.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        training = form(("Vessel labels", row(source.labels, buttons["train"])))
        self.tabs.addTab(_page(source.image_form, row(buttons["run"], buttons["open_graph"])), "Image")
        self.tabs.addTab(_page(source.model_form, buttons["solve_again"], training), "Model")
        self.tabs.addTab(self.review, "Review")
        bottom = (self.job, self.decision_job, self.notes, self.slider, row(buttons["make_regions"], buttons["export"]))
        column(self, self.tabs, *bottom, stretch=self.tabs).setContentsMargins(4, 0, 4, 2)
        self.setMinimumWidth(WIDTH)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

        self._redraw = QTimer(self, singleShot=True, interval=20)  # a drag's many moves make one redraw
        self._redraw.timeout.connect(self._draw)
        self.slider.changed.connect(self._follow_slider)
        self.watcher.changed.connect(source.refresh)
        self.review.chosen.connect(self._mark)
        self.review.decided.connect(self.decide)
        self.review.undone.connect(self.undo)
        for signal in (self.job.running_changed, self.decision_job.running_changed, self.steps.finished):
            signal.connect(self._enable)
        self.watcher.attach(True)
        self._enable()

    @property
    def shown(self) -> Shown:
        if not self.history:
            raise QpaiError("Find the vessels first.")
        return self.history[-1][0]

    @property
    def busy(self) -> bool:
        """Whether anything that the dock shows is still to change. Scripts wait on this."""
        return self._working or self.watcher.pending or self._redraw.isActive()

    def run(self) -> None:
        self.job.start(jobs.find_vessels(self.source), self._show_run)

    def open_graph(self, path: Path | None = None) -> None:
        if path := path or controls.ask_file(self, "Open a graph", "GraphML (*.graphml)"):
            self.job.start(jobs.open_graph(self.source, path), self._show_run)

    def solve_again(self) -> None:
        shown, settings = self.shown, self.source.settings()

        def job(progress: Progress) -> Shown:
            network = infer_network(shown.network.graph, settings, progress=part(progress, 0, 0.9))
            return shown.then(network, part(progress, 0.9, 1))

        self.job.start(job, self._show_run)

    def train(self, path: Path | None = None) -> None:
        job = jobs.train(self.source, opened_files(self.viewer.layers))
        if path := path or controls.ask_new_file(self, "Save the model", "vessel-model.npz", (".npz",)):
            self.job.start(lambda progress: job(path, progress), self._use_model)

    def decide(self, edge: int, accept: bool) -> None:
        shown = self.shown
        self.decision_job.start(
            lambda progress: shown.then(decide(shown.network, edge, accept, progress), progress),
            lambda result: self._add(result, edge),
        )

    def undo(self) -> None:
        if len(self.history) > 1:
            self.steps.add(self._showing(self.history.pop()[1]))

    def make_regions(self) -> None:
        shown, kept = self.shown, self.shown.network.kept(self.slider.selection())
        if not kept.any():
            raise QpaiError("No edge is kept, so there is no region.")

        def job(_: Progress) -> tuple[Any, int]:
            labels = branch_labels(shown.network.graph, kept)
            return labels, int(labels.max())

        def done(result: tuple[Any, int]) -> None:
            layer = self.layers.add_branches(shown, *result)
            self.job.say(f"Tick '{layer.name}' in the Regions tab of Quantify with confidence.")

        self.job.start(job, done)

    def export(self, folder: Path | None = None) -> None:
        shown, selection = self.shown, self.slider.selection()
        if not (folder := folder or controls.ask_folder(self, "Export the network to")):
            return
        inputs, overwrite = [*opened_files(self.viewer.layers), shown.network.graph.source], False
        try:
            check_free(folder, inputs)
        except WouldReplace:
            if not (overwrite := controls.confirm(self, f"{folder.name} already holds a network. Replace it?")):
                return
        self.job.start(
            lambda progress: write_network(
                shown.network,
                folder,
                selection,
                like=shown.image,
                overwrite=overwrite,
                inputs=inputs,
                progress=progress,
            ),
            lambda _: self.job.say(f"The network is in {folder}"),
        )

    def sizeHint(self) -> QSize:
        return QSize(WIDTH, 900)

    def changeEvent(self, event: QEvent) -> None:
        """napari closes a dock by taking its parent away."""
        if event.type() == QEvent.Type.ParentChange:
            self.watcher.attach(self.parent() is not None)
            if self.parent() is None:
                self.job.cancel()
                self.decision_job.cancel()
                self.steps.clear()
                self.layers.release()

    @property
    def _working(self) -> bool:
        return self.job.running or self.decision_job.running or self.steps.busy

    def _show_run(self, shown: Shown) -> None:
        self._add(shown, -1)
        self.steps.add(self.layers.turning_to_3d(shown))
        if len(shown.network.doubtful()):
            self.tabs.setCurrentWidget(self.review)

    def _add(self, shown: Shown, edge: int) -> None:
        self.history.append((shown, edge))
        del self.history[: -min(MOST_UNDONE, 2 + MOST_HISTORY_BYTES // (shown.network.posterior.samples.nbytes + 1))]
        following = shown.network.doubtful()[max(self.review.list.currentRow(), 0) :][:1]
        self.steps.add(self._showing(int(following[0]) if edge >= 0 and len(following) else -1))

    def _showing(self, edge: int) -> Iterator[None]:
        network = self.shown.network
        if edge < 0:
            self.source.loops.setChecked(network.graph.loops)
        self.notes.setText("\n".join([search_summary(network), *network.notes]))
        self.review.list_edges(network, keep_mark=edge >= 0)
        self._follow_slider()
        self._draw()
        yield
        if edge >= 0:
            self.review.choose(edge, go_there=True)

    def _follow_slider(self) -> None:
        if self.history:
            self.slider.show_statistics(self.shown, self.shown.network.kept(self.slider.selection()))
            if not self._redraw.isActive():
                self._redraw.start()

    def _draw(self) -> None:
        self._redraw.stop()
        self.layers.draw(self.shown, self.shown.network.kept(self.slider.selection()))

    def _clicked(self, edge: int) -> None:
        if not self._working:
            self.tabs.setCurrentWidget(self.review)
            self.review.choose(edge)

    def _mark(self, edge: int, go_there: bool) -> None:
        if edge < 0:
            self.layers.remove(QUESTION)
        else:
            self.layers.mark(self.shown, edge, go_there=go_there)
        self._enable()

    def _use_model(self, path: Path) -> None:
        self.source.texts["model"].setText(str(path))
        self.job.say(f"{path.name} is trained and chosen. Press Find vessels to use it.")

    def _enable(self) -> None:
        for name, control in self.buttons.items():
            control.setEnabled(not self._working and (bool(self.history) or name in ("run", "open_graph", "train")))
        self.slider.setVisible(bool(self.history))
        self.review.enable(not self._working, len(self.history) > 1)


def _page(*widgets: QWidget) -> QWidget:
    page = QWidget()
    column(page, *widgets).addStretch()
    return scrolling(page)
