"""The slider, and the choice of what it ranks."""

from collections.abc import Collection
from typing import Any, get_args

from napari.layers import Image
from qtpy.QtCore import QSignalBlocker, Qt, Signal
from qtpy.QtWidgets import QSlider, QWidget

from napari_qpai.core.quantities import QUANTITIES, quantity_of
from napari_qpai.evaluation.selection_plots import LARGEST_ERROR_SHOWN
from napari_qpai.gui.controls import Choice, column, form, row, spin, text_label
from napari_qpai.gui.kept_layer import KeptValues
from napari_qpai.gui.result_layers import VALUES, user_images
from napari_qpai.gui.watch import Watcher
from napari_qpai.workflows.choices import Ranking, Selection

TICKS_PER_PERCENT = 10


class SliderPanel(QWidget):
    moved = Signal(float)

    def __init__(self, watcher: Watcher) -> None:
        super().__init__()
        self._viewer = watcher.viewer
        self.values = Choice("What the statistics are of: a result, or any image of your own.")
        self.ranking = Choice(
            "What orders the voxels. Epistemic confidence is in the model, aleatoric in the signal against its noise,"
            " and joint in both. The signal is for comparison. A layer of your own may stand in: higher is better."
        )
        self.mode = Choice("Keep a share of each region, or whatever is expected to be accurate enough.")
        self.percent = spin("The slider's exact value.", Selection().percent, 0.01, 100, " %", decimals=2)
        self.slider = QSlider(Qt.Orientation.Horizontal, toolTip="Drag left to keep only the most confident voxels.")
        self.slider.setPageStep(5 * TICKS_PER_PERCENT)
        self.summary = text_label(wrap=False)
        fields = form(("Values", self.values), ("Rank by", self.ranking), ("Keep", row(self.mode, self.percent)))
        column(self, fields, self.slider, self.summary)
        self._other_percent = Selection().percent
        self.refresh(())
        self._rescale()
        self.slider.valueChanged.connect(lambda ticks: self.percent.setValue(ticks / TICKS_PER_PERCENT))
        self.percent.valueChanged.connect(self._moved)
        self.mode.changed.connect(self._swap_percents)
        for choice in (self.values, self.ranking, self.mode):
            choice.changed.connect(watcher.poke)

    @property
    def own_values(self) -> Any:
        """The layer, if the values are a user's image and not a result."""
        return None if isinstance(self.values.value, str) else self.values.value

    @property
    def own_confidence(self) -> Any:
        return None if isinstance(self.ranking.value, str) or self.mode.value else self.ranking.value

    def refresh(self, maps: Collection[str]) -> None:
        """Offer the results among `maps`, and the viewer's layers."""
        names = [name for name in QUANTITIES if name in maps and (name in VALUES or name == self.values.value)]
        names.sort(key=lambda name: (*VALUES, name).index(name))
        results = [(QUANTITIES[name].label, name) for name in names] + [("signal", "signal")] * bool(maps)
        own = [(f"layer: {layer.name}", layer) for layer in user_images(self._viewer)]
        self.values.set_options([("none", None), *results, *own])
        rankings: tuple[str, ...] = get_args(Ranking)
        if self.own_values is not None:
            rankings = ("aleatoric", "signal")
            images = (layer for layer in self._viewer.layers if isinstance(layer, Image))
            own = [(f"layer: {layer.name}", layer) for layer in images if not isinstance(layer.data, KeptValues)]
        of_so2 = self.own_values is None and quantity_of(str(self.values.value)).in_points
        labels = {"signal": "signal", "joint": "sO2 confidence" if of_so2 else "joint confidence"}
        self.ranking.set_options([*((labels.get(n, f"{n} confidence"), n) for n in rankings), *own])
        bounded = self.own_values is None and ("so2_expected_error" if of_so2 else "expected_error") in maps
        self.mode.set_options([("the top", False), *[("expected error <", True)] * bounded])
        self.ranking.setEnabled(not self.mode.value)
        self.percent.setSuffix(" points" if self.mode.value and of_so2 else " %")

    def selection(self) -> Selection:
        quantity = "signal" if self.own_values is not None else self.values.value or Selection().quantity
        ranking: Any = self.ranking.value if isinstance(self.ranking.value, str) else Selection().ranking
        shown, other = self.percent.value(), self._other_percent
        percent, bound = (other, shown) if self.mode.value else (shown, None)
        return Selection(quantity=quantity, ranking=ranking, percent=percent, max_error_percent=bound)

    def restore(self, selection: Selection, maps: Collection[str]) -> None:
        self.values.set_options([("", selection.quantity)])
        self.refresh(maps)
        self.ranking.choose(selection.ranking)
        self.mode.choose(selection.max_error_percent is not None)
        if self.mode.value:
            self._other_percent = selection.percent
        self.percent.setValue(selection.slider if self.mode.value else selection.percent)

    def _moved(self, percent: float) -> None:
        self._rescale()
        self.moved.emit(percent)

    def _swap_percents(self) -> None:
        """Each mode remembers its own value."""
        shown, self._other_percent = self._other_percent, self.percent.value()
        with QSignalBlocker(self.percent):
            self.percent.setValue(shown)
        self._rescale()

    def _rescale(self) -> None:
        with QSignalBlocker(self.slider):
            self.slider.setRange(1, TICKS_PER_PERCENT * (LARGEST_ERROR_SHOWN if self.mode.value else 100))
            self.slider.setValue(round(self.percent.value() * TICKS_PER_PERCENT))
