"""Which files the vessel commands may replace: those that they wrote, and that are no input of the run."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from napari_qpai.core.errors import QpaiError, WouldReplace
from napari_qpai.core.model_file import read_model_file
from napari_qpai.io.network_swc import SWC_TITLE
from napari_qpai.io.read import list_images
from napari_qpai.vessels.models import Header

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
    table = figure.with_suffix(".csv")

    def is_own(path: Path) -> bool:
        drawn = path == table or any(mark in path.read_bytes() for mark in (b"Matplotlib", b"napari-qpai"))
        return drawn and _head(table).startswith(RUNS_HEADING)

    guard([figure, table], inputs, overwrite, is_own)


def guard(targets: Iterable[Path], inputs: Inputs, overwrite: bool, is_own: Callable[[Path], bool]) -> None:
    """A folder among the inputs, such as one of slices, takes no new file either."""
    targets, present = list(targets), [path for path in inputs if path and path.exists()]
    folder, taken = targets[0].parent, [path for path in targets if path.exists() or path.is_symlink()]
    if folder.exists() and not folder.is_dir():
        raise QpaiError(f"{folder} is a file, not a folder.")
    for path in (folder, *taken):
        if path.exists() and any(map(path.samefile, present)):
            raise QpaiError(f"{path} is the input, which is never replaced. Write somewhere else.")
    for path in taken:
        if not (path.is_file() and is_own(path)):
            raise QpaiError(f"{path} already exists and is not as qpai wrote it, so it is never replaced. Move it.")
    if taken and not overwrite:
        raise WouldReplace(f"{taken[0]} already exists. Write somewhere else, or replace it with --overwrite.")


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
