"""The block move: redraw a whole forest of edges at once, exactly, by sum-product message passing."""

import numpy as np

from napari_qpai.core.arrays import Array
from napari_qpai.core.threads import kernel
from napari_qpai.vessels.connectivity import bridges, components, degrees, find, join, peel
from napari_qpai.vessels.energy import FORBIDDEN, Energy
from napari_qpai.vessels.solvers.flips import cost_of_adding

MAX_EXPONENT = 100  # above any cost, and low enough that no product overflows; only annealing reaches it
SHUFFLE = 2.0  # the noise on the order in which edges are offered to a block, in log odds


@kernel()
def block_move(energy: Energy, state: Array, free: Array, edges: Array, rng: np.random.Generator) -> Array:
    """Redraw a block of the free `edges`. Returns each edge's marginal given all edges outside the block.

    The block comes from a random spanning forest that favours likely edges and ignores the state. It keeps those
    edges which no cycle can pass through, whatever the forest's state. Given the rest, their distribution is a tree.
    """
    ends, size = _renumber(energy.ends, edges, np.arange(energy.node_count))
    groups, _ = _renumber(energy.ends, edges, components(energy.ends, state & ~free, energy.node_count))
    degree, whole_degree = np.empty(size, np.int64), degrees(energy.ends, state, energy.node_count)
    on, local = state[edges], Energy(ends, size, energy.edge_cost[edges], energy.degree_cost, energy.cycle_cost)
    keys, offered, merged = np.empty(len(edges)), np.empty_like(on), np.empty_like(ends)
    for edge in range(len(edges)):
        keys[edge] = max(local.edge_cost[edge], -4 - local.degree_cost[2]) - SHUFFLE * rng.standard_exponential()
        for side in range(2):
            degree[ends[edge, side]] = whole_degree[energy.ends[edges[edge], side]]
    spanned, rest = np.arange(size), np.arange(size)
    for edge in np.argsort(keys):
        offered[edge] = join(spanned, groups[edge, 0], groups[edge, 1])
        if on[edge] and not offered[edge]:
            join(rest, groups[edge, 0], groups[edge, 1])
    for edge in range(len(edges)):
        merged[edge, 0], merged[edge, 1] = find(rest, groups[edge, 0]), find(rest, groups[edge, 1])
    marginal = _single_conditionals(local, groups, degree, on, rng)
    _redraw(local, peel(ends, bridges(merged, offered, size, rng), size), degree, on, marginal, rng)
    for edge in range(len(edges)):
        state[edges[edge]] = on[edge]
    return marginal


@kernel()
def _renumber(ends: Array, edges: Array, label: Array) -> tuple[Array, int]:
    """The labels at the ends of these edges, numbered from 0, and how many there are."""
    number, result, count = np.full(len(label), -1), np.empty((len(edges), 2), np.int64), 0
    for index, edge in enumerate(edges):
        for side in range(2):
            found = label[ends[edge, side]]
            if number[found] < 0:
                number[found], count = count, count + 1
            result[index, side] = number[found]
    return result, count


@kernel()
def _single_conditionals(energy: Energy, groups: Array, degree: Array, on: Array, rng: np.random.Generator) -> Array:
    """P(x_e = 1 | all other edges)."""
    label = components(groups, on, energy.node_count)
    bridge = on if energy.cycle_cost >= FORBIDDEN else bridges(groups, on, energy.node_count, rng)
    conditional = np.empty(len(on))
    for edge in range(len(on)):
        closes = not bridge[edge] and label[groups[edge, 0]] == label[groups[edge, 1]]
        cost = cost_of_adding(energy, degree, edge, on[edge]) + closes * energy.cycle_cost
        conditional[edge] = 0 if cost > MAX_EXPONENT else 1 / (1 + np.exp(cost))
    return conditional


@kernel(inline="always")
def _weight(cost: float) -> float:
    return 0.0 if cost >= FORBIDDEN else np.exp(-min(max(cost, -MAX_EXPONENT), MAX_EXPONENT))


@kernel(inline="always")
def _dot(counts: Array, row: int, table: Array, start: int) -> float:
    """Σ over k of the weight of k edges being on, times the table's entry for that many more."""
    total = 0.0
    for k in range(4):
        total += counts[row, k] * table[start + k]
    return total


@kernel()
def _redraw(energy: Energy, order: Array, degree: Array, on: Array, marginal: Array, rng: np.random.Generator) -> None:
    """Sample the peeled forest's edges jointly, and write their marginals given all other edges."""
    node_weight = np.zeros(8)
    for k in range(4):
        node_weight[k] = _weight(energy.degree_cost[k])
    for row in range(len(order)):
        degree[order[row, 1]] -= on[order[row, 0]]
        degree[order[row, 2]] -= on[order[row, 0]]
    below = np.zeros((energy.node_count, 4))  # the weight of k edges from a node to its leaves being on
    outside = np.zeros(5 * energy.node_count)  # the weight of everything else, given that
    for node in range(energy.node_count):
        below[node, 0] = 1
        for k in range(4):
            outside[5 * node + k] = node_weight[degree[node] + k]
    earlier, odds, edge_weight = np.empty((len(order), 4)), np.empty(len(order)), np.empty(len(order))
    for row in range(len(order)):
        edge, leaf, node = order[row, 0], order[row, 1], order[row, 2]
        edge_weight[row] = _weight(energy.edge_cost[edge])
        odds[row] = edge_weight[row] * (_dot(below, leaf, outside, 5 * leaf + 1) / _dot(below, leaf, outside, 5 * leaf))
        for k in range(3, -1, -1):
            earlier[row, k] = below[node, k]
            below[node, k] += odds[row] * below[node, k - 1] if k else 0
    for row in range(len(order) - 1, -1, -1):
        edge, leaf, node = order[row, 0], order[row, 1], order[row, 2]
        pull = _dot(earlier, row, outside, 5 * node + 1) / _dot(earlier, row, outside, 5 * node)
        marginal[edge] = 1 - 1 / (1 + odds[row] * pull)
        for k in range(4):
            outside[5 * node + k] += odds[row] * outside[5 * node + k + 1]
            outside[5 * leaf + k] += edge_weight[row] * pull * outside[5 * leaf + k + 1]
        drawn = _dot(earlier, row, node_weight, degree[node] + 1) / _dot(earlier, row, node_weight, degree[node])
        on[edge] = rng.random() * (1 + odds[row] * drawn) > 1
        degree[leaf] += on[edge]
        degree[node] += on[edge]
