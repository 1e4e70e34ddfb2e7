"""The whole chain: a random phantom, its light, its time series, and the image that a scanner would show."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from napari_qpai.acoustics import responses
from napari_qpai.acoustics.acquisition import Acquisition
from napari_qpai.acoustics.geometry import FieldOfView
from napari_qpai.acoustics.reconstruct import Reconstruction
from napari_qpai.acoustics.settings import ReconstructSettings
from napari_qpai.acoustics.speeds import Body, Speeds
from napari_qpai.core.arrays import Array
from napari_qpai.core.progress import Progress, part, silent
from napari_qpai.core.resampling import shrink
from napari_qpai.core.time_series import TimeSeries
from napari_qpai.core.truth import LabelledScan, Truth
from napari_qpai.core.volume import Volume
from napari_qpai.devices.device import Device
from napari_qpai.optics.illumination import Illumination
from napari_qpai.simulation.phantoms import random_phantom
from napari_qpai.simulation.recording import detector_positions_mm, record, with_faults
from napari_qpai.simulation.scans import fine_fluence, simulated_gains

WATER_M_S, BODY_M_S = 1500, (1490, 1580)


class Recorded(NamedTuple):
    series: TimeSeries
    labelled: LabelledScan


def simulate_chain(
    device: Device, seed: int, quality: float = 1, pixel_mm: float = 0.15, progress: Progress = silent
) -> Recorded:
    """Over the device's simulated image. In a plane, sound starts from a grid twice as fine as the image's."""
    detector_positions_mm(device)
    rng, grid = np.random.default_rng(seed), device.simulator.grid
    size = np.multiply(grid.shape, grid.spacing_mm) * (1, grid.shape[1] > 1, 1)
    centre = np.array([size[0] / 2 * (device.scanner.origin == "top"), 0, 0])
    field = FieldOfView.spanning(np.column_stack([centre - size / 2, centre + size / 2]), pixel_mm)
    fine = field.resized((2 * field.shape[0], 1, 2 * field.shape[2])) if field.dimensions == 2 else field
    spacing_mm = (fine.spacing_mm[0], grid.spacing_mm[1] if field.dimensions == 2 else pixel_mm, fine.spacing_mm[2])
    phantom = random_phantom(device.but(simulator={"grid": {"shape": fine.shape, "spacing_mm": spacing_mm}}), rng)
    wavelengths_nm, image = device.simulator.wavelengths_nm, phantom.media[0].image
    fluence = fine_fluence(phantom.media, wavelengths_nm, device, rng, quality, part(progress, 0, 0.8))
    absorption = np.stack([medium.absorption_per_cm[image] for medium in phantom.media])

    progress(0.8, "Simulating sound")
    water_m_s = device.scanner.detectors.speed_of_sound_m_s or WATER_M_S
    speeds = Speeds(water_m_s, Body(rng.uniform(*BODY_M_S), phantom.tissue[image], fine))
    series = record(Illumination(fluence, simulated_gains(device)).forward(absorption), fine, device, speeds)
    series = with_faults(replace(series, wavelengths_nm=wavelengths_nm or None, field_of_view_mm=field.edges_mm), rng)
    scan = scanner_image(series, device, pixel_mm)

    def coarse(array: Array) -> Array:
        return shrink(array, field.shape).reshape(scan.data.shape if array.ndim == 4 else scan.spatial_shape)

    tissue, vessels, objects = (coarse(mask[image]) for mask in (phantom.tissue, phantom.vessels, phantom.objects))
    so2 = coarse(np.nan_to_num(phantom.so2[image])) / np.where(vessels > 0.5, vessels, np.nan)
    roi = vessels + objects > 0.5 if (vessels + objects).max() > 0.5 else tissue > 0.5
    truth = Truth(
        coarse(absorption), coarse(fluence), roi, vessels > 0.5, tissue > 0.5, so2 if "w" in scan.axes else None
    )
    return Recorded(series, LabelledScan(scan, truth))


def scanner_image(series: TimeSeries, device: Device, pixel_mm: float) -> Volume:
    """As scanners' own software makes it: one speed of sound, no response undone, and from one side an envelope."""
    settings = ReconstructSettings(method="backprojection", pixel_mm=pixel_mm, speed_m_s=series.speed_of_sound_m_s)
    acquisition = Acquisition.of(series, device, settings)
    plain = replace(acquisition, transfer=responses.band_pass((1, 2), 0), response="nominal")
    image = Reconstruction(plain, settings.but(envelope=not plain.elements.surround(plain.field))).volume()
    return Volume(np.asarray(image.data), image.axes, image.spacing_mm, image.wavelengths_nm)
