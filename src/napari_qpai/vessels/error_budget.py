"""A statistic's error in two parts: one that keeps its proportion in a larger network, and one that averages out.

Each piece of a network may be traced wrongly. Over n pieces, the mistakes' mean adds up to n, and their scatter to √n.
"""

import numpy as np

from napari_qpai.core.arrays import FloatArray
from napari_qpai.vessels.error_signs import PIECE, error_signs
from napari_qpai.vessels.measures import Statistics, measure
from napari_qpai.vessels.network import Network

COUNTS = np.isin(Statistics._fields, ("branch_points", "trees"))
FEW = 2  # trees or branch points: like a piece of length, they keep a ratio to nothing finite
SIDES = np.array([-1, 1])


def error_terms(network: Network, sampled: FloatArray) -> FloatArray:
    """(statistic, low and high, systematic and variance, term), none negative. `sampled` is the samples' range."""
    (size, signs), (best, offset) = error_signs(network), _best_and_offset(network)
    low, median, high = errors(network, sampled.T)[..., None]
    scale = np.where(COUNTS, best + offset, size)[:, None]  # a miscount is a share of the count, not of the length
    terms = np.zeros((len(best), 2, 2, len(signs) + 3))
    systematic, variance = terms[:, :, 0], terms[:, :, 1]
    systematic[..., :-3], variance[..., :-3] = ((size * signs / scale**power)[:, None] for power in (1, 2))
    systematic[..., -3] = SIDES * median  # where the samples lean
    variance[..., -3] = 1 / scale**2
    variance[..., -2] = (np.c_[low, high] - median) ** 2
    variance[..., -1] = (high - low) ** 2
    return np.nan_to_num(terms, posinf=0).clip(0)


def margin(terms: FloatArray, weights: FloatArray) -> FloatArray:
    """The systematic part, plus the root of the variance."""
    parts = np.sum(terms * weights, axis=-1)
    return parts[..., 0] + np.sqrt(parts[..., 1])


def errors(network: Network, values: FloatArray) -> FloatArray:
    """How far (..., statistic) values lie from the MAP network's: as a share for counts, and else as a log ratio."""
    best, offset = _best_and_offset(network)
    ratio = (values + offset) / (best + offset)
    return np.where(COUNTS, ratio - 1, np.log(ratio))


def with_errors(network: Network, error: FloatArray) -> FloatArray:
    """The inverse of `errors`."""
    best, offset = _best_and_offset(network)
    ratio = 1 + error
    ratio[..., ~COUNTS] = np.exp(error[..., ~COUNTS])
    return (best + offset) * ratio - offset


def _best_and_offset(network: Network) -> tuple[FloatArray, FloatArray]:
    assert network.graph.tracing
    offset = Statistics(PIECE * network.graph.tracing.voxel, FEW, FEW, 0, 0)
    return np.array(measure(network.graph, network.in_map)), np.array(offset)
