"""95% intervals for the statistics of the true vessels.

The samples vary only in which candidate edges they hold. They know nothing of a vessel without a candidate, or of an
error in a path or a radius. So the interval is a margin either side of the MAP network's value, from an error budget.
"""

import numpy as np

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.progress import Progress, silent
from napari_qpai.vessels.calibration import load_calibration
from napari_qpai.vessels.connectivity import components
from napari_qpai.vessels.energy import count_events
from napari_qpai.vessels.error_budget import COUNTS, SIDES, error_terms, margin, with_errors
from napari_qpai.vessels.error_signs import PIECE
from napari_qpai.vessels.measures import Statistics, measure, sampled_range
from napari_qpai.vessels.network import Network

LENGTH, BRANCH_POINTS, RADIUS = map(Statistics._fields.index, ("total_length", "branch_points", "mean_radius"))
END_RESOLUTION = 1  # voxel: the grid places a loose end no better, and all of them can fall short alike
RESOLUTION = 0.15  # voxels: a drawn tube's radius is off by up to this, by where it falls on the grid
OTHER_SIDE = 0.25  # each margin is at least this share of the other, since a bias can turn on another kind of image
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
    margins = margin(error_terms(network, sampled), load_calibration(ndim).margins[graph.tracing.source])
    margins = np.maximum(margins, OTHER_SIDE * margins[:, ::-1])
    best, voxel, median = measure(graph, network.in_map), graph.tracing.voxel, sampled[:, 1]
    _, loose_ends, _ = count_events(graph.ends, network.in_map, len(graph.names))
    margins[LENGTH] = np.maximum(margins[LENGTH], END_RESOLUTION * loose_ends / (best.total_length / voxel + PIECE))
    margins[RADIUS] = np.maximum(margins[RADIUS], RESOLUTION / max(best.mean_radius / voxel, 0.5))
    low, high = with_errors(network, margins.T * SIDES[:, None])
    if ndim == 2 and graph.tracing.source == "image" and not graph.loops:
        # A crossing that closes a loop leaves up to two false branch points. In large scans the fit allows too few.
        tree = components(graph.ends, network.in_map, len(graph.names))[graph.ends]
        cut = np.sum((graph.probability > 0.5) & ~network.in_map & (tree[:, 0] == tree[:, 1]))
        low[BRANCH_POINTS] = min(low[BRANCH_POINTS], best.branch_points - 2 * cut)
    low[COUNTS], high[COUNTS] = np.ceil(low[COUNTS] - 1e-9), np.floor(high[COUNTS] + 1e-9)
    return np.stack([np.minimum(np.maximum(low, LEAST), median), median, np.maximum(high, median)], axis=1)
