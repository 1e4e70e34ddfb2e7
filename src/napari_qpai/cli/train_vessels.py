"""qpai train-vessels"""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from napari_qpai.io.options import ReadOptions
from napari_qpai.vessels.settings import NetworkSettings, TrainingSettings

Files = Annotated[tuple[Path, ...], Parameter(consume_multiple=True, show_default=False)]


def train_vessels(
    *,
    out: Path | None = None,
    images: Files = (),
    labels: Files = (),
    masks: Files = (),
    dark: bool = False,
    max_radius: float | None = None,
    from_scratch: Literal["2d", "3d"] | None = None,
    graphs: Files = (),
    settings: Annotated[TrainingSettings | None, Parameter(name="*", group="Training")] = None,
    read: Annotated[ReadOptions | None, Parameter(name="*", group="Reading", consume_multiple=True)] = None,
    overwrite: bool = False,
) -> None:
    """Train the vessel models on labelled images, or fit the three costs to annotated graphs.

    Training needs PyTorch, from the train extra. Fitting the costs does not.

    Parameters
    ----------
    out
        The model file (.npz), for qpai vessels --model.
    images
        The images to train on, all 2D or all 3D.
    labels
        For each image, in the same order, a file that is not zero on its vessels, at their full width.
    masks
        For each image, where it has been labelled. Otherwise everywhere.
    dark
        The vessels are darker than their surroundings. Give it to qpai vessels too.
    max_radius
        The radius of the widest vessel, if above 11 voxels, or 7 in 3D. Give it to qpai vessels too.
    from_scratch
        Train on simulated images alone. With the default settings, this rebuilds a shipped model.
    graphs
        GraphML files whose true edges have annotated = 1, or corrected networks. Prints the most likely costs.
    overwrite
        Replace an earlier vessel model.
    """
    from napari_qpai.cli.progress import progress_bar
    from napari_qpai.core.errors import QpaiError
    from napari_qpai.core.files import atomic_path
    from napari_qpai.io.masks import read_mask
    from napari_qpai.io.network_graphml import read_annotated_graph
    from napari_qpai.io.read import read_scan
    from napari_qpai.learning import require_torch
    from napari_qpai.vessels.models import shipped_model_path
    from napari_qpai.vessels.training.costs import fit_costs
    from napari_qpai.vessels.training.train import train_model
    from napari_qpai.workflows.network_outputs import check_model_free
    from napari_qpai.workflows.vessel_training import LabelledImage, cost_flags, train_on_labels

    settings = settings or TrainingSettings()
    if sum(map(bool, (images, from_scratch, graphs))) != 1:
        raise QpaiError("Give one of --images with --labels, --graphs, or --from-scratch.")
    if len(labels) != len(images) or len(masks) not in (0, len(images)):
        raise QpaiError("Give one file of --labels for each of --images, and one of --masks for each or for none.")
    if bool(graphs) == bool(out):
        raise QpaiError("--graphs prints the costs, and takes no --out." if out else "Name the model file with --out.")
    if out is None:
        found, annotations = zip(*map(read_annotated_graph, graphs), strict=True)
        with progress_bar() as progress:
            costs = fit_costs(found, annotations, settings.seed, progress)
        print(cost_flags(costs))
        return
    inputs = (*images, *labels, *masks, *(map(shipped_model_path, (2, 3)) if images else ()))
    check_model_free(out, inputs, overwrite)
    require_torch()
    labelled = []
    for index, path in enumerate(images):
        image = read_scan(path, read)
        labelled.append(LabelledImage(image, *(read_mask(files[index], image) for files in (labels, masks) if files)))
    with atomic_path(out) as partial, progress_bar() as progress:
        partial.touch()  # a folder that cannot be written to is found before the training, not after
        if from_scratch:
            model = train_model(int(from_scratch[0]), [], settings, progress)
        else:
            model = train_on_labels(labelled, NetworkSettings(dark=dark, max_radius=max_radius), settings, progress)
        model.save(partial)
        check_model_free(out, inputs, overwrite)  # a file may have come during the training
    print(f"Trained on {model.training}. Its costs are {cost_flags(model.costs)}.")
    print(f"Use it with: qpai vessels IMAGE --model {out}" + " --dark" * dark)
