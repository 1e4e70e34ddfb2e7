"""Channel data that a MAT, NumPy or HDF5 file says nothing about, such as Verasonics' RcvData."""

import math
import re
from pathlib import Path

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.time_series import TimeSeries
from napari_qpai.io.axes import DROPPED
from napari_qpai.io.channel_data import is_channel_data
from napari_qpai.io.formats import Format
from napari_qpai.io.options import ReadOptions
from napari_qpai.io.raw import traces
from napari_qpai.io.read import choose_image, list_images
from napari_qpai.io.stored import StoredImage, shape_text

_WORDS = {"t": "frame", "w": "wavelength", "d": "detector", "s": "sample"}
_GIVE_AXES = "Name its axes with --axes: t frame, w wavelength, d detector, s sample."
_RATE = re.compile(r"(^|[./])(f_?s|sampl(e|ing)_?(rate|freq(uency)?))(_hz)?$", re.IGNORECASE)


def time_series(path: Path, found: Format, options: ReadOptions, detector_count: int | None) -> TimeSeries:
    arrays, assumed = list_images(path), {}
    candidates = arrays if options.dataset else list(filter(is_channel_data, arrays)) or arrays
    stored = choose_image(path, candidates, options.dataset)
    if not options.dataset and len(candidates) > 1:
        assumed["dataset"] = f"Of the file's {len(arrays)} arrays, {stored} is taken as the time series."
    if options.axes:
        letters = options.axes
        if not options.names_raw_axes or len(letters) != len(stored.lengths):
            raise QpaiError(f"{path.name} holds {shape_text(stored.lengths)}. {_GIVE_AXES}")
    else:
        wavelength_count = len(options.wavelengths_nm or stored.wavelengths_nm or ())
        letters = _letters(path, stored, detector_count, wavelength_count)
        words = ", ".join(map(_WORDS.__getitem__, letters))
        assumed["axes"] = f"The axes of {shape_text(stored.lengths)} are taken as {words} ({letters})."
    named = iter(letters)
    data = traces.traces(path, found.kind, stored, "".join(DROPPED if n == 1 else next(named) for n in stored.shape))
    if detector_count not in (None, data.shape[2]):
        raise QpaiError(f"{path.name}: {stored} has {data.shape[2]} detectors, but the device has {detector_count}.")
    stated_nm = stored.wavelengths_nm or ()
    return TimeSeries(
        data,
        sampling_rate_mhz=_sampling_rate_mhz(found.module.arrays(path), assumed),
        wavelengths_nm=stated_nm if len(stated_nm) == data.shape[1] else None,
        assumed=assumed,
    )


def _letters(path: Path, stored: StoredImage, detector_count: int | None, wavelength_count: int) -> str:
    """Samples are the longest axis after the detectors'. Wavelengths lie nearer to both than frames do."""
    lengths = stored.lengths
    if not 2 <= len(lengths) <= 4:
        raise QpaiError(f"{path.name}: {stored} must have 2 to 4 axes: detector, sample, wavelength and frame.")
    longest = sorted(range(len(lengths)), key=lambda axis: -lengths[axis])
    if "RcvData" in stored.name:
        detector, sample = 1, 0
    else:
        fitting = [axis for axis in longest if lengths[axis] == (detector_count or lengths[longest[1]])]
        if not fitting:
            raise QpaiError(
                f"{path.name}: {stored} has no axis for the device's {detector_count} detectors. "
                "Give the device that recorded it."
            )
        detector = fitting[0]
        sample, *rest = (axis for axis in longest if axis != detector)
        if len(fitting) > 1 or (rest and lengths[rest[0]] == lengths[sample]):
            raise QpaiError(f"{path.name}: {stored} has two axes of one length. {_GIVE_AXES}")
    others = sorted(set(longest) - {detector, sample}, key=lambda axis: abs(2 * axis - detector - sample))
    wavelength = [axis for axis in others if lengths[axis] == wavelength_count][:1] or others[:-1]
    letters = {detector: "d", sample: "s"} | dict.fromkeys(wavelength, "w")
    return "".join(letters.get(axis, "t") for axis in range(len(lengths)))


def _sampling_rate_mhz(arrays: list[StoredImage], assumed: dict[str, str]) -> float | None:
    """From the file's one number of that name, if it can only be in Hz."""
    rates = [each for each in arrays if _RATE.search(each.name) and each.dtype.kind in "iuf"]
    if len(rates) != 1 or math.prod(rates[0].shape) != 1:
        return None
    mhz = float(rates[0].read(rates[0].whole).item()) / 1e6
    if not 1 <= mhz <= 1e4:
        return None
    assumed["sampling_rate"] = f"The file's {rates[0].name} is taken as the sampling rate, {mhz:g} MHz."
    return mhz
