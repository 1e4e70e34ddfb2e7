"""Names for array types."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]


def floats(values: ArrayLike) -> tuple[np.float32, ...]:
    """A flat tuple, which a kernel can keep in registers."""
    return tuple(np.ravel(values).astype(np.float32))
