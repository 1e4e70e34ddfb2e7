"""The layouts of HDF5 that hold time series."""

from types import ModuleType

import h5py

from napari_qpai.io.raw import ipasc, kwave, patato, simpa


def raw_layout(file: h5py.File) -> ModuleType | None:
    """The format's module. It has `DATASET`, `holds(file)` and `time_series(path, file)`."""
    return next((each for each in (ipasc, patato, simpa, kwave) if each.holds(file)), None)
