"""Opening raw data: the one path that the viewer, the command line and the library share."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from napari_qpai.core.errors import USER_ERRORS, QpaiError
from napari_qpai.core.time_series import TimeSeries
from napari_qpai.io.channel_data import is_channel_data
from napari_qpai.io.formats import BARE, HDF5, format_of, is_ithera, stem
from napari_qpai.io.options import ReadOptions
from napari_qpai.io.raw import bare, ithera
from napari_qpai.io.read import choose_image, existing_format, list_images
from napari_qpai.io.stored import reading


def read_raw(path: str | Path, options: ReadOptions | None = None, detector_count: int | None = None) -> TimeSeries:
    """Read time series with all that their file states. Frames stay on disk until they are indexed.

    `detector_count` is the device's. It tells which axis of a bare array is the detector.
    """
    path, options = Path(path).absolute(), options or ReadOptions()
    series = _read(path, options, detector_count)
    count = series.data.shape[1]
    if options.wavelengths_nm and len(options.wavelengths_nm) != count:
        raise QpaiError(
            f"{path.name} has {count} wavelength{'s' * (count > 1)}, but {len(options.wavelengths_nm)} given."
            + " If another axis holds them, name it w with --axes." * ("axes" in series.assumed)
        )
    return replace(series, wavelengths_nm=options.wavelengths_nm or series.wavelengths_nm, name=stem(path), source=path)


def is_raw(path: str | Path, options: ReadOptions | None = None) -> bool:
    """Whether the file is to be reconstructed, and not read as an image. False for a bad file."""
    path, options = Path(path), options or ReadOptions()
    with suppress(*USER_ERRORS):
        if is_ithera(path):
            return True
        if format_of(path) not in BARE or path.is_dir():
            return False
        if dataset := _raw_dataset(path):
            return _names(dataset, options.dataset) if options.dataset else not _has_scan(path)
        if options.axes or (options.dataset and options.spacing_mm):  # the user has said which it is
            return options.names_raw_axes
        return is_channel_data(choose_image(path, list_images(path), options.dataset))
    return False


def holds_raw(path: str | Path) -> bool:
    """Whether the file's format says that it has time series, with or without an image. False for a bad file."""
    with suppress(*USER_ERRORS):
        return is_ithera(Path(path)) or bool(_raw_dataset(Path(path)))
    return False


def _read(path: Path, options: ReadOptions, detector_count: int | None) -> TimeSeries:
    if path.exists() and is_ithera(path):
        with reading(path, ithera.KIND):
            return ithera.time_series(path)
    found = existing_format(path)
    if found not in BARE:
        raise QpaiError(f"{path.name} is {found.kind}, not raw data. Give IPASC, PATATO, iThera, HDF5, MAT or NumPy.")
    with reading(path, found.kind):
        if found is HDF5:
            with found.module.open_hdf5(path) as file:
                if layout := found.module.raw_layout(file):
                    if options.dataset and not _names(layout.DATASET, options.dataset):
                        raise QpaiError(
                            f"The time series of {path.name} are {layout.DATASET}, not '{options.dataset}'."
                        )
                    series: TimeSeries = layout.time_series(path, file)
                    return series
                if found.module.known_images(path, file):
                    raise QpaiError(f"{path.name} holds images, but no time series.")
        return bare.time_series(path, found, options, detector_count)


def _raw_dataset(path: Path) -> str:
    if format_of(path) is not HDF5:
        return ""
    with reading(path, HDF5.kind), HDF5.module.open_hdf5(path) as file:
        layout = HDF5.module.raw_layout(file)
        return layout.DATASET if layout else ""


def _has_scan(path: Path) -> bool:
    with reading(path, HDF5.kind), HDF5.module.open_hdf5(path) as file:
        return not all(image.is_property for image in HDF5.module.known_images(path, file))


def _names(dataset: str, given: str) -> bool:
    return f"/{dataset}".endswith(f"/{given.strip('/')}")
