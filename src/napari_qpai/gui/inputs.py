"""From the dock's controls and the viewer's layers to the analysis and the recipe that they describe.

Each method reads the viewer at once, and returns a call that finishes the work in a job's thread.
"""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, NamedTuple

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.estimate import Estimate
from napari_qpai.core.volume import Volume
from napari_qpai.evaluation.colours import colour_map
from napari_qpai.gui.grid import Grid, leading_index
from napari_qpai.gui.regions_panel import RegionsPanel
from napari_qpai.gui.result_layers import layer_style, result_layers
from napari_qpai.gui.run_panel import RunPanel
from napari_qpai.gui.slider_panel import SliderPanel
from napari_qpai.gui.statistics_panel import StatisticsPanel
from napari_qpai.gui.views import Views, shown_slice
from napari_qpai.gui.volumes import volume_from_layer
from napari_qpai.gui.watch import Watcher
from napari_qpai.workflows.analysis import Analysis, load_frame, plain_estimate
from napari_qpai.workflows.choices import Style, View
from napari_qpai.workflows.recipe import Recipe, Source, scan_sha256
from napari_qpai.workflows.regions import drawn_mask


class Run(NamedTuple):
    analysis: Analysis
    grid: Grid
    signal_layer: Any
    fingerprints: dict[str, Hashable]


class Inputs:
    def __init__(
        self,
        watcher: Watcher,
        views: Views,
        scan: RunPanel,
        slider: SliderPanel,
        regions: RegionsPanel,
        statistics: StatisticsPanel,
    ) -> None:
        self._watcher, self._viewer, self._views = watcher, watcher.viewer, views
        self._scan, self._slider, self._regions, self._statistics = scan, slider, regions, statistics
        self.run: Run | None = None
        self._plain: dict[Hashable, Estimate] = {}

    def changed_since_run(self) -> list[str]:
        now = self._scan.fingerprints()
        return [name for name, then in self.run.fingerprints.items() if now[name] != then] if self.run else []

    @property
    def signal_layer(self) -> Any:
        """The image beneath the slider's values, if it is still in the viewer."""
        own = self._slider.own_values
        layer = own if own is not None else self.run.signal_layer if self.run else None
        return layer if layer is not None and layer in self._viewer.layers else None

    @property
    def values_layer(self) -> Any:
        quantity = self._slider.selection().quantity
        return self.signal_layer if quantity == "signal" else result_layers(self._viewer).get(quantity)

    def grid(self) -> Grid:
        if (own := self._slider.own_values) is not None:
            return Grid.of(own, volume_from_layer(own))
        return self.run.grid if self.run else self._scan.grid()

    def fingerprint(self) -> Hashable:
        """Of all that the ranking depends on. The slider's position is not among it."""
        slider = self._slider
        choices = (slider.values.value, slider.ranking.value, slider.mode.value, self._wavelength())
        layers = (self._layer_print(layer) for layer in (slider.own_confidence, self._statistics.truth.value))
        return id(self.run), self._plain_print(), self._regions.fingerprint(), *choices, *layers

    def analysis(self) -> Callable[[], Analysis]:
        if self._slider.values.value is None:
            raise QpaiError("Run first, or choose a layer under Values.")
        grid = self.grid()
        base, choose = self._base(grid), self._choices(grid)
        own = self._slider.own_confidence
        truth, confidence = (self._frame_of(layer) for layer in (self._statistics.truth.value, own))
        own_style = Style() if own is None else layer_style(own, colour_map("confidence"))
        stale = self._slider.own_values is None and bool(self.changed_since_run())

        def finish() -> Analysis:
            analysis, true = base(), truth()
            recipe = choose(analysis.recipe)
            return Analysis(analysis.estimate, recipe, true.data if true else None, confidence(), own_style, stale)

        return finish

    def recipe(self) -> Callable[[], Recipe]:
        """The controls as they stand, with the record of the last run if that still matches them."""
        self.check_repeatable()
        grid = self._scan.grid()
        method, choose = self._scan.recipe(grid), self._choices(grid)
        record = self.run.analysis.recipe.result if self.run and not self.changed_since_run() else None

        def finish() -> Recipe:
            recipe = choose(method())
            sha256 = scan_sha256(grid.scan, recipe.scan.frame if "t" in grid.scan.axes else 0)
            return recipe.updated(scan=Source(sha256=sha256), result=record)

        return finish

    def check_repeatable(self) -> None:
        if self._slider.own_values is not None or self._slider.own_confidence is not None:
            raise QpaiError("A recipe cannot hold your own layers. Choose results under Values and Rank by.")

    def _base(self, grid: Grid) -> Callable[[], Analysis]:
        if (own := self._slider.own_values) is None:
            assert self.run is not None
            analysis = self.run.analysis
            return lambda: analysis
        key, cache, noise = self._plain_print(), self._plain, self._scan.read_mask("noise", grid)
        source = Source(path=grid.scan.source, frame=leading_index(self._viewer, own, "t"))
        scan = replace(grid.scan, name=own.name)

        def plain() -> Analysis:
            if (estimate := cache.get(key)) is None:
                estimate = plain_estimate(load_frame(scan, source.frame), drawn_mask(noise(), scan))
                cache.clear()
                cache[key] = estimate
            return Analysis(estimate, Recipe(scan=source))

        return plain

    def _choices(self, grid: Grid) -> Callable[[Recipe], Recipe]:
        selection = self._slider.selection().model_copy(update={"vessels_only": self._regions.narrowed})
        layers = {
            "signal": self.signal_layer,
            **(result_layers(self._viewer) if self._slider.own_values is None else {}),
        }
        styles = {name: layer_style(layer, colour_map(name)) for name, layer in layers.items() if layer is not None}
        where = shown_slice(self._viewer, grid)
        view = View(layout=self._views.layout, wavelength=self._wavelength(), styles=styles, **where)
        sources = self._regions.read(grid)
        return lambda recipe: recipe.but(selection=selection, view=view, regions=tuple(s.finish() for s in sources))

    def _wavelength(self) -> int:
        layers = (self.values_layer, self.signal_layer, *result_layers(self._viewer).values())
        indices = (leading_index(self._viewer, layer, "w") for layer in layers if layer is not None)
        return next((index for index in indices if index is not None), 0)

    def _frame_of(self, layer: Any) -> Callable[[], Volume | None]:
        if layer is None:
            return lambda: None
        volume, frame = replace(volume_from_layer(layer), name=layer.name), leading_index(self._viewer, layer, "t")
        return lambda: load_frame(volume, frame)

    def _layer_print(self, layer: Any) -> Hashable:
        if layer is None:
            return None
        return layer.name, self._watcher.fingerprint(layer), leading_index(self._viewer, layer, "t")

    def _plain_print(self) -> Hashable:
        own, noise = self._slider.own_values, self._scan.masks["noise"].value
        return own is not None and (self._layer_print(own), noise and noise.fingerprint(self._watcher))
