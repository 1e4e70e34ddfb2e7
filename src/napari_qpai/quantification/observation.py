"""A scan made ready for estimation: checked, in four axes, with its noise, gain and outline."""

from dataclasses import dataclass

import numpy as np

from napari_qpai.core.arrays import Array, BoolArray, FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.notes import Note
from napari_qpai.core.volume import Volume
from napari_qpai.devices.device import Device
from napari_qpai.optics.fluence import shape_zyx, spacing_zyx
from napari_qpai.quantification.noise import NoiseLevel, estimate_noise
from napari_qpai.quantification.settings import QuantifySettings

MOST_VALUES = 100_000_000
MOST_WAVELENGTHS = 64
FEWEST_PIXELS = 8
EXTENT_MM = (0.1, 500)
SIGNAL_RANGE = (1e-12, 1e12)  # for the largest value, so that squares fit in float32
GAIN_SLACK = 1e6
SOFT_TISSUE_PER_CM = 0.1


@dataclass(frozen=True, eq=False)
class Observation:
    device: Device
    """As it stood for this scan."""
    stated_device: Device
    """As it was given, which is how models know it."""
    notes: list[Note]
    settings: QuantifySettings
    signal: FloatArray
    """(wavelength, z, y, x), and zero where `valid` is false."""
    valid: BoolArray
    """(z, y, x), as are the other masks: the voxels that are finite at every wavelength."""
    spacing_mm: tuple[float, ...]
    wavelengths_nm: tuple[float, ...] | None
    noise: list[NoiseLevel]
    noise_is_marked: bool
    gains: FloatArray
    """By wavelength. Unless `gain_is_known`, only their ratios mean anything."""
    gain_is_known: bool
    reference: BoolArray | None
    reconstruction: str
    """As the scan's."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.signal.shape[1:]

    @property
    def assumed_per_cm(self) -> float | None:
        """The background absorption that sets the gain, when nothing else does."""
        if self.gain_is_known or self.reference is not None:
            return None
        low, high = self.device.tissue.background_absorption_per_cm
        return self.settings.background_absorption_per_cm or min(max(SOFT_TISSUE_PER_CM, low), high)

    @property
    def noise_over_gain(self) -> FloatArray:
        """By wavelength, the noise's standard deviation as absorption × fluence."""
        return np.array([level.std for level in self.noise]) / self.gains

    def cnr(self) -> FloatArray:
        return np.stack([noise.cnr(image) for noise, image in zip(self.noise, self.signal, strict=True)])


def observe(
    scan: Volume,
    device: Device,
    settings: QuantifySettings,
    noise_region: BoolArray | None = None,
    reference_region: BoolArray | None = None,
) -> Observation:
    spacing_mm, stated = _checked_grid(scan), device
    device, notes = stated.for_scan(scan)
    with np.errstate(over="ignore"):
        signal = np.asarray(np.asarray(scan.data), np.float32).reshape(-1, *shape_zyx(scan))
    finite = np.abs(signal) <= SIGNAL_RANGE[1]
    valid = np.logical_and.reduce(finite)
    if not valid.any():
        raise QpaiError(f"{scan.name} holds no finite value of a size up to {SIGNAL_RANGE[1]:g}.")
    marked = mask_zyx(noise_region, scan, "noise region")
    if valid.all():
        noise = [estimate_noise(image, marked) for image in signal]
    else:
        noise = [estimate_noise(image, marked) for image in np.where(finite, signal, np.nan)]
        signal = np.where(valid, signal, 0)
    for image in signal:
        if image.max(where=valid, initial=-np.inf) == image.min(where=valid, initial=np.inf):
            raise QpaiError(f"{scan.name} has the same value in every voxel, so there is nothing to quantify.")

    reference = mask_zyx(reference_region, scan, "reference region")
    _check_reference(reference, settings, len(signal))
    gains, known = _gains(scan, device, settings, len(signal))
    _check_scale(scan.name, signal, gains if known else None)
    return Observation(
        device,
        stated,
        notes,
        settings,
        signal,
        valid,
        spacing_mm,
        scan.wavelengths_nm,
        noise,
        marked is not None,
        gains,
        known,
        reference,
        scan.reconstruction,
    )


def by_wavelength(values: FloatArray) -> FloatArray:
    """One number for each wavelength, shaped to broadcast against a scan."""
    return values.astype(np.float32)[:, None, None, None]


def mask_zyx(mask: Array | None, scan: Volume, name: str) -> BoolArray | None:
    if mask is None:
        return None
    if np.shape(mask) != scan.spatial_shape:
        raise QpaiError(f"The {name} has shape {np.shape(mask)}, but {scan.name} has {scan.spatial_shape}.")
    if not np.any(mask):
        raise QpaiError(f"The {name} is empty. Mark some voxels, or leave it out.")
    return np.asarray(mask, bool).reshape(shape_zyx(scan))


def _checked_grid(scan: Volume) -> tuple[float, ...]:
    if "t" in scan.axes:
        raise QpaiError(f"{scan.name} has {scan.data.shape[0]} frames. Quantify one at a time, with scan.frame(n).")
    if scan.data.size > MOST_VALUES:
        raise QpaiError(f"{scan.name} has {scan.data.size:,} values; the limit is {MOST_VALUES:,}. Crop or bin it.")
    if "w" in scan.axes and scan.data.shape[0] > MOST_WAVELENGTHS:
        raise QpaiError(f"{scan.name} has {scan.data.shape[0]} wavelengths; the limit is {MOST_WAVELENGTHS}.")
    if scan.data.dtype.kind not in "biuf":
        raise QpaiError(f"{scan.name} holds {scan.data.dtype}, not real numbers.")
    (nz, _, nx), spacing = shape_zyx(scan), spacing_zyx(scan)
    if min(nz, nx) < FEWEST_PIXELS:
        raise QpaiError(
            f"The imaging plane of {scan.name} is {nz} deep and {nx} wide, but needs {FEWEST_PIXELS} pixels each way. "
            "Check the depth axis."
        )
    extent = np.multiply(shape_zyx(scan), spacing)
    if not (extent[::2].min() >= EXTENT_MM[0] and extent.max() <= EXTENT_MM[1] and min(spacing) > 0):
        size = " × ".join(f"{mm:.3g}" for mm in np.multiply(scan.spatial_shape, scan.known_spacing_mm()))
        raise QpaiError(
            f"{scan.name} measures {size} mm, outside {EXTENT_MM[0]} to {EXTENT_MM[1]} mm. Check its spacing."
        )
    return spacing


def _check_scale(name: str, signal: FloatArray, gains: FloatArray | None) -> None:
    largest = np.maximum(signal.max(axis=(1, 2, 3)), -signal.min(axis=(1, 2, 3))).astype(float)
    if largest.min() < SIGNAL_RANGE[0]:
        raise QpaiError(f"{name} has no value above {SIGNAL_RANGE[0]:g}. Multiply it, and its gain, by a power of ten.")
    if gains is not None and abs(np.log(largest / gains)).max() > np.log(GAIN_SLACK):
        raise QpaiError(
            f"{name} reaches {largest.max():.3g}, which no tissue gives at a gain of {gains.max():.3g}. "
            "Correct the gain."
        )


def _check_reference(region: BoolArray | None, settings: QuantifySettings, count: int) -> None:
    values = settings.reference_absorption_per_cm
    if (region is None) != (values is None):
        raise QpaiError("A reference needs both a marked region and its absorption (--reference-absorption-per-cm).")
    if values and len(values) not in (1, count):
        raise QpaiError(f"Give one reference absorption, or one for each of the {count} wavelengths.")
    if sum(choice is not None for choice in (values, settings.gain, settings.background_absorption_per_cm)) > 1:
        raise QpaiError("Give only one of a gain, a reference region and an assumed background absorption.")


def _gains(scan: Volume, device: Device, settings: QuantifySettings, count: int) -> tuple[FloatArray, bool]:
    energies = settings.pulse_energy or (1.0,) * count
    if len(energies) != count:
        raise QpaiError(f"{len(energies)} pulse energies were given for {count} wavelengths.")
    gains = [settings.gain or device.calibration.gain_at(nm) for nm in scan.wavelengths_nm or [None] * count]
    to_fit = settings.reference_absorption_per_cm or settings.background_absorption_per_cm
    return np.multiply([gain or 1.0 for gain in gains], energies), None not in gains and not to_fit
