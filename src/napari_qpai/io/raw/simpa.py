"""SIMPA's time series: (detector, sample) for each wavelength, with the digital twin of the device."""

from pathlib import Path

import h5py
import numpy as np

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.time_series import TimeSeries
from napari_qpai.io.hdf5_datasets import datasets_under, floats, number, stored_dataset
from napari_qpai.io.raw import traces
from napari_qpai.io.raw.orientation import Orientation
from napari_qpai.io.simpa import PROPERTIES, SETTINGS, pulse_energies_mj, wavelength_keys
from napari_qpai.io.stored import stacked

DATASET = "simulations/time_series_data"
_TURN = Orientation((2, 1, 0))


def holds(file: h5py.File) -> bool:
    return isinstance(file.get(DATASET), h5py.Group) and bool(wavelength_keys(file[DATASET]))


def time_series(path: Path, file: h5py.File) -> TimeSeries:
    keys = wavelength_keys(file[DATASET])
    stored = [stored_dataset(path, file[DATASET][key]) for key in keys]
    if len({each.shape for each in stored}) > 1:
        raise QpaiError(f"{path.name}: the wavelengths of {DATASET} differ in shape.")
    data = traces.traces(path, "HDF5", stacked(stored), "wds")
    wavelengths_nm = tuple(map(float, keys))
    counts = [each for each in datasets_under(file.get("digital_device")) if each.name.endswith("detector_elements")]
    array = counts[0].parent if counts else {}
    positions, edges = _positions_mm(array, data.shape[2]), floats(array.get("field_of_view_extent_mm"))

    def setting(name: str, *models: str) -> float | None:
        groups = [*(f"{SETTINGS}/{model}_model_settings/Settings" for model in models), SETTINGS]
        return next(filter(None, (number(file.get(f"{group}/{name}")) for group in groups)), None)

    step_s, energies = setting("dt_acoustic_sim", "acoustic"), pulse_energies_mj(file, wavelengths_nm)
    centre_hz, percent = number(array.get("center_frequency_Hz")), number(array.get("bandwidth_percent"))
    band_mhz = None
    if centre_hz and percent and setting("model_sensor_frequency_response", "acoustic"):
        band_mhz = (max(0, centre_hz * (1 - percent / 200) / 1e6), centre_hz * (1 + percent / 200) / 1e6)
    assumed: dict[str, str] = {}
    speed = setting("sos", "reconstruction", "acoustic")
    return TimeSeries(
        data,
        sampling_rate_mhz=1e-6 / step_s if step_s else number(array.get("sampling_frequency_MHz")),
        positions_mm=None if positions is None else _TURN(positions),
        wavelengths_nm=wavelengths_nm,
        delay_us=0,
        speed_of_sound_m_s=speed or traces.speed_of_sound_m_s(floats(file.get(f"{PROPERTIES}/sos")), assumed),
        field_of_view_mm=_TURN.field_of_view(edges.reshape(3, 2)) if edges.size == 6 else None,
        pixel_mm=setting("voxel_spacing_mm", "reconstruction"),
        element_width_mm=number(array.get("detector_element_width_mm")),
        band_mhz=band_mhz,
        pulse_energy=np.array([energies]) if energies else None,
        assumed=assumed,
    )


def _positions_mm(array: h5py.Group, count: int) -> FloatArray | None:
    """As (x, y, z) from the device's origin. SIMPA stores the array's parameters, not its elements."""
    pitch, radius = number(array.get("pitch_mm")), number(array.get("radius_mm"))
    if not pitch or number(array.get("number_detector_elements")) != count:
        return None
    index, zeros = np.arange(count), np.zeros(count)
    if columns := number(array.get("number_detector_elements_x")):
        cells = np.stack([index % columns, index // columns, zeros], axis=1)
        return pitch * (cells - cells.mean(axis=0))
    along = pitch * (index - (count - 1) / 2)
    if not radius:
        return np.stack([along, zeros, zeros], axis=1)
    angles = along / radius - floats(array.get("angular_origin_offset", np.pi))
    return radius * np.stack([np.sin(angles), zeros, np.cos(angles)], axis=1)
