"""An image with its axes, voxel size and wavelengths."""

from dataclasses import dataclass
from typing import Any

from napari_qpai.core.errors import QpaiError


@dataclass(frozen=True, eq=False)
class Volume:
    """An image whose axes are `[t][w]zyx`, or `[t][w]zx` for one imaging plane.

    t is the frame, w the wavelength, z depth (downwards), y elevation and x the lateral position.
    """

    data: Any
    """A NumPy array, or a lazy array that `np.asarray` loads."""
    axes: str
    spacing_mm: tuple[float | None, ...]
    """One entry for each spatial axis; None where it is unknown."""
    wavelengths_nm: tuple[float, ...] | None = None
    name: str = "scan"
    unit: str = ""

    def __post_init__(self) -> None:
        if self.axes.removeprefix("t").removeprefix("w") not in ("zyx", "zx") or len(self.axes) != self.data.ndim:
            raise QpaiError(f"{self.name}: axes '{self.axes}' do not describe an array of shape {self.data.shape}.")
        if len(self.spacing_mm) != len(self.spatial_axes):
            raise QpaiError(f"{self.name} needs one voxel size for each of its axes {self.spatial_axes}.")

    @property
    def spatial_axes(self) -> str:
        return self.axes.lstrip("tw")

    @property
    def spatial_shape(self) -> tuple[int, ...]:
        return tuple(self.data.shape[-len(self.spatial_axes) :])

    def known_spacing_mm(self) -> tuple[float, ...]:
        """The voxel size, for work that must never run on an assumed one."""
        known = tuple(size for size in self.spacing_mm if size is not None)
        if len(known) != len(self.spacing_mm):
            axes = " ".join(self.spatial_axes.upper())
            raise QpaiError(f"{self.name} stores no voxel size. Give it in the dock, or with --spacing-mm {axes}.")
        return known
