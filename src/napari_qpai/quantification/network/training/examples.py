"""Training examples: a cohort's images after what users do to them, with what is known of them and their truth."""

from dataclasses import replace
from types import EllipsisType
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_qpai.core.arrays import Array, BoolArray, FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.resampling import blur, enlarge, shrink
from napari_qpai.optics.fluence import PLANE_THICKNESS_MM
from napari_qpai.quantification.network.inputs import Imaging, first_gain, network_inputs, without_baseline
from napari_qpai.quantification.network.light import typical_light
from napari_qpai.quantification.network.spectral_basis import SpectralBasis
from napari_qpai.quantification.network.training.cases import calibration_of
from napari_qpai.quantification.oxygenation import usable_wavelengths
from napari_qpai.simulation.cohorts.cohort import Cohort
from napari_qpai.simulation.cohorts.section import Kind

TARGETS = ("log_absorption", "share", "slope", "blood_share", "so2_per_share", "log_fluence", "fluence_share", "kind")


class Scan(NamedTuple):
    """Images are half-precision, and over the gain, so that thousands fit in memory."""

    software: str
    imaging: Imaging
    wavelengths_nm: tuple[float, ...]
    signal: Array
    twin: Array | None
    outline: BoolArray
    light: FloatArray
    absorption: Array
    fluence: Array
    so2: Array
    kinds: Array


class Example(NamedTuple):
    channels: FloatArray
    features: FloatArray
    twin: FloatArray | None
    """The channels with other noise."""
    targets: FloatArray
    """As `TARGETS`."""
    log_gain: float
    """NaN if the gain is known."""


def scans_of(cohort: Cohort, rng: np.random.Generator) -> list[Scan]:
    device, field, wavelengths_nm = cohort.setup
    pixel_mm, in_bath = field.spacing_mm[0], device.tissue.coupling == "bath"
    truths = []
    for subject in cohort.subjects:
        outline = _drawn(subject.kinds > Kind.WATER, pixel_mm, in_bath, rng)
        light = typical_light(device, outline[:, None], (pixel_mm, PLANE_THICKNESS_MM, pixel_mm))[:, :, 0]
        maps = (subject.absorption_per_cm, subject.pressure / subject.absorption_per_cm, subject.so2)
        truths.append((outline, light, *(image.astype(np.float16) for image in maps), subject.kinds))
    scans = []
    for images in cohort.images:
        (software, subjects, twins, _), calibration = images, calibration_of(cohort, images)
        imaging = Imaging(pixel_mm, in_bath, bool(calibration.gain), bool(calibration.images), calibration.distortion)
        gain = calibration.gain_at(None) or subjects.std() / np.std([subject.pressure for subject in cohort.subjects])
        if software == "perfect" and rng.random() < 0.7:
            gain = cohort.light_gain
        for n, truth in enumerate(truths):
            signal, *twin = (
                (each[n] / gain).clip(-6e4, 6e4).astype(np.float16)
                for each in (subjects, twins)
                if each is not None and n < len(each)
            )
            scans.append(Scan(software, imaging, wavelengths_nm, signal, twin[0] if twin else None, *truth))
    return scans


def _drawn(tissue: BoolArray, pixel_mm: float, in_bath: bool, rng: np.random.Generator) -> BoolArray:
    """An outline as it is found or drawn: a little off, and sometimes far off."""
    if tissue.all() or (not in_bath and rng.random() < 0.04):
        return np.ones_like(tissue)
    inside_mm = (ndimage.distance_transform_edt(tissue) - ndimage.distance_transform_edt(~tissue)) * pixel_mm
    off_mm = rng.choice([0.1, 0.25, 0.9], p=(0.7, 0.24, 0.06)) * (
        rng.normal() + enlarge(rng.normal(size=(6, 6)), tissue.shape)
    )
    drawn = inside_mm + off_mm > 0
    return drawn if drawn.sum() > tissue.sum() / 4 else tissue


def example_of(scan: Scan, rng: np.random.Generator) -> Example:
    chosen = _some_wavelengths(scan.wavelengths_nm, rng)
    basis, imaging = SpectralBasis([scan.wavelengths_nm[n] for n in chosen]), scan.imaging
    twins = [scan.twin[chosen]] if scan.twin is not None and rng.random() < 0.3 else []
    signals, outline = np.array([scan.signal[chosen], *twins], np.float32), scan.outline
    truth: tuple[Array, ...] = (scan.absorption[chosen], scan.fluence[chosen], scan.so2, scan.kinds)
    if rng.random() < (0.5 if imaging.in_bath else 0.12):  # coarser pixels, which teach the light at less cost
        factor = rng.uniform(1.4, max(rng.choice([0.33, 0.62], p=(0.8, 0.2)) / imaging.pixel_mm, 1.5))
        shape = np.rint(np.divide(outline.shape, factor)).astype(int).tolist()
        signals, outline, truth = shrink(signals, shape), shrink(outline, shape) > 0.5, _shrunk(truth, shape)
        imaging = replace(imaging, pixel_mm=imaging.pixel_mm * factor)
    light = enlarge(scan.light, outline.shape)
    signals = np.array(
        [without_baseline(each, outline, light, imaging.in_bath) for each in _spoiled(signals, imaging.pixel_mm, rng)]
    )

    unknown, plain = (0.05, 0.8) if scan.software == "perfect" else (0.04, 0) if imaging.model_based else (0.1, 0.12)
    draw, gain = (
        rng.random(),
        np.exp(rng.normal(0, rng.choice([0.025 if imaging.model_based else 0.005, 0.5], p=(0.99, 0.01)))),
    )
    if draw < unknown or not imaging.gain_known:
        imaging = imaging.uncalibrated(gain_known=False)
        gain = first_gain(signals[0], outline, light, imaging.pixel_mm)
        if scan.software == "model-based" and draw > 0.4:
            imaging, gain = replace(imaging, gain_known=True), 1
    elif draw < unknown + plain:
        imaging = replace(imaging, distortion=None)

    window = _window(outline, imaging.in_bath, rng)
    signals, outline, light = signals[window] / np.float32(gain), outline[window], light[window]
    inputs = [network_inputs(each, outline, light, basis, imaging, window[1].start) for each in signals]
    images = [
        _targets(basis, light, *(each[window].astype(np.float32) for each in truth)),
        *(each.channels for each in inputs),
    ]
    step, turns = rng.choice([-1, 1]), int(rng.integers(4)) * (imaging.in_bath and rng.random() < 0.35)
    targets, channels, *twin = (np.rot90(image[..., ::step], turns, (1, 2)) for image in images)
    return Example(
        channels,
        inputs[0].features,
        twin[0] if twin else None,
        targets,
        np.nan if imaging.gain_known else -np.log(gain),
    )


def _shrunk(truth: tuple[Array, ...], shape: list[int]) -> tuple[Array, ...]:
    absorption, fluence, so2, kinds = truth
    blood = shrink(absorption[0] * np.isfinite(so2), shape)
    so2 = shrink(absorption[0] * np.nan_to_num(so2), shape) / np.where(blood > 0, blood, np.nan)
    kinds = shrink(kinds == np.arange(len(Kind))[:, None, None], shape).argmax(axis=0)
    return shrink(absorption, shape), shrink(fluence, shape), so2, kinds


def _targets(
    basis: SpectralBasis, light: FloatArray, absorption: FloatArray, fluence: FloatArray, so2: FloatArray, kinds: Array
) -> FloatArray:
    mean, share, slope = basis.components(absorption)
    blood_share = basis.oxy_share(so2) - 0.5 if len(absorption) > 1 else np.full_like(so2, np.nan)
    oxy, deoxy = basis.blood_per_cm.tolist()
    so2_per_share = (so2 * oxy + (1 - so2) * deoxy) ** 2 / (oxy * deoxy)
    lit, colour, _ = basis.components(fluence + 1e-7)
    return np.array(
        [
            np.log(mean),
            share / mean,
            slope / mean,
            blood_share,
            so2_per_share,
            np.log(lit) - light[0],
            colour / lit,
            kinds,
        ]
    )


def _some_wavelengths(wavelengths_nm: tuple[float, ...], rng: np.random.Generator) -> list[int]:
    count = len(wavelengths_nm)
    keep = rng.choice([count, int(rng.integers(1, count + 1)), 1], p=(0.88, 0.09, 0.03))
    chosen = sorted(rng.choice(count, keep, replace=False).tolist())
    try:
        usable_wavelengths([wavelengths_nm[n] for n in chosen])
    except QpaiError:
        return chosen[:1]
    return chosen


def _spoiled(signals: FloatArray, pixel_mm: float, rng: np.random.Generator) -> FloatArray:
    """(twin, wavelength, z, x), now and then after something that the method does not assume."""
    count, rows = signals.shape[1:3]
    energies = rng.normal(0, rng.choice([0.003, 0.025], p=(0.94, 0.06)), count)
    signals = signals * np.exp(energies, dtype=np.float32)[:, None, None]
    draw = rng.random()
    if draw < 0.02:
        return blur(signals, (rng.uniform(0.6, 2),) * 2)
    if draw < 0.032:  # time-gain
        return (
            signals * np.exp(rng.uniform(0.1, 0.8) * (np.arange(rows) * pixel_mm / 10 - 0.7), dtype=np.float32)[:, None]
        )
    if draw < 0.042 and count > 2:
        return signals[:, rng.permutation(count)]
    if draw < 0.047:
        return signals[:, :, ::-1]
    if draw < 0.052:
        return rng.standard_normal(signals.shape, np.float32) * signals.std()
    return signals


def _window(outline: BoolArray, in_bath: bool, rng: np.random.Generator) -> tuple[EllipsisType, slice, slice]:
    """The part that matters."""
    rows, columns = (np.flatnonzero(outline.any(axis=axis)) for axis in (1, 0))
    if in_bath:
        margin = rng.integers(4, 12)
        return np.s_[
            ..., max(rows[0] - margin, 0) : rows[-1] + margin, max(columns[0] - margin, 0) : columns[-1] + margin
        ]
    top, width = max(rows[0] - rng.integers(6, 24), 0), rng.choice([128, 160, 256], p=(0.4, 0.45, 0.15))
    left = rng.integers(max(outline.shape[1] - width, 0) + 1)
    return np.s_[..., top : top + rng.choice([96, 112, 176], p=(0.45, 0.4, 0.15)), left : left + width]
