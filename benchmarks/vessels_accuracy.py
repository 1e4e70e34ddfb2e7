"""False breaks, false branches and calibration on noisy 3D scans, against thresholding plus skan (pip install skan).

The scans come from the phantom generator of `qpai simulate`, which the vessel models were not trained on.
The peer's smoothing, threshold and pruning are tuned for centreline F1 at each noise level, on the test scans.
"""

import argparse
import time
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import skan
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.morphology import skeletonize

from napari_qpai import Volume, infer_network
from napari_qpai.simulation.tubes import fill_share, grow_vessel
from napari_qpai.vessels.connectivity import components
from napari_qpai.vessels.drawing import tubes_of
from napari_qpai.vessels.measures import branches
from napari_qpai.vessels.settings import NetworkSettings
from napari_qpai.vessels.training.annotation import true_edges
from napari_qpai.vessels.tubes import Tubes

SHAPE, SPACING = (56, 64, 96), np.array([0.25, 0.375, 0.25])
BOX = SHAPE * SPACING
TOLERANCE_MM, WIDEST_MM = 0.5, 1
NOISE_LEVELS = (0.2, 0.35, 0.5)  # of a typical vessel's signal at the surface, which falls to 0.31 at the bottom


class Found(NamedTuple):
    points: np.ndarray
    branch: np.ndarray
    tree: np.ndarray


def simulate(seed, noise):
    """The scan, and the true vessels as rows of (z, y, x, radius)."""
    rng, absorption, vessels = np.random.default_rng(seed), np.full(SHAPE, 0.05), []
    for _ in range(4):
        heading, radius = rng.normal(size=3) * (0.3, 1, 1), rng.uniform(0.45, WIDEST_MM)
        paths = grow_vessel(rng, BOX * rng.uniform(0.2, 0.8, 3), heading, radius, BOX, branching=True)
        absorption = np.maximum(absorption, rng.uniform(0.7, 1.3) * fill_share(paths, SHAPE, SPACING))
        vessels += [path - (*SPACING / 2, 0) for path in paths if len(path) > 1]
    light = np.exp(-np.arange(SHAPE[0]) * SPACING[0] / 12)[:, None, None]
    signal = ndimage.gaussian_filter(absorption * light, 0.15 / SPACING) + rng.normal(0, noise, SHAPE)
    return signal.astype(np.float32), vessels


def as_tubes(vessels):
    pieces = np.concatenate([np.stack([path[:-1], path[1:]], axis=1) for path in vessels])
    return Tubes(pieces[..., :3], pieces[..., 3].mean(1))


def score(found, vessels):
    """Breaks, false branches, precision and recall.

    A break is a place along a true vessel where the found centreline stops and starts again, or passes to another
    connected piece. A false branch has less than half its length near a true centreline.
    """
    if not len(found.points):
        return np.zeros(4)
    near_found, breaks, recalled = KDTree(found.points), 0, []
    for path in vessels:
        points, _ = as_tubes([path]).points(0.25)
        distance, nearest = near_found.query(points[((points >= 0) & (points <= BOX - SPACING)).all(1)])
        hits = np.flatnonzero(distance <= WIDEST_MM)  # where two vessels merge, one line stands for both
        breaks += np.sum((np.diff(hits) > 2) | (np.diff(found.tree[nearest[hits]]) != 0))
        recalled += list(distance <= TOLERANCE_MM)
    true = KDTree(as_tubes(vessels).points(0.05)[0]).query(found.points)[0] <= TOLERANCE_MM
    false_branches = np.sum(np.bincount(found.branch, true) < np.bincount(found.branch) / 2)
    return np.array([breaks, false_branches, true.mean(), np.mean(recalled)])


def from_network(network):
    graph, state = network.graph, network.in_map
    tubes, edge = tubes_of(graph.paths, state)
    points, piece = tubes.points(0.25)
    tree = components(graph.ends, state, len(graph.names))[graph.ends[:, 0]]
    return Found(points, branches(graph, state).label[edge[piece]], tree[edge[piece]])


def radius_ratios(network, vessels):
    """Found over true, for each piece of the network that lies on a true vessel."""
    found, true = tubes_of(network.graph.paths, network.in_map)[0], as_tubes(vessels)
    points, piece = true.points(0.05)
    distance, nearest = KDTree(points).query(found.ends.mean(1))
    return (found.radius / true.radius[piece[nearest]])[distance <= TOLERANCE_MM]


def from_skan(signal, sigma_mm, threshold):
    """One result for each length below which spurs and loose pieces are pruned."""
    smooth = ndimage.gaussian_filter(signal, sigma_mm / SPACING)
    gain = np.exp(np.arange(SHAPE[0]) * SPACING[0] / 12)[:, None, None]  # the peer is told the true light
    thinned = skeletonize(smooth * gain > threshold)
    skeleton = skan.Skeleton(thinned, spacing=SPACING)
    table = skan.summarize(skeleton, separator="_")
    branch = np.repeat(np.arange(skeleton.n_paths), np.diff(skeleton.paths.indptr))
    points = skeleton.coordinates[skeleton.paths.indices[: len(branch)]] * SPACING
    found = Found(points, branch, table.skeleton_id.to_numpy()[branch])
    for shortest_mm in (0, 1, 2):
        kept = ((table.branch_distance >= shortest_mm) | (table.branch_type == 2)).to_numpy()[branch]
        yield shortest_mm, Found(*(column[kept] for column in found))


def f1(scores):
    precision, recall = np.mean(scores, axis=0)[2:]
    return 2 * precision * recall / (precision + recall + 1e-12)


def report(noise, method, scores):
    breaks, false_branches = np.sum(scores, axis=0)[:2]
    print(f"| {noise} | {method} | {breaks:.0f} | {false_branches:.0f} | {f1(scores):.3f} |", flush=True)


def report_calibration(marginal, true):
    print("\n| Marginal | Edges | Mean marginal | Share that is true |\n|---|---|---|---|")
    limits, error = [0, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 1], 0
    bins = np.digitize(marginal, limits[1:-1])
    for index in np.unique(bins):
        said, seen, count = marginal[bins == index].mean(), true[bins == index].mean(), np.sum(bins == index)
        error += abs(said - seen) * count / len(true)
        print(f"| {limits[index]} to {limits[index + 1]} | {count} | {said:.3f} | {seen:.3f} |")
    print(f"\nExpected calibration error {error:.3f}, Brier score {np.mean((marginal - true) ** 2):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, default=8, help="for each noise level")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--no-peer", action="store_true")
    arguments, marginals, truths, ratios = parser.parse_args(), [], [], []
    print("| Noise | Method | False breaks | False branches | Centreline F1 |\n|---|---|---|---|---|")
    for level, noise in enumerate(NOISE_LEVELS):
        ours, peers = [], {}
        for index in range(arguments.scans):
            signal, vessels = simulate(arguments.first_seed + 100 * level + index, noise)
            network = infer_network(Volume(signal, "zyx", tuple(SPACING)), NetworkSettings(model=arguments.model))
            ours.append(score(from_network(network), vessels))
            ratios += list(radius_ratios(network, vessels))
            marginals.append(network.marginal)
            truths.append(true_edges(network.graph.paths, as_tubes(vessels), SPACING.min()))
            for setting in product((0.25, 0.35, 0.5), () if arguments.no_peer else (0.2, 0.27, 0.35, 0.45)):
                for shortest_mm, found in from_skan(signal, *setting):
                    peers.setdefault((*setting, shortest_mm), []).append(score(found, vessels))
        report(noise, "qpai vessels", ours)
        for name, offered in (("skan", [key for key in peers if not key[2]]), ("skan, pruned", list(peers))):
            if offered:
                best = max(offered, key=lambda key: f1(peers[key]))
                report(noise, f"{name} {best}", peers[best])
    report_calibration(np.concatenate(marginals), np.concatenate(truths))
    print("Radius over true radius, 10th, 50th and 90th percentile:", np.percentile(ratios, [10, 50, 90]).round(2))
    print(f"{time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main()
