"""qpai vessels"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from napari_qpai.io.options import ReadOptions
from napari_qpai.vessels.settings import EdgeSelection, NetworkSettings


def vessels(
    source: Path,
    /,
    *,
    out: Path,
    mask: Path | None = None,
    settings: Annotated[NetworkSettings | None, Parameter(name="*", group="Network")] = None,
    selection: Annotated[EdgeSelection | None, Parameter(name="*", group="Edges to export")] = None,
    read: Annotated[ReadOptions | None, Parameter(name="*", group="Reading", consume_multiple=True)] = None,
    frame: Annotated[int | None, Parameter(group="Reading")] = None,
    overwrite: bool = False,
) -> None:
    """Infer a vessel network with a probability on every edge.

    Parameters
    ----------
    source
        An image, a mask with any labels, or a hypothesis graph (.graphml) whose edges carry a probability.
    out
        The folder for the images, tables, network.graphml and network.swc.
    mask
        Look for vessels only where this image is not zero.
    frame
        Which frame of a series, from 0.
    overwrite
        Replace an earlier network in the folder. No other file is ever replaced.
    """
    from napari_qpai.cli.progress import progress_bar
    from napari_qpai.core.errors import QpaiError
    from napari_qpai.core.progress import part
    from napari_qpai.io.masks import read_mask
    from napari_qpai.io.network_graphml import is_graph, read_graph
    from napari_qpai.io.read import read_scan
    from napari_qpai.vessels.inference import infer_network
    from napari_qpai.workflows.network_outputs import check_free
    from napari_qpai.workflows.network_results import write_network
    from napari_qpai.workflows.network_tables import summary

    check_free(out, (source, mask, settings.model if settings else None), overwrite)
    if is_graph(source) and (mask or read or frame is not None):
        raise QpaiError("--mask, --frame and the reading options apply to an image, not to a graph.")
    volume = None if is_graph(source) else read_scan(source, read)
    if volume and frame is not None:
        volume = volume.frame(frame)
    inside = read_mask(mask, volume) if mask and volume else None
    with progress_bar() as progress:
        network = infer_network(volume or read_graph(source), settings, mask=inside, progress=part(progress, 0, 0.9))
        writing = part(progress, 0.9, 1)
        statistics = write_network(
            network, out, selection, like=volume, overwrite=overwrite, inputs=[mask], progress=writing
        )
    print(summary(network, statistics))
    print(f"Results are in {out}")
