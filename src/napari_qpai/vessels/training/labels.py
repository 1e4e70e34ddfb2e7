"""A user's image and vessel labels, as an example to train on."""

from dataclasses import replace

from napari_qpai.core.arrays import BoolArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.volume import Volume
from napari_qpai.vessels.drawing import tubes_of
from napari_qpai.vessels.hypotheses import build_graph
from napari_qpai.vessels.junctions import with_junction_radii
from napari_qpai.vessels.settings import NetworkSettings
from napari_qpai.vessels.training.example import Example
from napari_qpai.vessels.tubes import Tubes
from napari_qpai.vessels.working import prepare


def labelled_example(
    volume: Volume, vessels: BoolArray, mask: BoolArray | None, settings: NetworkSettings, progress: Progress = silent
) -> Example:
    """`vessels` covers every vessel within `mask`, at its full width. Its centrelines are traced as any mask's are."""
    working = prepare(volume, mask, settings)
    if not working.inside.any():
        raise QpaiError(working.notes[-1])
    if vessels.shape != volume.spatial_shape:
        raise QpaiError(f"The labels have shape {vessels.shape}, but {volume.name} has {volume.spatial_shape}.")
    labels = replace(volume, data=vessels != 0, axes=volume.spatial_axes, wavelengths_nm=None)
    graph, _ = build_graph(labels, mask, NetworkSettings(), progress)
    likely = graph.probability > 0.5
    tubes, _ = tubes_of(with_junction_radii(graph, likely).known_paths(), likely)
    if not len(tubes.radius):
        raise QpaiError(f"The labels of {volume.name} hold no vessel.")
    return Example(working.image, working.inside, Tubes(working.to_voxels(tubes.ends), tubes.radius / working.voxel))
