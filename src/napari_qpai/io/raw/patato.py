"""PATATO's raw data: (frame, wavelength, detector, sample), with a table for each pulse."""

from pathlib import Path

import h5py

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.time_series import TimeSeries
from napari_qpai.io.hdf5_datasets import floats, number, stored_dataset
from napari_qpai.io.patato import detectors_mm, image_datasets, is_from_simpa, layout, slice_positions_mm
from napari_qpai.io.raw import traces
from napari_qpai.io.raw.orientation import facing_away

DATASET = "raw_data"


def holds(file: h5py.File) -> bool:
    """An import of a simulation without acoustics has two samples of NaN in their place."""
    data = file.get(DATASET)
    return isinstance(data, h5py.Dataset) and "GEOMETRY" in file and data.shape[-1:] != (2,)


def time_series(path: Path, file: h5py.File) -> TimeSeries:
    data = traces.traces(path, "HDF5", stored_dataset(path, file[DATASET]), traces.AXES)
    frames, wavelengths = data.shape[:2]
    detectors, recons = detectors_mm(file), image_datasets(file)[:1]
    grid, _, turn = layout(recons[0]) if recons else (None, None, facing_away(detectors))
    grid = grid if grid and grid.is_known else None
    assumed = {}
    if turn.assumed and detectors is not None:
        assumed["depth_axis"] = f"Depth is taken to run along the file's {'-+'[not turn.upwards]}{'xyz'[turn.axes[0]]}."

    def table(name: str) -> FloatArray | None:
        return traces.per_pulse(floats(file.get(name)), frames, wavelengths)

    energy = traces.pulse_energy(table("OverallCorrectionFactor"), assumed)
    rate_hz = number(file[DATASET].attrs.get("fs")) or number(file.attrs.get("fs"))
    speeds = [number(each.attrs.get("speedofsound")) for each in (file[DATASET], file, *recons)]
    return TimeSeries(
        data,
        sampling_rate_mhz=rate_hz and rate_hz / 1e6,
        positions_mm=None if detectors is None else turn(detectors),
        wavelengths_nm=traces.wavelengths_nm(floats(file.get("wavelengths")), wavelengths),
        delay_us=0,
        speed_of_sound_m_s=next((speed for speed in speeds if speed and speed > traces.SLOWEST_M_S), None),
        field_of_view_mm=turn.field_of_view(grid.edges_mm) if grid and not is_from_simpa(recons[0]) else None,
        pixel_mm=grid.pixel_mm if grid else None,
        impulse_response=traces.impulse_response(floats(file.get("irf"))),
        pulse_energy=traces.pulse_energy(table("POWER"), assumed) if energy is None else energy,
        times_s=traces.times_s(table("timestamp"), 1e-7),
        slice_positions_mm=slice_positions_mm(file, frames),
        assumed=assumed,
    )
