"""Fitting the sound of a known initial pressure to a recording."""

import numpy as np
from scipy.optimize import minimize

from napari_qpai.acoustics import responses
from napari_qpai.acoustics.acquisition import Acquisition
from napari_qpai.acoustics.autofocus import BODY_SPEEDS_M_S, SPEEDS_M_S, Focus
from napari_qpai.acoustics.faults import noise_density
from napari_qpai.acoustics.settings import ImagingSettings
from napari_qpai.acoustics.sound import Sound
from napari_qpai.acoustics.speeds import Body, Speeds
from napari_qpai.acoustics.whitening import Whitening
from napari_qpai.calibration.gain_fit import GainFit, fit_gain
from napari_qpai.calibration.response_fit import explained, fit_response
from napari_qpai.core.arrays import Array, FloatArray, IntArray
from napari_qpai.core.progress import Progress
from napari_qpai.devices.calibration import Response

MOST_TRIES = 60


def fit_sound(
    acquisition: Acquisition, settings: ImagingSettings, pressure: FloatArray, labels: IntArray, progress: Progress
) -> tuple[Response, Speeds]:
    """The speeds and the spreading under which some response explains most of the recording, and that response."""
    field, traces = acquisition.field, acquisition.typical
    given = acquisition.speed_m_s
    water = given or Focus(acquisition).speed_m_s()
    window = acquisition.window(field, min(water, SPEEDS_M_S[0]), max(water, SPEEDS_M_S[1]))
    frequencies, measured = window.frequencies_mhz, window.spectra(traces, water, 0)
    mean_pressure, mean_measured = pressure.mean(axis=-1, keepdims=True), measured.mean(axis=-1, keepdims=True)
    tries = 0

    def predict(image: FloatArray, values: FloatArray) -> tuple[Array, Speeds]:
        """`values` are the body's speed, the spreading, and a change to a water's speed that was not given."""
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


def fit_recorded_gain(
    acquisition: Acquisition, speeds: Speeds, pressure: FloatArray, labels: IntArray
) -> tuple[GainFit, tuple[FloatArray, FloatArray], tuple[float, float]]:
    """Weighted by frequency as reconstruction is. Also the measured and fitted traces, and their times."""
    whitening = Whitening.of(acquisition, acquisition.field, *speeds.range_m_s)
    window, weights = whitening.window, np.sqrt(whitening.ramp * whitening.trust)
    sound, measured = whitening.sound(speeds, weights), whitening.projections(acquisition.typical) * weights[:, None]
    parts = {n: sound.forward(pressure * (labels == n)[..., None]) for n in np.unique(labels).tolist()}

    def real(spectra: Array) -> FloatArray:
        return np.concatenate([spectra.real, spectra.imag]).reshape(-1, spectra.shape[-1])

    fit = fit_gain({n: real(spectra) for n, spectra in parts.items()}, real(measured))
    pair = (measured, np.sum(list(parts.values()), axis=0) * fit.gains)
    shown, fitted = (window.traces(spectra.mean(axis=2, keepdims=True))[..., 0] for spectra in pair)
    return fit, (shown, fitted), (window.start_us, window.start_us + window.duration_us)
