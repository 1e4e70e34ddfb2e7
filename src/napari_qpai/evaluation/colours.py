"""The colours of each quantity, shared by the viewer and the figures."""

from matplotlib import colormaps
from matplotlib.colors import Colormap, LinearSegmentedColormap

CONFIDENCE = LinearSegmentedColormap.from_list("confidence", ["#0a0a50", "#6a1474", "#d62828", "#f98e1b", "#fff04d"])
"""Dark blue is low, red middling and yellow high, as in Gröhl et al. 2018. Lightness rises throughout."""

OXYGENATION = LinearSegmentedColormap.from_list("oxygenation", ["#1f4fff", "#b9a8c9", "#f01e1e"])
"""Blue for venous blood and red for arterial, with no black or white that could pass for a missing value."""


def colour_map(quantity: str) -> Colormap:
    """The colour map for "signal" or a name in `QUANTITIES`."""
    if quantity.startswith("confidence"):
        return CONFIDENCE
    if quantity.endswith("error"):
        return colormaps["magma"]
    if quantity.startswith("so2"):
        return OXYGENATION
    names = {"signal": "gray", "cnr": "gray", "fluence": "cividis"}
    return colormaps["inferno" if quantity.endswith("haemoglobin") else names.get(quantity, "viridis")]
