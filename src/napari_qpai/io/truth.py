"""Scans with ground truth: a scan beside its `<stem>.truth.npz`, or a SIMPA file."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_qpai.core.arrays import Array
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.files import atomic_path
from napari_qpai.core.truth import LabelledScan, Truth
from napari_qpai.core.volume import Volume
from napari_qpai.io.formats import HDF5, format_of, stem
from napari_qpai.io.masks import orient_like, read_mask
from napari_qpai.io.npy import archive_members
from napari_qpai.io.raw.read import is_raw
from napari_qpai.io.read import ReadOptions, is_readable, list_images, read_image, read_scan
from napari_qpai.io.result import to_stored_order
from napari_qpai.io.stored import reading, shape_text
from napari_qpai.io.write import check_replaceable, write_volume

_PER_WAVELENGTH = ("absorption_per_cm", "fluence_per_cm2")
_MASKS = ("roi", "vessels", "tissue")
_KEYS = (*_PER_WAVELENGTH, *_MASKS, "so2")

# SIMPA's SegmentationClasses
_BLOOD = 3
_NOT_TISSUE = (0, 7, 8, 9, 10, 11)  # air, gel, water, heavy water, coupling artefact, membrane


def truth_path(scan: Path) -> Path:
    return scan.with_name(f"{stem(scan)}.truth.npz")


def tissue_path(scan: Path) -> Path:
    return scan.with_name(f"{stem(scan)}.tissue.tif")


def read_labelled(path: str | Path, options: ReadOptions | None = None) -> LabelledScan:
    """A scan and its truth, on one grid. With no `roi`, the region is the vessels, else the tissue, else all."""
    path, options = Path(path), options or ReadOptions()
    scan = read_scan(path, options)
    scan = replace(scan, data=np.asarray(scan.data))
    if truth_path(path).exists():
        arrays = _archive_truth(truth_path(path), scan)
    elif _has_simpa_truth(path):
        arrays = _simpa_truth(path, scan, options)
    else:
        raise QpaiError(f"{path.name} has no ground truth: its companion {truth_path(path).name} is missing.")
    masks = {key: np.nan_to_num(arrays[key]) != 0 for key in _MASKS if key in arrays}
    if tissue_path(path).exists():
        masks["tissue"] = read_mask(tissue_path(path), scan)
    values = {key: np.ascontiguousarray(array, np.float32) for key, array in arrays.items() if key not in _MASKS}
    roi = next((masks[key] for key in _MASKS if key in masks), np.ones(scan.spatial_shape, bool))
    truth = Truth(
        values["absorption_per_cm"],
        values.get("fluence_per_cm2"),
        roi,
        masks.get("vessels"),
        masks.get("tissue"),
        values.get("so2"),
    )
    return LabelledScan(scan, truth)


def write_labelled(path: str | Path, labelled: LabelledScan, *, overwrite: bool = False) -> None:
    """The scan appears last, so a scan that exists is complete."""
    path, (scan, truth) = Path(path), labelled
    check_replaceable(path, scan, overwrite)
    arrays = {key: to_stored_order(array, scan) for key in _KEYS if (array := getattr(truth, key)) is not None}
    with atomic_path(path) as partial_scan:
        write_volume(partial_scan, scan)
        with atomic_path(truth_path(path)) as partial_truth:
            np.savez_compressed(partial_truth, allow_pickle=False, **arrays)
            path.unlink(missing_ok=True)  # an earlier scan must never stand beside the new truth


def labelled_paths(folder: str | Path) -> list[Path]:
    """The scans in a folder that have ground truth, in order of name."""
    folder = Path(folder)
    if not folder.is_dir():
        raise QpaiError(f"{folder} is not a folder.")
    scans = filter(is_readable, sorted(folder.iterdir()))
    return [path for path in scans if (truth_path(path).exists() or _has_simpa_truth(path)) and not is_raw(path)]


def _archive_truth(path: Path, scan: Volume) -> dict[str, Array]:
    with reading(path, "a NumPy file"):
        members = {member.name: member for member in archive_members(path) if member.name in _KEYS}
    if "absorption_per_cm" not in members:
        raise QpaiError(f"{path.name} lacks the array absorption_per_cm.")
    arrays = {}
    for key, member in members.items():
        shape = scan.data.shape if key in _PER_WAVELENGTH else scan.spatial_shape
        stored = to_stored_order(np.broadcast_to(0, shape), scan).shape
        if member.lengths != [n for n in stored if n != 1]:
            raise QpaiError(f"{path.name}: {key} is {shape_text(member.shape)}, but must be {shape_text(stored)}.")
        if member.dtype.kind not in "biuf":
            raise QpaiError(f"{path.name}: {key} holds {member.dtype}, not real numbers.")
        with reading(path, "a NumPy file"):
            arrays[key] = orient_like(member.read(()).reshape(stored), scan)
    return arrays


def _has_simpa_truth(path: Path) -> bool:
    return format_of(path) is HDF5 and HDF5.module.has_simpa_truth(path)


def _simpa_truth(path: Path, scan: Volume, options: ReadOptions) -> dict[str, Array]:
    images = {image.name: image for image in list_images(path)}
    turned = ReadOptions(depth_axis=options.depth_axis, depth_direction=options.depth_direction)
    arrays = {}
    for key, name in {"absorption_per_cm": "mua", "fluence_per_cm2": "fluence", "so2": "oxy", "seg": "seg"}.items():
        if name not in images:
            continue
        volume = read_image(path, images[name], turned)
        if volume.spatial_shape != scan.spatial_shape:
            raise QpaiError(
                f"{path.name}: {scan.name} is {shape_text(scan.spatial_shape)}, but its ground truth is "
                f"{shape_text(volume.spatial_shape)}. Choose an image on the same grid with --dataset."
            )
        if key in _PER_WAVELENGTH and volume.data.shape != scan.data.shape:
            raise QpaiError(f"{path.name}: {name} and {scan.name} were not simulated at the same wavelengths.")
        arrays[key] = np.asarray(volume.data)
    if (classes := arrays.pop("seg", None)) is not None:
        arrays["tissue"] = ~np.isin(classes, _NOT_TISSUE)
        if (classes == _BLOOD).any():
            arrays["vessels"] = classes == _BLOOD
    return arrays
