"""Ground truth, for training and evaluation. Estimators never receive it."""

from dataclasses import dataclass
from typing import NamedTuple

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.volume import Volume


@dataclass(frozen=True, eq=False)
class Truth:
    absorption_per_cm: FloatArray
    """Shaped like the scan, as is the fluence."""
    fluence_per_cm2: FloatArray | None
    roi: BoolArray
    """The region that is scored, of the scan's spatial shape: in simulations, vessels with CNR ≥ 2."""
    vessels: BoolArray | None = None
    tissue: BoolArray | None = None
    so2: FloatArray | None = None


class LabelledScan(NamedTuple):
    scan: Volume
    truth: Truth
