"""What the raw formats share: the lazy array of traces, and the checks on what is stated for each pulse."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.io.lazy import MAX_IMAGE_BYTES, MAX_READ_BYTES, LazyArray
from napari_qpai.io.stored import StoredImage, complex_values, guarded, shape_text

AXES = "twds"
MAX_FRAME_BYTES = 4 * 2**30
MAX_PULSES = 10**7
SLOWEST_M_S = 300  # Below it, a speed of sound is a placeholder, or ViewMSOT's offset under the same name.
_DATES_S = (5.9e10, 7e10)  # seconds from the year 1 to the years 1870 and 2219


def traces(path: Path, kind: str, stored: StoredImage, letters: str) -> LazyArray:
    """As (frame, wavelength, detector, sample). `letters` has t, w, d, s or - for each stored axis."""
    if stored.dtype.kind == "c":
        raise complex_values(f"{path.name}: {stored}")
    if stored.dtype.kind not in "iuf":
        raise QpaiError(f"{path.name}: {stored} holds {stored.dtype}, not plain numbers.")
    if len(letters) != len(stored.shape):
        raise QpaiError(
            f"{path.name}: {stored.name} has {len(stored.shape)} axes, where its format has {len(letters)}."
        )
    absent = "".join(letter for letter in AXES if letter not in letters)
    source = guarded(path, kind, stored)
    whole = cache(lambda: source.read(source.whole))
    padded = replace(
        stored,
        shape=stored.shape + (1,) * len(absent),
        read=lambda block: (
            source.read(block[: len(letters)]) if stored.sliceable else whole()[block[: len(letters)]].copy()
        ),
    )
    data = LazyArray(path, padded, tuple(map((letters + absent).index, AXES)))
    frames, wavelengths, detectors, samples = data.shape
    if not data.size or samples < 2:
        raise QpaiError(f"{path.name}: {stored} holds no time series.")
    limit = MAX_IMAGE_BYTES if stored.sliceable else MAX_READ_BYTES
    if stored.nbytes > limit or frames * wavelengths > MAX_PULSES:
        raise QpaiError(f"{path.name}: {stored} is larger than the limit of {limit >> 30} GB or {MAX_PULSES:,} pulses.")
    if stored.nbytes > frames * MAX_FRAME_BYTES:
        raise QpaiError(
            f"{path.name}: a frame of {shape_text((wavelengths, detectors, samples))} samples is larger than "
            f"the limit of {MAX_FRAME_BYTES >> 30} GB."
        )
    return data


def wavelengths_nm(stated: FloatArray, count: int) -> tuple[float, ...] | None:
    """From metres or nanometres, if there is one for each and they can be light's."""
    values = np.where(stated < 1e-3, stated * 1e9, stated).ravel().round(3)
    return tuple(values.tolist()) if len(values) == count and ((values >= 100) & (values <= 20000)).all() else None


def pulse_energy(stated: FloatArray | None, assumed: dict[str, str]) -> FloatArray | None:
    """A pulse with no reading takes the median of its wavelength's. Zeros throughout mean that none was measured."""
    if stated is None or not (known := np.isfinite(stated) & (stated > 0)).any():
        return None
    if not known.any(axis=0).all():
        assumed["pulse_energy"] = "Some wavelengths have no pulse energy, so none is evened out."
        return None
    if not known.all():
        assumed["pulse_energy"] = f"Pulses with no energy reading take their wavelength's median: {(~known).sum()}."
    return np.where(known, stated, np.nanmedian(np.where(known, stated, np.nan), axis=0))


def times_s(stamps: FloatArray | None, unit_s: float) -> FloatArray | None:
    """From the stamp of each pulse. A date shows its unit: PATATO makes seconds of ticks when it copies a file."""
    if stamps is None or not np.isfinite(stamps).all():
        return None
    first = stamps[0, 0]
    unit_s = next((unit for unit in (1, 1e-7) if _DATES_S[0] < first * unit < _DATES_S[1]), unit_s)
    return (stamps[:, 0] - first) * unit_s


def per_pulse(stated: FloatArray, frames: int, wavelengths: int) -> FloatArray | None:
    """As (frame, wavelength), from a value for each pulse, each wavelength, each frame or all."""
    if stated.shape == (wavelengths, frames) != (frames, wavelengths):
        return stated.T
    for shape in (frames, wavelengths), (1, wavelengths), (frames, 1), (1, 1):
        if stated.shape in (shape, (shape[0] * shape[1],)):
            return np.broadcast_to(stated.reshape(shape), (frames, wavelengths))
    return None


def impulse_response(stated: FloatArray) -> FloatArray | None:
    return stated if stated.ndim == 1 and np.isfinite(stated).all() and stated.any() else None


def speed_of_sound_m_s(stated: FloatArray, assumed: dict[str, str]) -> float | None:
    """From a number, or a map."""
    speeds = stated[np.isfinite(stated) & (stated > SLOWEST_M_S)]
    if not speeds.size:
        return None
    if np.ptp(speeds):
        assumed["speed_of_sound"] = (
            f"The file's map of the speed of sound is taken as its mean, {speeds.mean():.0f} m/s."
        )
    return float(speeds.mean())
