"""The smooth response that best turns predicted spectra into measured ones."""

import numpy as np
from scipy.optimize import least_squares

from napari_qpai.core.arrays import Array, FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.devices.calibration import Response

KNOTS_PER_DECADE = 12
LONGEST_DELAY_US = 2.0
INDEPENDENT_VIEWS = 8  # the model's errors are shared among neighbouring elements, so they average out this little
BEND = 0.08  # how far log magnitude and phase are expected to leave a straight line, from knot to knot
DRIFT = 0.3  # and the phase to change


def explained(predicted: Array, measured: Array) -> FloatArray:
    """At each frequency, the share of the measured power that one complex factor explains."""
    return abs(_sum(predicted.conj() * measured)) ** 2 / (_power(predicted) * _power(measured) + 1e-300)


def fit_response(
    frequencies_mhz: FloatArray, predicted: Array, measured: Array, noise: FloatArray, spreading: float
) -> Response:
    """Spectra are (element, frequency, image), and `noise` is the power that noise gives each of them.

    Where noise hides the signal, the magnitude goes on as a power law and the phase stays as it is.
    """
    count = predicted.shape[0] * predicted.shape[2]
    model, total, noise = _power(predicted) + 1e-300, _power(measured), noise * count
    raw = _sum(predicted.conj() * measured) / model
    misfit = np.maximum(total - abs(raw) ** 2 * model - noise, 0)
    error = np.sqrt((noise / count + misfit / INDEPENDENT_VIEWS) / model) + 0.01 * abs(raw)
    # An edge that is drawn a little off lowers the factor, though not the power. Too low a one would boost noise.
    raw *= (1 + (misfit / (abs(raw) ** 2 * model + 10 * noise + 1e-300)).clip(0, 3)) ** 0.5
    clear = abs(raw) > 2 * error
    if clear.sum() < 8:
        raise QpaiError("The scan does not look like the phantom at any frequency. Check the regions and the device.")

    delays = np.linspace(-LONGEST_DELAY_US, LONGEST_DELAY_US, 2001)
    turns = np.exp(2j * np.pi * np.outer(delays, frequencies_mhz[clear]))
    delay_us = delays[abs(turns @ (raw / abs(raw))[clear]).argmax()]
    raw *= np.exp(2j * np.pi * frequencies_mhz * delay_us)
    span = np.log([frequencies_mhz[0], frequencies_mhz[clear][-1]])
    knots = np.linspace(span[0], span[1], max(round(np.ptp(span) / np.log(10) * KNOTS_PER_DECADE), 2) + 1)
    used = frequencies_mhz <= frequencies_mhz[clear][-1]
    tents = np.array([np.interp(np.log(frequencies_mhz), knots, row) for row in np.eye(len(knots))]).T
    seen = tents[clear].sum(axis=0) > 0
    means = (tents[clear].T @ raw[clear])[seen] / tents[clear].sum(axis=0)[seen]
    start = [np.interp(knots, knots[seen], each) for each in (np.log(abs(means)), np.unwrap(np.angle(means)))]

    def residuals(values: FloatArray) -> FloatArray:
        logs, phases = values.reshape(2, -1)
        off = (np.exp(tents[used] @ (logs + 1j * phases)) - raw[used]) / error[used]
        return np.concatenate([off.real, off.imag, np.diff([logs, phases], 2).ravel() / BEND, np.diff(phases) / DRIFT])

    logs, phases = least_squares(residuals, np.ravel(start), max_nfev=50).x.reshape(2, -1)
    return Response(
        frequencies_mhz=rounded(np.exp(knots)),
        magnitude=rounded(np.exp(logs - logs.max())),
        phase_rad=rounded(phases),
        delay_us=round(float(delay_us), 4),
        spreading=round(spreading, 3),
    )


def rounded(values: FloatArray) -> tuple[float, ...]:
    """For a file that people read."""
    return tuple(float(f"{value:.4g}") for value in values)


def _sum(spectra: Array) -> Array:
    return spectra.sum(axis=(0, 2), dtype=np.result_type(spectra, float))


def _power(spectra: Array) -> FloatArray:
    return _sum(abs(spectra).astype(float) ** 2)
