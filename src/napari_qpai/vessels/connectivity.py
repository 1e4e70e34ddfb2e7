"""Compiled graph algorithms that need no adjacency lists."""

import numpy as np

from napari_qpai.core.arrays import Array
from napari_qpai.core.threads import kernel


@kernel(inline="always")
def find(parent: Array, node: int) -> int:
    """The representative of the node's set, in a union-find forest."""
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel(inline="always")
def join(parent: Array, first: int, second: int) -> bool:
    """Merge two sets. False if they were one already, so that an edge between them closes a cycle."""
    a, b = find(parent, first), find(parent, second)
    parent[max(a, b)] = min(a, b)
    return a != b


@kernel()
def components(ends: Array, present: Array, node_count: int) -> Array:
    """For each node, the lowest node that the present edges connect it to."""
    parent = np.arange(node_count)
    for edge in range(len(ends)):
        if present[edge]:
            join(parent, ends[edge, 0], ends[edge, 1])
    for node in range(node_count):
        parent[node] = parent[parent[node]]
    return parent


@kernel()
def degrees(ends: Array, present: Array, node_count: int) -> Array:
    degree = np.zeros(node_count, np.int64)
    for edge in range(len(ends)):
        degree[ends[edge, 0]] += present[edge]
        degree[ends[edge, 1]] += present[edge]
    return degree


@kernel()
def peel(ends: Array, present: Array, node_count: int) -> Array:
    """Strip leaves until only cycles and the ways between them remain. Rows of (edge, leaf, the node it hung from)."""
    degree, edges = degrees(ends, present, node_count), np.zeros(node_count, np.int64)
    for edge in range(len(ends)):
        if present[edge]:  # the XOR of a leaf's edges is its only edge
            edges[ends[edge, 0]] ^= edge
            edges[ends[edge, 1]] ^= edge
    order, count = np.empty((len(ends), 3), np.int64), 0
    for start in range(node_count):
        leaf = start
        while degree[leaf] == 1:
            edge = edges[leaf]
            other = ends[edge, 0] + ends[edge, 1] - leaf
            order[count, 0], order[count, 1], order[count, 2] = edge, leaf, other
            count += 1
            degree[leaf], degree[other], edges[other] = 0, degree[other] - 1, edges[other] ^ edge
            leaf = other
    return order[:count]


@kernel()
def bridges(ends: Array, present: Array, node_count: int, rng: np.random.Generator) -> Array:
    """The present edges that lie on no cycle.

    Each edge outside a spanning forest marks its two ends with one random 62-bit number. A forest edge is a
    bridge if the marks on one side of it cancel (Pritchard and Thurimella 2011).
    """
    parent, marks, forest = np.arange(node_count), np.zeros(node_count, np.int64), present.copy()
    for edge in range(len(ends)):
        if present[edge] and not join(parent, ends[edge, 0], ends[edge, 1]):
            mark = int(rng.random() * 2**31) << 31 | int(rng.random() * 2**31)
            marks[ends[edge, 0]] ^= mark
            marks[ends[edge, 1]] ^= mark
            forest[edge] = False
    order = peel(ends, forest, node_count)
    for row in range(len(order)):
        forest[order[row, 0]] = marks[order[row, 1]] == 0
        marks[order[row, 2]] ^= marks[order[row, 1]]
    return forest
