"""What quantification returns."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.volume import Volume


class Quantity(NamedTuple):
    label: str
    unit: str


QUANTITIES = {
    "absorption": Quantity("absorption", "1/cm"),
    "absorption_low": Quantity("absorption, 16th percentile", "1/cm"),
    "absorption_high": Quantity("absorption, 84th percentile", "1/cm"),
    "fluence": Quantity("fluence", "1/cm²"),
    "cnr": Quantity("CNR", ""),
    "confidence_epistemic": Quantity("epistemic confidence", ""),
    "confidence_aleatoric": Quantity("aleatoric confidence", ""),
    "confidence_joint": Quantity("joint confidence", ""),
    # The default method only. Its confidences are -log10 of an expected relative error.
    "expected_error": Quantity("expected relative error", ""),
    # Scans with several wavelengths only. These have no wavelength axis.
    "so2": Quantity("sO2", ""),
    "so2_low": Quantity("sO2, 16th percentile", ""),
    "so2_high": Quantity("sO2, 84th percentile", ""),
    "so2_expected_error": Quantity("expected sO2 error", ""),
    "confidence_so2": Quantity("sO2 confidence", ""),
    "so2_linear": Quantity("sO2 by linear unmixing", ""),
    "oxyhaemoglobin": Quantity("oxyhaemoglobin", "g/L"),
    "deoxyhaemoglobin": Quantity("deoxyhaemoglobin", "g/L"),
    "total_haemoglobin": Quantity("total haemoglobin", "g/L"),
}


@dataclass(frozen=True, eq=False)
class Estimate:
    """The maps estimated from one frame of a scan."""

    scan: Volume
    maps: dict[str, FloatArray]
    """By their names in `QUANTITIES`; float32, and NaN where there is no estimate."""
    region: BoolArray
    """The default region, of the scan's spatial shape: vessels, segmented from the estimate, with CNR ≥ 2."""
    tissue: BoolArray
    """The tissue outline that was used, of the scan's spatial shape."""
    notes: tuple[str, ...] = ()
    """Sentences that the user must see: what was assumed, and why confidence was lowered."""
    relative_to: str | None = None
    """With an unknown gain, the assumption that the values rest on. Layers, tables and figures state it."""
    fitted: dict[str, tuple[float, ...]] = field(default_factory=dict)
    """Numbers found for each wavelength: gain, noise_mean, noise_std and what the method fitted."""
    model_sha256: str = ""
    internals: dict[str, FloatArray] = field(default_factory=dict)
    """The paper's measures before standardisation, which evaluation standardises over a whole test set."""

    def volume(self, name: str) -> Volume:
        """One map, or "region" or "tissue", on the scan's grid."""
        data = {"region": self.region, "tissue": self.tissue, **self.maps}[name]
        axes = self.scan.axes[-data.ndim :]
        wavelengths_nm = self.scan.wavelengths_nm if axes == self.scan.axes else None
        unit = QUANTITIES[name].unit if name in QUANTITIES else ""
        return replace(self.scan, data=data, axes=axes, wavelengths_nm=wavelengths_nm, name=name, unit=unit)
