"""An image with its axes, voxel size and wavelengths."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from napari_qpai.core.aperture import Aperture
from napari_qpai.core.errors import QpaiError

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class Placement:
    """How a volume lay in its file and in space. Results inherit it, so that they overlay their source."""

    order: tuple[int, ...] = ()
    """For each spatial axis of the volume, which of the file's it was. Empty if they are in the same order."""
    upwards: bool = False
    """Whether the file stores the deepest voxel first."""
    space: str = ""
    """NRRD's name for the world's axes, such as "right-anterior-superior"."""
    origin_mm: Vector = (0, 0, 0)
    directions: tuple[Vector, ...] = ()
    """The unit vector of each of the file's spatial axes. Empty if it gives none."""

    def depth_axis(self, spatial_count: int) -> str:
        """The file's axis that is depth: z for its slices, y for its rows or x for its columns."""
        return "zyx"[-spatial_count:][self.order[0] if self.order else 0]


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
    note: str = ""
    """A sentence that must stay with the values, such as what they are relative to. Files keep it."""
    source: Path | None = None
    placement: Placement = field(default_factory=Placement)
    assumed: dict[str, str] = field(default_factory=dict)
    """What neither the file nor the user stated: a sentence for each reading option that would settle it."""
    unitless_spacing: tuple[float, ...] | None = None
    """A voxel size that the file gives without a unit. It is shown, and never computed with."""
    aperture: Aperture | None = None
    """Where the detectors stood, if the file says."""
    reconstruction: str = ""
    """How `reconstruct` made it. Empty for any other software's image."""
    fingerprint: str = ""
    """Stands for the voxels in a recipe, if they were reconstructed: processors round those differently."""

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

    @property
    def frame_count(self) -> int:
        return int(self.data.shape[0]) if "t" in self.axes else 1

    def frame(self, index: int) -> "Volume":
        """One frame, counted from 0, with no t axis. Of a lazy array, only that frame is read."""
        if not 0 <= index < self.frame_count:
            raise QpaiError(f"{self.name} has no frame {index}: its frames are 0 to {self.frame_count - 1}.")
        if "t" not in self.axes:
            return self
        return replace(self, data=self.data[index], axes=self.axes[1:], fingerprint=self.frame_fingerprint(index))

    def frame_fingerprint(self, index: int) -> str:
        return f"{self.fingerprint}:{index}" if self.fingerprint and "t" in self.axes else self.fingerprint

    def known_spacing_mm(self) -> tuple[float, ...]:
        """The voxel size, for work that must never run on an assumed one."""
        known = tuple(size for size in self.spacing_mm if size is not None)
        if len(known) != len(self.spacing_mm):
            axes = " ".join(self.spatial_axes.upper())
            if self.unitless_spacing:
                lack = f"gives its voxel size ({' '.join(f'{size:g}' for size in self.unitless_spacing)}) no unit"
            else:
                missing = (axis for axis, size in zip(self.spatial_axes, self.spacing_mm, strict=True) if size is None)
                lack = "stores no voxel size" + (f" in {' and '.join(missing)}" if known else "")
            name = self.source.name if self.source else self.name
            raise QpaiError(f"{name} {lack}. Give it in the dock, or with --spacing-mm {axes}.")
        return known
