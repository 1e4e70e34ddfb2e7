"""The tissue's outline, found from the scan."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.outline import body_in_bath
from napari_qpai.core.resampling import coarse_shape, enlarge, resized_spacing, shrink
from napari_qpai.core.volume import Volume
from napari_qpai.devices.device import Device, load_device
from napari_qpai.optics.uniform import sketch_fluence, uniform_medium
from napari_qpai.quantification.observation import Observation, observe
from napari_qpai.quantification.settings import QuantifySettings

EDGE_SHARE = 0.4  # of the way from the water's signal to the surface's
SURFACE_SMOOTHING_MM = 0.8
WATER_AT_MOST_PER_CM = 0.035
SLICE_SMOOTHING_MM = 1.5
SMALLEST_BODY, FEWEST_VOXELS = 0.03, 50  # anything smaller is a speck in tissue that fills the image
LIT_SHARE = 0.25
MOST_VOXELS = 1_000_000


def find_tissue(scan: Volume, device: Device | str | Path) -> BoolArray:
    """Tissue as against water or gel, in the scan's spatial shape."""
    return outline(observe(scan, load_device(device), QuantifySettings())).reshape(scan.spatial_shape)


def outline(observation: Observation) -> BoolArray:
    coupling = observation.device.tissue.coupling
    if coupling == "contact":
        return np.ones(observation.shape, bool)
    shape = coarse_shape(observation.shape, observation.spacing_mm, min(observation.spacing_mm), MOST_VOXELS)
    spacing = np.array(resized_spacing(observation.spacing_mm, observation.shape, shape))
    absorbed = np.mean(
        [
            (shrink(image, shape) - min(noise.mean, observation.device.calibration.noise.mean)) / gain
            for image, noise, gain in zip(observation.signal, observation.noise, observation.gains, strict=True)
        ],
        axis=0,
    )
    found = _in_bath(absorbed, spacing) if coupling == "bath" else _under_layer(absorbed, spacing, observation)
    return found if shape == observation.shape else enlarge(found, observation.shape) > 0.5


def _under_layer(absorbed: FloatArray, spacing: FloatArray, observation: Observation) -> BoolArray:
    """Everything below the depth at which each column's signal first rises."""
    device = observation.device
    fluence = sketch_fluence(uniform_medium(device, absorbed.shape, tuple(spacing)), device)
    brightest = fluence.max(axis=0)
    lit = brightest > LIT_SHARE * brightest.max()
    blur = np.array([0.05, SURFACE_SMOOTHING_MM, SURFACE_SMOOTHING_MM]) / spacing
    strength = abs(ndimage.gaussian_filter(absorbed, blur, mode="nearest")) / brightest
    surface_level = np.quantile(strength.max(axis=0)[lit], 0.15)  # low, so that vessels do not set it
    top_level = np.median(strength[0][lit])
    top_absorption = top_level / np.median((fluence[0] / brightest)[lit])
    water = max(WATER_AT_MOST_PER_CM, 0.6 * device.tissue.background_absorption_per_cm[0])
    # In a real scanner's image, the gel holds haze, which says nothing of its absorption.
    absolute = observation.gain_is_known and device.calibration.gain_uncertainty is None
    if top_absorption > EDGE_SHARE * surface_level or (absolute and top_absorption > water):
        return np.ones(absorbed.shape, bool)
    risen = strength > top_level + EDGE_SHARE * (surface_level - top_level)
    nearest = ndimage.distance_transform_edt(~(lit & risen.any(axis=0)), spacing[1:], False, True)
    surface = risen.argmax(axis=0)[tuple(nearest)]
    window = (2 * np.ceil(blur[1:]).astype(int) + 1).clip(max=15)
    return np.arange(len(absorbed))[:, None, None] >= ndimage.median_filter(surface, window, mode="nearest")


def _in_bath(absorbed: FloatArray, spacing: FloatArray) -> BoolArray:
    """Neighbouring slices are averaged first, against noise."""
    smooth = ndimage.gaussian_filter1d(absorbed, SLICE_SMOOTHING_MM / spacing[1], axis=1, mode="nearest")
    found = np.stack([body_in_bath(plane, tuple(spacing[::2])) for plane in smooth.swapaxes(0, 1)], axis=1)
    return found if found.sum() > max(SMALLEST_BODY * found.size, FEWEST_VOXELS) else np.ones_like(found)
