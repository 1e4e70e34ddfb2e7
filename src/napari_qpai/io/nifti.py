"""NIfTI-1 and NIfTI-2. Files run (x, y, z, t, w), and are presented in reverse, like NRRD."""

import gzip
import math
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from napari_qpai.core.arrays import Array
from napari_qpai.io.formats import stem
from napari_qpai.io.record import parse_record
from napari_qpai.io.result import Result
from napari_qpai.io.stored import Block, StoredImage, truncated
from napari_qpai.io.world import RAS, signs_towards_ras, with_geometry

_COMMENT = 6  # the code of a header extension that holds text


def images(path: Path) -> list[StoredImage]:
    with nibabel.imageglobals.LoggingOutputSuppressor():
        image: Any = nibabel.load(path, mmap=False)
    header, voxels = image.header, image.dataobj
    compressed = path.suffix.lower() == ".gz"

    def read(block: Block) -> Array:
        if not compressed and path.stat().st_size < voxels.offset + math.prod(voxels.shape) * voxels.dtype.itemsize:
            raise truncated(path)
        return np.asarray(voxels[block[::-1]]).T  # nibabel applies scl_slope and scl_inter

    comments = (each.content.rstrip(b"\0") for each in header.extensions if each.get_code() == _COMMENT)
    record = next(filter(None, map(parse_record, comments)), None)
    count = len(image.shape)
    fourth = "w" if record and "t" not in record.axes else "t" if record or count > 4 else "?"
    timed = fourth == "?" and header.get_xyzt_units()[1] in ("sec", "msec", "usec")
    scaled = (voxels.slope, voxels.inter) != (1, 0) and voxels.dtype.kind in "iuf"
    placed = header["sform_code"] or header["qform_code"]
    unnamed = record and record.format_version > 1 and not record.placement.space
    stored = StoredImage(
        stem(path),
        tuple(map(int, image.shape[::-1])),
        np.dtype(np.float64) if scaled else voxels.dtype,
        read,
        sliceable=not compressed,
        axes=f"xyz{'t' if timed else fourth}w??"[:count][::-1],
        space=RAS if placed and not unnamed else "",
        record=record,
    )
    affine = (np.diag([*signs_towards_ras(stored.space), 1]) @ image.affine + 0.0).astype(np.float32)
    vectors, unit = affine[:3, :3].T if placed else header["pixdim"][1:4, np.newaxis], header.get_xyzt_units()[0]
    steps = {count - 1 - axis: (vectors[axis], unit) for axis in range(min(count, 3))}
    return [with_geometry(stored, steps, affine[:3, 3])]


def write(path: Path, result: Result) -> None:
    leading = len(result.leading_axes)
    volume, affine = result.in_3d()
    data = volume.transpose(leading + 2, leading + 1, leading, *range(leading))
    affine = np.diag([*signs_towards_ras(result.record.placement.space), 1]) @ affine
    image = (nibabel.Nifti1Image if max(data.shape) < 2**15 else nibabel.Nifti2Image)(data, affine)
    image.header.set_xyzt_units("mm" if result.calibrated else "unknown")
    image.header["descrip"] = result.ascii_description[:79]
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension(_COMMENT, result.record.as_text().encode()))
    with path.open("wb") as file:
        # With no name in it, which would be that of the temporary file.
        packed = gzip.GzipFile("", "wb", 1, file, mtime=0) if path.suffix.lower() == ".gz" else nullcontext(file)
        with packed as stream:
            image.to_stream(stream)
