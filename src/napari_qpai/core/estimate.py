"""What quantification returns."""

from dataclasses import dataclass, field, replace

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.notes import Note
from napari_qpai.core.quantities import QUANTITIES
from napari_qpai.core.volume import Volume


@dataclass(frozen=True, eq=False)
class Estimate:
    """The maps estimated from one frame of a scan."""

    scan: Volume
    maps: dict[str, FloatArray]
    """By their names in `QUANTITIES`; float32, and NaN where there is no estimate."""
    region: BoolArray
    """The default region, of the scan's spatial shape: the vessels, organs and inclusions that the estimate shows."""
    tissue: BoolArray
    """The tissue outline that was used, of the scan's spatial shape."""
    notes: tuple[Note, ...] = ()
    """Sentences that the user must see: what was assumed or looks wrong, and what to do. The gravest come first."""
    relative_to: str | None = None
    """With an unknown gain, the assumption that the values rest on. Layers, tables and figures state it."""
    fitted: dict[str, tuple[float, ...]] = field(default_factory=dict)
    """Numbers found for each wavelength: gain, noise_mean, noise_std and what the method fitted."""
    model_sha256: str = ""
    internals: dict[str, FloatArray] = field(default_factory=dict)
    """The paper's measures before standardisation, which evaluation standardises over a whole test set."""
    model: str = ""
    """The short name of the model that was used."""

    def volume(self, name: str) -> Volume:
        """One map, or "region" or "tissue", on the scan's grid."""
        data = {"region": self.region, "tissue": self.tissue, **self.maps}[name]
        axes = self.scan.axes[-data.ndim :]
        wavelengths_nm = self.scan.wavelengths_nm if axes == self.scan.axes else None
        unit = QUANTITIES[name].unit if name in QUANTITIES else ""
        return replace(self.scan, data=data, axes=axes, wavelengths_nm=wavelengths_nm, name=name, unit=unit)
