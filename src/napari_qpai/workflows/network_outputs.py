"""Which files the vessel commands may replace: those that they wrote, and that are no input of the run."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.files import guard
from napari_qpai.core.model_file import read_model_file
from napari_qpai.io.network_swc import SWC_TITLE
from napari_qpai.io.read import list_images
from napari_qpai.vessels.models import Header
from napari_qpai.workflows.own_files import is_own

IMAGES = tuple(f"{name}.{kind}" for kind in ("tif", "nrrd") for name in ("centrelines", "probability", "branches"))
FIRST_LINES = {
    "network.swc": SWC_TITLE,
    "edges.csv": "edge,source,target,probability,marginal,in_map,kept,branch,decision",
    "branches.csv": "branch,edges,length,radius,unit,tortuosity,lowest_marginal,unbroken",
    "network_statistics.csv": "statistic,unit,kept,map,median,low,high",
}
FILES = (*IMAGES, *FIRST_LINES, "network.graphml")
RUNS_HEADING = "graph,sampler,samples,seed,error,seconds"
Inputs = Iterable[Path | None]


def check_free(folder: Path, inputs: Inputs = (), overwrite: bool = False) -> None:
    guard([folder / name for name in FILES], inputs, overwrite, _is_network_file)


def check_model_free(path: Path, inputs: Inputs, overwrite: bool) -> None:
    guard([path], inputs, overwrite, _is_vessel_model)


def check_comparison_free(figure: Path, inputs: Inputs, overwrite: bool) -> None:
    targets = [figure, figure.with_suffix(".csv")]
    guard(targets, inputs, overwrite, lambda p: is_own(p) if p == figure else _head(p).startswith(RUNS_HEADING))


def _is_network_file(path: Path) -> bool:
    if path.name in FIRST_LINES:
        return _head(path).startswith(FIRST_LINES[path.name])
    if path.name not in IMAGES:  # networkx numbers the keys of a graph that someone has annotated and saved again
        return all(f'<key id="{key}" for="graph"' in _head(path) for key in ("qpai", "settings"))
    with suppress(QpaiError):
        record = list_images(path)[0].record
        return bool(record and record.name == path.stem)
    return False


def _is_vessel_model(path: Path) -> bool:
    with suppress(QpaiError):
        return bool(read_model_file(path, Header))
    return False


def _head(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        return file.read(4096).decode("utf-8-sig", "replace")
    return ""
