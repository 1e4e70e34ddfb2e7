"""ImageJ's calibration of 8-bit and 16-bit values. It stores signed 16-bit images in this way too."""

from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from napari_qpai.core.arrays import Array
from napari_qpai.io.stored import StoredImage

_POLYNOMIALS, _OPTICAL_DENSITY = range(4), 21
_CURVES: dict[int, Callable[..., Array]] = {
    4: lambda x, a, b, *_: a * np.exp(b * x),
    5: lambda x, a, b, *_: a * x**b,
    6: lambda x, a, b, *_: np.where(x > 0, a * np.log(b * x), -1000 * a),
    7: lambda x, a, b, c, d, *_: d + (a - d) / (1 + (x / c) ** b),
    8: lambda x, a, b, c, d, *_: np.where(x > a, b * (x - a) ** c * np.exp((a - x) / d), 0),
    9: lambda x, a, b, c, *_: np.where(x > c, a + b * np.log(x - c), np.nan),
    10: lambda x, a, b, c, d, *_: np.where((a <= x) & (x < d), c * ((x - a) / (d - x)) ** (1 / b), 0),
    11: lambda x, a, b, c, *_: a * np.exp(-b * x) + c,
    12: lambda x, a, b, c, d, *_: a + (b - a) * np.exp(-((x - c) ** 2) / (2 * d**2)),
    13: lambda x, a, b, c, *_: a * (1 - np.exp(-b * x)) + c,
}
"""By their numbers in ij.measure.Calibration. ImageJ applies no others."""


def calibrated(image: StoredImage, metadata: dict[str, Any], inverted: bool) -> StoredImage:
    """The values that ImageJ measures, with their unit. `inverted` says that zero is drawn white."""
    unit = str(metadata.get("vunit", "")).replace("\\u00B5", "µ")
    image = replace(image, unit="" if unit == "Gray Value" else unit)
    if image.dtype.name not in ("uint8", "uint16", "int16") or "c" in _long_letters(image):
        return image
    with np.errstate(all="ignore"):
        table = _table(metadata, 256**image.dtype.itemsize, inverted)
        if table is None:
            return image
        signed = np.array_equal(table, np.arange(-(2**15), 2**15))
        table = table.astype(np.int16 if signed else np.float32)
    if image.dtype.kind == "i":  # ImageJ adds 32768 as it reads, and a negative index counts from the end
        table = np.roll(table, 2**15)
    return replace(image, dtype=table.dtype, read=lambda block: table[image.read(block)])


def _long_letters(image: StoredImage) -> set[str]:
    return {image.axes[axis] for axis in image.long_axes}


def _table(metadata: dict[str, Any], size: int, inverted: bool) -> Array | None:
    x, function = np.arange(size, dtype=float), metadata.get("cf", -1)
    coefficients = [float(metadata[key]) for key in takewhile(metadata.__contains__, (f"c{n}" for n in range(5)))]
    if function == _OPTICAL_DENSITY and size == 256:
        return np.log10(255 / np.maximum(x[::-1] if inverted else x, 0.5))
    if len(coefficients) < 2:
        return None
    if function in _POLYNOMIALS:
        table = np.polynomial.polynomial.polyval(x, coefficients[: function + 2])
    elif function in _CURVES:
        table = _CURVES[function](x, *np.array(coefficients))
    else:
        return None
    return np.maximum(table, 0) if metadata.get("zeroclip") else table
