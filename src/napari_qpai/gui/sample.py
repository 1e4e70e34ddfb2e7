"""The sample scan, and ground truth, as layers."""

from collections.abc import Iterator
from dataclasses import replace

from napari_qpai.core.estimate import QUANTITIES
from napari_qpai.core.truth import LabelledScan
from napari_qpai.evaluation.colours import colour_limits
from napari_qpai.gui.volumes import LayerData, layer_data
from napari_qpai.io.truth import read_labelled
from napari_qpai.workflows.sample import SAMPLE_DEVICE, sample_path

DEVICE_KEY = "qpai_device"
"""In a scan's metadata: the device that the dock then chooses."""
TRUTH_KEY = "qpai_truth"
"""In a layer's metadata: the quantity whose ground truth it is."""


def sample_layers() -> list[LayerData]:
    labelled = read_labelled(sample_path())
    return [*truth_layers(labelled), layer_data(labelled.scan, name="sample", metadata={DEVICE_KEY: SAMPLE_DEVICE})]


def truth_layers(labelled: LabelledScan) -> Iterator[LayerData]:
    scan, truth = labelled
    for name, data in (("absorption", truth.absorption_per_cm), ("so2", truth.so2)):
        if data is not None:
            label, unit = QUANTITIES[name]
            like = scan if data.ndim == scan.data.ndim else replace(scan, data=data, axes=scan.spatial_axes)
            wavelengths_nm = scan.wavelengths_nm if like is scan else None
            volume = replace(like, data=data, name=f"true {label}", unit=unit, wavelengths_nm=wavelengths_nm)
            limits = colour_limits(name, data, truth.roi)
            yield layer_data(
                volume, visible=False, colormap="viridis", contrast_limits=limits, metadata={TRUTH_KEY: name}
            )
