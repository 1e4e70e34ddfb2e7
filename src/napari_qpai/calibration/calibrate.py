"""From a phantom's scan to a calibrated device."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from napari_qpai.acoustics.acquisition import Acquisition
from napari_qpai.acoustics.reconstruct import reconstruct, reconstruct_lazily
from napari_qpai.acoustics.settings import ImagingSettings, ReconstructSettings
from napari_qpai.acoustics.speeds import Speeds
from napari_qpai.calibration.gain_fit import GainFit
from napari_qpai.calibration.image_fit import fit_image
from napari_qpai.calibration.phantom import checked_labels, phantom_pressure
from napari_qpai.calibration.response_fit import rounded
from napari_qpai.calibration.settings import PhantomOptics
from napari_qpai.calibration.sound_fit import fit_recorded_gain, fit_sound
from napari_qpai.core.arrays import Array, FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Progress, part, silent
from napari_qpai.core.time_series import TimeSeries
from napari_qpai.core.volume import Volume
from napari_qpai.devices.calibration import Calibration
from napari_qpai.devices.device import Device, load_device

SAME_GAIN = 0.018  # wavelengths that agree this well share one gain, for any; the simulated light alone varies by 1%


@dataclass(frozen=True, eq=False)
class Calibrated:
    device: Device
    fit: GainFit
    image: FloatArray
    """The phantom's image, as (wavelength, z, y, x)."""
    fitted_image: FloatArray
    spacing_mm: tuple[float, ...]
    traces: tuple[FloatArray, FloatArray] | None = None
    """Measured and fitted (element, sample), within the band that was fitted."""
    times_us: tuple[float, float] = (0, 0)
    speeds: Speeds | None = None

    def __str__(self) -> str:
        fit, calibration = self.fit, self.device.calibration
        regions = ", ".join(f"{factor - 1:+.0%} in label {label}" for label, factor in fit.by_region.items())
        compared = "time series" if self.traces else "image's edges" if calibration.distortion else "image"
        lines = [
            f"Gain: {', '.join(f'{gain:.4g}' for gain in np.ravel(calibration.gain or 0))} ± {fit.uncertainty:.0%}, "
            "if the phantom's stated optics are right.",
            f"The fit and the measured {compared} correlate at {fit.agreement:.2f}.",
            f"Against that gain, the signal is {regions}.",
        ]
        if self.speeds and self.speeds.body and calibration.response:
            lines.append(
                f"Sound travels at {self.speeds.water_m_s:.0f} m/s in the water and {self.speeds.body.speed_m_s:.0f} "
                f"in the phantom. The response is known up to {calibration.response.frequencies_mhz[-1]:.2g} MHz."
            )
        if calibration.distortion:
            contrasts = ", ".join(f"{contrast:.2g}" for contrast in calibration.distortion.contrast)
            lines.append(f"From the finest detail to the broadest, the software scales contrast by {contrasts}.")
        return "\n".join(lines)


def calibrate(
    scan: TimeSeries | Volume,
    device: Device | str | Path,
    regions: Array,
    optics: PhantomOptics,
    settings: ImagingSettings | None = None,
    *,
    progress: Progress = silent,
) -> Calibrated:
    """Fit the gain to a phantom's middle frame and the acoustic response, or else the image's distortion.

    `regions` lies on the scan's image. Label n has the nth absorption, and 0 is water.
    """
    device = load_device(device)
    device = device.but(calibration=Calibration(noise=device.calibration.noise))
    imaging = ReconstructSettings(**(settings or ImagingSettings()).model_dump())
    image = phantom_grid(scan, device, imaging)
    labels = checked_labels(regions, image)
    pressure = phantom_pressure(labels, optics, image, device.for_scan(image)[0], part(progress, 0, 0.6))
    if isinstance(scan, Volume):
        fit, distortion = fit_image(image, pressure, labels, device.tissue.coupling != "bath")
        return _finished(device.but(calibration={"distortion": distortion}), fit, image, pressure)

    acquisition = Acquisition.of(scan, device, imaging)
    pressure = np.moveaxis(pressure, 0, -1)
    response, speeds = fit_sound(acquisition, imaging, pressure, labels, part(progress, 0.6, 0.85))
    device = device.but(calibration={"response": response})
    fit, traces, times_us = fit_recorded_gain(Acquisition.of(scan, device, imaging), speeds, pressure, labels)
    assert speeds.body is not None
    imaging = imaging.but(speed_m_s=speeds.water_m_s, body_speed_m_s=speeds.body.speed_m_s, autofocus=False)
    image = reconstruct(scan, device, imaging, frame=len(scan.data) // 2, progress=part(progress, 0.85, 1))
    done = _finished(device, fit, image, np.moveaxis(pressure, -1, 0))
    return replace(done, traces=traces, times_us=times_us, speeds=speeds)


def phantom_grid(scan: TimeSeries | Volume, device: Device, settings: ImagingSettings) -> Volume:
    """The frame that the regions must lie on."""
    if isinstance(scan, Volume):
        return scan.frame(scan.frame_count // 2)
    quick = ReconstructSettings.model_validate(settings.model_dump() | {"method": "backprojection"})
    volume = reconstruct_lazily(scan, device, quick)
    if volume.aperture and volume.aperture.swept:
        raise QpaiError(f"{scan.name} holds slices at several positions. Calibrate on a scan of one.")
    return volume.frame(volume.frame_count // 2)


def _finished(device: Device, fit: GainFit, image: Volume, pressure: FloatArray) -> Calibrated:
    differ = image.wavelengths_nm and fit.gains.std() > SAME_GAIN * fit.gains.mean()
    calibration = device.calibration.but(
        gain=rounded(fit.gains) if differ else rounded(fit.gains.mean(keepdims=True))[0],
        wavelengths_nm=image.wavelengths_nm or () if differ else (),
        gain_uncertainty=round(fit.uncertainty, 3),
        images=image.reconstruction,
    )
    fitted = pressure * fit.gains.reshape(-1, 1, 1, 1)
    measured = np.asarray(image.data).reshape(fitted.shape)
    return Calibrated(device.but(calibration=calibration), fit, measured, fitted, image.known_spacing_mm())
