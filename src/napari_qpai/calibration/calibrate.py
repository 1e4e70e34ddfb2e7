"""From a phantom's scan to a calibrated device."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from napari_qpai.acoustics import responses
from napari_qpai.acoustics.acquisition import Acquisition
from napari_qpai.acoustics.autofocus import BODY_SPEEDS_M_S, SPEEDS_M_S, Focus
from napari_qpai.acoustics.faults import noise_density
from napari_qpai.acoustics.reconstruct import reconstruct, reconstruct_lazily
from napari_qpai.acoustics.settings import ImagingSettings, ReconstructSettings
from napari_qpai.acoustics.sound import Sound
from napari_qpai.acoustics.speeds import Body, Speeds
from napari_qpai.acoustics.whitening import Whitening
from napari_qpai.calibration.gain_fit import GainFit, fit_gain
from napari_qpai.calibration.phantom import checked_labels, phantom_pressure
from napari_qpai.calibration.response_fit import explained, fit_response, rounded
from napari_qpai.calibration.settings import PhantomOptics
from napari_qpai.core.arrays import Array, FloatArray, IntArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Progress, part, silent
from napari_qpai.core.time_series import TimeSeries
from napari_qpai.core.volume import Volume
from napari_qpai.devices.calibration import Calibration, Response
from napari_qpai.devices.device import Device, load_device

SAME_GAIN = 0.03  # wavelengths that agree this well share one gain, which then serves any wavelength
MOST_TRIES = 60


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
        lines = [
            f"Gain: {', '.join(f'{gain:.4g}' for gain in np.ravel(calibration.gain or 0))} ± {fit.uncertainty:.0%}, "
            "if the phantom's stated optics are right.",
            f"The fit and the measured {'time series' if self.traces else 'image'} correlate at {fit.agreement:.2f}.",
            f"Against that gain, the signal is {regions}.",
        ]
        if self.speeds and self.speeds.body and calibration.response:
            lines.append(
                f"Sound travels at {self.speeds.water_m_s:.0f} m/s in the water and {self.speeds.body.speed_m_s:.0f} "
                f"in the phantom. The response is known up to {calibration.response.frequencies_mhz[-1]:.2g} MHz."
            )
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
    """Fit the gain to a phantom's middle frame and, if that is time series, the acoustic response too.

    `regions` lies on the scan's image. Label n has the nth absorption, and 0 is water.
    """
    device = load_device(device)
    device = device.but(calibration=Calibration(noise=device.calibration.noise))
    imaging = ReconstructSettings(**(settings or ImagingSettings()).model_dump())
    image = phantom_grid(scan, device, imaging)
    labels = checked_labels(regions, image)
    pressure = phantom_pressure(labels, optics, image, device.for_scan(image)[0], part(progress, 0, 0.6))
    if isinstance(scan, Volume):
        measured, inside = np.asarray(image.data, np.float32).reshape(pressure.shape), labels > 0
        inside &= np.isfinite(measured).all(axis=0)
        fit = fit_gain(
            {n: _centred((pressure * (labels == n))[:, inside]) for n in _present(labels)},
            _centred(measured[:, inside]),
        )
        return _finished(device, None, fit, image, pressure)

    acquisition = Acquisition.of(scan, device, imaging)
    pressure = np.moveaxis(pressure, 0, -1)
    response, speeds = _fit_sound(acquisition, imaging, pressure, labels, part(progress, 0.6, 0.85))
    device = device.but(calibration={"response": response})
    fit, traces, times_us = _fit_gain(Acquisition.of(scan, device, imaging), speeds, pressure, labels)
    assert speeds.body is not None
    imaging = imaging.but(speed_m_s=speeds.water_m_s, body_speed_m_s=speeds.body.speed_m_s, autofocus=False)
    image = reconstruct(scan, device, imaging, frame=len(scan.data) // 2, progress=part(progress, 0.85, 1))
    done = _finished(device, response, fit, image, np.moveaxis(pressure, -1, 0))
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


def _fit_sound(
    acquisition: Acquisition, settings: ImagingSettings, pressure: FloatArray, labels: IntArray, progress: Progress
) -> tuple[Response, Speeds]:
    """The speeds and the spreading under which some response explains most of the recording, and that response."""
    field, traces = acquisition.field, acquisition.typical
    given = None if settings.autofocus else settings.speed_m_s or acquisition.stated_speed_m_s
    water = given or Focus(acquisition).speed_m_s()
    window = acquisition.window(field, min(water, SPEEDS_M_S[0]), max(water, SPEEDS_M_S[1]))
    frequencies, measured = window.frequencies_mhz, window.spectra(traces, water, 0)
    mean_pressure, mean_measured = pressure.mean(axis=-1, keepdims=True), measured.mean(axis=-1, keepdims=True)
    tries = 0

    def predict(image: FloatArray, values: FloatArray) -> tuple[Array, Speeds]:
        speeds = Speeds(water + values[2] * (not given), Body(values[0], labels > 0, field))
        transfer = responses.wave(frequencies, water, values[1])
        return Sound(field, acquisition.elements, speeds, window, values[1], transfer).forward(image), speeds

    def loss(values: FloatArray) -> float:
        nonlocal tries
        tries += 1
        progress(min(tries / (2 * MOST_TRIES), 1), "Fitting the sound")
        return -float(explained(predict(mean_pressure, values)[0], mean_measured).mean())

    bodies = [settings.body_speed_m_s] if settings.body_speed_m_s else np.arange(*BODY_SPEEDS_M_S, 8)
    start = min((np.array([body, acquisition.spreading, 0]) for body in bodies), key=loss)
    lowest, highest = (start[0] - 30, start[0] + 30) if len(bodies) > 1 else (start[0], start[0])
    simplex = np.vstack([start, start + np.diag([4, -0.15, 4])])
    bounds = [(lowest, highest), (0.5, 1) if field.dimensions == 2 else (1, 1), (-40, 40)]
    options = {"initial_simplex": simplex, "maxfev": MOST_TRIES}
    best = minimize(loss, start, method="Nelder-Mead", bounds=bounds, options=options).x
    predicted, speeds = predict(pressure, best)
    noise = noise_density(traces[:, acquisition.usable.start :], window.rate_mhz, frequencies)
    noise *= (window.stop - window.first) / window.rate_mhz
    return fit_response(frequencies, predicted, measured, noise, float(best[1])), speeds


def _fit_gain(
    acquisition: Acquisition, speeds: Speeds, pressure: FloatArray, labels: IntArray
) -> tuple[GainFit, tuple[FloatArray, FloatArray], tuple[float, float]]:
    """With the frequencies weighted as reconstruction weights them."""
    whitening = Whitening.of(acquisition, acquisition.field, *speeds.range_m_s)
    window, weights = whitening.window, np.sqrt(whitening.ramp * whitening.trust)
    sound, measured = whitening.sound(speeds, weights), whitening.projections(acquisition.typical) * weights[:, None]
    parts = {n: sound.forward(pressure * (labels == n)[..., None]) for n in _present(labels)}

    def real(spectra: Array) -> FloatArray:
        return np.concatenate([spectra.real, spectra.imag]).reshape(-1, spectra.shape[-1])

    fit = fit_gain({n: real(spectra) for n, spectra in parts.items()}, real(measured))
    pair = (measured, np.sum(list(parts.values()), axis=0) * fit.gains)
    shown, fitted = (window.traces(spectra.mean(axis=2, keepdims=True))[..., 0] for spectra in pair)
    return fit, (shown, fitted), (window.start_us, window.start_us + window.duration_us)


def _finished(
    device: Device, response: Response | None, fit: GainFit, image: Volume, pressure: FloatArray
) -> Calibrated:
    differ = image.wavelengths_nm and fit.gains.std() > max(SAME_GAIN, fit.uncertainty / 4) * fit.gains.mean()
    calibration = Calibration(
        gain=rounded(fit.gains) if differ else rounded(fit.gains.mean(keepdims=True))[0],
        wavelengths_nm=image.wavelengths_nm or () if differ else (),
        gain_uncertainty=round(fit.uncertainty, 3),
        images=image.reconstruction,
        noise=device.calibration.noise,
        response=response,
    )
    fitted = pressure * fit.gains.reshape(-1, 1, 1, 1)
    measured = np.asarray(image.data).reshape(fitted.shape)
    return Calibrated(device.but(calibration=calibration), fit, measured, fitted, image.known_spacing_mm())


def _present(labels: IntArray) -> list[int]:
    return np.unique(labels).tolist()


def _centred(by_wavelength: FloatArray) -> FloatArray:
    """(sample, wavelength), without the offset that other software's images have."""
    return by_wavelength.T - by_wavelength.mean(axis=1)
