"""What real recordings hold besides sound: offsets, the laser's pick-up, dead elements and noise."""

import numpy as np
from scipy import fft, ndimage
from scipy.spatial import KDTree

from napari_qpai.core.arrays import Array, BoolArray, FloatArray

PICK_UP_STARTS_US, PICK_UP_ENDS_US = 0.3, 2.0
NEIGHBOURS = 9
QUIETEST, LOUDEST = 0.4, 5  # against its neighbours; working elements differ by a fifth or so
SEGMENT = 64


def without_offsets(recorded: Array) -> FloatArray:
    """(..., element, sample) as float32, less each trace's median. What is not finite becomes zero."""
    with np.errstate(all="ignore"):
        traces = np.array(recorded, np.float32)
        sample = np.sort(traces[..., :: 1 + traces.shape[-1] // 256], axis=-1)
        traces -= sample[..., sample.shape[-1] // 2, None]
    return np.nan_to_num(traces, False, 0, 0, 0) if recorded.dtype.kind == "f" else traces


def pick_up_end(traces: FloatArray, rate_mhz: float, delay_us: float) -> int:
    """The first sample after the laser's pulse has rung in all the (element, sample) traces at once, or 0."""
    pulse, starts, ends = (max(round((us - delay_us) * rate_mhz), 0) for us in (0, PICK_UP_STARTS_US, PICK_UP_ENDS_US))
    common = np.median(traces[:, pulse:ends], axis=0)
    envelope = ndimage.maximum_filter1d(abs(common), 1 + round(PICK_UP_STARTS_US * rate_mhz))
    peak = envelope[: starts - pulse].max(initial=0)
    noise = np.median(abs(np.diff(traces[:, ::8], append=0)))
    if peak <= 5 * noise or envelope.min() > 0.2 * peak:  # no burst, or a signal that goes on
        return 0
    top = int(envelope[: starts - pulse].argmax())
    after = envelope[top:]
    over = (after < max(0.002 * peak, noise)) | (after > 2 * np.minimum.accumulate(after))
    return pulse + top + int(over.argmax() if over.any() else after.argmin())


def working_elements(traces: FloatArray, positions_mm: FloatArray) -> BoolArray:
    """Those that are about as loud as their neighbours, in (element, sample, image) traces."""
    loudness = np.sqrt(np.square(np.diff(traces, axis=1), dtype=float).mean(axis=(1, 2)))
    live = loudness > 0
    if live.sum() < NEIGHBOURS:
        return live
    usual = np.median(loudness[live][KDTree(positions_mm[live]).query(positions_mm, NEIGHBOURS)[1]], axis=1)
    return (loudness > QUIETEST * usual) & (loudness < LOUDEST * usual)


def noise_density(traces: FloatArray, rate_mhz: float, frequencies_mhz: FloatArray) -> FloatArray:
    """The power in each MHz, in the quietest stretches of (element, sample, image) traces."""
    size = min(SEGMENT, traces.shape[1])
    some = traces[:: 1 + len(traces) // 128, : traces.shape[1] // size * size]
    segments = some.reshape(len(some), -1, size, some.shape[2])
    taper = np.hanning(size)[:, None]
    spectra = fft.rfft((segments - segments.mean(axis=2, keepdims=True)) * taper, axis=2)
    power = np.quantile(np.mean(abs(spectra) ** 2, axis=(0, 3)), 0.15, axis=0) / (taper**2).sum() / rate_mhz
    return np.interp(frequencies_mhz, fft.rfftfreq(size, 1 / rate_mhz)[1:], power[1:])
