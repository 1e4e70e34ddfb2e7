"""The main dock's result, beside its ground truth."""

from typing import Any

import numpy as np

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.truth import Truth
from napari_qpai.gui.dock import QpaiDock
from napari_qpai.gui.sample import TRUTH_KEY
from napari_qpai.gui.volumes import volume_from_layer
from napari_qpai.workflows.evaluate import Compared


def current_result(dock: QpaiDock | None) -> tuple[Compared, str]:
    """With words for the region that is scored: a truth file's own, as in `qpai evaluate`, or else the default one."""
    if dock is None or dock.inputs.run is None:
        raise QpaiError("Run a scan in Quantify with confidence first.")
    if dock.inputs.changed_since_run():
        raise QpaiError("The viewer's result is stale. Run it again first.")
    analysis = dock.inputs.run.analysis
    estimate, frame = analysis.estimate, analysis.recipe.scan.frame or 0
    layer, so2_layer = (dock.statistics.truth_for(name, dock.inputs.run) for name in ("absorption", "so2"))
    if layer is None:
        raise QpaiError("Choose the layer of true absorption, under Truth in the Statistics tab.")

    def values(layer: Any, shape: tuple[int, ...]) -> Any:
        data = np.asarray(volume_from_layer(layer).frame(frame).data, np.float32)
        if data.shape != shape:
            raise QpaiError(f"{layer.name} has shape {data.shape}, but the result has {shape}.")
        return data

    declared = layer.metadata.get(TRUTH_KEY)
    absorption = values(layer, estimate.scan.data.shape)
    if declared is not None and declared.truth.absorption_per_cm is layer.data and layer.ndim == absorption.ndim:
        return Compared(analysis.scan_name, estimate, declared.truth), ", in the truth's region"
    so2 = None if so2_layer is None else values(so2_layer, estimate.region.shape)
    truth = Truth(absorption, None, estimate.region, so2=so2)
    return Compared(analysis.scan_name, estimate, truth), ", in the vessels that were found"
