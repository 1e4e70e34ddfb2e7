"""The hypothesis graph: every edge that might be a piece of vessel, with its probability and its path."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from napari_qpai.core.arrays import FloatArray, IntArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.volume import Placement
from napari_qpai.vessels.settings import Costs

MAX_EDGES = 500_000
MAX_VOXELS = 512**3
ACCEPTED, UNDECIDED, REJECTED = 1, 0, -1


@dataclass(frozen=True)
class Grid:
    """The voxels of the image that a graph came from. The first voxel's centre is the origin."""

    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    placement: Placement = field(default_factory=Placement)
    world_steps: tuple[float, ...] = ()
    """For lengths in pixels, the voxel size by which a file with no unit places them in its world."""


@dataclass(frozen=True)
class Tracing:
    """How a graph was traced, which decides how far its statistics can be off."""

    source: Literal["mask", "image"]
    voxel: float
    """The side of the working grid's cubes."""


@dataclass(frozen=True, eq=False)
class Paths:
    """One polyline for each edge, from its first node to its second, in (z, y, x) or (z, x)."""

    points: FloatArray
    starts: IntArray
    """Edge e owns points[starts[e] : starts[e + 1]], which are at least two."""
    radius: FloatArray
    """For each edge; NaN where it is unknown."""
    unit: str = "px"
    grid: Grid | None = None

    @cached_property
    def segments(self) -> tuple[FloatArray, IntArray]:
        """The straight pieces, as (pieces, 2, axes), and the edge of each."""
        edge = np.repeat(np.arange(len(self.radius)), np.diff(self.starts))
        first = np.flatnonzero(edge[:-1] == edge[1:])
        return np.stack([self.points[first], self.points[first + 1]], axis=1), edge[first]

    @cached_property
    def length(self) -> FloatArray:
        pieces, edge = self.segments
        return np.bincount(edge, np.linalg.norm(pieces[:, 1] - pieces[:, 0], axis=1), len(self.radius)).astype(float)

    @cached_property
    def tips(self) -> FloatArray:
        """The first and last point of each path, as (edges, 2, axes)."""
        return np.stack([self.points[self.starts[:-1]], self.points[self.starts[1:] - 1]], axis=1)

    def of(self, edge: int) -> FloatArray:
        return self.points[self.starts[edge] : self.starts[edge + 1]]


@dataclass(frozen=True, eq=False)
class HypothesisGraph:
    names: tuple[str, ...]
    """One for each node."""
    ends: IntArray
    """(edges, 2): the indices of the nodes. Edges are undirected."""
    probability: FloatArray
    """That an edge is a vessel, from the image around it alone."""
    paths: Paths | None = None
    costs: Costs = field(default_factory=Costs)
    loops: bool = False
    decisions: IntArray | None = None
    """The user's word on each edge: ACCEPTED, UNDECIDED or REJECTED."""
    tracing: Tracing | None = None
    """None for a graph from elsewhere."""
    source: Path | None = None
    """The file that it was read or traced from, which no export may replace."""

    def __post_init__(self) -> None:
        count = len(self.probability)
        check_edge_count(count)
        if self.ends.shape != (count, 2) or not ((self.ends >= 0) & (self.ends < len(self.names))).all():
            raise QpaiError("Each edge needs one probability and the indices of two nodes.")
        if (self.ends[:, 0] == self.ends[:, 1]).any():
            node = self.names[self.ends[np.argmax(self.ends[:, 0] == self.ends[:, 1]), 0]]
            raise QpaiError(f"An edge joins node {node} to itself. Put another node on it, or remove it.")
        if not ((self.probability >= 0) & (self.probability <= 1)).all():
            raise QpaiError("Every edge's probability must be a number from 0 to 1.")

    @property
    def decided(self) -> IntArray:
        return np.zeros(len(self.ends), np.int8) if self.decisions is None else self.decisions

    def node_positions(self) -> FloatArray:
        """Where the paths end; NaN for a node without edges."""
        paths = self.known_paths()
        positions = np.full((len(self.names), paths.points.shape[1]), np.nan)
        positions[self.ends] = paths.tips
        return positions

    def known_paths(self) -> Paths:
        if self.paths is None:
            raise QpaiError("This graph's nodes have no positions. Give each node x and y, and z in 3D.")
        return self.paths


def check_edge_count(count: int) -> None:
    if count > MAX_EDGES:
        raise QpaiError(f"The graph has more than the limit of {MAX_EDGES:,} edges. Crop or mask the image.")
