"""From time series to an image."""

import hashlib
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_qpai.acoustics.acquisition import Acquisition
from napari_qpai.acoustics.autofocus import BODY_SPEEDS_M_S, SPEEDS_M_S, Focus
from napari_qpai.acoustics.backprojection import Backprojection
from napari_qpai.acoustics.flight import LANES
from napari_qpai.acoustics.model_based import ModelBased
from napari_qpai.acoustics.settings import ImagingSettings, ReconstructSettings
from napari_qpai.acoustics.speeds import Speeds
from napari_qpai.acoustics.whitening import Whitening
from napari_qpai.core.arrays import FloatArray, IntArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Progress, part, silent
from napari_qpai.core.slices import grouping_note
from napari_qpai.core.time_series import TimeSeries
from napari_qpai.core.volume import Volume
from napari_qpai.devices.device import Device, load_device

MARGIN_PIXELS = 8  # around the model-based image, to take up the sound from just outside it
FOCUSING = 0.1  # of the work
MOST_VALUES = 2**31
BATCH_VALUES = 2**23


def reconstruct(
    series: TimeSeries,
    device: Device | str | Path | None = None,
    settings: ReconstructSettings | None = None,
    *,
    frame: int | None = None,
    progress: Progress = silent,
) -> Volume:
    """An image of the initial pressure for each unit of pulse energy: of one frame, or else of all.

    The device gives what the file does not state, and the response if it is calibrated.
    """
    volume = reconstruct_lazily(series, load_device(device) if device else None, settings, progress)
    volume = volume if frame is None else volume.frame(frame)
    return replace(volume, data=np.asarray(volume.data))


def reconstruct_lazily(
    series: TimeSeries, device: Device | None, settings: ReconstructSettings | None, progress: Progress = silent
) -> Volume:
    """Frames are reconstructed as they are indexed, which `progress` then follows."""
    settings = settings or ReconstructSettings()
    return Reconstruction(Acquisition.of(series, device, settings), settings, progress).volume()


def focused(acquisition: Acquisition, settings: ImagingSettings, progress: Progress = silent) -> tuple[Speeds, float]:
    """The speeds of sound, given or found, and the phase that an uncalibrated response lacks."""
    water, (slowest, fastest) = acquisition.speed_m_s, BODY_SPEEDS_M_S
    focus = Focus(acquisition, (min(water, slowest), max(water, fastest)) if water else SPEEDS_M_S)
    water = water or focus.speed_m_s(progress)
    phase = focus.phase_rad(water)
    if settings.body_speed_m_s:
        return Speeds(water, focus.body(water, settings.body_speed_m_s, phase)), phase
    find_body = acquisition.speed_m_s and not settings.speed_m_s and acquisition.field.dimensions == 2
    return Speeds(water, focus.best_body(water, phase, progress) if find_body else None), phase


class Reconstruction:
    """A lazy array of images: indexing it reconstructs those frames. All frames share one set-up."""

    dtype = np.dtype(np.float32)

    def __init__(self, acquisition: Acquisition, settings: ReconstructSettings, progress: Progress = silent) -> None:
        if settings.envelope and settings.method != "backprojection":
            raise QpaiError("Only a back-projection has an envelope. Add --method backprojection.")
        self.acquisition, self.settings, self.progress = acquisition, settings, part(progress, FOCUSING, 1)
        series, field = acquisition.series, acquisition.field
        self.speeds, phase = focused(acquisition, settings, part(progress, 0, FOCUSING))
        wavelengths, iterative = series.data.shape[1], settings.method == "model-based"
        margin = MARGIN_PIXELS * iterative * (np.array(field.shape) > 1)
        self._inside = tuple(slice(n, n + length) for n, length in zip(margin, field.shape, strict=True))
        whitening = Whitening.of(acquisition, field.padded(margin), *self.speeds.range_m_s)
        self._whitening = replace(whitening, inverse=whitening.inverse * np.complex64(np.exp(-1j * phase)))
        self._method = (
            ModelBased(self._whitening, self.speeds, wavelengths, settings.steps, settings.regularisation)
            if iterative
            else Backprojection(self._whitening, self.speeds, settings.envelope)
        )

        self._frames, self._step_mm = series.repetitions()
        if self._step_mm and field.dimensions == 3:
            raise QpaiError(f"{series.name} holds slices, so its field of view must be one plane.")
        repetitions, slices = self._frames.shape
        lengths = (repetitions, wavelengths, field.shape[0], slices * field.shape[1], field.shape[2])
        self._full = dict(zip("twzyx", lengths, strict=True))
        self.axes = "".join(axis for axis, length in self._full.items() if length > 1 or axis in "zx")
        self.shape = tuple(self._full[axis] for axis in self.axes)
        self.ndim, self.size = len(self.shape), math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> FloatArray:
        return np.asarray(self[:], dtype)

    def __getitem__(self, key: Any) -> FloatArray:
        first, *rest = key if isinstance(key, tuple) and key else (key,)
        if "t" not in self.axes or not isinstance(first, int | np.integer | slice):
            return self._repetitions(self._frames).reshape(self.shape)[key]
        chosen = self._frames[first]
        images = self._repetitions(np.atleast_2d(chosen)).reshape(chosen.shape[:-1] + self.shape[1:])
        return images[(slice(None),) * (chosen.ndim - 1) + tuple(rest)]

    def volume(self) -> Volume:
        """Lazy, with all that is known and assumed."""
        acquisition, series, field = self.acquisition, self.acquisition.series, self.acquisition.field
        spacing = dict(zip("zyx", field.spacing_mm, strict=True)) | ({"y": self._step_mm} if self._step_mm else {})
        assumed = dict(acquisition.assumed)
        if self.settings.autofocus or self.settings.speed_m_s:
            assumed.pop("speed_of_sound", None)
        if self.speeds.water_m_s in SPEEDS_M_S and not acquisition.speed_m_s:
            assumed["focus"] = "No speed of sound brings this scan into focus. Check the detectors and the delay."
        if series.slice_positions_mm is not None and (note := grouping_note(series.slice_positions_mm)):
            assumed["slices"] = note
        sample = np.ascontiguousarray(series.data[len(series.data) // 2], "<f4")
        return Volume(
            self,
            self.axes,
            tuple(spacing[axis] for axis in self.axes.lstrip("tw")),
            series.wavelengths_nm,
            series.name,
            note=self.summary,
            source=series.source,
            assumed=assumed,
            aperture=replace(acquisition.aperture, swept=self._step_mm is not None),
            reconstruction=self.kind,
            fingerprint=hashlib.sha256(sample.tobytes() + repr(self.shape).encode()).hexdigest(),
        )

    @property
    def kind(self) -> str:
        """All that sets the images' scale, besides the scanner. A gain holds for one kind."""
        calibrated, evened = self.acquisition.response == "calibrated", self.acquisition.series.pulse_energy is not None
        name = "calibrated " * calibrated + self.settings.method + " envelope" * self.settings.envelope
        return name + ", per unit of pulse energy" * evened

    @property
    def summary(self) -> str:
        settings, body, dead = self.settings, self.speeds.body, int((~self.acquisition.working).sum())
        text = f"{self.kind.capitalize()}. Sound at {self.speeds.water_m_s:.0f} m/s"
        text += " by autofocus" * (not self.acquisition.speed_m_s)
        if body:
            text += f", and {body.speed_m_s:.0f} in the body" + " by autofocus" * (not settings.body_speed_m_s)
        return text + "." + f" {dead} dead element{'s' * (dead > 1)} left out." * bool(dead)

    def _repetitions(self, frames: IntArray) -> FloatArray:
        """From (repetition, slice) frames to (repetition, wavelength, z, y, x)."""
        wavelengths, (nz, ny, nx) = self._full["w"], self.acquisition.field.shape
        if frames.size * wavelengths * nz * ny * nx > MOST_VALUES:
            raise QpaiError(f"The images would pass the limit of {MOST_VALUES:,} values. Choose one with --frame.")
        images = np.empty((len(frames), wavelengths, nz, frames.shape[1], ny, nx), np.float32)
        # As many frames at once as fill the vector lanes best, within memory.
        largest = max(nz * ny * nx, math.prod(self.acquisition.series.data.shape[2:]) // 2)
        most = max(min(3 * LANES, BATCH_VALUES // largest) // wavelengths, 1)
        batch = min(range(1, most + 1), key=lambda n: -(n * wavelengths) % LANES / n)
        for start in range(0, frames.size, batch):
            chosen = frames.ravel()[start : start + batch].tolist()
            progress = part(self.progress, start / frames.size, (start + len(chosen)) / frames.size)
            found = self._method.images(self._whitening.projections(self.acquisition.traces(chosen)), progress)
            for n, image in enumerate(np.split(np.moveaxis(found[self._inside], -1, 0), len(chosen)), start):
                images[n // frames.shape[1], :, :, n % frames.shape[1]] = image
        return images.reshape(len(frames), wavelengths, nz, -1, nx)
