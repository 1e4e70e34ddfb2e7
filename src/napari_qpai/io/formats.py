"""The table of formats. A format's module, and its library, load when a file needs them."""

from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple


class Format(NamedTuple):
    kind: str
    module_name: str
    endings: tuple[str, ...]
    written: tuple[str, ...] = ()

    @property
    def module(self) -> ModuleType:
        """It has `images(path)` and, if the format is written, `write(path, result)`."""
        return import_module(f"napari_qpai.io.{self.module_name}")


TIFF = Format("TIFF", "tiff", (".ome.tif", ".ome.tiff", ".tif", ".tiff", ".btf", ".tf8"), (".tif", ".tiff"))
PICTURE = Format("PNG or JPEG", "picture", (".png", ".jpg", ".jpeg"))
HDF5 = Format("HDF5", "hdf5", (".hdf5", ".h5", ".hdf", ".he5"))
FOLDER = Format("a folder of slices", "folder", ())
FORMATS = (
    TIFF,
    Format("NRRD", "nrrd", (".nrrd", ".nhdr"), (".nrrd",)),
    Format("NIfTI", "nifti", (".nii", ".nii.gz"), (".nii", ".nii.gz")),
    Format("a MATLAB file", "matlab", (".mat",)),
    Format("a NumPy file", "npy", (".npy", ".npz")),
    PICTURE,
    HDF5,
)
ENDINGS = tuple(ending for each in FORMATS for ending in each.endings)
RAW_ENDING = ".msot"


def format_of(path: Path) -> Format | None:
    return next((each for each in FORMATS if path.name.lower().endswith(each.endings)), None)


def stem(path: Path) -> str:
    """The name without its format's ending, which may be double, as in .ome.tif and .nii.gz."""
    ending = next((ending for ending in ENDINGS if path.name.lower().endswith(ending)), "")
    return path.name[: len(path.name) - len(ending)]
