"""The initial pressure that a phantom of known optics should have."""

import numpy as np

from napari_qpai.calibration.settings import PhantomOptics
from napari_qpai.core.arrays import Array, FloatArray, IntArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.volume import Volume
from napari_qpai.devices.device import Device
from napari_qpai.optics.fluence import shape_zyx, spacing_zyx
from napari_qpai.optics.illumination import Illumination
from napari_qpai.optics.medium import Medium
from napari_qpai.optics.spectra import REFERENCE_NM, nearest_tabulated, water_per_cm
from napari_qpai.simulation.scans import fine_fluence

MOST_LABELS = 32
MOST_RUNS = 6  # of the light at full quality, which all the wavelengths share


def checked_labels(regions: Array, scan: Volume) -> IntArray:
    """As (z, y, x)."""
    if np.shape(regions) != scan.spatial_shape:
        raise QpaiError(f"The regions have shape {np.shape(regions)}, but the image has {scan.spatial_shape}.")
    if not np.isin(regions, np.arange(MOST_LABELS + 1)).all() or not np.any(regions):
        raise QpaiError(f"The regions must be labels from 1 to at most {MOST_LABELS}, with 0 for water.")
    return np.asarray(regions, int).reshape(shape_zyx(scan))


def phantom_pressure(
    labels: IntArray, optics: PhantomOptics, scan: Volume, device: Device, progress: Progress = silent
) -> FloatArray:
    """(wavelength, z, y, x), at a gain of 1. Beyond the image, the phantom goes on for the device's margins."""
    count, highest = scan.data.shape[0] if "w" in scan.axes else 1, int(labels.max())
    if len(optics.absorption_per_cm) not in (highest, highest * count):
        raise QpaiError(
            f"The regions have labels up to {highest}, but {len(optics.absorption_per_cm)} absorptions are given. "
            "Give one for each label" + f", or {highest * count}: each label's at every wavelength" * (count > 1) + "."
        )
    if len(optics.reduced_scattering_per_cm) not in (1, count):
        raise QpaiError(f"Give one reduced scattering, or one for each of the {count} wavelengths.")
    wavelengths_nm = scan.wavelengths_nm or (REFERENCE_NM,) * count
    by_label = np.broadcast_to(np.reshape(optics.absorption_per_cm, (highest, -1)), (highest, count))
    absorption = np.vstack([water_per_cm(nearest_tabulated(wavelengths_nm)), by_label]).T.astype(np.float32)[:, labels]
    g, spacing_mm = device.tissue.anisotropy, spacing_zyx(scan)
    media = [
        Medium(each, (labels > 0) * np.float32(reduced / (1 - g)), g, spacing_mm, device.tissue.margin_mm)
        for each, reduced in zip(absorption, np.resize(optics.reduced_scattering_per_cm, count), strict=True)
    ]
    rng, quality = np.random.default_rng(optics.seed), min(MOST_RUNS / count, 1)
    return Illumination(fine_fluence(media, wavelengths_nm, device, rng, quality, progress)).forward(absorption)
