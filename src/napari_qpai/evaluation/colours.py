"""The colours of each quantity, shared by the viewer and the figures."""

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Colormap, LinearSegmentedColormap

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.quantities import quantity_of

MOST_SAMPLES = 200_000

CONFIDENCE = LinearSegmentedColormap.from_list("confidence", ["#0a0a50", "#6a1474", "#d62828", "#f98e1b", "#fff04d"])
"""Dark blue is low, red middling and yellow high, as in Gröhl et al. 2018. Lightness rises throughout."""

OXYGENATION = LinearSegmentedColormap.from_list("oxygenation", ["#1f4fff", "#b9a8c9", "#f01e1e"])
"""Blue for venous blood and red for arterial, with no black or white that could pass for a missing value."""

_COLOURS = {
    "signal": colormaps["gray"],
    "absorption": colormaps["viridis"],
    "fluence": colormaps["cividis"],
    "saturation": OXYGENATION,
    "concentration": colormaps["inferno"],
    "confidence": CONFIDENCE,
    "error": colormaps["magma"],
}


def colour_map(quantity: str) -> Colormap:
    """The colour map for "signal" or a name in `QUANTITIES`."""
    return _COLOURS[quantity_of(quantity).kind]


def signal_limits(image: FloatArray) -> tuple[float, float] | None:
    """A few bright vessels must not leave all else black. None if nearly every voxel is the same."""
    values = _sample(image)
    low, high = np.quantile(values, (0.01, 0.997)).tolist() if values.size else (0, 0)
    return (low, high) if np.float32(high) - np.float32(low) > np.finfo(np.float32).tiny else None


def colour_limits(quantity: str, image: FloatArray, region: BoolArray) -> tuple[float, float]:
    """Finite limits that suit the voxels of the region, whatever outliers the image holds."""
    kind = quantity_of(quantity).kind
    if kind == "saturation":
        return 0, 1
    if quantity == "signal" and (limits := signal_limits(image)):
        return limits
    everywhere = _sample(image)
    inside = _sample(image[..., region])
    if not everywhere.size:
        return 0, 1
    # Where little light arrives, estimates can be wild, so the region alone sets the top of their scale.
    estimated = kind in ("absorption", "concentration", "error")
    tops = [np.quantile(inside, 0.99)] if inside.size else []
    if not (estimated and tops):
        tops.append(np.quantile(everywhere, 0.999))
    signed = kind in ("confidence", "signal")
    low, high = float(np.quantile(everywhere, 0.01)) if signed else 0.0, float(max(tops))
    if high <= low:
        high = float(everywhere.max())
    return low, high if high > low else low + max(abs(low), 1)


def _sample(image: FloatArray) -> FloatArray:
    many = image.size > MOST_SAMPLES
    values = image.flat[np.random.default_rng(0).integers(image.size, size=MOST_SAMPLES)] if many else image.ravel()
    return np.clip(values[np.isfinite(values)].astype(float), -1e37, 1e37)
