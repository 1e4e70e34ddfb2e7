"""The dock's long jobs. Each function reads the viewer at once, and returns what is left for the job's thread."""

from collections.abc import Callable
from pathlib import Path

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Progress, part
from napari_qpai.gui.vessels.shown import Shown
from napari_qpai.gui.vessels.source_panel import SourcePanel
from napari_qpai.io.network_graphml import read_graph
from napari_qpai.vessels.inference import infer_network
from napari_qpai.vessels.models import shipped_model_path
from napari_qpai.workflows.network_outputs import check_model_free


def find_vessels(source: SourcePanel) -> Callable[[Progress], Shown]:
    settings, grid = source.settings(), source.grid()
    image, mask, geometry = source.read_image(grid), source.read_painted(source.mask, grid), grid.geometry(grid.ndim)

    def job(progress: Progress) -> Shown:
        network = infer_network(image(), settings, mask=mask(), progress=part(progress, 0, 0.95))
        return Shown.of(network, grid.scan, geometry, part(progress, 0.95, 1))

    return job


def open_graph(source: SourcePanel, path: Path) -> Callable[[Progress], Shown]:
    """It is laid over the chosen image if it came from one of that shape. Unticked, loops are as the file says."""
    settings, grid = source.settings(), None if source.image.value is None else source.grid()
    settings = settings.model_copy(update={"loops": settings.loops or None})

    def job(progress: Progress) -> Shown:
        progress(0, f"Reading {path.name}")
        graph = read_graph(path)
        network = infer_network(graph, settings, progress=part(progress, 0.1, 0.95))
        own = graph.paths and graph.paths.grid
        if grid and own and (own.shape, own.placement.order) == (grid.scan.spatial_shape, grid.scan.placement.order):
            return Shown.of(network, None, grid.geometry(grid.ndim), part(progress, 0.95, 1))
        return Shown.of(network, None, {}, part(progress, 0.95, 1))

    return job


def train(source: SourcePanel, opened: list[Path]) -> Callable[[Path, Progress], Path]:
    settings, grid = source.settings(), source.grid()
    if source.labels.value is None:
        raise QpaiError("Paint the vessels on a Labels layer first.")
    image, inputs = source.read_image(grid), [*opened, *map(shipped_model_path, (2, 3))]
    vessels, mask = (source.read_painted(choice, grid) for choice in (source.labels, source.mask))

    def job(path: Path, progress: Progress) -> Path:
        from napari_qpai.workflows.vessel_training import LabelledImage, train_on_labels  # scikit-learn is slow to load

        check_model_free(path, inputs, overwrite=True)  # the dialog has asked
        model = train_on_labels([LabelledImage(image(), vessels(), mask())], settings, progress=progress)  # type: ignore[arg-type]
        progress(1, "Saving the model")
        model.save(path)
        return path

    return job
