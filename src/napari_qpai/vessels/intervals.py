"""95% intervals for the statistics of the true vessels.

The samples vary only in which candidate edges they hold. They know nothing of a vessel without a candidate, or of an
error in a path or a radius. So the interval is a margin either side of the MAP network's value, from an error budget.
"""

import numpy as np

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.progress import Progress, silent
from napari_qpai.vessels.calibration import load_calibration
from napari_qpai.vessels.connectivity import components, degrees
from napari_qpai.vessels.junctions import clearance
from napari_qpai.vessels.measures import Statistics, branches, measure, sampled_range
from napari_qpai.vessels.network import Network

LITTLE_LENGTH, FEW = 10, 2  # voxels, and trees or branch points: they keep a ratio to nothing finite
COUNTS = [Statistics._fields.index(name) for name in ("branch_points", "trees")]
RADIUS = Statistics._fields.index("mean_radius")
RESOLUTION = 0.15  # voxels: a drawn tube's radius is off by up to this, by where it falls on the grid
OTHER_SIDE = 0.25  # each margin is at least this share of the other, since a bias can turn on another kind of image
LARGEST_FITTED_2D = 280**2  # pixels
LEAST = Statistics(total_length=0, branch_points=0, trees=0, mean_radius=0, tortuosity=1)


def intervals(network: Network, progress: Progress = silent) -> FloatArray:
    """For each statistic, its low end, the samples' median, and its high end.

    Of a graph from elsewhere only the edges' probabilities are known, so the ends are those of 95% of the samples.
    """
    graph = network.graph
    sampled = sampled_range(graph, network.posterior.samples, progress)
    if not (graph.tracing and graph.paths and graph.paths.grid):
        return sampled
    ndim = 3 if sum(side > 1 for side in graph.paths.grid.shape) == 3 else 2
    margins = np.sum(load_calibration(ndim).margins[graph.tracing.source] * error_terms(network, sampled), axis=-1)
    offset, best, median = offsets(network), np.array(measure(graph, network.in_map)), sampled[:, 1]
    margins = np.maximum(margins, OTHER_SIDE * margins[:, ::-1])
    margins[RADIUS] = np.maximum(margins[RADIUS], RESOLUTION / max(best[RADIUS] / graph.tracing.voxel, 0.5))
    low, high = (best + offset) * np.exp(margins * (-1, 1)).T - offset
    if ndim == 2 and not graph.loops and np.prod(graph.paths.grid.shape) > LARGEST_FITTED_2D:
        # Crossings multiply with size, and each that closes a loop leaves two false branch points where it is cut.
        tree = components(graph.ends, network.in_map, len(graph.names))[graph.ends]
        cut = np.sum((graph.probability > 0.5) & ~network.in_map & (tree[:, 0] == tree[:, 1]))
        low[COUNTS[0]] = min(low[COUNTS[0]], best[COUNTS[0]] - 2 * cut)
    low[COUNTS], high[COUNTS] = np.ceil(low[COUNTS] - 1e-9), np.floor(high[COUNTS] + 1e-9)
    return np.stack([np.minimum(np.maximum(low, LEAST), median), median, np.maximum(high, median)], axis=1)


def offsets(network: Network) -> FloatArray:
    """A statistic's error is log((true + offset) / (found + offset))."""
    assert network.graph.tracing
    return np.array(Statistics(LITTLE_LENGTH * network.graph.tracing.voxel, FEW, FEW, 0, 0))


def error_terms(network: Network, sampled: FloatArray) -> FloatArray:
    """(statistic, low and high, term): signs of error, none negative. `sampled` is the samples' range."""
    graph, state, marginal = network.graph, network.in_map, network.marginal
    assert graph.tracing and graph.paths and graph.paths.grid
    paths, voxel, best, offset = graph.paths, graph.tracing.voxel, measure(graph, state), offsets(network)
    length, radius = paths.length / voxel, np.maximum(paths.radius / voxel, 0.5)
    total = length[state].sum() + LITTLE_LENGTH
    degree, found = degrees(graph.ends, state, len(graph.names))[graph.ends], branches(graph, state)
    middle, corner = paths.tips.mean(1), np.subtract(graph.paths.grid.shape, 1) * graph.paths.grid.spacing
    from_face = np.minimum(middle, corner - middle)[:, corner > 0].min(1, initial=np.inf) / voxel
    lengths = (
        length @ (marginal * (1 - marginal)),  # in doubt
        length @ (state * (1 - graph.probability)),  # kept, but unsure
        length @ (~state * graph.probability),  # left out, but plausible
        radius @ (state * (degree == 1).sum(1)),  # at loose ends
        radius @ (state * (degree == 3).sum(1)),  # within junctions
        found.length @ (found.length < 4 * (found.radius + voxel)) / voxel,  # in branches under two widths long
        length @ (state / radius**2),  # too thin to resolve
        length @ (state & (from_face < radius / 2 + 1)),  # cut by a face of the image
        length @ (state * (1 - clearance(graph, state))),  # within other branches
    )
    little, varied = LITTLE_LENGTH / total, length * state @ np.log(radius * voxel / best.mean_radius) ** 2 / total
    shares = np.divide(lengths, total)
    shared = [1, np.sqrt(little), little, *shares, *shares**2, np.log(best.tortuosity), np.sqrt(varied)]
    low, _, high = np.log((sampled.T + offset) / (best + offset))
    terms = np.empty((len(best), 2, len(shared) + 2))
    terms[..., :-2], terms[..., -2], terms[..., -1] = shared, np.c_[-low, high], (high - low)[:, None]
    terms[COUNTS, :, :-2] *= np.sqrt(1 / little / (best + offset)[COUNTS])[:, None, None]  # more length, more miscounts
    return np.nan_to_num(terms, posinf=0).clip(0)
