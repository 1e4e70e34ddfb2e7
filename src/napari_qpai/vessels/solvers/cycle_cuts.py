"""Finding the cycle constraints that a fractional solution breaks, exactly, by minimum cuts.

With each edge split into two directions, the constraint on a set S around node k says that what enters S, along
edges or from roots inside it, is at least used[k]. So k must be able to draw that much flow from the roots.
"""

import numpy as np

from napari_qpai.core.arrays import Array
from napari_qpai.core.threads import kernel

EMPTY, VIOLATION = 1e-6, 0.02


@kernel()
def starved_sets(ends: Array, into: Array, used: Array) -> list[Array]:
    """Node sets whose constraint is broken, each with its k first. `into[e, i]` enters node `ends[e, i]` along e."""
    heads, capacity, supply = ends.ravel(), into.ravel().copy(), used.copy()
    arcs = np.argsort(heads)  # arc a enters heads[a] from heads[a ^ 1]
    first = np.searchsorted(heads[arcs], np.arange(len(used) + 1))
    for arc in range(len(heads)):
        supply[heads[arc]] -= capacity[arc]
    seen, covered, stamp = np.zeros(len(used), np.int64), np.zeros(len(used), np.bool_), 0
    queue, via = np.empty(len(used), np.int64), np.empty(len(used), np.int64)
    found = []
    for sink in np.argsort(-used):
        need = used[sink]
        while need > VIOLATION and not covered[sink]:
            stamp += 1
            queue[0], seen[sink], head, tail = sink, stamp, 0, 1
            while head < tail and supply[queue[head]] <= EMPTY:
                for slot in range(first[queue[head]], first[queue[head] + 1]):
                    arc = arcs[slot]
                    if capacity[arc] > EMPTY and seen[heads[arc ^ 1]] != stamp:
                        queue[tail], seen[heads[arc ^ 1]], via[heads[arc ^ 1]] = heads[arc ^ 1], stamp, arc
                        tail += 1
                head += 1
            if head == tail:
                found.append(queue[:tail].copy())
                covered[queue[:tail]], need = True, 0.0  # from now on a root, or all that it feeds would starve too
            else:
                need -= _push(heads, capacity, supply, via, queue[head], sink, need)
        supply[sink] += used[sink] - need  # the next sink may draw on this flow, or send it back
    return found


@kernel()
def _push(heads: Array, capacity: Array, supply: Array, via: Array, source: int, sink: int, need: float) -> float:
    flow, node = min(need, supply[source]), source
    while node != sink:
        flow, node = min(flow, capacity[via[node]]), heads[via[node]]
    supply[source] -= flow
    node = source
    while node != sink:
        capacity[via[node]] -= flow
        capacity[via[node] ^ 1] += flow
        node = heads[via[node]]
    return float(flow)
