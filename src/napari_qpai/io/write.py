"""Saving a volume, in the format that the name's ending asks for."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.files import atomic_path
from napari_qpai.core.volume import Volume
from napari_qpai.io.formats import FORMATS, format_of
from napari_qpai.io.result import to_result

WRITTEN_ENDINGS = tuple(ending for each in FORMATS for ending in each.written)
ImageFormat = Literal["tif", "nrrd", "nii.gz"]
_PLACING: dict[str, ImageFormat] = {"nrrd": "nrrd", "nifti": "nii.gz"}


def default_format(source: Path | None) -> ImageFormat:
    """One in which results overlay their source. TIFF has no field for an origin or directions."""
    found = source and format_of(source)
    return _PLACING.get(found.module_name, "tif") if found else "tif"


def write_volume(path: str | Path, volume: Volume, *, overwrite: bool = False, note: str | None = None) -> None:
    """Write OME-TIFF (.tif), NRRD (.nrrd) or NIfTI (.nii, .nii.gz), whole or not at all.

    The voxels are stored as the volume's source stored them, so that the two overlay. `note` replaces
    `volume.note`. The source itself is never replaced, even with `overwrite`.
    """
    path = Path(path)
    found = next((each for each in FORMATS if path.name.lower().endswith(each.written)), None)
    if found is None:
        raise QpaiError(f"Cannot write {path.name}: end its name with one of {' '.join(WRITTEN_ENDINGS)}.")
    check_replaceable(path, volume, overwrite)
    result = to_result(volume if note is None else replace(volume, note=note))
    with atomic_path(path) as partial:
        found.module.write(partial, result)


def check_replaceable(path: Path, volume: Volume, overwrite: bool) -> None:
    if not path.exists():
        return
    if volume.source and volume.source.exists() and any(map(volume.source.samefile, (path, path.parent))):
        raise QpaiError(f"{path} is the input, which is never replaced. Choose another name.")
    if not overwrite:
        raise QpaiError(f"{path} already exists. Choose another name, or ask to overwrite it.")
