"""A recording with all that reconstruction must know: from its file, else from the device, else assumed and said so."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from napari_qpai.acoustics import responses
from napari_qpai.acoustics.faults import pick_up_end, without_offsets, working_elements
from napari_qpai.acoustics.geometry import Elements, FieldOfView
from napari_qpai.acoustics.settings import ImagingSettings
from napari_qpai.acoustics.sound import Window
from napari_qpai.core.aperture import Aperture, centre_of_curvature, element_normals
from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.time_series import TimeSeries
from napari_qpai.devices.detectors import Detectors
from napari_qpai.devices.device import Device

USUAL_SPEED_M_S = 1500
PLANE_SPREADING = 0.75  # midway between cylindrical and spherical waves, as focused elements hear them
RING_FIELD = 0.7  # of a curved array's radius: the side of the square that it images well
FEWEST_PIXELS, MOST_PIXELS = 4, 2**26
MOST_SAMPLES = 2**28
ResponseSource = Literal["calibrated", "measured", "nominal"]


@dataclass(frozen=True, eq=False)
class Acquisition:
    series: TimeSeries
    field: FieldOfView
    elements: Elements
    """The working ones."""
    working: BoolArray
    rate_mhz: float
    delay_us: float
    usable: range
    """The samples that follow the laser's pick-up."""
    transfer: responses.Transfer
    """Of the elements and their electronics."""
    spreading: float
    response: ResponseSource
    highest_mhz: float
    """That the samples can hold, and the calibration has seen."""
    speed_m_s: float | None
    """The user's, else the file's, else the device's. None if it is to be found."""
    aperture: Aperture
    typical: FloatArray
    """The traces of the middle frame, which settles everything that the frames share."""
    assumed: dict[str, str]

    @classmethod
    def of(cls, series: TimeSeries, device: Device | None, settings: ImagingSettings) -> Self:
        detectors = device.scanner.detectors if device else Detectors()
        positions, rate = _positions(series, detectors), series.sampling_rate_mhz or detectors.sampling_rate_mhz
        if not rate:
            raise QpaiError(f"{series.name} states no sampling rate. Give a device that has sampling_rate_mhz.")
        if math.prod(series.data.shape[1:]) > MOST_SAMPLES:
            raise QpaiError(f"A frame of {series.name} has more than the limit of {MOST_SAMPLES:,} samples.")
        delay = series.delay_us or detectors.delay_us
        speed = settings.speed_m_s or series.speed_of_sound_m_s or detectors.speed_of_sound_m_s
        band = series.band_mhz or detectors.band_mhz
        reach_mm = (delay + series.data.shape[-1] / rate) * USUAL_SPEED_M_S / 1000
        field = _field(series, detectors, settings, positions, band[1] if band else rate / 5, reach_mm)
        elements = Elements.facing(field, positions)
        if not elements.pitch_mm > 0:
            raise QpaiError(f"The detectors of {series.name} do not have distinct positions.")

        # An element of width w hears sinc(w sin / λ), which starts as 1 − (π w sin / λ)² / 6.
        width_mm = series.element_width_mm or (detectors.element_size_mm or (0,))[0]
        typical_per_mm = min(band[0] if band else math.inf, USUAL_SPEED_M_S / 4000 / field.spacing_mm[0]) / 1.5
        elements = replace(elements, narrowing=(np.pi * width_mm * typical_per_mm) ** 2 / 6)

        traces = _traces(series, [len(series.data) // 2], slice(None))
        first = max(pick_up_end(traces.mean(axis=2), rate, delay), math.ceil(-delay * rate))
        if first + 16 > traces.shape[1]:
            raise QpaiError(f"{series.name} has too few samples after the laser's pulse. Check the delay.")
        working = working_elements(traces[:, first:], positions)
        if working.sum() < 2:
            raise QpaiError(f"{series.name} holds no signal.")

        assumed, fitted = dict(series.assumed), device.calibration.response if device else None
        spreading = fitted.spreading if fitted else PLANE_SPREADING if field.dimensions == 2 else 1
        source: ResponseSource = "measured"
        if fitted:
            transfer, source = responses.fitted(fitted), "calibrated"
        elif series.impulse_response is not None:
            transfer = responses.measured(series.impulse_response, rate)
        elif detectors.impulse_response:
            transfer = responses.measured(np.array(detectors.impulse_response), detectors.sampling_rate_mhz or rate)
        else:
            transfer = responses.nominal(traces[working, first:], rate, band, spreading)
            source = "nominal"
            assumed["response"] = "The detectors' response is estimated from the scan. Measure it with qpai calibrate."
        return cls(
            series,
            field,
            elements.only(working),
            working,
            rate,
            delay,
            range(first, traces.shape[1]),
            transfer,
            spreading,
            source,
            min(0.4 * rate, 1.3 * fitted.frequencies_mhz[-1] if fitted else math.inf),
            None if settings.autofocus else speed,
            Aperture.of(positions, field.centre_mm),
            traces[working],
            assumed,
        )

    def traces(self, frames: list[int]) -> FloatArray:
        """(element, sample, image), for each unit of pulse energy. The images are each frame's wavelengths in turn."""
        return _traces(self.series, frames, self.working)

    def window(self, field: FieldOfView, slowest_m_s: float, fastest_m_s: float) -> Window:
        """What holds the sound from a field of view, up to the frequency that its pixels can show."""
        nearest, farthest = field.distances_mm(self.elements.positions_mm)
        top_mhz = min(slowest_m_s / 2000 / max(field.spacing_mm[:: 4 - field.dimensions]), self.highest_mhz)
        arrivals_us = (1000 * nearest / fastest_m_s, 1000 * farthest / slowest_m_s)
        return Window.covering(arrivals_us, self.rate_mhz, self.delay_us, self.usable, top_mhz)


def _traces(series: TimeSeries, frames: list[int], elements: BoolArray | slice) -> FloatArray:
    traces = without_offsets(np.stack([series.data[frame] for frame in frames]))
    if series.channel_gain is not None:
        traces /= np.where(series.channel_gain > 0, series.channel_gain, np.inf).astype(np.float32)
    if series.pulse_energy is not None:
        if not (series.pulse_energy[frames] > 0).all():
            raise QpaiError(f"{series.name} has a pulse with no energy, in frames {frames[0]} to {frames[-1]}.")
        traces /= series.pulse_energy[frames, :, None, None].astype(np.float32)
    return np.moveaxis(traces.reshape(-1, *traces.shape[2:])[:, elements], 0, -1)


def _positions(series: TimeSeries, detectors: Detectors) -> FloatArray:
    positions = detectors.element_positions_mm() if series.positions_mm is None else series.positions_mm
    if positions is None:
        raise QpaiError(f"{series.name} does not say where its detectors are. Give a device that describes its array.")
    if len(positions) != series.data.shape[2]:
        raise QpaiError(f"{series.name} has {series.data.shape[2]} channels, but the device has {len(positions)}.")
    if len(positions) < 2 or not np.isfinite(positions).all():
        raise QpaiError(f"{series.name} needs at least two detectors, with finite positions.")
    return positions


def _field(
    series: TimeSeries,
    detectors: Detectors,
    settings: ImagingSettings,
    positions: FloatArray,
    highest_mhz: float,
    reach_mm: float,
) -> FieldOfView:
    middle = positions.mean(axis=0)
    own = detectors.element_positions_mm()
    if given := settings.field_of_view_mm:
        edges = np.reshape(given if len(given) == 6 else (*given[:2], middle[1], middle[1], *given[-2:]), (3, 2))
    elif series.field_of_view_mm:
        edges = np.array(series.field_of_view_mm)
    elif detectors.field_of_view_mm and (own is None or own.shape == positions.shape):
        edges = np.array(detectors.field_of_view_mm) + (0 if own is None else (middle - own.mean(axis=0))[:, None])
    else:
        edges = _in_front(positions, reach_mm)
    if len(given or ()) == 5 or not (np.diff(edges)[::2] > 0).all() or edges[1, 0] > edges[1, 1]:
        raise QpaiError("A field of view is Z0 Z1 X0 X1, or Z0 Z1 Y0 Y1 X0 X1, each with its lower edge first.")
    pixel_mm = settings.pixel_mm or series.pixel_mm or float(f"{USUAL_SPEED_M_S / 2000 / highest_mhz:.1g}")
    field = FieldOfView.spanning(edges, pixel_mm)
    if min(field.shape[::2]) < FEWEST_PIXELS:
        raise QpaiError(f"The field of view needs {FEWEST_PIXELS} pixels each way. Lower --pixel-mm.")
    if math.prod(field.shape) * series.data.shape[1] > MOST_PIXELS:
        size = " × ".join(map(str, field.shape))
        raise QpaiError(f"{size} pixels at each wavelength are past the limit of {MOST_PIXELS:,}. Raise --pixel-mm.")
    return field


def _in_front(positions: FloatArray, reach_mm: float) -> FloatArray:
    """The edges of a box around a curved array's centre, or under a flat one, or within any other."""
    low, high = positions.min(axis=0), positions.max(axis=0)
    if (centre := centre_of_curvature(positions)) is not None:
        half = RING_FIELD / 2 * np.linalg.norm(positions - centre, axis=1).mean()
        low, high = (centre + side * half * np.array([1, high[1] - low[1] > half, 1]) for side in (-1, 1))
    elif element_normals(positions, (low + high) / 2 + (reach_mm, 0, 0))[:, 0].min() > 0.999:
        high[0] += min(max(reach_mm, 1), max(high - low))
    return np.column_stack([low, high])
