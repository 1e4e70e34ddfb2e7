"""The sample scan, and ground truth, as layers."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from napari_qpai.core.quantities import QUANTITIES
from napari_qpai.core.truth import LabelledScan, Truth
from napari_qpai.evaluation.colours import colour_limits
from napari_qpai.gui.volumes import VOLUME_KEY, LayerData, layer_data
from napari_qpai.io.truth import read_labelled
from napari_qpai.workflows.recipe import scan_sha256
from napari_qpai.workflows.sample import SAMPLE_DEVICE, sample_path

DEVICE_KEY = "qpai_device"
"""In a scan's metadata: the device that the dock then chooses."""
TRUTH_KEY = "qpai_truth"
"""In a layer's metadata: a `Declared`."""


class Declared(NamedTuple):
    """What a layer is the ground truth of."""

    quantity: str
    scans: frozenset[str]
    """The hash of each frame, so that it never passes for the truth of another scan of the same shape."""
    truth: Truth


def sample_layers() -> list[LayerData]:
    labelled = read_labelled(sample_path())
    return [*truth_layers(labelled), layer_data(labelled.scan, name="sample", metadata={DEVICE_KEY: SAMPLE_DEVICE})]


def remove_sample(viewer: Any) -> bool:
    """Remove the sample and its ground truth, and say whether they were there."""
    unchanged = [x for x in viewer.layers if VOLUME_KEY in x.metadata and x.metadata[VOLUME_KEY].data is x.data]
    samples = [layer for layer in unchanged if DEVICE_KEY in layer.metadata]
    sources = {layer.metadata[VOLUME_KEY].source for layer in samples}
    truths = [x for x in unchanged if TRUTH_KEY in x.metadata and x.metadata[VOLUME_KEY].source in sources]
    for layer in (*truths, *samples):
        viewer.layers.remove(layer)
    return bool(samples)


def truth_layers(labelled: LabelledScan) -> Iterator[LayerData]:
    scan, truth = labelled
    scans = frozenset(scan_sha256(scan, frame) for frame in range(scan.frame_count))
    for name, data in (("absorption", truth.absorption_per_cm), ("so2", truth.so2)):
        if data is not None:
            label, unit, *_ = QUANTITIES[name]
            like = scan if data.ndim == scan.data.ndim else replace(scan, data=data, axes=scan.spatial_axes)
            wavelengths_nm = scan.wavelengths_nm if like is scan else None
            volume = replace(like, data=data, name=f"true {label}", unit=unit, wavelengths_nm=wavelengths_nm)
            limits = colour_limits(name, data, truth.roi)
            metadata = {TRUTH_KEY: Declared(name, scans, truth)}
            yield layer_data(volume, visible=False, colormap="viridis", contrast_limits=limits, metadata=metadata)
