"""The time series that a device's detectors would record of an initial pressure, with a real scanner's faults."""

import math
from dataclasses import replace

import numpy as np
from scipy import fft

from napari_qpai.acoustics import responses
from napari_qpai.acoustics.acquisition import PLANE_SPREADING
from napari_qpai.acoustics.geometry import Elements, FieldOfView
from napari_qpai.acoustics.sound import Sound, Window
from napari_qpai.acoustics.speeds import Speeds
from napari_qpai.core.aperture import turned
from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.time_series import TimeSeries
from napari_qpai.devices.device import Device

POINTS_AN_ELEMENT = 3
SPARE_US = 4
ATTENUATION_KNOTS = 4
GAIN_SPREAD, DEAD_SHARE = 0.05, 0.01
NOISE, OFFSET, PICK_UP = (0.01, 0.05), 0.3, 5.0  # against the signal's RMS
MOST_SAMPLES = 2**28


def detector_positions_mm(device: Device) -> FloatArray:
    detectors = device.scanner.detectors
    if (positions := detectors.element_positions_mm()) is None or not detectors.sampling_rate_mhz:
        raise QpaiError(f"Time series need the detectors' array and sampling_rate_mhz, which {device.name} lacks.")
    return positions


def record(pressure: FloatArray, field: FieldOfView, device: Device, speeds: Speeds) -> TimeSeries:
    """Of (wavelength, z, y, x) pressure, with no fault. The response is the calibrated one, or else the stated one."""
    detectors, fitted = device.scanner.detectors, device.calibration.response
    elements, rate = Elements.facing(field, detector_positions_mm(device)), detectors.sampling_rate_mhz or 0
    slowest = speeds.range_m_s[0]
    count = math.ceil((1000 * field.distances_mm(elements.positions_mm)[1] / slowest + SPARE_US) * rate)
    if count * len(elements) * len(pressure) > MOST_SAMPLES:
        raise QpaiError(f"A frame of {device.name} would have more than the limit of {MOST_SAMPLES:,} samples.")
    window = Window(rate, 0, 0, count, count, min(0.45 * rate, slowest / 2000 / max(field.spacing_mm[::2])))
    frequencies, spreading = window.frequencies_mhz, PLANE_SPREADING if field.dimensions == 2 else 1
    if fitted:
        transfer, spreading = responses.fitted(fitted), fitted.spreading
    elif detectors.impulse_response:
        transfer = responses.measured(np.array(detectors.impulse_response), rate)
    else:
        transfer = responses.band_pass(detectors.band_mhz or (1, 2), bool(detectors.band_mhz))
    factors = transfer(frequencies) * responses.wave(frequencies, speeds.water_m_s, spreading) * window.roll_off(0.3)

    width_mm = (detectors.element_size_mm or (0,))[0]
    offsets_mm = width_mm * ((np.arange(POINTS_AN_ELEMENT) + 0.5) / POINTS_AN_ELEMENT - 0.5) if width_mm else [0.0]
    across, images = turned(elements.normals * (1, 0, 1), np.pi / 2), np.moveaxis(pressure, 0, -1)
    points = (replace(elements, positions_mm=elements.positions_mm + offset * across) for offset in offsets_mm)
    spectra = np.mean([Sound(field, each, speeds, window, spreading, factors).forward(images) for each in points], 0)
    return TimeSeries(
        np.moveaxis(window.traces(spectra), -1, 0)[None],
        rate,
        elements.positions_mm,
        speed_of_sound_m_s=speeds.water_m_s,
        field_of_view_mm=field.edges_mm,
        element_width_mm=width_mm or None,
    )


def attenuated(series: TimeSeries, db_per_cm_mhz: float, water_mm: float) -> TimeSeries:
    """Sound loses its high frequencies over all of its way but the first `water_mm`."""
    samples, rate = series.data.shape[-1], series.sampling_rate_mhz or 1
    path_cm = np.maximum(np.arange(samples) / rate * (series.speed_of_sound_m_s or 0) / 1000 - water_mm, 0) / 10
    length = fft.next_fast_len(samples, True)
    spectra, frequencies = fft.rfft(series.data, length), fft.rfftfreq(length, 1 / rate)
    knots, data = np.linspace(0, 1, ATTENUATION_KNOTS) ** 1.5 * path_cm[-1], np.zeros_like(series.data)
    for knot, tent in zip(knots, np.eye(len(knots)), strict=True):
        filtered = fft.irfft(spectra * np.float32(10 ** (-db_per_cm_mhz * knot * frequencies / 20)), length)
        data += filtered[..., :samples] * np.interp(path_cm, knots, tent).astype(np.float32)
    return replace(series, data=data)


def with_faults(series: TimeSeries, rng: np.random.Generator) -> TimeSeries:
    """Uneven pulses and elements, dead elements, the laser's pick-up, offsets and noise."""
    frames, wavelengths, elements, samples = series.data.shape
    energy = rng.uniform(0.8, 1.2, (frames, wavelengths))
    gains = rng.normal(1, GAIN_SPREAD, (elements, 1)) * (rng.random((elements, 1)) > DEAD_SHARE)
    size, times_us = series.data.std(), np.arange(samples) / (series.sampling_rate_mhz or 1)
    ringing = PICK_UP * np.exp(-times_us / 0.2) * np.cos(2 * np.pi * rng.uniform(3, 6) * times_us)
    extra = ringing + rng.normal(0, OFFSET, (elements, 1)) + rng.normal(0, rng.uniform(*NOISE), series.data.shape)
    data = series.data * gains * energy[..., None, None] + size * extra
    return replace(series, data=data.astype(np.float32), pulse_energy=energy)
