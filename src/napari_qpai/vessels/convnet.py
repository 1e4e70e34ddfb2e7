"""The centreline regressor's weights, and running it. `training.unet` defines the network."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from napari_qpai.core.arrays import FloatArray
from napari_qpai.learning.runtime import Network

INPUTS, OUTPUTS = 2, 2
WIDTHS = {2: (32, 48, 64, 64), 3: (24, 32, 48)}  # channels at 1/2, 1/4, ... of the resolution

Weights = dict[str, FloatArray]
"""One matrix for each layer: a row for each tap and input channel, and then the bias."""


def stride(ndim: int) -> int:
    """Every side of an input must be a multiple of this."""
    return 1 << len(WIDTHS[ndim])


def weight_shapes(ndim: int) -> dict[str, tuple[int, int]]:
    widths, cell, taps = WIDTHS[ndim], 2**ndim, 3**ndim
    shapes = {"stem": (INPUTS * cell * taps, widths[0]), "head": (widths[0], OUTPUTS * cell)}
    for level, width in enumerate(widths):
        shapes |= {f"{name}{level}": (width * taps, width) for name in ("before", "after", "last")}
        if level + 1 < len(widths):
            shapes[f"down{level}"] = (width * cell, widths[level + 1])
            shapes[f"up{level}"] = (widths[level + 1], width * cell)
    return {name: (rows + 1, columns) for name, (rows, columns) in shapes.items()}


def graph_path(ndim: int) -> Path:
    """The network without weights, which every model shares. scripts/export_vessel_graphs.py writes it."""
    return Path(__file__).with_name(f"unet-{ndim}d.onnx")


def predictor(ndim: int, weights: Weights) -> Callable[[FloatArray], FloatArray]:
    """From an image to its maps, both with channels last. A call uses one core, and threads may share it."""
    network = Network(graph_path(ndim).read_bytes(), weights, threads=1, arena=True)
    return lambda image: np.moveaxis(network(image=np.moveaxis(image, -1, 0)[None])[0][0], 0, -1)
