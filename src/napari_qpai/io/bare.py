"""Choosing among the arrays of a file that says nothing about them: MATLAB, NPZ and plain HDF5."""

import math
import re
from dataclasses import replace

import numpy as np

from napari_qpai.io.stored import StoredImage

MAX_WAVELENGTHS = 4096
_SIGNAL = re.compile(r"(?<![a-z])(p0|signal|recon[a-z]*|pressure|scan|image|img|pa|volume|vol)(?![a-z])")
_OTHER = re.compile(r"(?<![a-z])(mask|labels?|seg[a-z]*|roi|truth|fluence|mua|mus|noise|us|ultrasound)(?![a-z])")
_IMAGE = re.compile(r"(?<![a-z])(p0|recon[a-z]*|beamformed|das|envelope|image|img|volume|vol)(?![a-z])")
_WAVELENGTHS = re.compile(r"(^|[./])(wavelengths?|lambdas?)(_nm)?$")
_RAW = re.compile(r"sinogram|time_?series|(sensor|channel|rf|rcv)_?data")


def signal_first(arrays: list[StoredImage]) -> list[StoredImage]:
    """Drop numbers, vectors and text. Put a name such as p0 or recon first, and otherwise the largest array."""
    wavelengths_nm = _wavelengths_nm(arrays)
    images = [
        replace(
            each,
            wavelengths_nm=wavelengths_nm,
            is_signal=bool(_SIGNAL.search(_words(each))) and not (_unlikely(each) or _RAW.search(_words(each))),
            seems_raw=bool(_RAW.search(_words(each))) and not _IMAGE.search(_words(each)),
            may_be_raw=not (_IMAGE.search(_words(each)) or _unlikely(each) or each.axes or each.spacing_mm),
        )
        for each in arrays
        if each.dtype.kind in "biufc" and len(each.lengths) >= 2 and 0 not in each.shape
    ]
    return sorted(images, key=lambda image: (not image.is_signal, _unlikely(image), -math.prod(image.shape)))


def named_by_file(image: StoredImage) -> StoredImage:
    """A file's name says less than a variable's: a time_series.npy may be a series of images."""
    words = _words(image)
    may_be_raw = not (_IMAGE.search(words) or _unlikely(image))
    seems_raw = may_be_raw and bool(_RAW.search(words)) and "series" not in words
    return replace(image, may_be_raw=may_be_raw, seems_raw=seems_raw)


def _wavelengths_nm(arrays: list[StoredImage]) -> tuple[float, ...] | None:
    """From the file's one list of that name, if its values can only be nanometres."""
    lists = [each for each in arrays if _WAVELENGTHS.search(_words(each)) and each.dtype.kind in "iuf"]
    if len(lists) != 1 or not 0 < math.prod(lists[0].shape) <= MAX_WAVELENGTHS:
        return None
    values = tuple(map(float, np.ravel(lists[0].read(lists[0].whole))))
    return values if all(200 <= nm <= 3000 for nm in values) else None


def _words(image: StoredImage) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", image.name).lower()


def _unlikely(image: StoredImage) -> bool:
    return image.dtype.kind in "bc" or bool(_OTHER.search(_words(image)))
