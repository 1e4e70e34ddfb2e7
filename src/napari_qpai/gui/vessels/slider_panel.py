"""The slider on the marginals, and the live statistics of the edges that it keeps."""

from qtpy.QtCore import QSignalBlocker, Qt, Signal
from qtpy.QtWidgets import QGridLayout, QLabel, QSlider, QWidget

from napari_qpai.core.arrays import BoolArray
from napari_qpai.gui.controls import Choice, column, row, spin, text_label
from napari_qpai.gui.vessels.layers import COLOURS
from napari_qpai.gui.vessels.shown import Shown
from napari_qpai.vessels.measures import Statistics, measure
from napari_qpai.vessels.settings import EdgeSelection
from napari_qpai.workflows.network_tables import LENGTHS, interval_title, number_text, unit_of

TICKS = 100


class SliderPanel(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        offered = [("MAP edges", "map"), ("all edges", "all")]
        self.keep = Choice("The edges of the most probable network, or all candidates.", offered)
        self.least = spin("Keep the edges whose marginal probability is at least this.", 0, 0, 1, decimals=2)
        self.least.setSingleStep(1 / TICKS)
        self.slider = QSlider(Qt.Orientation.Horizontal, maximum=TICKS, toolTip="Drag right to keep the surest edges.")
        legend = QLabel(toolTip="The edges' colours, for a marginal probability from 0 to 1.")
        stops = ", ".join(f"stop:{index / 2} {colour}" for index, colour in enumerate(COLOURS))
        legend.setStyleSheet(f"QLabel {{ background: qlineargradient(x1:0, x2:1, {stops}) }}")
        legend.setFixedHeight(6)
        table = QWidget(toolTip="The interval is for all the vessels, whatever the slider keeps.")
        self.interval_title = QLabel()
        grid = QGridLayout(table, spacing=2)
        grid.setContentsMargins(0, 0, 0, 0)
        self.cells = {name: [text_label(wrap=False) for _ in range(3)] for name in ("edges", *Statistics._fields)}
        for line, cells in enumerate([[QLabel(), QLabel("Kept"), self.interval_title], *self.cells.values()]):
            for place, cell in enumerate(cells):
                cell.setAlignment(Qt.AlignmentFlag.AlignRight if place else Qt.AlignmentFlag.AlignLeft)
                grid.addWidget(cell, line, place)
        column(self, row(self.keep, QLabel("marginal ≥"), self.least), self.slider, legend, table)
        self.slider.valueChanged.connect(lambda ticks: self.least.setValue(ticks / TICKS))
        self.least.valueChanged.connect(self._moved)
        self.keep.changed.connect(self.changed)

    def selection(self) -> EdgeSelection:
        return EdgeSelection(keep=self.keep.value, min_probability=self.least.value())

    def show_statistics(self, shown: Shown, kept: BoolArray) -> None:
        network = shown.network
        self.interval_title.setText(interval_title(network))
        values = (kept.sum(), *measure(network.graph, kept))
        spreads = ("", *(f"{number_text(low)} – {number_text(high)}" for low, _, high in shown.intervals))
        for (name, cells), value, spread in zip(self.cells.items(), values, spreads, strict=True):
            unit = f" ({unit_of(network)})" if name in LENGTHS and unit_of(network) else ""
            texts = (name.replace("_", " ").capitalize() + unit, number_text(value), spread.replace("– – –", ""))
            for cell, text in zip(cells, texts, strict=True):
                cell.setText(text)

    def _moved(self, least: float) -> None:
        with QSignalBlocker(self.slider):
            self.slider.setValue(round(least * TICKS))
        self.changed.emit()
