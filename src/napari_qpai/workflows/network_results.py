"""A folder with a vessel network's images, tables and graph files."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from napari_qpai.core.arrays import Array
from napari_qpai.core.files import folder_aside
from napari_qpai.core.progress import Progress, part, silent
from napari_qpai.core.volume import Volume
from napari_qpai.io.network_graphml import write_graph
from napari_qpai.io.network_swc import write_swc
from napari_qpai.io.write import write_volume
from napari_qpai.vessels.drawing import branch_labels, draw_paths
from napari_qpai.vessels.graph import Grid
from napari_qpai.vessels.network import Network
from napari_qpai.vessels.settings import EdgeSelection
from napari_qpai.workflows.network_outputs import FILES, check_free
from napari_qpai.workflows.network_tables import branch_table, edge_table, statistics_table
from napari_qpai.workflows.tables import write_table
from napari_qpai.workflows.turns import sole_use


def write_network(
    network: Network,
    folder: str | Path,
    selection: EdgeSelection | None = None,
    *,
    like: Volume | None = None,
    overwrite: bool = False,
    inputs: Sequence[Path | None] = (),
    progress: Progress = silent,
) -> pd.DataFrame:
    """Write all files aside, then move them in, and return the statistics. `like` is the network's image.

    SWC needs a graph with positions, and the images one that came from an image. The network's own source is never
    replaced, and nor are the further `inputs`.
    """
    folder, graph, kept = Path(folder), network.graph, network.kept(selection or EdgeSelection())
    inputs = [*inputs, like.source if like else None, graph.source, network.settings.model]
    check_free(folder, inputs, overwrite)
    edges, statistics = edge_table(network, kept), statistics_table(network, kept, part(progress, 0, 0.2))
    attributes = edges.drop(columns=["source", "target", "unit"], errors="ignore").to_dict("list")
    writers: dict[str, Callable[[Path], None]] = {
        "edges.csv": lambda path: write_table(path, edges),
        "branches.csv": lambda path: write_table(path, branch_table(network, kept)),
        "network_statistics.csv": lambda path: write_table(path, statistics),
        "network.graphml": lambda path: write_graph(path, network, attributes),
    }
    if graph.paths:
        writers["network.swc"] = lambda path: write_swc(path, graph, kept)
    if graph.paths and graph.paths.grid:
        template = like or _blank_volume(graph.paths.grid, graph.paths.unit)

        def write_image(path: Path, image: Array) -> None:
            plain = replace(template, data=image, axes=template.spatial_axes, wavelengths_nm=None, unit="", note="")
            write_volume(path, replace(plain, name=path.stem))
            if template.placement.directions:  # TIFF has no field for them, nor for an origin
                write_volume(path.with_suffix(".nrrd"), replace(plain, name=path.stem))

        writers |= {
            "centrelines.tif": lambda path: write_image(path, draw_paths(graph, kept.astype(np.uint8))),
            "probability.tif": lambda path: write_image(path, draw_paths(graph, network.marginal.astype(np.float32))),
            "branches.tif": lambda path: write_image(path, branch_labels(graph, kept)),
        }
    with folder_aside(folder) as aside:
        for index, (name, write) in enumerate(writers.items()):
            progress(0.2 + 0.8 * index / len(writers), f"Writing {name}")
            write(aside / name)
        progress(1, "Moving the files in")
        with sole_use("moving results", folder, wait_seconds=60):
            check_free(folder, inputs, overwrite)  # another run may have finished meanwhile
            for name in FILES:
                if (aside / name).exists():
                    (aside / name).replace(folder / name)
                else:  # so that no file of an earlier run passes for part of this one
                    (folder / name).unlink(missing_ok=True)
    return statistics


def _blank_volume(grid: Grid, unit: str) -> Volume:
    spacing_mm = grid.spacing if unit == "mm" else (None,) * len(grid.shape)
    axes = "zyx" if len(grid.shape) == 3 else "zx"
    blank = np.broadcast_to(False, grid.shape)
    return Volume(blank, axes, spacing_mm, placement=grid.placement, unitless_spacing=grid.world_steps or None)
