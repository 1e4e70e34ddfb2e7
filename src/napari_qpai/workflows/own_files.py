"""Recognising the files that this package wrote. They say so themselves, so they stay its own when moved."""

import tomllib
from contextlib import suppress
from pathlib import Path

import tomli_w
from PIL import Image

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.files import DRAWN_BY
from napari_qpai.core.settings import MAX_TOML_BYTES
from napari_qpai.io.read import list_images
from napari_qpai.io.write import WRITTEN_ENDINGS

_TABLE_HEADS = (
    b"scan,frame,region,quantity,unit,wavelength_nm,",
    b"scan,frame,cause",
    b"score,percent\r",
    b"scan,region voxels,",
    b"scope,error,ranking,taken_within,top_percent,",
    b"error,ranking,quadrant,",
)


def is_own(path: Path) -> bool:
    """For `core.files.guard`: whether this is one of the package's images, figures, tables or recipes."""
    name = path.name.lower()
    with suppress(QpaiError, OSError):
        if name.endswith(WRITTEN_ENDINGS):
            return list_images(path)[0].record is not None
        if name.endswith((".pdf", ".svg", ".png")):
            return DRAWN_BY.encode() in path.read_bytes()
        if name.endswith(".csv"):
            with path.open("rb") as file:
                return file.read(100).removeprefix(b"\xef\xbb\xbf").startswith(_TABLE_HEADS)
    return name.endswith(".toml") and is_own_toml(path, "selection", "result")


def is_own_toml(path: Path, *tables: str) -> bool:
    """Whether the file has these tables, and is just as it was saved: with no comment or layout of a person's."""
    with suppress(ValueError, OSError, RecursionError):
        if path.stat().st_size <= MAX_TOML_BYTES:
            content = tomllib.loads(text := path.read_text("utf-8"))
            return content.keys() >= set(tables) and tomli_w.dumps(content) == text
    return False


def is_unsigned_figure(path: Path, dpi: int) -> bool:
    """Release 0.1 left only matplotlib's name and the resolution in a figure. That tells only within its folders."""
    with suppress(OSError, Image.DecompressionBombError):
        if path.suffix == ".pdf":
            return b"/Creator (Matplotlib" in path.read_bytes()
        with Image.open(path) as image:
            software, (across, _) = image.info.get("Software", ""), image.info.get("dpi", (0, 0))
        return software.startswith("Matplotlib") and round(across) == dpi
    return False
