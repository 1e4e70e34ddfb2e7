"""The Statistics tab: one region's kept voxels beside all of it, and a plot."""

from typing import TYPE_CHECKING, Any

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QGridLayout, QLabel, QWidget

from napari_qpai.evaluation.numbers import expected_error, interval, number
from napari_qpai.evaluation.selection_plots import possible_plots
from napari_qpai.gui.controls import Choice, column, form, row, scrolling, text_label
from napari_qpai.gui.live_plot import LivePlot
from napari_qpai.gui.result_layers import user_images
from napari_qpai.gui.sample import TRUTH_KEY
from napari_qpai.gui.watch import Watcher
from napari_qpai.quantification.ranked_region import RankedRegion
from napari_qpai.workflows.selecting import RankedRegions

if TYPE_CHECKING:
    from napari_qpai.gui.inputs import Run

ROWS = {
    "count": "The number of voxels.",
    "mean": "The mean of the values.",
    "SD": "Their standard deviation.",
    "median": "Their median.",
    "68% interval": "Where these voxels' true median lies, two times in three.",
    "expected error": "The typical error of their median. Voxels share their errors, so keeping more hardly lowers it.",
    "quartiles": "Their 25th and 75th percentiles.",
    "depth": "The median depth. Confident voxels tend to be shallow ones.",
    "true error": "A single voxel's typical error against the ground truth: the median of their errors.",
}
OF_THE_MEDIAN = ("68% interval", "expected error")
TO = "\u2009–\u2009"


class StatisticsPanel(QWidget):
    noted = Signal(list)
    """The notes on the shown region's kept voxels, at each move of the slider."""

    def __init__(self, watcher: Watcher) -> None:
        super().__init__()
        self._viewer = watcher.viewer
        self._ranked: RankedRegions | None = None
        self._percent = 0.0
        self._plotted = False
        self._truths: dict[tuple[Any, str], Any] = {}
        self._values: tuple[Any, str] | None = None
        self.region = Choice("The region that these statistics and the plots are of. The Regions tab adds others.")
        self.truth = Choice("A layer with the true values, to measure the error against.")
        self.plot_kind = Choice(
            "The values or their error against the slider; kept against rejected voxels by value or by depth;"
            " or the kept voxels' mean spectrum with its fit."
        )
        self.plot_kind.setMinimumWidth(116)
        self.plot = LivePlot()
        table = QWidget()
        grid = QGridLayout(table)
        grid.setSpacing(0)
        grid.setContentsMargins(0, 0, 0, 0)
        self.cells = {name: (QLabel(name, toolTip=tip), text_label(), text_label()) for name, tip in ROWS.items()}
        for name in OF_THE_MEDIAN:
            self.cells[name][0].setIndent(8)
        self._heading = text_label(False)
        for line, labels in enumerate(
            [(self._heading, QLabel("<b>kept</b>"), QLabel("<b>region</b>")), *self.cells.values()]
        ):
            for place, label in enumerate(labels):
                grid.addWidget(label, line, place)
                grid.setColumnStretch(place, int(place > 0))
                if place:
                    label.setAlignment(Qt.AlignmentFlag.AlignRight)
        content = QWidget()
        choices = form(("Region", row(self.region, QLabel("Plot"), self.plot_kind)), ("Truth", self.truth))
        column(content, table, choices, self.plot, stretch=self.plot)
        column(self, scrolling(content))

        self.region.changed.connect(self._show_region)
        self.plot_kind.changed.connect(self._replot)
        self.truth.changed.connect(self._truth_chosen)
        self.truth.changed.connect(watcher.poke)
        self.show_ranked(None, 0)

    @property
    def shown_region(self) -> RankedRegion | None:
        regions = self._ranked.regions if self._ranked else []
        return next((region for region in regions if region.name == self.region.value), None)

    def refresh(self, values: Any, run: "Run | None") -> None:
        images, truth = user_images(self._viewer), self.truth_for(values, run)
        self._values = None
        self.truth.set_options([("none", None), *((layer.name, layer) for layer in images)])
        self.truth.choose(truth)
        self._truths = {key: layer for key, layer in self._truths.items() if key[0] in images}
        self._values = _truth_key(values, run)

    def truth_for(self, values: Any, run: "Run | None") -> Any:
        """The layer that the user chose for these values of this scan, or else one that declares itself their truth."""
        images, key = user_images(self._viewer), _truth_key(values, run)
        if key in self._truths:
            return self._truths[key] if self._truths[key] in images else None
        sha256 = run.analysis.recipe.scan.sha256 if run else None
        declared = ((layer, layer.metadata[TRUTH_KEY]) for layer in images if TRUTH_KEY in layer.metadata)
        return next((layer for layer, of in declared if of.quantity == key[1] and sha256 in of.scans), None)

    def show_ranked(self, ranked: RankedRegions | None, percent: float) -> None:
        self._ranked, self._percent = ranked, percent
        if ranked is not None:
            self.region.set_options((region.name, region.name) for region in ranked.regions)
            self.plot_kind.set_options((name, name) for name in possible_plots(ranked.image))
        self._heading.setText(ranked.analysis.quantity(ranked.quantity).unit if ranked else "")
        truth, errors = (ranked.image.truth, ranked.image.errors) if ranked else (None, None)
        for name, source in (("true error", truth), *((name, errors) for name in OF_THE_MEDIAN)):
            for label in self.cells[name]:
                label.setVisible(source is not None)
        self._show_region()

    def follow(self, percent: float) -> None:
        self._percent = percent
        region = self.shown_region
        self._fill(1, region, region.count(percent) if region else 0)
        if self.isVisible():
            self.plot.follow(percent)
        else:
            self._plotted = False

    def showEvent(self, event: Any) -> None:
        if not self._plotted:
            self._replot()

    def _show_region(self) -> None:
        region = self.shown_region
        self._fill(1, region, region.count(self._percent) if region else 0)
        self._fill(2, region, region.size if region else 0)
        self._replot()

    def _replot(self) -> None:
        self._plotted = self.isVisible()
        region = self.shown_region if self._plotted else None
        kind: Any = self.plot_kind.value if region and self.plot_kind.value in possible_plots(region.image) else "curve"
        self.plot.plot(kind, region, self._percent, self._viewer.theme)

    def _fill(self, place: int, region: RankedRegion | None, count: int) -> None:
        texts, notes = dict.fromkeys(ROWS, "–"), []
        if region is not None:
            found, image = region.ranking.first(count), region.image
            texts["count"], notes = f"{count:,}", [f"{region.name}: {note}" for note in region.notes(found)]
            if count:
                texts["mean"], texts["SD"], texts["median"] = map(number, (found.mean, found.std, found.median))
                texts["quartiles"] = f"{number(found.lower_quartile)}{TO}{number(found.upper_quartile)}"
                texts["68% interval"], texts["expected error"] = interval(found, TO), expected_error(found, image)
                texts["depth"] = f"{number(region.median_depth(count))} {image.depth.unit}"
            if count and image.truth is not None:
                texts["true error"] = f"{number(region.error_quartiles(count)[1])} {image.error_unit}"
        for name, text in texts.items():
            self.cells[name][place].setText(text)
        if place == 1:
            self.noted.emit(notes)

    def _truth_chosen(self) -> None:
        if self._values is not None:
            self._truths[self._values] = self.truth.value


def _truth_key(values: Any, run: "Run | None") -> tuple[Any, str]:
    """The layer that the values come from, and their quantity."""
    if isinstance(values, str) and run is not None:
        return run.signal_layer, "so2" if values == "so2_linear" else values
    return values, ""
