"""Training a vessel model on a user's labelled images."""

from collections.abc import Sequence
from typing import NamedTuple

from napari_qpai.core.arrays import BoolArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Progress, part, silent
from napari_qpai.core.volume import Volume
from napari_qpai.learning import require_torch
from napari_qpai.vessels.models import VesselModel
from napari_qpai.vessels.settings import Costs, NetworkSettings, TrainingSettings
from napari_qpai.vessels.training.labels import labelled_example
from napari_qpai.vessels.training.train import train_model


class LabelledImage(NamedTuple):
    image: Volume
    vessels: BoolArray
    mask: BoolArray | None = None


def train_on_labels(
    images: Sequence[LabelledImage],
    appearance: NetworkSettings | None = None,
    settings: TrainingSettings | None = None,
    progress: Progress = silent,
) -> VesselModel:
    """Go on from the shipped model. Of `appearance`, `dark` and `max_radius` count: use the same with the new model."""
    require_torch()
    examples = []
    for index, labelled in enumerate(images):
        tracing = part(progress, 0.05 * index / len(images), 0.05 * (index + 1) / len(images), "Tracing the labels")
        examples.append(labelled_example(*labelled, appearance or NetworkSettings(), tracing))
    if len({example.image.ndim for example in examples}) != 1:
        raise QpaiError("Give at least one labelled image, and all in 2D or all in 3D.")
    return train_model(examples[0].image.ndim, examples, settings or TrainingSettings(), part(progress, 0.05, 1))


def cost_flags(costs: Costs) -> str:
    return f"--root-cost {costs.root:g} --terminal-cost {costs.terminal:g} --bifurcation-cost {costs.bifurcation:g}"
