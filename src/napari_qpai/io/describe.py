"""What `qpai info` says about the images or the raw data in a file."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from napari_qpai.core.aperture import centre_of_curvature
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.slices import group_slices, grouping_note
from napari_qpai.core.volume import Volume
from napari_qpai.io.lazy import chunks
from napari_qpai.io.raw.read import read_raw
from napari_qpai.io.read import ReadOptions, choose_image, list_images, read_image


def describe_file(path: Path, options: ReadOptions) -> tuple[list[dict[str, Any]], list[str]]:
    """Each image, or the one that the options name; and why any other could not be read."""
    images = list_images(path)
    descriptions, problems = [], []
    for image in [choose_image(path, images, options.dataset)] if options.dataset else images:
        try:
            descriptions.append(_describe(image.name, read_image(path, image, options)))
        except QpaiError as error:
            if not descriptions:  # the default image, which every other command would read
                raise
            problems.append(str(error))
    return descriptions, problems


def describe_raw(path: Path, options: ReadOptions) -> dict[str, Any]:
    series = read_raw(path, options)
    low, high, not_finite = value_range(series.data)
    positions, stage = series.positions_mm, series.slice_positions_mm
    radius_mm = None
    if positions is not None and (centre := centre_of_curvature(positions)) is not None:
        radius_mm = round(np.linalg.norm(positions - centre, axis=1).mean(), 6)
    frames, step_mm = group_slices(np.zeros(len(series.data)) if stage is None else stage)
    return {
        "name": series.name,
        "shape": series.data.shape,
        "axes": "twds",
        "dtype": series.data.dtype.name,
        "wavelengths_nm": series.wavelengths_nm,
        "sampling_rate_mhz": series.sampling_rate_mhz,
        "delay_us": series.delay_us,
        "speed_of_sound_m_s": series.speed_of_sound_m_s,
        "array_extent_mm": None if positions is None else np.ptp(positions, axis=0).round(6).tolist(),
        "array_radius_mm": radius_mm,
        "element_width_mm": series.element_width_mm,
        "band_mhz": series.band_mhz,
        "has_impulse_response": series.impulse_response is not None,
        "has_channel_gain": series.channel_gain is not None,
        "field_of_view_mm": series.field_of_view_mm,
        "pixel_mm": series.pixel_mm,
        "pulse_energy": None if series.pulse_energy is None else series.pulse_energy.mean(axis=0).tolist(),
        "duration_s": None if series.times_s is None else float(np.ptp(series.times_s)),
        "repetitions": frames.shape[0],
        "slices": frames.shape[1],
        "slice_step_mm": step_mm,
        "min": low,
        "max": high,
        "not_finite": not_finite,
        "note": "" if stage is None else grouping_note(stage),
        "assumed": series.assumed,
    }


def value_range(data: Any) -> tuple[float | None, float | None, int]:
    """The lowest and highest finite value, if there is any, and the number of others. Lazy arrays are streamed."""
    low, high, not_finite = math.inf, -math.inf, 0
    for chunk in chunks(data):
        finite = np.isfinite(chunk)
        values = chunk if finite.all() else chunk[finite]
        not_finite += chunk.size - values.size
        if values.size:
            low, high = min(low, float(values.min())), max(high, float(values.max()))
    return (low, high, not_finite) if low <= high else (None, None, not_finite)


def _describe(name: str, volume: Volume) -> dict[str, Any]:
    low, high, not_finite = value_range(volume.data)
    return {
        "name": name,
        "shape": volume.data.shape,
        "axes": volume.axes,
        "dtype": volume.data.dtype.name,
        "spacing_mm": volume.spacing_mm,
        "unitless_spacing": volume.unitless_spacing,
        "wavelengths_nm": volume.wavelengths_nm,
        "depth_axis": volume.placement.depth_axis(len(volume.spatial_axes)),
        "depth_direction": "up" if volume.placement.upwards else "down",
        "min": low,
        "max": high,
        "not_finite": not_finite,
        "unit": volume.unit,
        "note": volume.note,
        "assumed": volume.assumed,
    }
