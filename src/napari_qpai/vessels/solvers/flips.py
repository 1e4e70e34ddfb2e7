"""Local moves: the Metropolised random-scan Gibbs sampler (Liu 2001), and exchanges of one edge for another.

A flip is accepted with α = min(1, (1 - π(x_e | rest)) / (1 - π(x'_e | rest))), which for two states is
min(1, exp(-ΔE)): it is accepted if ΔE is below an exponential sample. Cycles are looked for only when that matters.
"""

import numpy as np

from napari_qpai.core.arrays import Array
from napari_qpai.core.threads import kernel
from napari_qpai.vessels.connectivity import degrees, peel
from napari_qpai.vessels.energy import Energy


@kernel(inline="always")
def cost_of_adding(energy: Energy, degree: Array, edge: int, present: bool) -> float:
    """E(with the edge) - E(without it), if it closes no cycle."""
    a, b = degree[energy.ends[edge, 0]] - present, degree[energy.ends[edge, 1]] - present
    table = energy.degree_cost
    return energy.edge_cost[edge] + table[a + 1] - table[a] + table[b + 1] - table[b]


@kernel(inline="always")
def set_edge(ends: Array, state: Array, degree: Array, edge: int, present: bool) -> None:
    change = int(present) - int(state[edge])
    state[edge] = present
    degree[ends[edge, 0]] += change
    degree[ends[edge, 1]] += change


@kernel()
def flip_in_forest(
    energy: Energy, state: Array, free: Array, edges: Array, trade: bool, rng: np.random.Generator
) -> None:
    """As many steps as there are free `edges`, where cycles are forbidden.

    With `trade`, an edge that would close a cycle enters all the same, and the edge of that cycle which leaves is
    drawn from its conditional distribution.
    """
    ends, size = energy.ends, energy.node_count
    degree, (parent, way_up) = degrees(ends, state, size), _rooted(ends, state, size)
    seen, below, weights = np.zeros(size, np.int64), np.empty(size, np.int64), np.empty(size)
    for step in range(1, len(edges) + 1):
        edge = edges[int(rng.random() * len(edges))]
        a, b, cost = ends[edge, 0], ends[edge, 1], cost_of_adding(energy, degree, edge, state[edge])
        if state[edge]:
            if -cost < rng.standard_exponential():
                parent[a if way_up[a] == edge and parent[a] == b else b] = -1
                set_edge(ends, state, degree, edge, False)
            continue
        accepted = cost < rng.standard_exponential()
        if not accepted and not (trade and degree[a] and degree[b] and degree[a] + degree[b] < 6):
            continue
        top = _common_ancestor(parent, seen, step, a, b)
        if top < 0 and accepted:
            set_edge(ends, state, degree, edge, True)
            _hang(parent, way_up, a if degree[a] < degree[b] else b, b if degree[a] < degree[b] else a, edge)
        elif top >= 0 and trade:
            set_edge(ends, state, degree, edge, True)
            count, on_first_side = 0, 0
            for node in (a, b):
                on_first_side = count
                while node != top:
                    below[count], leaving = node, way_up[node]
                    weights[count] = cost_of_adding(energy, degree, leaving, True) if free[leaving] else -np.inf
                    count, node = count + 1, parent[node]
            weights[count] = cost
            drawn = _draw(weights, count + 1, rng)
            set_edge(ends, state, degree, edge if drawn == count else way_up[below[drawn]], False)
            if drawn < count:
                parent[below[drawn]] = -1
                _hang(parent, way_up, a if drawn < on_first_side else b, b if drawn < on_first_side else a, edge)


@kernel()
def swap_in_forest(energy: Energy, state: Array, edges: Array, rng: np.random.Generator) -> None:
    """Metropolis steps in which an edge gives way to another at one of its nodes, which keeps its degree.

    Each present edge is offered that twice, on average. Single flips would have to pass through a break.
    """
    ends, size = energy.ends, energy.node_count
    degree, (parent, way_up) = degrees(ends, state, size), _rooted(ends, state, size)
    first, filled, at_node = np.zeros(size + 1, np.int64), np.zeros(size, np.int64), np.empty(2 * len(edges), np.int64)
    for slot in range(2 * len(edges)):
        first[ends[edges[slot // 2], slot % 2] + 1] += 1
    for node in range(size):
        first[node + 1] += first[node]
    for slot in range(2 * len(edges)):
        node = ends[edges[slot // 2], slot % 2]
        at_node[first[node] + filled[node]] = edges[slot // 2]
        filled[node] += 1
    seen = np.zeros(size, np.int64)
    for step in range(1, 2 * len(edges) + 1):
        slot = int(rng.random() * 2 * len(edges))
        old, node = edges[slot // 2], ends[edges[slot // 2], slot % 2]
        if not state[old]:
            continue
        new = at_node[first[node] + int(rng.random() * (filled[node] - 1))]
        new = at_node[first[node + 1] - 1] if new == old else new
        if state[new]:
            continue
        left, reached = ends[old, 1 - slot % 2], ends[new, 0] + ends[new, 1] - node
        set_edge(ends, state, degree, old, False)
        change = cost_of_adding(energy, degree, new, False) - cost_of_adding(energy, degree, old, False)
        if change < rng.standard_exponential():
            child, above = (node, left) if way_up[node] == old and parent[node] == left else (left, node)
            parent[child] = -1
            if _common_ancestor(parent, seen, step, node, reached) < 0:
                _hang(parent, way_up, node if child == node else reached, reached if child == node else node, new)
                old = new
            else:
                parent[child] = above
        set_edge(ends, state, degree, old, True)


@kernel()
def _rooted(ends: Array, state: Array, size: int) -> tuple[Array, Array]:
    """Each node's parent in the forest (-1 for a root), and the edge to it."""
    parent, way_up, order = np.full(size, -1), np.full(size, -1), peel(ends, state, size)
    for row in range(len(order)):
        way_up[order[row, 1]], parent[order[row, 1]] = order[row, 0], order[row, 2]
    return parent, way_up


@kernel(inline="always")
def _common_ancestor(parent: Array, seen: Array, stamp: int, a: int, b: int) -> int:
    """Climb from both nodes by turns. -1 if they are in different trees."""
    while a >= 0 or b >= 0:
        if a >= 0:
            if seen[a] == stamp:
                return a
            seen[a], a = stamp, parent[a]
        a, b = b, a
    return -1


@kernel(inline="always")
def _hang(parent: Array, way_up: Array, node: int, above: int, edge: int) -> None:
    """Make the node the root of its tree, and hang that from `above`."""
    while node >= 0:
        following, way = parent[node], way_up[node]
        parent[node], way_up[node] = above, edge
        node, above, edge = following, node, way


@kernel(inline="always")
def _draw(weights: Array, count: int, rng: np.random.Generator) -> int:
    """An index below `count`, from log weights, which are overwritten."""
    most, total = -np.inf, 0.0
    for index in range(count):
        most = max(most, weights[index])
    for index in range(count):
        total += np.exp(weights[index] - most) if weights[index] > most - 40 else 0
        weights[index] = total
    drawn, index = rng.random() * total, 0
    while index < count - 1 and weights[index] <= drawn:
        index += 1
    return index


@kernel()
def flip_with_loops(energy: Energy, state: Array, edges: Array, rng: np.random.Generator) -> None:
    """As many steps as there are free `edges`, where cycles are allowed."""
    ends, size = energy.ends, energy.node_count
    degree, neighbours = np.zeros(size, np.int64), np.empty((size, 3), np.int64)
    for edge in range(len(ends)):
        if state[edge]:
            _relink(ends, degree, neighbours, edge, True)
    seen, queues = np.zeros(size, np.int64), np.empty((2, size), np.int64)
    for step in range(1, len(edges) + 1):
        edge = edges[int(rng.random() * len(edges))]
        present, budget = state[edge], rng.standard_exponential()
        sign, cost = -1 if present else 1, cost_of_adding(energy, degree, edge, present)
        flip, flip_on_cycle = sign * cost < budget, sign * (cost + energy.cycle_cost) < budget
        if flip or flip_on_cycle:
            if present:
                _relink(ends, degree, neighbours, edge, False)
            if flip != flip_on_cycle and _connected(degree, neighbours, ends[edge], 2 * step, seen, queues):
                flip = flip_on_cycle
            state[edge] = present != flip
            if state[edge]:
                _relink(ends, degree, neighbours, edge, True)


@kernel(inline="always")
def _relink(ends: Array, degree: Array, neighbours: Array, edge: int, present: bool) -> None:
    for side in range(2):
        node, other = ends[edge, side], ends[edge, 1 - side]
        if present:
            neighbours[node, degree[node]] = other
            degree[node] += 1
            continue
        degree[node] -= 1
        for slot in range(degree[node]):
            if neighbours[node, slot] == other:
                neighbours[node, slot] = neighbours[node, degree[node]]
                break


@kernel()
def _connected(degree: Array, neighbours: Array, pair: Array, stamp: int, seen: Array, queues: Array) -> bool:
    """Search from both nodes by turns, so that the smaller side bounds the work."""
    for side in range(2):
        queues[side, 0], seen[pair[side]] = pair[side], stamp + side
    side, head, tail, other_head, other_tail = 0, 0, 1, 0, 1
    while head < tail:
        node = queues[side, head]
        for slot in range(degree[node]):
            reached = neighbours[node, slot]
            if seen[reached] == stamp + 1 - side:
                return True
            if seen[reached] != stamp + side:
                seen[reached], queues[side, tail] = stamp + side, reached
                tail += 1
        side, head, tail, other_head, other_tail = 1 - side, other_head, other_tail, head + 1, tail
    return False
