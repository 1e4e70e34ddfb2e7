"""The Export tab: figures, tables, recipes and studies."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import numpy as np
from qtpy.QtCore import Signal
from qtpy.QtGui import QGuiApplication, QImage
from qtpy.QtWidgets import QCheckBox, QLabel, QLineEdit, QPushButton, QWidget

from napari_qpai.core.errors import QpaiError, WouldReplace
from napari_qpai.core.files import DRAWN_BY, atomic_path, guard
from napari_qpai.core.progress import Progress
from napari_qpai.core.quantities import QUANTITIES
from napari_qpai.evaluation.journal_settings import FigureSettings, PlotName
from napari_qpai.evaluation.saving import FIGURE_ENDINGS, save_figure
from napari_qpai.evaluation.selection_plots import possible_plots
from napari_qpai.gui import controls
from napari_qpai.gui.controls import CheckList, Choice, button, column, form, row, scrolling, spin
from napari_qpai.gui.inputs import Inputs
from napari_qpai.gui.opened_files import opened_files
from napari_qpai.gui.worker import JobBar
from napari_qpai.workflows.analysis import Analysis
from napari_qpai.workflows.batch import run_batch
from napari_qpai.workflows.figure import analysis_figure, default_panels
from napari_qpai.workflows.own_files import is_own
from napari_qpai.workflows.recipe import Recipe
from napari_qpai.workflows.results import write_results
from napari_qpai.workflows.selecting import RankedRegions
from napari_qpai.workflows.statistics import statistics_table
from napari_qpai.workflows.tables import table_text, write_table

LARGEST_CANVAS_PIXELS = 8192


class ExportPanel(QWidget):
    recipe_chosen = Signal(object, bool)
    """Its path, and whether to apply it to the present scan and not to open its own."""

    def __init__(self, viewer: Any, inputs: Inputs, plotted_region: Choice) -> None:
        super().__init__()
        self._viewer, self._inputs, self._plotted_region = viewer, inputs, plotted_region
        self._default_panels: tuple[str, ...] = ()
        self.job, self.buttons = JobBar(), dict[str, QPushButton]()
        tips = {name: field.description or "" for name, field in FigureSettings.model_fields.items()}
        self.panels = CheckList("The maps that the figure shows, in the present slice and colours.", rows=5)
        self.plots = CheckList("The plots that the figure adds, of the region in the Statistics tab.", rows=5)
        self.plots.set_options((name, name) for name in get_args(PlotName))
        self.width_mm = spin(tips["width_mm"], 0, 40, 1000, " mm")
        self.dpi = spin(tips["dpi"], 0, 50, 2400, " dpi")
        self.font_pt = spin(tips["font_pt"], 0, 4, 24, " pt", decimals=1)
        self.ruler = Choice(tips["ruler"], [("mm axes", "axes"), ("scale bar", "bar")])
        self.outline = QCheckBox("outline", toolTip=tips["outline"])
        self.letters = QCheckBox("letters", toolTip=tips["letters"])
        self.zoom = spin("The canvas image's size, against the screen's.", 3, 1, 8, " ×")
        self.scheduler = QLineEdit(placeholderText="local cores", toolTip="A Dask scheduler's address, for a cluster.")
        self.restore(FigureSettings())
        add = self._add_button
        fields = form(
            QLabel("The figure's panels and plots"),
            row(self.panels, self.plots),
            ("Size", row(self.width_mm, self.dpi)),
            ("Style", row(self.ruler, self.font_pt)),
            ("", row(self.outline, self.letters)),
            ("Figure", add("figure", "Save…", "Write the figure as PDF, SVG or PNG.", self._save_figure)),
            (
                "Canvas",
                row(
                    self.zoom,
                    add("copy canvas", "Copy", "Copy the canvas at high resolution, 3D included.", self._copy_canvas),
                    add("canvas", "Save…", "Save the canvas as a PNG at high resolution.", self._save_canvas),
                ),
            ),
            (
                "Table",
                row(
                    add("copy table", "Copy", "Copy the statistics, to paste into a spreadsheet.", self._copy_table),
                    add("table", "Save…", "Write the statistics as CSV.", self._save_table),
                    add("results", "All results…", "Write the maps, table and recipe to a folder.", self._save_results),
                ),
            ),
            (
                "Recipe",
                row(
                    add("recipe", "Save…", "Record every setting and region in one file.", self._save_recipe),
                    add("open", "Open…", "Restore a recipe with its own scan.", lambda: self._ask_recipe(False)),
                    add("apply", "Apply…", "Run a recipe on the present scan.", lambda: self._ask_recipe(True)),
                ),
            ),
            (
                "Study",
                row(self.scheduler, add("batch", "Run on folder…", "Repeat all this on many scans.", self._run_batch)),
            ),
        )
        area = scrolling(fields)
        column(self, area, self.job, stretch=area)

    def show_ranked(self, ranked: RankedRegions) -> None:
        """Until the user ticks others, the panels follow the slider's choices."""
        untouched = set(self.panels.ticked) == set(self._default_panels)
        names = ["signal", *(name for name in QUANTITIES if name in ranked.analysis.estimate.maps)]
        self.panels.set_options((ranked.analysis.quantity(name).label, name) for name in names)
        self.plots.set_options((name, name) for name in possible_plots(ranked.image))
        self._default_panels = default_panels(ranked)
        if untouched:
            self.panels.tick(self._default_panels)

    def settings(self) -> FigureSettings:
        panels = self.panels.ticked
        return FigureSettings(
            panels=None if set(panels) == set(self._default_panels) else tuple(panels),
            plots=tuple(self.plots.ticked),
            region=self._plotted_region.value if self._plotted_region.currentIndex() > 0 else None,
            width_mm=self.width_mm.value(),
            dpi=int(self.dpi.value()),
            font_pt=self.font_pt.value(),
            ruler=self.ruler.value,
            outline=self.outline.isChecked(),
            letters=self.letters.isChecked(),
        )

    def restore(self, settings: FigureSettings) -> None:
        if settings.panels is not None:
            self.panels.set_options((name, name) for name in settings.panels)
        self._default_panels = ()
        self.panels.tick(settings.panels or ())
        self.plots.set_options((name, name) for name in get_args(PlotName))
        self.plots.tick(settings.plots)
        if settings.region is not None:
            self._plotted_region.set_options([(settings.region, settings.region)])
        for name in ("width_mm", "dpi", "font_pt"):
            getattr(self, name).setValue(getattr(settings, name))
        self.ruler.choose(settings.ruler)
        self.outline.setChecked(settings.outline)
        self.letters.setChecked(settings.letters)

    def _add_button(self, name: str, text: str, tip: str, action: Callable[[], object]) -> QPushButton:
        self.buttons[name] = made = button(text, tip, lambda: self.job.attempt(action))
        self.job.running_changed.connect(made.setDisabled)
        return made

    def _analysis(self) -> Callable[[], Analysis]:
        finish, figure = self._inputs.analysis(), self.settings()
        return lambda: finish().updated(figure=figure)

    def _recipe(self) -> Callable[[], Recipe]:
        finish, figure = self._inputs.recipe(), self.settings()
        return lambda: finish().but(figure=figure)

    def _save(self, name: str, endings: tuple[str, ...], write: Callable[[Path, Progress], object]) -> None:
        if path := controls.ask_new_file(self, f"Save the {name}", name + endings[0], endings):
            guard([path], opened_files(self._viewer.layers), overwrite=True, is_own=is_own)  # the dialog has asked
            self.job.start(lambda progress: write(path, progress), lambda _: self.job.say(f"Saved {path.name}."))

    def _save_figure(self) -> None:
        analysis, dpi = self._analysis(), int(self.dpi.value())
        self._save("figure", FIGURE_ENDINGS, lambda path, _: save_figure(analysis_figure(analysis()), path, dpi))

    def _save_table(self) -> None:
        analysis = self._analysis()
        self._save(
            "statistics", (".csv",), lambda path, progress: write_table(path, statistics_table(analysis(), progress))
        )

    def _save_recipe(self) -> None:
        recipe = self._recipe()
        self._save("recipe", (".toml",), lambda path, _: recipe().save(path))

    def _copy_table(self) -> None:
        def copy(text: str) -> None:
            QGuiApplication.clipboard().setText(text)
            self.job.say("Copied the table.")

        analysis = self._analysis()
        self.job.start(lambda progress: table_text(statistics_table(analysis(), progress), "\t"), copy)

    def _canvas(self) -> QImage:
        zoom = min(self.zoom.value(), LARGEST_CANVAS_PIXELS / (max(self._viewer.canvas.size) * self.devicePixelRatio()))
        pixels = np.ascontiguousarray(self._viewer.screenshot(scale=zoom, canvas_only=True, flash=False))
        return QImage(pixels.data, pixels.shape[1], pixels.shape[0], QImage.Format.Format_RGBX8888).copy()

    def _copy_canvas(self) -> None:
        QGuiApplication.clipboard().setImage(self._canvas())
        self.job.say("Copied the canvas.")

    def _save_canvas(self) -> None:
        def write(path: Path, _: Progress) -> None:
            with atomic_path(path) as partial:
                if not image.save(str(partial)):
                    raise QpaiError(f"Cannot write {path}.")

        image = self._canvas()
        image.setText("Software", DRAWN_BY)
        self._save("canvas", (".png",), write)

    def _save_results(self) -> None:
        self._inputs.check_repeatable()
        analysis, inputs = self._analysis(), opened_files(self._viewer.layers)
        if folder := controls.ask_folder(self, "Choose a folder for the results"):

            def write(overwrite: bool, progress: Progress) -> str:
                write_results(analysis(), folder, overwrite=overwrite, progress=progress, inputs=inputs)
                return f"Saved the results in {folder.name}."

            self._start_replacing(write, folder)

    def _run_batch(self) -> None:
        recipe, scheduler = self._recipe(), self.scheduler.text().strip() or None
        inputs = opened_files(self._viewer.layers)
        scans = controls.ask_folder(self, "Choose the folder of scans")
        if scans and (out := controls.ask_folder(self, "Choose a folder for the study's results")):

            def run(overwrite: bool, progress: Progress) -> str:
                study = run_batch(
                    scans, recipe(), out, scheduler=scheduler, overwrite=overwrite, inputs=inputs, progress=progress
                )
                return "\n".join([f"{study}. Results are in {out.name}.", *map(str, study.failures[:3]), *study.notes])

            self._start_replacing(run, out)

    def _start_replacing(self, job: Callable[[bool, Progress], str], folder: Path) -> None:
        """Ask before earlier results are replaced."""

        def gently(progress: Progress) -> str | None:
            try:
                return job(False, progress)
            except WouldReplace:
                return None

        def done(message: str | None) -> None:
            question = f"{folder.name} already holds other files. Replace any earlier results in it?"
            if message is not None:
                self.job.say(message)
            elif controls.confirm(self, question):
                self.job.start(lambda progress: job(True, progress), self.job.say)

        self.job.start(gently, done)

    def _ask_recipe(self, present_scan: bool) -> None:
        if path := controls.ask_file(self, "Choose a recipe", "Recipes (*.toml)"):
            self.recipe_chosen.emit(path, present_scan)
