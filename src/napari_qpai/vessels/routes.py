"""Candidate edges: shortest paths between nodes, with no stretch of vessel in two of them.

Fronts grow from all nodes at once, fastest where the score is high. Where two meet lies the shortest path between
their nodes that passes no third one. Paths that leave a node together are cut where they part, at a new node.
"""

import heapq
from collections import Counter
from itertools import pairwise

import numpy as np

from napari_qpai.core.arrays import Array, BoolArray, FloatArray, IntArray
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.threads import kernel
from napari_qpai.vessels.nodes import neighbour_offsets
from napari_qpai.vessels.waiting import wait_for

SLOWEST_SPEED = 0.01
DETOUR_EDGES = 3  # a path is the same vessel again if this many cheaper ones join its nodes already
STEP = "Tracing candidate vessels"


def trace_routes(
    score: FloatArray, inside: BoolArray, nodes: IntArray, r_max: float, progress: Progress = silent
) -> tuple[IntArray, IntArray]:
    """The voxels of all paths, end to end, and where each path starts. Paths share only their first or last voxel."""
    speed = np.pad((score + np.float32(SLOWEST_SPEED)) * inside, 1)
    shape, around = np.array(speed.shape), neighbour_offsets(score.ndim)
    strides = np.array(speed.strides) // speed.itemsize
    seeds = (nodes + 1) @ strides
    stopped = np.zeros(1, np.int64)
    towards, owner, meetings, costs = wait_for(
        lambda: _grow_fronts(speed.ravel(), shape, seeds, around, around @ strides, r_max / 2 + 1, stopped),
        lambda: progress(0, STEP),
        lambda: stopped.fill(1),
    )
    meetings = meetings[np.argsort(costs, kind="stable")]
    pairs = owner[meetings]
    near = np.linalg.norm(nodes[pairs[:, 0]] - nodes[pairs[:, 1]], axis=1) <= r_max
    linked: list[set[int]] = [set() for _ in nodes]
    whole = []
    for index, ((a, b), (here, there)) in enumerate(zip(pairs[near].tolist(), meetings[near].tolist(), strict=True)):
        if index % 2000 == 0:
            progress(0.5 + 0.5 * index / len(pairs), STEP)
        reached = {a}
        for _ in range(DETOUR_EDGES - 1):
            reached = reached.union(*(linked[node] for node in reached))
        if reached.isdisjoint(linked[b]):
            linked[a].add(b)
            linked[b].add(a)
            whole.append([*_way_back(towards, here)[::-1], *_way_back(towards, there)])
    pieces = _cut_at_forks(whole)
    voxels = np.unravel_index(np.array([voxel for piece in pieces for voxel in piece], int), speed.shape)
    return np.stack(voxels, axis=1) - 1, np.cumsum([0, *map(len, pieces)])


def _way_back(towards: IntArray, voxel: int) -> list[int]:
    way = [voxel]
    while towards[way[-1]] != way[-1]:
        way.append(int(towards[way[-1]]))
    return way


def _cut_at_forks(paths: list[list[int]]) -> list[list[int]]:
    """Each shared stretch once. A fork right beside a node is taken to be at that node."""

    def forks() -> set[int]:
        steps = {(min(step), max(step)) for path in paths for step in pairwise(path)}
        return {voxel for voxel, count in Counter(voxel for step in steps for voxel in step).items() if count > 2}

    beside = forks() & {path[index] for path in paths if len(path) > 2 for index in (1, -2)}
    paths = [[path[0], *(voxel for voxel in path[1:-1] if voxel not in beside), path[-1]] for path in paths]
    cuts, pieces = forks(), {}
    for path in paths:
        stops = [0, *(index for index in range(1, len(path) - 1) if path[index] in cuts), len(path) - 1]
        for start, stop in pairwise(stops):
            pieces[frozenset((path[start], path[stop]))] = path[start : stop + 1]
    return list(pieces.values())


@kernel()
def _grow_fronts(
    speed: Array, shape: Array, seeds: Array, around: Array, steps: Array, reach: float, stopped: Array
) -> tuple[Array, Array, Array, Array]:
    """Dijkstra's algorithm from all seeds, each as far as `reach`. A speed of 0 is a wall.

    Returns each voxel's next one towards its seed, that seed, and for each two fronts their best meeting and its cost.
    """
    cost, done = np.full(len(speed), np.inf, np.float32), np.zeros(len(speed), np.bool_)
    towards, owner = np.empty(len(speed), np.int32), np.empty(len(speed), np.int32)
    lengths = np.sqrt((around * around).sum(1))
    heap = [(0.0, seed) for seed in seeds]
    heapq.heapify(heap)
    for index, seed in enumerate(seeds):
        cost[seed], towards[seed], owner[seed] = 0, seed, index
    best = dict()  # type: ignore[var-annotated]  # noqa: C408 (numba infers the types of this form only)
    while heap and not stopped[0]:
        _, voxel = heapq.heappop(heap)
        if done[voxel]:
            continue
        done[voxel] = True
        here, seed, squared = voxel, seeds[owner[voxel]], 0
        for side in shape[::-1]:
            squared += (here % side - seed % side) ** 2
            here, seed = here // side, seed // side
        for way in range(len(steps)):
            other = voxel + steps[way]
            if speed[other] == 0:
                continue
            total = cost[voxel] + lengths[way] * (1 / speed[voxel] + 1 / speed[other]) / 2
            if done[other] and owner[other] != owner[voxel]:
                pair = (min(owner[voxel], owner[other]), max(owner[voxel], owner[other]))
                if pair not in best or total + cost[other] < best[pair][0]:
                    best[pair] = (total + cost[other], voxel, other)
            elif not done[other] and total < cost[other] and squared <= (reach - 1) ** 2:
                cost[other], towards[other], owner[other] = total, voxel, owner[voxel]
                heapq.heappush(heap, (total, other))
    meetings, costs = np.empty((len(best), 2), np.int64), np.empty(len(best))
    for index, found in enumerate(best.values()):
        costs[index], meetings[index, 0], meetings[index, 1] = found
    return towards, owner, meetings, costs
