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
MATLAB = Format("a MATLAB file", "matlab", (".mat",))
NUMPY = Format("a NumPy file", "npy", (".npy", ".npz"))
BARE = (MATLAB, NUMPY, HDF5)
"""The formats that hold any array, and so perhaps raw data. Their modules also have `arrays(path)`."""
FOLDER = Format("a folder of slices", "folder", ())
FORMATS = (
    TIFF,
    Format("NRRD", "nrrd", (".nrrd", ".nhdr"), (".nrrd",)),
    Format("NIfTI", "nifti", (".nii", ".nii.gz"), (".nii", ".nii.gz")),
    MATLAB,
    NUMPY,
    PICTURE,
    HDF5,
)
ENDINGS = tuple(ending for each in FORMATS for ending in each.endings)
RAW_ENDING = ".msot"


def format_of(path: Path) -> Format | None:
    return next((each for each in FORMATS if path.name.lower().endswith(each.endings)), None)


def is_ithera(path: Path) -> bool:
    """Whether it is the folder that an iThera scanner exports, or the header in it."""
    return any(path.glob(f"[!.]*{RAW_ENDING}")) if path.is_dir() else path.suffix.lower() == RAW_ENDING


def stem(path: Path) -> str:
    """The name without its format's ending, which may be double, as in .ome.tif and .nii.gz."""
    ending = next((ending for ending in (*ENDINGS, RAW_ENDING) if path.name.lower().endswith(ending)), "")
    return path.name[: len(path.name) - len(ending)]
