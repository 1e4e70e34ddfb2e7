"""Branches and whole-network statistics, and their spread over the samples."""

from typing import NamedTuple

import numpy as np

from napari_qpai.core.arrays import Array, BoolArray, FloatArray, IntArray
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.threads import kernel
from napari_qpai.vessels.connectivity import degrees, find, join
from napari_qpai.vessels.energy import count_events
from napari_qpai.vessels.graph import HypothesisGraph

INTERVAL_PERCENT = (2.5, 50, 97.5)


class Branches(NamedTuple):
    """A branch runs between two nodes that are each a loose end or a branch point. Branch b is at index b - 1."""

    label: IntArray
    """For each edge, its branch from 1, or 0."""
    length: FloatArray
    radius: FloatArray
    chord: FloatArray
    """The straight distance between its ends; 0 for a closed ring."""


class Statistics(NamedTuple):
    """Those that need positions are NaN for a graph without any."""

    total_length: float
    branch_points: float
    trees: float
    mean_radius: float
    """Weighted by length."""
    tortuosity: float
    """The branches' total length over that of their chords."""


def branches(graph: HypothesisGraph, state: BoolArray) -> Branches:
    paths = graph.paths
    tips = np.full((len(state), 2, 1), np.nan) if paths is None else paths.tips
    length, radius = (tips[:, 0, 0],) * 2 if paths is None else (paths.length, paths.radius)
    label, chord = _trace(graph.ends, state, len(graph.names), tips)
    weight = length + 1e-12  # a branch may have no length
    total, volume, weights = (np.bincount(label, w, len(chord) + 1)[1:] for w in (length, radius * weight, weight))
    return Branches(label, total.astype(float), volume / weights, chord)


def measure(graph: HypothesisGraph, state: BoolArray) -> Statistics:
    trees, _, forks = count_events(graph.ends, state, len(graph.names)).tolist()
    found = branches(graph, state)
    total, open_ = found.length.sum() if graph.paths else np.nan, found.chord > 0
    radius = found.radius @ found.length / total if total > 0 else np.nan
    tortuosity = found.length[open_].sum() / found.chord.sum() if open_.any() else np.nan
    return Statistics(float(total), forks, trees, float(radius), float(tortuosity))


def sampled_range(graph: HypothesisGraph, samples: BoolArray, progress: Progress = silent) -> FloatArray:
    """For each statistic, the 2.5th, 50th and 97.5th percentile over the samples in which it is defined."""
    values = np.empty((len(samples), len(Statistics._fields)))
    for index, sample in enumerate(samples):
        progress(index / len(samples), "Measuring the samples")
        values[index] = measure(graph, sample)
    defined = (column[np.isfinite(column)] for column in values.T)
    return np.array([np.percentile(v, INTERVAL_PERCENT, method="nearest") if v.size else [np.nan] * 3 for v in defined])


@kernel()
def _trace(ends: Array, state: Array, node_count: int, tips: Array) -> tuple[Array, Array]:
    degree, parent, waiting = degrees(ends, state, node_count), np.arange(len(ends)), np.full(node_count, -1)
    for edge in range(len(ends)):
        for side in range(2):
            node = ends[edge, side]
            if state[edge] and degree[node] == 2:
                if waiting[node] >= 0:
                    join(parent, waiting[node], edge)
                waiting[node] = edge
    label, count = np.zeros(len(ends), np.int64), 0
    span, sign = np.zeros((len(ends), tips.shape[2])), np.ones(len(ends))
    for edge in range(len(ends)):
        if state[edge]:
            count += parent[edge] == edge
            label[edge] = count if parent[edge] == edge else label[find(parent, edge)]
            for side in range(2):
                if degree[ends[edge, side]] != 2:
                    for axis in range(tips.shape[2]):
                        span[label[edge] - 1, axis] += sign[label[edge] - 1] * tips[edge, side, axis]
                    sign[label[edge] - 1] = -1
    return label, np.sqrt((span[:count] ** 2).sum(1))
