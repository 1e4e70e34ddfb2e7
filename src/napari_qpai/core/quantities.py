"""The quantities that a result can hold."""

from typing import Literal, NamedTuple

Kind = Literal["signal", "absorption", "fluence", "saturation", "concentration", "confidence", "error"]


class Quantity(NamedTuple):
    label: str
    unit: str
    kind: Kind
    needs_gain: bool = False
    """Whether its values rest on the scanner's gain."""
    confidence: str = "confidence_joint"
    """The map that ranks its voxels."""
    expected_error: str = "expected_error"
    in_points: bool = False
    """Whether its errors are differences in percentage points, and not relative."""
    unmixed: bool = False
    """Whether it draws on several wavelengths, and so has no wavelength axis."""


def _of_so2(label: str, kind: Kind, needs_gain: bool = False) -> Quantity:
    return Quantity(label, "", kind, needs_gain, "confidence_so2", "so2_expected_error", in_points=True, unmixed=True)


SIGNAL = Quantity("signal", "a.u.", "signal")
QUANTITIES = {
    "absorption": Quantity("absorption", "1/cm", "absorption", needs_gain=True),
    "absorption_low": Quantity("absorption, 16th percentile", "1/cm", "absorption", needs_gain=True),
    "absorption_high": Quantity("absorption, 84th percentile", "1/cm", "absorption", needs_gain=True),
    "fluence": Quantity("fluence", "1/cm²", "fluence", needs_gain=True),
    "cnr": Quantity("CNR", "", "signal"),
    "confidence_epistemic": Quantity("epistemic confidence", "", "confidence"),
    "confidence_aleatoric": Quantity("aleatoric confidence", "", "confidence"),
    "confidence_joint": Quantity("joint confidence", "", "confidence"),
    # The default method only. Its confidences are -log10 of an expected relative error.
    "expected_error": Quantity("expected relative error", "", "error"),
    "so2": _of_so2("sO2", "saturation", needs_gain=True),
    "so2_low": _of_so2("sO2, 16th percentile", "saturation", needs_gain=True),
    "so2_high": _of_so2("sO2, 84th percentile", "saturation", needs_gain=True),
    "so2_expected_error": _of_so2("expected sO2 error", "error"),
    "confidence_so2": Quantity("sO2 confidence", "", "confidence", unmixed=True),
    "so2_linear": _of_so2("sO2 by linear unmixing", "saturation"),
    "oxyhaemoglobin": Quantity("oxyhaemoglobin", "g/L", "concentration", needs_gain=True, unmixed=True),
    "deoxyhaemoglobin": Quantity("deoxyhaemoglobin", "g/L", "concentration", needs_gain=True, unmixed=True),
    "total_haemoglobin": Quantity("total haemoglobin", "g/L", "concentration", needs_gain=True, unmixed=True),
}


def quantity_of(name: str) -> Quantity:
    """Any other image counts as a signal."""
    return QUANTITIES.get(name, SIGNAL)
