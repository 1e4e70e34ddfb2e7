"""What the user keeps of an estimate, and how they look at it."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, model_validator

from napari_qpai.core.quantities import QUANTITIES, quantity_of
from napari_qpai.core.settings import Settings

Ranking = Literal["joint", "epistemic", "aleatoric", "signal"]
Layout = Literal["overlay", "side by side", "3D"]


def _known(name: str) -> str:
    if name != "signal" and name not in QUANTITIES:
        raise ValueError(f"no quantity '{name}'. Choose from signal, {', '.join(QUANTITIES)}")
    return name


def _in_hundredths(percent: float) -> float:
    return round(percent, 2)


def _rising(limits: tuple[float, float]) -> tuple[float, float]:
    if not -1e38 <= limits[0] < limits[1] <= 1e38:
        raise ValueError("give the lower limit first, and keep both within ±1e38")
    return limits


MapName = Annotated[str, AfterValidator(_known)]
Percent = Annotated[float, Field(ge=0.01, le=100), AfterValidator(_in_hundredths)]
Colours = Annotated[tuple[Annotated[str, Field(pattern="^#[0-9a-fA-F]{6}$")], ...], Field(min_length=2, max_length=256)]


class Selection(Settings):
    quantity: MapName = "absorption"
    """What figures show: absorption, so2, total_haemoglobin or any other result."""
    ranking: Ranking = "joint"
    """The confidence that orders the voxels, or the signal for comparison."""
    percent: Percent = 10
    """Keep this share of each region's voxels."""
    max_error_percent: Percent | None = None
    """Instead, keep the voxels whose expected error is under this. For sO2 it is in points."""
    vessels_only: bool = False
    """Narrow each region to the vessels in it."""

    @model_validator(mode="before")
    @classmethod
    def _a_share_replaces_a_bound(cls, given: object) -> object:
        """So that --percent overrides a recipe's bound on the error."""
        return {"max_error_percent": None, **given} if isinstance(given, dict) and "percent" in given else given

    @property
    def slider(self) -> float:
        return self.max_error_percent or self.percent

    def rule(self, ranking: str) -> str:
        """What is kept, in words."""
        if self.max_error_percent is None:
            return f"top {self.percent:g}% by {ranking}"
        return f"{ranking} under {self.max_error_percent:g}{' points' if quantity_of(self.quantity).in_points else '%'}"


class Style(Settings):
    colormap: str | Colours | None = None
    """A name that matplotlib knows, or evenly spaced colours."""
    limits: Annotated[tuple[float, float], AfterValidator(_rising)] | None = None
    gamma: Annotated[float, Field(ge=0.01, le=100)] = 1


class View(Settings):
    layout: Layout = "overlay"
    across: Literal["z", "y", "x"] = "y"
    """The axis that the slice cuts. Across y lies the imaging plane."""
    slice: NonNegativeInt | None = None
    """The slice's index, from 0. Otherwise the slice with the most kept voxels."""
    wavelength: NonNegativeInt = 0
    """The wavelength's index, from 0."""
    styles: dict[MapName, Style] = Field(default_factory=dict)

    def style(self, name: str) -> Style:
        return self.styles.get(name, Style())
