"""The choices for a journal figure. They stand apart so that reading a recipe does not load matplotlib."""

from typing import Annotated, Literal

from pydantic import Field

from napari_qpai.core.settings import Settings

PlotName = Literal["curve", "error", "histogram", "depth", "spectrum"]


class FigureSettings(Settings):
    panels: Annotated[tuple[str, ...], Field(max_length=20)] | None = None
    """The maps to show: signal, or any result by its file's name. Otherwise signal, the quantity and its confidence."""
    plots: Annotated[tuple[PlotName, ...], Field(max_length=6)] = ("curve",)
    """The plots to add."""
    region: str | None = None
    """The name of the region that is plotted. Otherwise the first."""
    width_mm: Annotated[float, Field(ge=40, le=1000)] = 180
    """The figure's width. Journals take about 85 for one column and 180 for two."""
    dpi: Annotated[int, Field(ge=50, le=2400)] = 300
    """The resolution of a PNG."""
    font_pt: Annotated[float, Field(ge=4, le=24)] = 7
    """The size of the lettering."""
    ruler: Literal["axes", "bar"] = "axes"
    """Axes in mm, or a scale bar."""
    outline: bool = True
    """Outline the kept voxels."""
    letters: bool = True
    """Letter the panels."""
