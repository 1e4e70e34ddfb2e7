"""A network as SWC, the format of tracing tools: one point a row, each with its parent."""

from pathlib import Path

import networkx as nx
import numpy as np

from napari_qpai.core.arrays import BoolArray
from napari_qpai.core.files import atomic_path
from napari_qpai.io.network_axes import to_xyz, world_scale
from napari_qpai.vessels.graph import HypothesisGraph

SWC_TITLE = "# napari-qpai vessels"


def write_swc(path: Path, graph: HypothesisGraph, kept: BoolArray) -> None:
    """Each tree starts at its widest loose end. SWC has no loops, so a loop ends on a copy of the point it reaches."""
    paths, skeleton = graph.known_paths(), nx.MultiGraph()
    xyz = to_xyz(paths.points, paths.grid)
    xyz, radius = np.pad(xyz, ((0, 0), (0, 3 - xyz.shape[1]))), np.nan_to_num(paths.radius) * world_scale(paths.grid)
    for edge in sorted(np.flatnonzero(kept).tolist(), key=lambda edge: -radius[edge]):
        skeleton.add_edge(*graph.ends[edge].tolist(), edge)
    rows: list[str] = []
    row_of: dict[int, int] = {}

    def add(point: list[float], edge: int, parent: int) -> int:
        rows.append("{} 0 {:.10g} {:.10g} {:.10g} {:.4g} {}\n".format(len(rows) + 1, *point, radius[edge], parent))
        return len(rows)

    for root in sorted(skeleton, key=lambda node: skeleton.degree(node) > 1):
        for node, other, edge in () if root in row_of else nx.edge_bfs(skeleton, root):
            points = xyz[paths.starts[edge] : paths.starts[edge + 1]].tolist()
            first, *rest = points if graph.ends[edge, 0] == node else points[::-1]
            row = row_of[node] = row_of.get(node) or add(first, edge, -1)
            for point in rest:
                row = add(point, edge, row)
            row_of.setdefault(other, row)
    unit = "the image file's own unit" if paths.grid and paths.grid.world_steps else paths.unit
    space = " ".join(paths.grid.placement.space.split()) if paths.grid else ""
    title = f"{SWC_TITLE}, in {unit}" + f", {space}" * bool(space)
    with atomic_path(path) as partial:
        partial.write_text(f"{title}\n# id type x y z radius parent\n" + "".join(rows), "ascii", "replace")
