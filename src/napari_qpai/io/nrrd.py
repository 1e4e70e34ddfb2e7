"""NRRD, with its header attached or in an .nhdr. Header lists run from the fastest axis: arrays are the reverse."""

import io
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from napari_qpai.core.arrays import Array
from napari_qpai.core.errors import QpaiError
from napari_qpai.io.formats import stem
from napari_qpai.io.record import RECORD_KEY, parse_record
from napari_qpai.io.result import Result
from napari_qpai.io.stored import Block, StoredImage, complex_values, mapped, missing_companion
from napari_qpai.io.world import with_geometry

_LETTER_OF_KIND = {"time": "t", "rgb-color": "c", "rgba-color": "c", "3-color": "c", "4-color": "c"}
_SPATIAL_KINDS = ("domain", "space", "???", "none")
_MAX_LINE_BYTES = 2**24
_SKIPS = ("line skip", "lineskip", "byte skip", "byteskip")


def states_origin(path: Path) -> bool:
    return "space origin" in _header(path)[0]


def _header(path: Path) -> tuple[dict[str, Any], list[bytes], int]:
    """With its lines, and where it ends."""
    with path.open("rb") as file:
        lines = list(iter(lambda: file.readline(_MAX_LINE_BYTES).rstrip(), b""))
        # pynrrd drops every byte that is not ASCII, which would turn µm into m.
        return nrrd.read_header([re.sub(rb"\xb5|\xce\xbc", b"u", line) for line in lines]), lines, file.tell()


def images(path: Path) -> list[StoredImage]:
    header, lines, offset = _header(path)
    if "complex" in header.get("kinds", ()):
        raise complex_values(path.name)
    shape = tuple(int(length) for length in header["sizes"][::-1])
    data_path = _data_path(path, lines)
    header = {key: value for key, value in header.items() if key not in ("data file", "datafile")}
    dtype = _dtype(header)
    start = offset if data_path == path else 0
    sliceable = header["encoding"] == "raw" and not any(header.get(skip) for skip in _SKIPS)
    read = mapped(data_path, dtype, shape, start) if sliceable else _whole(header, data_path, start)

    vectors, units = _vectors_and_units(header)
    record, axes = parse_record(header.get(RECORD_KEY)), _axes(header)
    if record and (leading := record.axes.partition("z")[0]) and len(leading) == len(axes.rstrip("zyx")):
        axes = leading + axes[len(leading) :]
    image = StoredImage(stem(path), shape, dtype, read, sliceable, axes, record=record)
    spatial = {axis: (vectors[axis], units[axis]) for axis in vectors if image.axes[axis] in "zyx?"}
    origin = np.nan_to_num(header.get("space origin", ()))
    space = re.sub("(?i)-time$|(?<=^...)t$", "", header.get("space", ""))  # only three axes of the world are kept
    return [with_geometry(replace(image, space=space), spatial, origin)]


def _dtype(header: dict[str, Any]) -> np.dtype[Any]:
    """pynrrd tells the type only by reading, so it reads one voxel: as text for its size, then for its byte order."""
    one = {key: header[key] for key in ("type", "endian") if key in header} | {"dimension": 1, "sizes": np.array([1])}
    dtype = nrrd.read_data({**one, "encoding": "ascii"}, io.BytesIO(b"0")).dtype
    if header["encoding"].lower() in ("ascii", "text", "txt"):
        return dtype
    return nrrd.read_data({**one, "encoding": "raw"}, io.BytesIO(bytes(dtype.itemsize))).dtype


def _data_path(path: Path, lines: list[bytes]) -> Path:
    """Taken from the header's own bytes, because pynrrd drops the accents of a name."""
    names = [
        line.split(b":", 1)[1].decode().strip() for line in lines if line.startswith((b"data file:", b"datafile:"))
    ]
    if not names:
        return path
    if names[0].startswith("LIST") or "%" in names[0]:
        raise QpaiError(f"{path.name} spreads its data over several files. Save it as one .nrrd.")
    if not (path.parent / names[0]).is_file():
        raise missing_companion(path, names[0])
    return path.parent / names[0]


def _whole(header: dict[str, Any], path: Path, offset: int) -> Callable[[Block], Array]:
    def read(block: Block) -> Array:
        with path.open("rb") as file:
            file.seek(offset)
            return nrrd.read_data(header, file, index_order="C")[block]

    return read


def _vectors_and_units(header: dict[str, Any]) -> tuple[dict[int, Array], dict[int, str]]:
    """The step along each array axis that has one, from `space directions` or else `spacings`."""
    count = header["dimension"]
    if "space directions" in header:
        steps = [np.array(np.nan if row is None else row, float) for row in header["space directions"]]
        world_units = header.get("space units") or [""] * 4
        units = [world_units[int(np.argmax(abs(np.nan_to_num(step))))] for step in steps]
    else:
        steps = [np.array([size]) for size in header.get("spacings", ())]
        units = [*header.get("units", ()), *[""] * count]
    known = [axis for axis, step in enumerate(steps) if np.isfinite(step).all() and step.any()]
    return {count - 1 - axis: steps[axis] for axis in known}, {count - 1 - axis: units[axis] for axis in known}


def _axes(header: dict[str, Any]) -> str:
    """Axes with a direction are x, y and z in turn. One without is the wavelength, unless its kind says otherwise."""
    count, vectors = header["dimension"], _vectors_and_units(header)[0]
    kinds = [kind.lower() for kind in header.get("kinds") or ["???"] * count]
    spatial, letters = iter("xyz"), ""
    for axis, kind in enumerate(kinds):
        directed = count - 1 - axis in vectors or "space directions" not in header
        if kind in _SPATIAL_KINDS and directed:
            letters += next(spatial, "?")
        else:
            letters += _LETTER_OF_KIND.get(kind, "?" if "w" in letters else "w")
    return letters[::-1]


def write(path: Path, result: Result) -> None:
    (data, affine), space, count = result.in_3d(), result.record.placement.space, 3
    if len(result.steps) == 2 and not (space or result.record.slab or affine[2, [0, 1, 3]].any()):
        data, count = result.data, 2  # a plane in a world of two dimensions
    leading = len(result.leading_axes)
    header = {
        **({"space": space} if space else {"space dimension": count}),
        "space directions": np.vstack([affine[:count, :count].T, np.full((leading, count), np.nan)]),
        "space origin": affine[:count, 3],
        **({"space units": ["mm"] * count} if result.calibrated else {}),
        "kinds": ["domain"] * count + ["list"] * leading,  # ITK refuses the kind "time"
        "encoding": "raw",
        "content": result.ascii_description,
        RECORD_KEY: result.record.as_text(),
    }
    with path.open("wb") as file:
        nrrd.write(file, data, header, index_order="C")
