"""A plot in the dock that follows the slider by redrawing only what moves."""

import textwrap
from typing import Any

from matplotlib.artist import Artist
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from napari.utils.theme import get_theme
from qtpy.QtCore import QSize

from napari_qpai.evaluation.journal_settings import PlotName
from napari_qpai.evaluation.selection_plots import Move, draw_plot, style_axes
from napari_qpai.quantification.ranked_region import RankedRegion

FONT_PT = 7.5
LEFT, BOTTOM, MARGIN, LETTER, LINE = 48, 32, 10, 5.6, 12  # pixels


class LivePlot(FigureCanvasQTAgg):
    def __init__(self) -> None:
        super().__init__(Figure(dpi=100))
        self.setMinimumHeight(110)
        self.setToolTip("The line is the median, the dashes are its 68% interval, and the band spans the quartiles.")
        self._move: Move | None = None
        self._moving: list[Artist] = []
        self._background: Any = None
        self.mpl_connect("draw_event", self._drawn)
        self.mpl_connect("resize_event", self._fit)

    def sizeHint(self) -> QSize:
        return QSize(200, 110)

    def plot(self, name: PlotName, region: RankedRegion | None, percent: float, theme_name: str) -> None:
        theme = get_theme(theme_name)
        self.figure.clear()
        self.figure.set_facecolor(theme.background.as_hex())
        self._move, self._moving, self._background = None, [], None
        if region is not None:
            axes = self.figure.add_subplot(facecolor="none")
            self._move = draw_plot(name, axes, region)
            style_axes(axes, FONT_PT, theme.text.as_hex())
            self._moving = self._move(percent)
            for artist in self._moving:
                artist.set_animated(True)
        self._fit()
        self.draw_idle()

    def follow(self, percent: float) -> None:
        if self._move is not None:
            self._move(percent)
            if self._background is not None:
                self.restore_region(self._background)
                self._draw_moving()
                self.update()

    def _drawn(self, _: object) -> None:
        self._background = self.copy_from_bbox(self.figure.bbox)
        self._draw_moving()

    def _draw_moving(self) -> None:
        for artist in self._moving:
            self.figure.draw_artist(artist)

    def _fit(self, _: object = None) -> None:
        """Fixed margins cost nothing, unlike a layout engine."""
        self._background = None
        width, height = max(self.width(), 100), max(self.height(), 100)
        left = LEFT
        for axes in self.figure.axes:
            letters = int((height - BOTTOM) / LETTER)
            axes.set_ylabel(textwrap.fill(axes.get_ylabel(), letters, break_long_words=False))
            axes.set_xlabel(textwrap.shorten(axes.get_xlabel(), int((width - LEFT) / LETTER), placeholder="…"))
            left += LINE * axes.get_ylabel().count("\n")
        self.figure.subplots_adjust(left / width, BOTTOM / height, 1 - MARGIN / width, 1 - MARGIN / height)
