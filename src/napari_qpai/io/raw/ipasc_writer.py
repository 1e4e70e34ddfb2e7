"""Writing time series in IPASC's consensus format."""

import uuid
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from napari_qpai.core.aperture import element_normals
from napari_qpai.core.files import atomic_path
from napari_qpai.core.time_series import TimeSeries
from napari_qpai.io.raw.ipasc import DATASET


def write_ipasc(path: Path, series: TimeSeries) -> None:
    """The series must state its positions, sampling rate and field of view. IPASC has (x, y, z), in SI units."""
    positions, edges = series.positions_mm, np.array(series.field_of_view_mm)
    assert positions is not None and series.sampling_rate_mhz
    data = np.asarray(series.data, np.float32).transpose(2, 3, 1, 0)
    entries: dict[str, Any] = {
        DATASET: data,
        "meta_data/uuid": str(uuid.uuid5(uuid.NAMESPACE_OID, series.name)),
        "meta_data/encoding": "raw",
        "meta_data/compression": "None",
        "meta_data/data_type": "float",
        "meta_data/dimensionality": "time",
        "meta_data/sizes": data.shape,
        "meta_data/ad_sampling_rate": series.sampling_rate_mhz * 1e6,
        "meta_data/acquisition_wavelengths": series.wavelengths_nm and np.multiply(series.wavelengths_nm, 1e-9),
        "meta_data/speed_of_sound": series.speed_of_sound_m_s,
        "meta_data/pulse_energy": None if series.pulse_energy is None else series.pulse_energy.T,
        "meta_data_device/general/unique_identifier": "simulated",
        "meta_data_device/general/field_of_view": edges[::-1].ravel() / 1000,
        "meta_data_device/general/num_detectors": len(positions),
        "meta_data_device/general/num_illuminators": 0,
    }
    for n, (position, normal) in enumerate(zip(positions, element_normals(positions, edges.mean(axis=1)), strict=True)):
        element = f"meta_data_device/detectors/{n:010}/detector"
        entries |= {f"{element}_position": position[::-1] / 1000, f"{element}_orientation": normal[::-1]}
        if width_mm := series.element_width_mm:
            entries |= {f"{element}_geometry": np.full(3, width_mm / 1000), f"{element}_geometry_type": "CUBOID"}
    with atomic_path(path) as partial, h5py.File(partial, "w") as file:
        file.create_group("meta_data_device/illuminators")
        for name, value in entries.items():
            if value is not None:
                file[name] = value
