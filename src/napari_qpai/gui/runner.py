"""Running the dock's settings or a recipe, and bringing the results into the viewer."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from qtpy.QtCore import QObject, Signal

from napari_qpai.acoustics.settings import ReconstructSettings
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Progress
from napari_qpai.core.volume import Volume
from napari_qpai.evaluation.journal import Panel
from napari_qpai.gui.export_panel import ExportPanel
from napari_qpai.gui.inputs import Inputs, Run
from napari_qpai.gui.raw_layer import RawRequest, frame_layer
from napari_qpai.gui.regions_panel import RegionsPanel
from napari_qpai.gui.result_layers import SHOWN, apply_style, result_layers, show_results
from napari_qpai.gui.run_panel import RunPanel
from napari_qpai.gui.slider_panel import SliderPanel
from napari_qpai.gui.steps import Steps
from napari_qpai.gui.views import face_plane, go_to_leading, show_alone
from napari_qpai.gui.volumes import OPTIONS_KEY, VOLUME_KEY, LayerData, layer_data
from napari_qpai.io.options import ReadOptions
from napari_qpai.workflows.analysis import Analysis, adapt, analyse, is_own_scan, read_own_scan
from napari_qpai.workflows.choices import View
from napari_qpai.workflows.figure import styled_panel
from napari_qpai.workflows.recipe import Recipe
from napari_qpai.workflows.regions import PaintedRegions
from napari_qpai.workflows.results import read_results


class Opened(NamedTuple):
    recipe: Recipe
    new_scan: LayerData | None
    """None if the present scan is to be used."""
    analysis: Analysis | None = None


class Runner(QObject):
    started = Signal()
    shown = Signal()

    def __init__(
        self,
        viewer: Any,
        steps: Steps,
        inputs: Inputs,
        scan: RunPanel,
        slider: SliderPanel,
        regions: RegionsPanel,
        export: ExportPanel,
    ) -> None:
        super().__init__(scan)
        self._viewer, self._steps, self._inputs = viewer, steps, inputs
        self._scan, self._slider, self._regions, self._export = scan, slider, regions, export
        self.wanted_view: View | None = None
        """To be shown once the voxels are ranked."""
        scan.run_asked.connect(self.run)
        export.recipe_chosen.connect(self.open)

    def run(self) -> None:
        self._scan.job.attempt(self._reconstruct_and_start)

    def _reconstruct_and_start(self) -> None:
        if self._scan.raw.is_outdated():
            self._scan.chosen_device()  # to say that there is none now, and not after the wait
            self._scan.raw.reconstruct(then=lambda: self._scan.job.attempt(self._start))
        else:
            self._start()

    def open(self, path: Path, present_scan: bool) -> None:
        self.started.emit()
        self._scan.job.attempt(lambda: self._open(path, present_scan))

    def _start(self, restored: Recipe | None = None, ready: Analysis | None = None) -> None:
        grid = self._scan.grid()
        self._scan.lights_button.setChecked(False)
        recipe, layer, fingerprints = self._scan.recipe(grid), self._scan.signal.value, self._scan.fingerprints()
        record = restored.result if restored else None

        def job(progress: Progress) -> tuple[Analysis, dict[str, Panel]]:
            analysis = ready or analyse(grid.scan, recipe().updated(result=record), progress)
            return analysis, {name: styled_panel(analysis, name) for name in SHOWN if name in analysis.estimate.maps}

        def done(result: tuple[Analysis, dict[str, Panel]]) -> None:
            self._steps.add(self._showing(Run(result[0], grid, layer, fingerprints), result[1], restored))

        self._scan.job.start(job, done)

    def _showing(self, run: Run, panels: dict[str, Panel], restored: Recipe | None) -> Iterator[None]:
        viewer, earlier, maps = self._viewer, self._inputs.run, run.analysis.estimate.maps
        self._inputs.run = run
        yield from show_results(viewer, run.analysis, run.grid, panels)
        if restored is not None:
            layers = {"signal": run.signal_layer, **result_layers(viewer)}
            for name in restored.view.styles.keys() & layers.keys():
                apply_style(layers[name], name, restored.view.style(name))
                yield
            self._slider.restore(restored.selection, maps)
            self._export.restore(restored.figure)
            if "w" in run.grid.scan.axes:
                go_to_leading(viewer, run.signal_layer, run.grid.scan.axes.index("w"), restored.view.wavelength)
            lengths = dict(zip(run.grid.scan.spatial_axes, run.grid.scan.spatial_shape, strict=True))
            fits = (restored.view.slice or 0) < lengths.get(restored.view.across, 0)
            self.wanted_view = restored.view if fits else restored.view.model_copy(update={"slice": None})
        elif earlier is None or earlier.signal_layer is not run.signal_layer:
            self.wanted_view = View()
        self._slider.refresh(maps)
        if not isinstance(self._slider.values.value, str):
            self._slider.values.choose("absorption")
            self._slider.refresh(maps)
            self._slider.ranking.choose("joint")
        if self.wanted_view is not None:
            face_plane(viewer, run.grid, self.wanted_view.across)
            if earlier is not None and earlier.signal_layer is not run.signal_layer:
                yield from show_alone(viewer, run.signal_layer)
        self.shown.emit()

    def _open(self, path: Path, present_scan: bool) -> None:
        present = self._scan.grid().scan if present_scan or self._scan.signal.value is not None else None

        def job(progress: Progress) -> Opened:
            progress(0, "Opening the recipe")
            analysis = read_results(path, progress) if path.is_dir() else None
            recipe = analysis.recipe if analysis else Recipe.load(path)
            if present is not None and (present_scan or is_own_scan(recipe, present)):
                return _checked(Opened(adapt(recipe, present), None, analysis), present)
            if analysis is None:
                layer = _own_layer(recipe, progress)
                return _checked(Opened(recipe, layer), layer[1]["metadata"][VOLUME_KEY])
            with suppress(QpaiError):
                return Opened(recipe, _own_layer(recipe, progress), analysis)
            recipe = recipe.but(read=ReadOptions(), reconstruct=None)
            return Opened(recipe, _layer(analysis.estimate.scan, recipe), analysis)  # the folder's own copy

        self._scan.job.start(job, lambda opened: self._steps.add(self._restoring(opened)))

    def _restoring(self, opened: Opened) -> Iterator[None]:
        recipe = opened.recipe
        if opened.new_scan is not None:
            data, kwargs, _ = opened.new_scan
            layer = self._viewer.add_image(data, **kwargs)
            self._scan.refresh()
            self._scan.signal.choose(layer)
            yield
        grid = self._scan.grid()
        if "t" in grid.scan.axes:
            go_to_leading(self._viewer, self._scan.signal.value, 0, recipe.scan.frame or 0)
        self._scan.restore(recipe)
        yield
        self._regions.restore(recipe, grid)
        yield
        self._scan.job.attempt(lambda: self._start(recipe, opened.analysis))


def _own_layer(recipe: Recipe, progress: Progress) -> LayerData:
    scan = read_own_scan(recipe, progress)
    if not (scan.fingerprint and scan.source):
        return _layer(scan, recipe)
    settings, frame = recipe.reconstruct or ReconstructSettings(), recipe.scan.frame or 0
    return frame_layer(scan, RawRequest(scan.source, recipe.read, recipe.device, settings, frame))


def _layer(scan: Volume, recipe: Recipe) -> LayerData:
    return layer_data(scan, layer_type="image", metadata={OPTIONS_KEY: recipe.read})


def _checked(opened: Opened, scan: Volume) -> Opened:
    """Refuse labels that do not fit before anything in the viewer is changed."""
    recipe = opened.recipe
    for item in (*recipe.regions, *recipe.masks.tissue, *recipe.masks.noise, *recipe.masks.reference):
        if isinstance(item, PaintedRegions):
            item.labels(scan)
    return opened
