"""Model files: arrays and a JSON header in one .npz. Nothing in them is ever unpickled."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from napari_qpai.core.arrays import Array
from napari_qpai.core.errors import QpaiError, describe_invalid
from napari_qpai.core.files import atomic_path

MAX_UNPACKED_BYTES = 2**30
Header = TypeVar("Header", bound=BaseModel)


def write_model_file(path: Path, header: BaseModel, arrays: Mapping[str, Array]) -> None:
    """The header's own fields give the format's version and the kind of model."""
    content: dict[str, Any] = {"header": np.frombuffer(header.model_dump_json().encode(), np.uint8), **arrays}
    with atomic_path(path) as partial, partial.open("wb") as file:
        np.savez_compressed(file, **content)


def read_model_file(path: Path, header_type: type[Header]) -> tuple[Header, dict[str, Array]]:
    if not path.is_file():
        raise QpaiError(f"There is no model file {path}.")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise QpaiError(f"{path.name} unpacks to more than a model's limit of {MAX_UNPACKED_BYTES >> 30} GB.")
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
                for name in archive.namelist()
            }
        return header_type.model_validate_json(arrays.pop("header").tobytes()), arrays
    except QpaiError:
        raise
    except ValidationError as error:
        cause = describe_invalid(error).split("; ")[0]
        raise QpaiError(f"{path.name} is a model of another kind, or from a later release ({cause}).") from error
    except Exception as error:  # a damaged archive fails in as many ways as zipfile, zlib and NumPy have
        raise QpaiError(f"{path.name} is damaged, or is not a qpai model file.") from error
