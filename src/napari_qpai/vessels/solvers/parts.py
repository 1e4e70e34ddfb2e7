"""Splitting a problem into independent parts, with the edges that are not free held as they are."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from napari_qpai.core.arrays import BoolArray, FloatArray, IntArray
from napari_qpai.vessels.connectivity import components, degrees
from napari_qpai.vessels.energy import Energy


class Part(NamedTuple):
    """Some free edges, with their nodes numbered from 0. Its energy is what they add to that of the fixed edges."""

    edges: IntArray
    """Their indices in the whole graph."""
    ends: IntArray
    group: IntArray
    """For each node, one number for all the nodes that fixed edges connect it to."""
    fixed_degree: IntArray
    edge_cost: FloatArray
    degree_cost: FloatArray
    """(nodes, 5): for 0 to 4 further edges."""
    cycle_cost: float


def split(energy: Energy, state: BoolArray, free: BoolArray, pack: int = 0) -> Iterator[Part]:
    """The connected parts, smallest first. Those with up to `pack` edges come bundled, about that many at a time."""
    ends, held = energy.ends, state & ~free
    groups, fixed_degree = components(ends, held, energy.node_count), degrees(ends, held, energy.node_count)
    edges = np.flatnonzero(free)
    _, label, sizes = np.unique(
        components(ends, held | free, energy.node_count)[ends[edges, 0]], return_inverse=True, return_counts=True
    )
    edges, sizes = edges[np.lexsort((label, sizes[label]))], np.sort(sizes)
    start = stop = 0
    for size, following in zip(sizes, [*sizes[1:], np.inf], strict=False):
        stop += size
        if stop - start + following > pack:
            members, start = edges[start:stop], stop
            nodes, local = np.unique(ends[members], return_inverse=True)
            degree = fixed_degree[nodes]
            table = energy.degree_cost[np.minimum(degree[:, None] + np.arange(5), 4)] - energy.degree_cost[degree, None]
            group = np.unique(groups[nodes], return_inverse=True)[1]
            yield Part(members, local, group, degree, energy.edge_cost[members], table, energy.cycle_cost)
