"""A labelled image."""

from dataclasses import dataclass

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.vessels.tubes import Tubes


@dataclass(frozen=True, eq=False)
class Example:
    """Bright vessels on a grid of cubic voxels, with their true centrelines in voxels."""

    image: FloatArray
    inside: BoolArray
    tubes: Tubes
    loops: bool = False
