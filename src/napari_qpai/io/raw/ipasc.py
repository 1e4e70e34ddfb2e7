"""IPASC's consensus format: (detector, sample, wavelength, frame), with everything else in SI units."""

import re
from pathlib import Path

import h5py
import numpy as np

from napari_qpai.core.aperture import centre_of_curvature
from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.time_series import Span, TimeSeries
from napari_qpai.io.hdf5_datasets import floats, number, stored_dataset
from napari_qpai.io.raw import traces
from napari_qpai.io.raw.orientation import Grid, Orientation, facing_away, flat_axes
from napari_qpai.io.stored import shape_text

DATASET = "binary_time_series_data"
LOWEST_HZ = 1e4  # Below it, a rate or a frequency is a converter's placeholder.
STILL = 1e-5  # in metres or radians


def holds(file: h5py.File) -> bool:
    return isinstance(file.get(DATASET), h5py.Dataset)


def time_series(path: Path, file: h5py.File) -> TimeSeries:
    if _text(file.get("meta_data/dimensionality")) == "space":
        raise QpaiError(f"{path.name} says that its data run through space, not time, so they are no time series.")
    elements = _elements(file)
    data = traces.traces(path, "HDF5", stored_dataset(path, file[DATASET]), _letters(path, file, len(elements)))
    frames, wavelengths, detectors, samples = data.shape
    stated = {name: floats(value) for name, value in file.get("meta_data", {}).items()}
    meta = {name: values for name, values in stated.items() if values.size}
    assumed: dict[str, str] = {}

    points = [1000 * floats(each.get("detector_position")) for each in elements]
    known = points and all(point.shape == (3,) and np.isfinite(point).all() for point in points)
    positions = np.array(points) if known else None
    edges = 1000 * floats(file.get("meta_data_device/general/field_of_view"))
    edges_mm = edges.reshape(3, 2) if edges.size == 6 and (np.ptp(edges.reshape(3, 2), axis=1) > 0).sum() > 1 else None
    turn = _orientation(positions, edges_mm)

    def table(name: str) -> FloatArray | None:
        values = meta.get(name, np.empty(0))
        if values.shape == (frames, frames) == (wavelengths, frames):
            assumed[name] = f"The table {name} is taken as (wavelength, frame), like the data."
            return values.T
        if values.shape == (frames,) == (wavelengths,) != (1,):
            if name == "measurement_timestamps":
                return values[:, None]
            assumed[name] = f"The list {name} is taken to have one value for each wavelength."
        fitted = traces.per_pulse(values, frames, wavelengths)
        if fitted is None and values.size:
            assumed[name] = _misfit(name, values)
        return fitted

    rate_hz = number(meta.get("ad_sampling_rate")) or 0
    if 0 < rate_hz < LOWEST_HZ:
        assumed["sampling_rate"] = f"The file's sampling rate of {rate_hz:g} Hz cannot be right, and is not used."
    return TimeSeries(
        data,
        sampling_rate_mhz=rate_hz / 1e6 if rate_hz >= LOWEST_HZ else None,
        positions_mm=None if positions is None else turn(positions),
        wavelengths_nm=traces.wavelengths_nm(meta.get("acquisition_wavelengths", np.empty(0)), wavelengths),
        delay_us=0,
        speed_of_sound_m_s=traces.speed_of_sound_m_s(meta.get("speed_of_sound", np.empty(0)), assumed),
        field_of_view_mm=None if edges_mm is None else turn.field_of_view(edges_mm),
        element_width_mm=_element_width_mm(elements[0]) if elements else None,
        band_mhz=_band_mhz(floats(elements[len(elements) // 2].get("frequency_response"))) if elements else None,
        channel_gain=_channel_gain(meta, detectors, samples, assumed),
        pulse_energy=traces.pulse_energy(table("pulse_energy"), assumed),
        times_s=traces.times_s(table("measurement_timestamps"), 1),
        slice_positions_mm=_slice_positions_mm(meta, data.shape, turn, assumed),
        assumed=assumed,
    )


def _text(dataset: h5py.Dataset | None) -> str:
    value = np.ravel(dataset[()])[0] if isinstance(dataset, h5py.Dataset) and dataset.size else ""
    return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).lower()


def _misfit(name: str, values: FloatArray) -> str:
    return f"The file's {name} ({shape_text(values.shape)}) does not fit the data, and is not used."


def _elements(file: h5py.File) -> list[h5py.Group]:
    """In the order of the numbers in their names, which may be unpadded."""
    group = file.get("meta_data_device/detectors")
    names = list(group) if isinstance(group, h5py.Group) else []
    return [group[name] for name in sorted(names, key=lambda name: [int(n) for n in re.findall(r"\d+", name)])]


def _letters(path: Path, file: h5py.File, detectors: int) -> str:
    """MATLAB reverses the axes, and stores each number as a matrix."""
    shape = list(file[DATASET].shape or ())
    if not 2 <= len(shape) <= 4:
        raise QpaiError(f"{path.name}: {DATASET} has {len(shape)} axes, where IPASC has 2 to 4.")
    if detectors and detectors not in (shape[0], shape[-1]):
        raise QpaiError(f"{path.name} describes {detectors} detectors, but its data are {shape_text(shape)}.")
    if detectors and shape[0] != shape[-1]:
        from_matlab = shape[0] != detectors
    else:
        from_matlab = getattr(file.get("meta_data/ad_sampling_rate"), "shape", ()) == (1, 1)
    return "dswt"[: len(shape)][:: -1 if from_matlab else 1]


def _orientation(positions_mm: FloatArray | None, edges_mm: FloatArray | None) -> Orientation:
    """Depth is x3, and the array runs along x1 or x2, unless the imaging plane is (x1, x2)."""
    flat = [] if edges_mm is None else flat_axes(edges_mm.T)
    if positions_mm is not None and not flat:
        along = flat_axes(positions_mm)
        is_ring = along == [2] and edges_mm is None and centre_of_curvature(positions_mm) is not None
        flat = along if is_ring else [axis for axis in along if axis != 2]
    if flat != [2]:
        return Orientation((2, 0, 1) if flat == [0] else (2, 1, 0))
    return facing_away(positions_mm, None if edges_mm is None else Grid(np.array([2, 2, 1]), edges_mm))


def _element_width_mm(element: h5py.Group) -> float | None:
    size_mm, kind = 1000 * floats(element.get("detector_geometry")), _text(element.get("detector_geometry_type"))
    if kind in ("circular", "sphere"):
        return number(2 * size_mm)
    # Writers differ on whether the sides are the element's own or the device's. Its width is the shorter.
    return number(size_mm[:2].min()) if size_mm.shape == (3,) else None


def _band_mhz(response: FloatArray) -> Span | None:
    """Where a table of frequencies and responses crosses half its peak."""
    if response.ndim != 2 or 2 not in response.shape or not np.isfinite(response).all():
        return None
    table = response if len(response) == 2 else response.T
    hz, gain = table[:, table[0].argsort()]
    above = np.flatnonzero(gain >= gain.max() / 2)
    if gain.max() <= 0 or hz[above[-1]] < LOWEST_HZ:
        return None

    def crossing(inside: int, outside: int) -> float:
        pair = [min(max(outside, 0), len(hz) - 1), inside]
        return float(np.interp(gain.max() / 2, gain[pair], hz[pair])) / 1e6

    return crossing(above[0], above[0] - 1), crossing(above[-1], above[-1] + 1)


def _channel_gain(
    meta: dict[str, FloatArray], detectors: int, samples: int, assumed: dict[str, str]
) -> FloatArray | None:
    gain = None
    for name, shapes in (
        ("overall_gain", [(1, 1)]),
        ("element_dependent_gain", [(detectors, 1), (1, 1)]),
        ("time_gain_compensation", [(1, samples), (detectors, samples), (1, 1)]),
    ):
        if name in meta and meta[name].any():
            values = meta[name].T if meta[name].shape == (samples, detectors) != (detectors, samples) else meta[name]
            shape = next((each for each in shapes if values.shape in (each, (each[0] * each[1],))), None)
            if shape is None or not np.isfinite(values).all():
                assumed[name] = _misfit(name, values)
            else:
                gain = values.reshape(shape) * (1 if gain is None else gain)
    return gain


def _slice_positions_mm(
    meta: dict[str, FloatArray], shape: tuple[int, ...], turn: Orientation, assumed: dict[str, str]
) -> FloatArray | None:
    """A pose is a shift along x1, x2 and x3, then a rotation."""
    name, (frames, wavelengths) = "measurement_spatial_poses", shape[:2]
    if name not in meta or frames == 1:
        return None
    poses = meta[name]
    fitting = [each for each in (poses, poses.T) if each.shape[1:] in ((3,), (6,))]
    fitting = [each[:: len(each) // frames] for each in fitting if len(each) in (frames, frames * wavelengths)]
    if not fitting or not np.isfinite(poses).all():
        assumed[name] = _misfit(name, poses)
        return None
    if np.ptp(np.delete(fitting[0], turn.axes[1], axis=1), axis=0).max() > STILL:
        assumed[name] = "The probe also turned, or moved within its plane. Only its steps across the plane are used."
    return 1000 * fitting[0][:, turn.axes[1]]
