"""Hypothesis graphs and networks as GraphML."""

import math
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import networkx as nx
import numpy as np
from pydantic import Field, PositiveInt, ValidationError, model_validator

from napari_qpai.core.arrays import BoolArray, FloatArray, IntArray
from napari_qpai.core.errors import QpaiError, describe_invalid
from napari_qpai.core.files import atomic_path
from napari_qpai.core.settings import Settings
from napari_qpai.core.volume import Placement, Vector
from napari_qpai.io.network_axes import axis_names, from_xyz, to_xyz
from napari_qpai.io.record import Slab
from napari_qpai.vessels.graph import (
    ACCEPTED,
    MAX_VOXELS,
    REJECTED,
    UNDECIDED,
    Grid,
    HypothesisGraph,
    Paths,
    Tracing,
    check_edge_count,
)
from napari_qpai.vessels.network import Network
from napari_qpai.vessels.settings import Costs

GRAPH_ENDING = ".graphml"
MAX_BYTES = 512 * 2**20
FARTHEST = 1e12
DECISIONS = {ACCEPTED: "accepted", REJECTED: "rejected", UNDECIDED: ""}
Attributes = dict[str, Any]
Step = Annotated[float, Field(ge=1e-9, le=1e6)]


class Header(Settings):
    """The graph's attribute `qpai`, in JSON. A graph from elsewhere has none."""

    version: Literal[1, 2]
    """In version 1, coordinates leave out the placement's origin and directions, and there is no `tracing`."""
    costs: Costs = Costs()
    loops: bool = False
    unit: Literal["mm", "px"] = "px"
    shape: tuple[PositiveInt, ...] = ()
    spacing: tuple[Step, ...] = ()
    placement: Placement = Placement()
    slab: tuple[Literal[0, 1, 2], Vector] | None = None
    world_steps: tuple[Step, ...] = ()
    tracing: Tracing | None = None

    @model_validator(mode="after")
    def _one_image(self) -> Self:
        axes = len(self.shape)
        if axes not in (0, 2, 3) or len(self.spacing) != axes or math.prod(self.shape) > MAX_VOXELS:
            raise ValueError(f"shape and spacing must be those of a 2D or 3D image of up to {MAX_VOXELS:,} voxels")
        if sorted(self.placement.order) not in ([], [*range(axes)]):
            raise ValueError("the placement's order must name each axis once")
        if len(self.world_steps) not in (0, axes):
            raise ValueError("world_steps must have one size for each axis")
        if not (abs(np.array([self.placement.origin_mm, *self.placement.directions])) < FARTHEST).all():
            raise ValueError("the placement must be finite")
        if self.tracing and not (axes and 1 / FARTHEST < self.tracing.voxel < FARTHEST):
            raise ValueError("tracing needs an image, and a voxel size above 0")
        return self

    @property
    def grid(self) -> Grid | None:
        placement = self.placement
        if self.slab:
            placement = Slab(**vars(placement), thin_axis=self.slab[0], thin_step=self.slab[1])
        return Grid(self.shape, self.spacing, placement, self.world_steps) if self.shape else None

    @property
    def grid_of_coordinates(self) -> Grid | None:
        if self.version > 1 or not self.shape:
            return self.grid
        return Grid(self.shape, self.spacing, replace(self.placement, origin_mm=(0, 0, 0), directions=()))

    @property
    def known_tracing(self) -> Tracing | None:
        """A graph of version 1 may be of a mask, but an image's intervals are the wider."""
        return Tracing("image", min(self.spacing)) if self.version == 1 and self.shape else self.tracing


class _Edge(NamedTuple):
    source: str
    target: str
    attributes: Attributes


def is_graph(path: Path) -> bool:
    return path.suffix.lower() == GRAPH_ENDING


def read_graph(path: str | Path) -> HypothesisGraph:
    """Edges need `probability`. Nodes may have `x`, `y` and `z`, and edges `radius`, `path` and `decision`."""
    return _read(Path(path), annotated=False)[0]


def read_annotated_graph(path: str | Path) -> tuple[HypothesisGraph, BoolArray]:
    """The graph and its true edges: those with `annotated` set or, in a corrected network, with `in_map`."""
    return _read(Path(path), annotated=True)


def _read(path: Path, annotated: bool) -> tuple[HypothesisGraph, BoolArray]:
    try:
        parsed = _parse(path)
        header = Header.model_validate_json(str(parsed.graph.get("qpai", '{"version": 1}')))
        edges, number = _edges(parsed), {name: index for index, name in enumerate(parsed)}
        ends = np.array([(number[edge.source], number[edge.target]) for edge in edges], np.int64).reshape(-1, 2)
        paths, probability = _paths(parsed, edges, ends, header), _column(edges, "probability")
        graph = HypothesisGraph(tuple(parsed), ends, probability, paths, header.costs, header.loops, _decisions(edges))
        graph = replace(graph, tracing=header.known_tracing, source=path.absolute())
        truth = "annotated" if any("annotated" in edge.attributes for edge in edges) else "in_map"
        if annotated and not any(truth in edge.attributes for edge in edges):
            raise QpaiError("No edge has the attribute 'annotated'. Set it to 1 on the true vessels.")
        return graph, _column(edges, truth, 0) > 0 if annotated else np.zeros(len(edges), bool)
    except ValidationError as error:
        cause = describe_invalid(error).split("; ")[0]
        raise QpaiError(f"{path.name} is damaged, or from a later release ({cause}).") from error
    except QpaiError as error:
        raise QpaiError(f"{path.name}: {error}") from error


def _parse(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise QpaiError(f"It is larger than the limit of {MAX_BYTES >> 20} MB.")
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            check_edge_count(sum(block.count(b"<edge ") for block in iter(lambda: file.read(2**24), b"")))
            file.seek(0)
            return nx.read_graphml(file, force_multigraph=True)
    except (QpaiError, MemoryError):
        raise
    except OSError as error:
        raise QpaiError(f"It cannot be read: {error.strerror}.") from error
    except Exception as error:  # networkx passes on whatever a damaged file makes it raise
        raise QpaiError(f"It is not valid GraphML ({' '.join(str(error).split())[:100]}).") from error


def _edges(parsed: Any) -> list[_Edge]:
    """In the order in which they were written here. An edge that a directed graph lists both ways counts once."""
    edges = []
    for source, target, attributes in parsed.edges(data=True):
        if parsed.is_directed() and source > target and parsed.has_edge(target, source):
            ways = (parsed[source][target], parsed[target][source])
            if len({str([each.get("probability") for each in way.values()]) for way in ways}) > 1:
                raise QpaiError(f"Edges are undirected, but {source} – {target} has another probability each way.")
            continue
        edges.append(_Edge(source, target, parsed.graph["edge_default"] | attributes))
    return [edges[index] for index in np.argsort(_column(edges, "edge", np.inf), kind="stable")]


def _number(attributes: Attributes, name: str, owner: str, default: float | None = None) -> float:
    value = attributes.get(name, default)
    try:
        return float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError) as error:
        lack = f"has no '{name}'" if value is None else f"has a '{name}' that is not a number"
        raise QpaiError(f"{owner} {lack}.") from error


def _column(edges: list[_Edge], name: str, default: float | None = None) -> FloatArray:
    return np.array([_number(attributes, name, f"Edge {a} – {b}", default) for a, b, attributes in edges], float)


def _decisions(edges: list[_Edge]) -> IntArray:
    codes = {word: code for code, word in DECISIONS.items()}
    words = [str(edge.attributes.get("decision", "")).strip().lower() for edge in edges]
    if unknown := set(words) - codes.keys():
        raise QpaiError(f"An edge's decision is {min(unknown)[:30]!r}, but it can only be accepted or rejected.")
    return np.array([codes[word] for word in words], np.int8)


def _paths(parsed: Any, edges: list[_Edge], ends: IntArray, header: Header) -> Paths | None:
    grid = header.grid_of_coordinates
    nodes = [(name, parsed.graph["node_default"] | attributes) for name, attributes in parsed.nodes(data=True)]
    given = "".join(axis for axis in "xyz" if any(axis in attributes for _, attributes in nodes))
    if not grid and len(given) < 2:
        return None
    axes = axis_names(grid) if grid else given
    place = {n: [_number(nodes[n][1], axis, f"Node {nodes[n][0]}") for axis in axes] for n in np.unique(ends).tolist()}
    lines = [_line(edge, place[a], place[b]) for edge, (a, b) in zip(edges, ends.tolist(), strict=True)]
    points = np.array([point for line in lines for point in line], float).reshape(-1, len(axes))
    radius = _column(edges, "radius", np.nan)
    if not (abs(points) < FARTHEST).all() or ((radius < 0) | (radius > FARTHEST)).any():
        raise QpaiError("Positions must be finite, and radii finite and not negative.")
    points = from_xyz(points, grid)
    if grid and (abs(points / grid.spacing - np.divide(grid.shape, 2)) > grid.shape).any():
        raise QpaiError("Some positions lie far outside the image that the graph describes.")
    return Paths(points, np.cumsum([0, *map(len, lines)]), radius, header.unit, header.grid)


def _line(edge: _Edge, start: list[float], stop: list[float]) -> list[list[float]]:
    """From the source to the target. networkx does not keep which of the two a path was written from."""
    try:
        points = [[*map(float, point.split(","))] for point in str(edge.attributes.get("path", "")).split()]
        backwards = points and math.dist(points[0], start) > math.dist(points[-1], start)
        if any(len(point) != len(start) for point in points):
            raise ValueError
    except ValueError as error:
        raise QpaiError(f"The path of edge {edge.source} – {edge.target} is not a list of points.") from error
    return [start, *(points[::-1] if backwards else points)[1:-1], stop]


def write_graph(path: Path, network: Network, columns: dict[str, list[Any]]) -> None:
    """The whole hypothesis graph, with one attribute for each of the edges' `columns`. Blanks are left out."""
    graph, paths = network.graph, network.graph.paths
    image = vars(paths.grid) | {"tracing": graph.tracing} if paths and paths.grid else {}
    if isinstance(slab := image.get("placement"), Slab):
        image["slab"] = slab.thin_axis, slab.thin_step
    header = Header(version=2, costs=graph.costs, loops=graph.loops, unit=paths.unit if paths else "px", **image)  # type: ignore[arg-type]
    written = nx.MultiGraph(qpai=header.model_dump_json(), settings=network.settings.model_dump_json())
    written.add_nodes_from(graph.names)
    if paths:
        for name, place in zip(graph.names, to_xyz(graph.node_positions(), paths.grid).tolist(), strict=True):
            written.nodes[name].update({a: n for a, n in zip("xyz", place, strict=False) if not math.isnan(n)})
        points = [",".join(f"{n:.10g}" for n in point) for point in to_xyz(paths.points, paths.grid).tolist()]
        columns = columns | {
            "path": [" ".join(points[a:b]) for a, b in zip(paths.starts, paths.starts[1:], strict=False)]
        }
    for edge, (a, b) in enumerate(graph.ends.tolist()):
        filled = {name: column[edge] for name, column in columns.items() if str(column[edge]) not in ("", "nan")}
        written.add_edge(graph.names[a], graph.names[b], f"e{edge}", **filled)
    with atomic_path(path) as partial, partial.open("wb") as file:
        nx.write_graphml(written, file, named_key_ids=True)
