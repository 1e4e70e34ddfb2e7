"""qpai compare-samplers"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

PART_EDGES = 18


def compare_samplers(
    *graphs: Path,
    out: Path,
    samples: Annotated[tuple[int, ...], Parameter(consume_multiple=True)] = (16, 64, 256, 1000, 4000),
    repeats: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=1000))] = 3,
    seed: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 0,
    overwrite: bool = False,
) -> None:
    """Compare the network samplers with exact marginals, against sample count and time.

    Parameters
    ----------
    graphs
        GraphML files. Of a large one, 18 edges around the most doubtful are taken. By default, five random graphs.
    out
        The figure (.pdf, .svg or .png). Its numbers go beside it, in a .csv.
    samples
        The sample counts.
    repeats
        The runs of each sampler, graph and count.
    seed
        Seeds the first run, and the random graphs.
    overwrite
        Replace an earlier comparison's figure and table.
    """
    from napari_qpai.cli.progress import progress_bar
    from napari_qpai.core.errors import QpaiError
    from napari_qpai.evaluation import network_samplers
    from napari_qpai.evaluation.saving import FIGURE_ENDINGS, save_figure
    from napari_qpai.io.network_graphml import read_graph
    from napari_qpai.workflows.network_outputs import check_comparison_free
    from napari_qpai.workflows.tables import write_table

    if out.suffix.lower() not in FIGURE_ENDINGS:
        raise QpaiError(f"End the figure's name with one of {', '.join(FIGURE_ENDINGS)}.")
    check_comparison_free(out, graphs, overwrite)
    small = [network_samplers.small_part(read_graph(path), PART_EDGES) for path in graphs]
    small = small or [network_samplers.random_graph(12, PART_EDGES, seed + index) for index in range(5)]
    with progress_bar() as progress:
        runs = network_samplers.compare_samplers(small, samples, repeats, seed, progress)
    check_comparison_free(out, graphs, overwrite)  # a file may have come meanwhile
    save_figure(network_samplers.comparison_figure(runs), out)
    write_table(out.with_suffix(".csv"), runs)
    print("Mean absolute error of the marginals")
    print(runs.pivot_table("error", "samples", "sampler").round(4).to_string())
    print(f"The figure is {out}")
