"""The dock: it joins the panels, and keeps the layers and the statistics in step with the viewer."""

import inspect
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QEvent, QSize
from qtpy.QtWidgets import QSizePolicy, QTabWidget, QWidget

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Progress
from napari_qpai.gui.controls import button, column, row, text_label
from napari_qpai.gui.docking import prepare_dock
from napari_qpai.gui.export_panel import ExportPanel
from napari_qpai.gui.grid import Grid, spatial_ndim, upright
from napari_qpai.gui.hover import describe_voxel
from napari_qpai.gui.inputs import Inputs
from napari_qpai.gui.kept_layer import KeptLayer, KeptValues
from napari_qpai.gui.lights import LightsView
from napari_qpai.gui.notices import Notices
from napari_qpai.gui.regions_panel import RegionsPanel, Source
from napari_qpai.gui.result_layers import STALE_MARK, kept_name, mark_stale, napari_colormap, result_layers
from napari_qpai.gui.run_panel import RunPanel
from napari_qpai.gui.runner import Runner
from napari_qpai.gui.sample import DEVICE_KEY, remove_sample
from napari_qpai.gui.slider_panel import SliderPanel
from napari_qpai.gui.statistics_panel import StatisticsPanel
from napari_qpai.gui.steps import Steps
from napari_qpai.gui.views import Views, fit_visible, go_to_slice, show_alone, stack
from napari_qpai.gui.watch import Watcher
from napari_qpai.gui.worker import JobBar
from napari_qpai.workflows.choices import Layout
from napari_qpai.workflows.figure import slice_index, styled_panel
from napari_qpai.workflows.selecting import RankedRegions

if TYPE_CHECKING:
    import napari

WIDTH = 320
LAYOUT_TIPS = {
    "overlay": "The values over the signal, with the rejected voxels dimmed.",
    "side by side": "The signal, the values, the kept voxels and the confidences, linked.",
    "3D": "The kept voxels in 3D, within the signal.",
}


class QpaiDock(QWidget):
    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__()
        prepare_dock(self)
        # napari hands plugins a proxy, which wraps each layer anew, so that no layer would be identical to itself.
        self.viewer: Any = inspect.unwrap(napari_viewer)
        self.ranked: RankedRegions | None = None
        self._fingerprint: Hashable = None
        self._ranked_for: Hashable = None
        self._arranged_for: Hashable = None
        self._grid: Grid
        self._sources: list[Source] = []

        self.watcher = watcher = Watcher(self.viewer, self)
        self.views, self.kept = Views(self.viewer), KeptLayer(self.viewer, self)
        self.scan, self.slider = RunPanel(watcher), SliderPanel(watcher)
        self.regions, self.statistics = RegionsPanel(watcher), StatisticsPanel(watcher)
        self.inputs = Inputs(watcher, self.views, self.scan, self.slider, self.regions, self.statistics)
        self.export = ExportPanel(self.viewer, self.inputs, self.statistics.region)
        self.ranking_job = JobBar(quiet=True)
        self.steps = Steps(self, self.ranking_job.attempt)
        self.runner = Runner(self.viewer, self.steps, self.inputs, self.scan, self.slider, self.regions, self.export)
        self._jobs = (self.scan.scan_panel.opener, self.scan.raw, self.scan.job, self.ranking_job, self.export.job)
        self.lights = LightsView(self.viewer, self.steps, self.scan)

        self.tabs = QTabWidget(usesScrollButtons=False, documentMode=True)
        self.tabs.tabBar().setDrawBase(False)
        self.tabs.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        for name in ("scan", "statistics", "regions", "export"):
            self.tabs.addTab(getattr(self, name), name.capitalize())
        self.notices, self.stale, self.readout = Notices(), text_label(), text_label(wrap=False)
        self.kept_notices = Notices()
        self.stale.setStyleSheet("background: #f0b429; color: black; padding: 2px")
        self.stale.hide()
        self.readout.setToolTip("The voxel under the pointer: its value, its 68% interval and its confidence.")
        self.readout.setText("\n")
        self.layout_buttons = {
            name: button(name.capitalize() if name != "3D" else name, tip, lambda name=name: self.arrange(name))  # type: ignore[misc]
            for name, tip in LAYOUT_TIPS.items()
        }
        bottom = (
            self.notices,
            self.kept_notices,
            self.stale,
            self.ranking_job,
            self.slider,
            row(*self.layout_buttons.values()),
            self.readout,
        )
        column(self, self.tabs, *bottom, stretch=self.tabs).setContentsMargins(4, 0, 4, 2)
        self.setMinimumWidth(WIDTH)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

        watcher.changed.connect(self._sync)
        self.steps.finished.connect(watcher.poke)
        self.ranking_job.running_changed.connect(watcher.poke)
        self.slider.moved.connect(self._follow)
        self.statistics.noted.connect(self.kept_notices.show_notes)
        self.scan.scan_picked.connect(self._turn_to_scan)
        self.scan.scan_panel.opener.making_room.connect(self._put_sample_away)
        self.scan.raw.making_room.connect(self._put_sample_away)
        self.runner.started.connect(lambda: self.tabs.setCurrentWidget(self.scan))
        self.runner.shown.connect(lambda: self.tabs.setCurrentWidget(self.statistics))
        self.regions.new_asked.connect(lambda kind: self.ranking_job.attempt(lambda: self._add_region(kind)))
        self.regions.model.renamed.connect(self._rename_region)
        self.regions.table.clicked.connect(lambda index: self.statistics.region.setCurrentIndex(index.row()))
        self._attach(True)

    @property
    def busy(self) -> bool:
        """Whether anything that the dock shows is still to change. Scripts wait on this."""
        return self.watcher.pending or self.steps.busy or any(job.running for job in self._jobs)

    def open_recipe(self, path: Path) -> None:
        """Restore a recipe with its scan, or a folder of results."""
        self.runner.open(path, present_scan=False)

    def arrange(self, layout: Layout) -> None:
        if self.lights.on and layout != "side by side":
            self.views.set_3d(layout == "3D")
            self.lights.sync()
            fit_visible(self.viewer)
            return
        self.scan.lights_button.setChecked(False)
        self.lights.sync()
        if self.ranked is not None and self.kept.layer is None:
            self.steps.add(self._showing(self.ranked, styled_panel(self.ranked.analysis, self.ranked.quantity)))
        self.steps.add(self._arranging(layout))

    def sizeHint(self) -> QSize:
        return QSize(WIDTH, 900)

    def resizeEvent(self, event: QEvent) -> None:
        self.notices.fit()
        self.kept_notices.fit()

    def changeEvent(self, event: QEvent) -> None:
        """napari closes a dock by taking its parent away."""
        if event.type() == QEvent.Type.ParentChange:
            self._attach(self.parent() is not None)

    def _attach(self, attached: bool) -> None:
        self.watcher.attach(attached)
        for emitter, slot in (
            (self.viewer.cursor.events.position, self._hover),
            (self.viewer.events.theme, self._themed),
        ):
            (emitter.connect if attached else emitter.disconnect)(slot)
        if not attached:
            self.steps.clear()
            self._fingerprint = None
            for job in self._jobs:
                job.cancel()

    def _sync(self) -> None:
        """Bring everything in step with the viewer. Whatever has not changed costs nothing."""
        if self.steps.busy:
            return
        if (run := self.inputs.run) and run.signal_layer not in self.viewer.layers and not result_layers(self.viewer):
            run = self.inputs.run = None
        self.scan.refresh(follow_new_scans=run is None)
        self.slider.refresh(run.analysis.estimate.maps if run else ())
        own, values = self.slider.own_values, self.slider.values.value
        layer = own if own is not None else self.scan.signal.value
        ndim = run.grid.ndim if run and own is None else spatial_ndim(layer)
        self.regions.refresh(ndim, quantified=own is None)
        self.layout_buttons["3D"].setEnabled(ndim == 3)
        self.statistics.refresh(values, run)
        self.lights.sync()
        self._show_staleness()
        if (fingerprint := self.inputs.fingerprint()) != self._fingerprint:
            self._fingerprint = fingerprint
            self.ranking_job.cancel()
            self.ranking_job.say("")
            self.ranking_job.attempt(self._rank)
        if self.ranked is not None and not self.ranking_job.running and self._ranked_for != self._fingerprint:
            self._clear()
        if (layer := self.inputs.values_layer) is not None and not self.ranking_job.running:
            self.kept.follow(layer.colormap, layer.contrast_limits, layer.gamma)

    def _turn_to_scan(self) -> None:
        layer, run = self.scan.signal.value, self.inputs.run
        if layer is not None and self.slider.own_values is None:
            self.steps.add(show_alone(self.viewer, layer))
            if run is not None and run.signal_layer is layer and self.ranked is not None:
                self.arrange("overlay")

    def _put_sample_away(self) -> None:
        """The user's scan takes its place, and need not share its axes."""
        if (run := self.inputs.run) is not None and DEVICE_KEY in run.signal_layer.metadata:
            self.kept.remove()
            for layer in result_layers(self.viewer).values():
                self.viewer.layers.remove(layer)
        if remove_sample(self.viewer):
            self.scan.job.cancel()
            self.scan.job.say("")
            self.scan.device.choose(None)

    def _show_staleness(self) -> None:
        changed = self.inputs.changed_since_run()
        self.stale.setText(f"Stale: the {' and '.join(changed)} changed. Run again.")
        self.stale.setVisible(bool(changed))
        mark_stale(self.viewer, bool(changed))
        if (kept := self.kept.layer) is not None and self.ranked is not None:
            stale = bool(changed) and self.ranked.analysis.recipe.device is not None
            kept.name = f"{STALE_MARK * stale}{kept_name(self.ranked.analysis, self.ranked.quantity)}"

    def _rank(self) -> None:
        if self.slider.values.value is None:
            return
        if (own := self.slider.own_values) is not None and (layer := upright(self.viewer, own)) is not own:
            self.slider.refresh(self.inputs.run.analysis.estimate.maps if self.inputs.run else ())
            self.slider.values.choose(layer)
            return
        finish, grid, fingerprint = self.inputs.analysis(), self.inputs.grid(), self._fingerprint
        sources = self.regions.read(grid)

        def rank(progress: Progress) -> tuple[RankedRegions, Any]:
            ranked = RankedRegions(finish(), progress)
            ranked.prepare(progress)
            return ranked, styled_panel(ranked.analysis, ranked.quantity)

        def done(result: tuple[RankedRegions, Any]) -> None:
            self.ranked, self._ranked_for, self._sources, self._grid = result[0], fingerprint, sources, grid
            self.steps.add(self._showing(*result))

        self.slider.summary.setText("Ranking…")
        self.ranking_job.start(rank, done)

    def _showing(self, ranked: RankedRegions, panel: Any) -> Iterator[None]:
        analysis, percent = ranked.analysis, self.slider.percent.value()
        data = KeptValues(ranked.image.values, ranked.entry_steps, percent)
        fresh = self.kept.layer is None
        self.kept.show(data, self._grid, kept_name(analysis, ranked.quantity), panel.limits)
        values = self.inputs.values_layer
        if values is None:
            self.kept.follow(napari_colormap(panel.colours), panel.limits, panel.gamma)
        else:
            self.kept.follow(values.colormap, values.contrast_limits, values.gamma)
        yield
        self.notices.show_notes(analysis.remarks)
        self.readout.setText("\n")
        self.statistics.show_ranked(ranked, percent)
        self.regions.model.show_ranked(ranked, percent)
        self.export.show_ranked(ranked)
        self._follow(self.slider.percent.value())
        yield
        view, self.runner.wanted_view = self.runner.wanted_view, None
        if view is not None:
            go_to_slice(self.viewer, self._grid, slice_index(ranked.kept(percent), view))
            yield
        if view or fresh or self._arranged_for != self.slider.values.value:
            self._arranged_for = self.slider.values.value
            yield from self._arranging(view.layout if view else self.views.layout)
        if view is not None:
            fit_visible(self.viewer)

    def _arranging(self, layout: Layout) -> Iterator[None]:
        if self.ranked is None:
            raise QpaiError("Run first, or choose a layer under Values.")
        layers = self.inputs.signal_layer, self.inputs.values_layer, self.kept.layer
        yield from stack(self.viewer, *layers)
        layout = "overlay" if layout == "3D" and self._grid.ndim == 2 else layout
        yield from self.views.arrange(layout, self.ranked.quantity, *layers)

    def _clear(self) -> None:
        """Numbers that the controls no longer describe must not stay on show."""
        self.ranked = None
        self.kept.remove()
        self.statistics.show_ranked(None, 0)
        self.notices.show_notes([])
        self.readout.setText("\n")
        self.regions.model.show_ranked(None, 0)
        self.slider.summary.clear()

    def _follow(self, percent: float) -> None:
        """One move of the slider."""
        if self.ranked is None or self.ranking_job.running:
            return
        self.kept.move(percent)
        self.statistics.follow(percent)
        self.regions.follow(percent)
        self.slider.summary.setText(self.ranked.summary(percent))

    def _hover(self, event: Any) -> None:
        text, position = "", np.array(self.viewer.cursor.position)
        if self.ranked is not None and self.viewer.dims.ndisplay == 2 and position.size >= self._grid.ndim:
            text = describe_voxel(self.ranked, self._grid.voxels(position), self.slider.percent.value())
        self.readout.setText(text or "\n")

    def _themed(self, event: Any) -> None:
        self.statistics.show_ranked(self.ranked, self.slider.percent.value())

    def _add_region(self, kind: str) -> None:
        run = self.inputs.run
        if kind == "vessels" and run is None:
            raise QpaiError("Run first, to find the vessels.")
        self.regions.add(kind, self.inputs.grid(), run and run.analysis.estimate.region)

    def _rename_region(self, index: int, name: str) -> None:
        if self.ranked is not None:
            origin, label = self.ranked.origins[index]
            self.regions.rename(self._sources[origin], label, name)
