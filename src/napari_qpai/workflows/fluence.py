"""From files of absorption and scattering to a file of fluence."""

from pathlib import Path

import numpy as np

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.files import guard
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.volume import Volume
from napari_qpai.devices.device import Device
from napari_qpai.io.options import ReadOptions
from napari_qpai.io.placing import can_be_placed, scan_to_mask
from napari_qpai.io.read import read_scan
from napari_qpai.io.world import point_the_same_way
from napari_qpai.io.write import WRITTEN_ENDINGS, write_volume
from napari_qpai.optics.fluence import simulate_fluence
from napari_qpai.optics.settings import FluenceSettings
from napari_qpai.workflows.own_files import is_own


def write_fluence(
    absorption: Path,
    device: Device | str | Path,
    out: Path,
    settings: FluenceSettings | None = None,
    *,
    read: ReadOptions | None = None,
    scattering: Path | None = None,
    scattering_dataset: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Volume:
    """Both files are read with the same options. The name `out` is checked before the long work starts."""
    if not out.name.lower().endswith(WRITTEN_ENDINGS):
        raise QpaiError(f"Cannot write {out.name}: end its name with one of {' '.join(WRITTEN_ENDINGS)}.")
    if scattering_dataset and not scattering:
        raise QpaiError("--scattering-dataset needs --scattering, the file that holds it.")
    guard([out], [absorption, scattering], overwrite, is_own)
    read = read or ReadOptions()
    volume, by_voxel = _read_coefficient(absorption, read), None
    if scattering:
        other = _read_coefficient(scattering, read.model_copy(update={"dataset": scattering_dataset}))
        _check_same_grid(other, volume, scattering.name)
        by_voxel = other.data
    fluence = simulate_fluence(volume, device, settings, scattering_per_cm=by_voxel, progress=progress)
    guard([out], [absorption, scattering], overwrite, is_own)  # a file may have appeared meanwhile
    write_volume(out, fluence, overwrite=overwrite)
    return fluence


def _read_coefficient(path: Path, options: ReadOptions) -> Volume:
    volume = read_scan(path, options)
    if "dataset" in volume.assumed:  # the default image is the signal, which is no coefficient
        raise QpaiError(f"{path.name} holds several images. Choose with --dataset or --scattering-dataset.")
    return volume


def _check_same_grid(scattering: Volume, absorption: Volume, name: str) -> None:
    sizes = zip(scattering.spacing_mm, absorption.known_spacing_mm(), strict=False)
    if not all(size is None or np.isclose(size, wanted, rtol=1e-3, atol=0) for size, wanted in sizes):
        raise QpaiError(f"{name} has another voxel size than the absorption. Resample it to that grid.")
    own, wanted = scattering.placement, absorption.placement
    turned_alike = own.upwards == wanted.upwards and own.depth_axis(3) == wanted.depth_axis(3)
    if not (turned_alike and point_the_same_way(own, wanted)):
        raise QpaiError(f"The axes of {name} lie another way than the absorption's. Save both alike.")
    if can_be_placed(scattering, absorption) and scan_to_mask(scattering, absorption) is not None:
        raise QpaiError(f"{name} lies elsewhere than the absorption. Resample it to that grid.")
    if "w" in scattering.axes and scattering.wavelengths_nm not in (None, absorption.wavelengths_nm):
        raise QpaiError(f"{name} has other wavelengths than the absorption.")
