"""The output of k-Wave's C++ and CUDA solvers: `p` as (1, sample, sensor), and fields as (z, y, x)."""

from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np

from napari_qpai.core.time_series import TimeSeries
from napari_qpai.io.hdf5_datasets import floats, number, stored_dataset
from napari_qpai.io.raw import traces
from napari_qpai.io.raw.orientation import Grid, facing_away
from napari_qpai.io.stored import StoredImage
from napari_qpai.io.units import to_mm

DATASET = "p"


def holds(file: h5py.File) -> bool:
    return "Nt" in file and isinstance(file.get(DATASET), h5py.Dataset)


def images(path: Path, file: h5py.File) -> list[StoredImage]:
    """The fields over the whole grid, the pressures first."""
    names = [name for name in file if name.endswith(("_final", "_all"))] if "Nt" in file else []
    sizes_mm = {axis: to_mm(number(file.get(f"d{letter}")), "m") for axis, letter in enumerate("zyx")}
    sizes_mm = {axis: size and float(f"{size:.7g}") for axis, size in sizes_mm.items()}  # stored in single precision
    return [replace(stored_dataset(path, file[name]), axes="zyx", spacing_mm=sizes_mm) for name in sorted(names)]


def time_series(path: Path, file: h5py.File) -> TimeSeries:
    data = traces.traces(path, "HDF5", stored_dataset(path, file[DATASET]), "tsd"[-file[DATASET].ndim :])
    step_s, steps = number(file.get("dt")), number(file["Nt"]) or 0
    series = TimeSeries(
        data,
        sampling_rate_mhz=step_s and float(f"{1e-6 / step_s:.7g}"),
        delay_us=step_s
        and max(0, steps - data.shape[3]) * step_s * 1e6,  # recording may start late, but runs to the end
    )
    series = replace(series, speed_of_sound_m_s=traces.speed_of_sound_m_s(floats(file.get("c0")), series.assumed))
    counts = np.array([number(file.get(f"N{letter}")) or 1 for letter in "xyz"], int)
    sizes_mm = np.array([float(f"{1000 * (number(file.get(f'd{letter}')) or 0):.7g}") for letter in "xyz"])
    grid = Grid(counts, sizes_mm[:, None] * (np.stack([0 * counts, counts - 1], axis=1) - counts[:, None] // 2))
    sensors = floats(file.get("sensor_mask_index")).astype(int) - 1
    if sensors.shape != data.shape[2:3] or not grid.is_known:
        return series
    positions = grid.spans_mm[:, 0] + sizes_mm * np.transpose(np.unravel_index(sensors, tuple(counts), order="F"))
    turn = facing_away(positions, grid)
    return replace(
        series, positions_mm=turn(positions), field_of_view_mm=turn.field_of_view(grid.edges_mm), pixel_mm=grid.pixel_mm
    )
