"""The default region: vessels, segmented from the estimate."""

import numpy as np
from skimage.morphology import remove_small_objects

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.notes import Note
from napari_qpai.devices.tissue import TissuePrior
from napari_qpai.optics.uniform import typical
from napari_qpai.simulation.scans import VISIBLE_CNR

LARGEST_SPECK = 3  # voxels


def vessel_region(
    contrast: FloatArray, cnr: FloatArray, tissue: BoolArray, prior: TissuePrior
) -> tuple[BoolArray, list[Note]]:
    """Vessels with CNR ≥ 2 at every wavelength. `contrast` is the absorption over the background's."""
    visible = (cnr >= VISIBLE_CNR).all(axis=0) & tissue
    least = np.sqrt(prior.vessel_absorption_per_cm[0] / typical(prior.background_absorption_per_cm))
    vessels = remove_small_objects(visible & (contrast.mean(axis=0) > max(2, least)), max_size=LARGEST_SPECK)
    if vessels.any():
        return vessels, []
    return visible, [Note("no_vessels", "No vessel stands out, so the default region is all tissue with CNR ≥ 2.")]
