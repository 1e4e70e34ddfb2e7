"""What a user says about a file, to choose an image in it or to correct it."""

from typing import Annotated, Literal

from pydantic import AfterValidator

from napari_qpai.core.settings import Settings

Channel = Literal["grey", "red", "green", "blue"]


def _axis_letters(axes: str) -> str:
    axes = axes.lower()
    letters = set(axes)
    of_image = letters <= set("twzyxc") and len(letters & set("zyx")) >= 2
    if len(letters) != len(axes) or not (of_image or set("ds") <= letters <= set("twds")):
        raise ValueError(
            "give a different letter for each axis: two or three of z, y, x, and any of t, w, c; "
            "or, for raw data, d and s, and any of t, w"
        )
    return axes


def _one_to_three(sizes: tuple[float, ...]) -> tuple[float, ...]:
    if not 1 <= len(sizes) <= 3:
        raise ValueError("give Z Y X, Z X for a 2D scan, or one size for all")
    return sizes


def _distinct(values: tuple[float, ...]) -> tuple[float, ...]:
    if not values or len(set(values)) < len(values):
        raise ValueError("give each wavelength once")
    return values


def _between(low: float, high: float, advice: str) -> AfterValidator:
    def check(value: float) -> float:
        if not low <= value <= high:
            raise ValueError(f"{value:g} is not {advice}")
        return value

    return AfterValidator(check)


Size = Annotated[float, _between(1e-9, 1e6, "a positive size in mm")]
Wavelength = Annotated[float, _between(100, 20000, "a wavelength in nm")]


class ReadOptions(Settings):
    """Each option that is given overrides the file."""

    dataset: str | None = None
    """Which of the file's images to read, by the name that `qpai info` lists. By default, the signal."""
    spacing_mm: Annotated[tuple[Size, ...], AfterValidator(_one_to_three)] | None = None
    """Voxel size as Z Y X (depth, elevation, lateral), as Z X for a 2D scan, or one number for all."""
    depth_axis: Literal["z", "y", "x"] | None = None
    """The file's axis that is depth: z (slices), y (rows) or x (columns). By default z, or the rows in 2D."""
    depth_direction: Literal["down", "up"] | None = None
    """Whether the file goes down from the surface along the depth axis, or up from the deepest voxel."""
    wavelengths_nm: Annotated[tuple[Wavelength, ...], AfterValidator(_distinct)] | None = None
    """The wavelength of each image, in the file's order."""
    axes: Annotated[str, AfterValidator(_axis_letters)] | None = None
    """What each stored axis is, such as zyxw: t frame, w wavelength, z depth, y elevation, x lateral, c colour.
    In raw data, d is the detector and s the sample."""
    channel: Channel | None = None
    """What to take from a colour image. By default grey, its luminance."""
    ignore_geometry: bool | None = None
    """Read a PATATO image as PATATO draws it: row 0 at the bottom, and every frame a frame, wherever the probe was."""

    @property
    def names_raw_axes(self) -> bool:
        return "s" in (self.axes or "")
