"""Telling channel data from an image, where a file does not say."""

import numpy as np

from napari_qpai.core.arrays import FloatArray
from napari_qpai.io.lazy import MAX_READ_BYTES
from napari_qpai.io.stored import StoredImage

FEWEST_DETECTORS = 16
FEWEST_SAMPLES = 500
ELONGATION = 3  # samples for each detector, at least
MOST_TESTED = (256, 8192)  # traces and samples


def is_channel_data(image: StoredImage) -> bool:
    """By its name, or else by its values.

    Traces are long, and swing both ways in bursts. So may a signed image's rows, so they must also show the
    electronics: an offset for each channel, or a pass band with a converter's integers or the laser's pick-up.
    """
    if image.seems_raw:
        return True
    traces = _some_traces(image) if image.may_be_raw else None
    if traces is None or not np.isfinite(traces).all():
        return False
    offsets = np.median(traces, axis=1)
    swings = traces - offsets[:, None]
    if _are_offsets(offsets, swings):  # such traces may drift, so a burst is measured against their steps
        return _has_bursts_both_ways(swings, np.diff(swings))
    filtered = _has_bursts_both_ways(swings, swings) and _is_band_passed(swings)
    return filtered and (image.dtype.kind in "iu" or _picks_up(swings))


def _some_traces(image: StoredImage) -> FloatArray | None:
    """(detector, sample), if the two longest axes can be those."""
    if image.dtype.kind not in "iuf" or image.dtype.itemsize < 2 or not 2 <= len(image.lengths) <= 4:
        return None
    detector, sample = np.argsort(image.shape)[-2:]
    if image.shape[detector] < FEWEST_DETECTORS or not (image.sliceable or image.nbytes <= MAX_READ_BYTES):
        return None
    if image.shape[sample] < max(FEWEST_SAMPLES, ELONGATION * image.shape[detector]):
        return None
    block = [slice(0, 1, 1)] * len(image.shape)
    for axis, most in zip((detector, sample), MOST_TESTED, strict=True):
        block[axis] = slice(0, min(most, image.shape[axis]), 1)
    values = np.squeeze(image.read(tuple(block))).real
    return (values if detector < sample else values.T).astype(float)


def _has_bursts_both_ways(swings: FloatArray, usual: FloatArray) -> bool:
    """In most traces. An image's structures rise from its background, or sink from it."""
    lesser, greater = np.sort(abs(np.quantile(swings, [0.002, 0.998], axis=1)), axis=0)
    return bool(np.mean(lesser > np.maximum(greater / 4, 6 * np.median(abs(usual), axis=1))) > 0.5)


def _are_offsets(levels: FloatArray, swings: FloatArray) -> bool:
    """They jump to and fro between channels, by more than a trace's steps and a fair part of its swings."""
    jumps, usual = np.diff(levels), max(np.median(abs(np.diff(swings))), np.median(abs(swings)) / 3)
    return bool(np.mean(jumps[1:] * jumps[:-1] < 0) > 0.5 and np.median(abs(jumps)) > usual)


def _is_band_passed(swings: FloatArray) -> bool:
    """An image's power is highest at the lowest frequencies, and noise's is level."""
    power = (abs(np.fft.rfft(swings)[:, 1:]) ** 2).mean(axis=0)
    balanced = abs(swings.mean(axis=1)).mean() < 0.1 * abs(swings).mean()
    return bool(balanced and max(band.mean() for band in np.array_split(power, 16)[1:]) > 4 * power[:8].mean())


def _picks_up(swings: FloatArray) -> bool:
    """The strongest swing comes early, in all channels at once."""
    peaks = abs(swings).argmax(axis=1)
    return bool(np.median(peaks) < swings.shape[1] / 16 and np.median(abs(peaks - np.median(peaks))) <= 1)
