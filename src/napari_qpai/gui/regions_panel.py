"""The Regions tab: which regions the slider works within, and a row for each."""

from collections.abc import Callable, Hashable
from itertools import groupby
from typing import Any, NamedTuple

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QCheckBox, QHeaderView, QLabel, QTableView, QWidget

from napari_qpai.gui.controls import CheckList, button, column, row, scrolling, spin
from napari_qpai.gui.drawn import Drawn, add_labels, add_shapes, add_stored, drawn_options
from napari_qpai.gui.grid import Grid
from napari_qpai.gui.region_table import RegionTable
from napari_qpai.gui.watch import Watcher
from napari_qpai.workflows.recipe import Recipe
from napari_qpai.workflows.regions import AnyRegion, CnrRegion, FoundRegion, PaintedRegions, ShapeRegion

FOUND = {"vessels": "vessels and organs", "tissue": "the tissue", "all": "the whole image", "cnr": "CNR threshold"}


class Source(NamedTuple):
    """One of a recipe's regions, before it is packed."""

    owner: str | Drawn
    shape_index: int
    finish: Callable[[], AnyRegion]


class RegionsPanel(QWidget):
    new_asked = Signal(str)

    def __init__(self, watcher: Watcher) -> None:
        super().__init__()
        self._watcher, self._viewer = watcher, watcher.viewer
        self._names: dict[str, str] = {}
        self._quantified, self._set_aside = True, list[Any]()
        self.sources = CheckList("Tick any number. Each label and each shape is a region, ranked on its own.", rows=6)
        self.min_cnr = spin(
            "The CNR that a voxel must reach at every wavelength.", CnrRegion().minimum, -1e6, 1e6, "", 2
        )
        self.vessels_only = QCheckBox("vessels only", toolTip="Narrow every region to its vessels, organs and tumours.")
        self.buttons = {
            kind: button(text, tip, lambda kind=kind: self.new_asked.emit(kind))  # type: ignore[misc]
            for kind, text, tip in (
                ("paint", "Paint", "Add a Labels layer to paint regions on, one colour each."),
                ("draw", "Draw", "Add a Shapes layer for rectangles, ellipses and polygons."),
                (
                    "vessels",
                    "Edit vessels",
                    "Copy the vessels and organs to a Labels layer, to correct with the brush.",
                ),
            )
        }
        self.model = RegionTable()
        self.table = QTableView(toolTip="Click a row to see that region's statistics and plots.")
        self.table.setModel(self.model)
        self.table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.table.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.table.setStyleSheet("QHeaderView::section { padding: 1px; }")
        self.table.verticalHeader().hide()
        self.table.verticalHeader().setDefaultSectionSize(20)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Interactive)
        self.table.horizontalHeader().setDefaultSectionSize(52)
        self.table.setColumnWidth(0, 84)
        content = QWidget()
        options = row(QLabel("CNR ≥"), self.min_cnr, self.vessels_only)
        column(content, row(*self.buttons.values()), self.sources, options, self.table, stretch=self.table)
        column(self, scrolling(content))
        self.refresh(3, quantified=True)
        self.sources.tick(["vessels"])
        for signal in (self.sources.changed, self.min_cnr.valueChanged, self.vessels_only.toggled):
            signal.connect(watcher.poke)

    def refresh(self, ndim: int, quantified: bool) -> None:
        """A plain image has neither vessels nor tissue."""
        was_quantified, ticked, self._quantified = self._quantified, self.sources.ticked, quantified
        found = [(label, kind) for kind, label in FOUND.items() if quantified or kind in ("all", "cnr")]
        self.sources.set_options([*found, *drawn_options(self._viewer, ndim)])
        if was_quantified and not quantified:
            self._set_aside = ticked
        elif quantified and not was_quantified and ticked == ["all"]:  # which only stood in
            self.sources.tick(self._set_aside)
        if not self.sources.ticked:
            self.sources.tick(["vessels" if quantified else "all"])
        self.min_cnr.setEnabled("cnr" in self.sources.ticked)
        for control in (self.vessels_only, self.buttons["vessels"]):
            control.setEnabled(quantified)

    @property
    def narrowed(self) -> bool:
        return self._quantified and self.vessels_only.isChecked()

    def fingerprint(self) -> Hashable:
        ticked = [
            (each.fingerprint(self._watcher), each.layer.name, *each.names().items())
            if isinstance(each, Drawn)
            else (each, self._names.get(each))
            for each in self.sources.ticked
        ]
        return *ticked, self.min_cnr.value(), self.narrowed

    def read(self, grid: Grid) -> list[Source]:
        """While the ticked layers hold no shape yet, the default region stands in."""
        sources = []
        for owner in self.sources.ticked:
            if isinstance(owner, Drawn):
                sources += [Source(owner, index, finish) for index, finish in owner.read(grid)]
            else:
                sources.append(self._found(owner))
        return sources or [self._found("vessels" if self._quantified else "all")]

    def rename(self, source: Source, label: int, name: str) -> None:
        if isinstance(source.owner, Drawn):
            source.owner.rename(label or source.shape_index, name)
        else:
            self._names[source.owner] = name
        self._watcher.poke()

    def add(self, kind: str, grid: Grid, vessels: Any) -> None:
        """A new layer to draw on, which takes the place of the regions that were found."""
        if kind == "draw":
            drawn = add_shapes(self._viewer, grid, "shapes")
            drawn.layer.mode = "add_rectangle"
        else:
            drawn = add_labels(self._viewer, grid, *(("vessels", vessels) if kind == "vessels" else ("region",)))
            drawn.layer.mode = "paint"
        self.refresh(grid.ndim, self._quantified)
        self.sources.tick([*(each for each in self.sources.ticked if isinstance(each, Drawn)), drawn])

    def restore(self, recipe: Recipe, grid: Grid) -> None:
        ticked: list[Any] = []
        self._names = {}
        for is_drawn, items in groupby(recipe.regions, lambda item: isinstance(item, ShapeRegion | PaintedRegions)):
            stored: list[Any] = list(items)
            ticked += add_stored(self._viewer, grid, "shapes", stored) if is_drawn else [item.kind for item in stored]
        for item in recipe.regions:
            if isinstance(item, FoundRegion | CnrRegion):
                self._names[item.kind] = item.name
            if isinstance(item, CnrRegion):
                self.min_cnr.setValue(item.minimum)
        self.refresh(grid.ndim, quantified=True)
        self.sources.tick(ticked)
        self.vessels_only.setChecked(recipe.selection.vessels_only)

    def follow(self, percent: float) -> None:
        self.model.follow(percent)
        self.table.viewport().update()

    def _found(self, kind: Any) -> Source:
        name = self._names.get(kind, "")
        found = (
            CnrRegion(name=name, minimum=self.min_cnr.value()) if kind == "cnr" else FoundRegion(kind=kind, name=name)
        )
        return Source(kind, 0, lambda: found)
