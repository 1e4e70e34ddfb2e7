"""From a raw file to an image, and from a phantom's file to a calibrated device."""

from pathlib import Path
from typing import TYPE_CHECKING

from napari_qpai.acoustics.settings import ImagingSettings, ReconstructSettings
from napari_qpai.calibration.settings import PhantomOptics
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.files import guard
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.time_series import TimeSeries
from napari_qpai.core.volume import Volume
from napari_qpai.devices.device import Device, device_file, load_device
from napari_qpai.io.arrange import arrange
from napari_qpai.io.masks import read_on_grid
from napari_qpai.io.options import ReadOptions
from napari_qpai.io.raw.read import holds_raw, is_raw, read_raw
from napari_qpai.io.read import choose_image, list_images, read_scan
from napari_qpai.io.write import WRITTEN_ENDINGS, write_volume
from napari_qpai.workflows.own_files import is_own, is_own_toml

if TYPE_CHECKING:
    from napari_qpai.calibration.calibrate import Calibrated


def read_series(path: Path, read: ReadOptions | None, device: Device | None) -> TimeSeries:
    positions = device.scanner.detectors.element_positions_mm() if device else None
    return read_raw(path, read, None if positions is None else len(positions))


def takes_raw(path: Path, read: ReadOptions, asked: bool) -> bool:
    """Whether to start from time series. A file that holds an image too gives that, unless `asked`."""
    return is_raw(path, read) or (asked and not read.dataset and holds_raw(path))


def open_scan(
    path: Path,
    read: ReadOptions,
    device: Device | str | None,
    settings: ReconstructSettings | None,
    progress: Progress = silent,
) -> Volume:
    """The file's image. Of time series, each frame is reconstructed when it is read, which `progress` then follows."""
    if not takes_raw(path, read, settings is not None):
        return read_scan(path, read)
    from napari_qpai.acoustics.reconstruct import reconstruct_lazily

    loaded = load_device(device) if device else None
    return reconstruct_lazily(read_series(path, read, loaded), loaded, settings, progress)


def series_length(
    path: Path, read: ReadOptions, device: Device | str | None, settings: ReconstructSettings | None
) -> int | None:
    """The length of the t axis that `open_scan` would give, if any, from the header alone."""
    if not takes_raw(path, read, settings is not None):
        header = arrange(path, choose_image(path, list_images(path), read.dataset), read)
        return header.frame_count if "t" in header.axes else None
    count = len(read_series(path, read, load_device(device) if device else None).repetitions()[0])
    return count if count > 1 else None


def write_reconstruction(
    path: Path,
    out: Path,
    device: str | None = None,
    settings: ReconstructSettings | None = None,
    read: ReadOptions | None = None,
    *,
    frame: int | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Volume:
    from napari_qpai.acoustics.reconstruct import reconstruct

    if not out.name.lower().endswith(WRITTEN_ENDINGS):
        raise QpaiError(f"Cannot write {out.name}: end its name with one of {' '.join(WRITTEN_ENDINGS)}.")
    guard([out], [path], overwrite, is_own)
    loaded = load_device(device) if device else None
    image = reconstruct(read_series(path, read, loaded), loaded, settings, frame=frame, progress=progress)
    write_volume(out, image, overwrite=overwrite)
    return image


def write_calibration(
    path: Path,
    device: str,
    regions: Path,
    optics: PhantomOptics,
    out: Path,
    settings: ImagingSettings | None = None,
    read: ReadOptions | None = None,
    *,
    overwrite: bool = False,
    progress: Progress = silent,
) -> "Calibrated":
    """The device goes to `out`, and its figure beside it."""
    from napari_qpai.calibration.calibrate import calibrate, phantom_grid
    from napari_qpai.evaluation.calibration_figure import calibration_figure
    from napari_qpai.evaluation.saving import save_figure

    if out.suffix.lower() != ".toml":
        raise QpaiError(f"Cannot write a device to {out.name}: end its name with .toml.")
    picture, inputs = out.with_suffix(".png"), (path, regions, device_file(device))
    guard([out, picture], inputs, overwrite, lambda file: is_own(file) or is_own_toml(file, "scanner", "calibration"))
    loaded, read = load_device(device), read or ReadOptions()
    scan = read_series(path, read, loaded) if takes_raw(path, read, settings is not None) else read_scan(path, read)
    settings = settings or ImagingSettings()
    if not settings.pixel_mm:  # the regions were painted on an image of this scan
        settings = settings.but(pixel_mm=read_scan(regions).spacing_mm[0])
    labels = read_on_grid(regions, phantom_grid(scan, loaded, settings))
    calibrated = calibrate(scan, loaded, labels, optics, settings, progress=progress)
    save_figure(calibration_figure(calibrated), picture, 120)
    calibrated.device.but(name=out.stem).write_toml(out)
    return calibrated
