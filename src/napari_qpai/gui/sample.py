"""The sample scans, and ground truth, as layers."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from napari_qpai.core.quantities import QUANTITIES
from napari_qpai.core.truth import LabelledScan, Truth
from napari_qpai.devices.device import Device, load_device
from napari_qpai.evaluation.colours import colour_limits, colour_map
from napari_qpai.gui.result_layers import napari_colormap
from napari_qpai.gui.volumes import VOLUME_KEY, LayerData, layer_data
from napari_qpai.io.truth import read_labelled
from napari_qpai.workflows.recipe import scan_sha256
from napari_qpai.workflows.sample import SAMPLE_DEVICE, mouse_device_path, mouse_path, sample_path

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


def mouse_layers() -> list[LayerData]:
    return _layers(mouse_path(), load_device(mouse_device_path()), gamma=0.6)  # so that faint tissue shows


def sample_layers() -> list[LayerData]:
    return _layers(sample_path(), SAMPLE_DEVICE)


def _layers(path: Path, device: str | Device, gamma: float = 1) -> list[LayerData]:
    labelled = read_labelled(path)
    scan = layer_data(labelled.scan, name=path.stem, gamma=gamma, metadata={DEVICE_KEY: device})
    return [*truth_layers(labelled), scan]


def remove_sample(viewer: Any) -> bool:
    """Remove the samples and their ground truth, and say whether they were there."""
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
            colours, limits = napari_colormap(colour_map(name)), colour_limits(name, data, truth.roi)
            metadata = {TRUTH_KEY: Declared(name, scans, truth)}
            yield layer_data(volume, visible=False, colormap=colours, contrast_limits=limits, metadata=metadata)
