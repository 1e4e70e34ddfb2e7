"""A layer that shows one frame of time series, and remembers how it was reconstructed."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from napari_qpai.acoustics.settings import ReconstructSettings
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.volume import Volume
from napari_qpai.devices.device import Device
from napari_qpai.evaluation.colours import signal_limits
from napari_qpai.gui.volumes import LayerData, contrast_limits, layer_data
from napari_qpai.io.options import ReadOptions
from napari_qpai.workflows.raw import open_scan

RAW_KEY = "qpai_raw"
FOUND_KEY = "qpai_raw_found"


class RawRequest(NamedTuple):
    path: Path
    read: ReadOptions = ReadOptions()
    device: Device | str | None = None
    settings: ReconstructSettings = ReconstructSettings()
    frame: int = 0
    preview: bool = False
    """Whether a back-projection, which is quick enough to follow a slider, stands in for the method."""

    @property
    def used(self) -> ReconstructSettings:
        return self.settings.but(method="backprojection") if self.preview else self.settings


class Found(NamedTuple):
    speed_m_s: float
    frame_count: int


def raw_layer(request: RawRequest, progress: Progress = silent) -> LayerData:
    return frame_layer(open_scan(request.path, request.read, request.device, request.used, progress), request)


def frame_layer(lazy: Volume, request: RawRequest) -> LayerData:
    """Reconstruct the requested frame of what `open_scan` gave."""
    volume = lazy.frame(request.frame)
    volume = replace(volume, data=np.asarray(volume.data))
    metadata = {RAW_KEY: request, FOUND_KEY: Found(lazy.data.speeds.water_m_s, lazy.frame_count)}
    limits = signal_limits(volume.data) or contrast_limits(volume)
    return layer_data(volume, name=f"{volume.name}: reconstructed", contrast_limits=limits, metadata=metadata)


def request_of(layer: Any) -> RawRequest | None:
    return None if layer is None else layer.metadata.get(RAW_KEY)
