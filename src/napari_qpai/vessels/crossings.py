"""Crossings, where more than three likely edges meet, in a model that knows only bifurcations."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from napari_qpai.vessels.graph import HypothesisGraph


def split_crossings(graph: HypothesisGraph) -> HypothesisGraph:
    """Move the two edges that run straightest through such a node to a new one, tied to it by an edge of no length.

    That edge stands for "these vessels join". Where they only pass each other, a cycle can open there at no loss.
    """
    paths, ends, names = graph.known_paths(), graph.ends.copy(), list(graph.names)
    likely = np.flatnonzero(np.repeat(graph.probability > 0.5, 2))  # indices into the flattened ends
    likely = likely[np.argsort(ends.flat[likely], kind="stable")]
    nodes, first, counts = np.unique(ends.flat[likely], return_index=True, return_counts=True)
    tips = paths.tips.reshape(-1, paths.points.shape[1])
    away = paths.tips[:, ::-1].reshape(tips.shape) - tips
    away /= np.linalg.norm(away, axis=1, keepdims=True) + 1e-12
    ties, moved = [], []
    for node, start, count in zip(nodes[counts > 3], first[counts > 3], counts[counts > 3], strict=True):
        arms = likely[start : start + count].tolist()
        for _ in range(min(count - 3, count // 2)):
            pair = min(combinations(arms, 2), key=lambda pair: away[pair[0]] @ away[pair[1]])
            arms = [arm for arm in arms if arm not in pair]
            ends.flat[list(pair)] = len(names)
            ties.append((node, len(names)))
            moved.append(pair)
            names.append(f"n{len(names)}")
    if not ties:
        return graph
    edges = np.array(moved) // 2
    paths = replace(
        paths,
        points=np.concatenate([paths.points, np.repeat(tips[np.array(moved)[:, 0]], 2, axis=0)]),
        starts=np.r_[paths.starts, paths.starts[-1] + 2 * np.arange(1, len(ties) + 1)],
        radius=np.r_[paths.radius, paths.radius[edges].mean(1)],
    )
    probability = np.r_[graph.probability, graph.probability[edges].min(1)]
    return replace(graph, names=tuple(names), ends=np.r_[ends, ties], probability=probability, paths=paths)
