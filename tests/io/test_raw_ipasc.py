"""IPASC's raw format."""

import json

import h5py
import numpy as np
import pytest

from napari_qpai import QpaiError
from napari_qpai.cli.main import main
from napari_qpai.io.options import ReadOptions
from napari_qpai.io.raw.read import holds_raw, is_raw, read_raw

DATA = np.random.default_rng(0).integers(-999, 999, (12, 50, 2, 3), np.int16)
ALONG = (np.arange(12) - 5.5) * 0.3
LINE = np.outer(ALONG, [1, 0, 0])


def ipasc(tmp_path, data=DATA, positions_mm=LINE, view_mm=(-2, 2, 0, 0, 0, 9), element=(), **meta):
    with h5py.File(tmp_path / "scan.hdf5", "w") as file:
        file["binary_time_series_data"] = data
        file.create_group("meta_data").update({"ad_sampling_rate": 4e7, **meta})
        file["meta_data_device/general/field_of_view"] = np.divide(view_mm, 1000)
        for number, position in enumerate(positions_mm):
            group = file.create_group(f"meta_data_device/detectors/detection_element_{number}")
            group.update({"detector_position": position / 1000, **dict(element)})
    return tmp_path / "scan.hdf5"


def test_all_that_the_file_states_is_read(tmp_path):
    energy = np.arange(1, 7.0).reshape(2, 3)
    element = {
        "detector_geometry": [2.5e-4, 5e-3, 1e-5],
        "detector_geometry_type": "CUBOID",
        "frequency_response": [[1e6, 5e6, 11e6], [0, 1, 0]],
    }
    path = ipasc(
        tmp_path,
        element=element,
        acquisition_wavelengths=[7.5e-7, 8.5e-7],
        speed_of_sound=1500.0,
        pulse_energy=energy,
        overall_gain=2.0,
        element_dependent_gain=np.arange(1, 13.0),
        time_gain_compensation=np.arange(1, 51.0),
        measurement_timestamps=1.7e9 + np.array([0, 0.5, 1]),
        measurement_spatial_poses=np.outer([0, 1, 2], [0, 1e-3, 0, 0, 0, 0]),
    )
    series = read_raw(path)
    np.testing.assert_array_equal(series.data[1], DATA[..., 1].transpose(2, 0, 1), strict=True)
    np.testing.assert_allclose(series.positions_mm, LINE[:, ::-1])
    np.testing.assert_array_equal(series.pulse_energy, energy.T)
    np.testing.assert_array_equal(series.channel_gain, 2 * np.outer(range(1, 13), range(1, 51)))
    np.testing.assert_allclose([series.times_s, series.slice_positions_mm], [[0, 0.5, 1], [0, 1, 2]])
    assert (series.sampling_rate_mhz, series.speed_of_sound_m_s, series.wavelengths_nm) == (40, 1500, (750, 850))
    assert (series.element_width_mm, series.band_mhz) == (0.25, (3, 8))
    assert series.field_of_view_mm == ((0, 9), (0, 0), (-2, 2))
    assert (series.name, series.source, series.assumed) == ("scan", path, {})
    assert (is_raw(path), holds_raw(path)) == (True, True)


@pytest.mark.parametrize("view_mm", [(0, 0, -2, 2, 0, 9), (0,) * 6])
def test_an_array_along_x2_is_lateral(tmp_path, view_mm):
    series = read_raw(ipasc(tmp_path, positions_mm=np.outer(ALONG, [0, 1, 0]), view_mm=view_mm))
    np.testing.assert_allclose(series.positions_mm, LINE[:, ::-1])
    assert series.field_of_view_mm == (((0, 9), (0, 0), (-2, 2)) if any(view_mm) else None)


def test_a_plane_of_x1_and_x2_is_turned_into_z_and_x(tmp_path):
    series = read_raw(ipasc(tmp_path, view_mm=(-2, 2, -9, 0, 0, 0)))
    assert series.field_of_view_mm == ((0, 9), (0, 0), (-2, 2))


@pytest.mark.parametrize("data", [DATA, DATA[..., 0], DATA[..., 0, 0], DATA[:, :12, 0, 0]])
def test_trailing_axes_may_be_absent_and_matlab_reverses_them(tmp_path, data):
    expected = data.reshape((*data.shape, 1, 1)[:4]).transpose(3, 2, 0, 1)
    np.testing.assert_array_equal(read_raw(ipasc(tmp_path, data)).data, expected)
    series = read_raw(ipasc(tmp_path, data.T, ad_sampling_rate=[[4e7]]))
    np.testing.assert_array_equal(series.data, expected)
    assert series.sampling_rate_mhz == 40


def test_placeholders_and_misfits_are_not_used(tmp_path):
    meta = {"speed_of_sound": "None", "ad_sampling_rate": 1.2, "pulse_energy": [0], "acquisition_wavelengths": [2, 2]}
    dummy = {"frequency_response": [[700, 800, 900], [1, 1, 1]]}
    series = read_raw(ipasc(tmp_path, element=dummy, time_gain_compensation=np.ones(7), **meta))
    unknown = "speed_of_sound_m_s sampling_rate_mhz pulse_energy wavelengths_nm band_mhz channel_gain"
    assert all(getattr(series, name) is None for name in unknown.split())
    assert set(series.assumed) == {"sampling_rate", "time_gain_compensation"}


def test_what_cannot_be_held_is_said(tmp_path):
    poses = np.outer([0, 1, 2], [1e-3, 0, 0, 0, 0, 0])
    energy = [[1, 0, 3], [4, 5, 6]]
    series = read_raw(
        ipasc(tmp_path, speed_of_sound=[1480, 1520], measurement_spatial_poses=poses, pulse_energy=energy)
    )
    assert (series.speed_of_sound_m_s, series.pulse_energy[1, 0]) == (1500, 2)
    assert set(series.assumed) == {"speed_of_sound", "measurement_spatial_poses", "pulse_energy"}


def test_wavelengths_in_nanometres_or_from_the_user(tmp_path):
    path = ipasc(tmp_path, acquisition_wavelengths=[750, 850])
    assert read_raw(path).wavelengths_nm == (750, 850)
    assert read_raw(path, ReadOptions(wavelengths_nm=(700, 800))).wavelengths_nm == (700, 800)
    with pytest.raises(QpaiError, match="2 wavelengths, but 1 given"):
        read_raw(path, ReadOptions(wavelengths_nm=(700,)))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"positions_mm": LINE[:5]}, "describes 5 detectors"),
        ({"data": DATA * 1j}, "complex"),
        ({"data": DATA[:, 0, 0, 0]}, "1 axes"),
        ({"data": DATA[:, :0]}, "no time series"),
        ({"dimensionality": "space"}, "space"),
    ],
)
def test_bad_files_get_one_line(tmp_path, changes, cause):
    with pytest.raises(QpaiError, match=cause):
        read_raw(ipasc(tmp_path, **changes))


@pytest.mark.parametrize("shape", [(12, 10**9, 1, 1), (12, 10**5, 1, 10**6), (12, 2, 1, 10**8), (12, 10**5, 1, 10**4)])
def test_limits_come_from_the_header_and_one_frame_is_read_alone(tmp_path, shape):
    path = ipasc(tmp_path)
    with h5py.File(path, "r+") as file:
        del file["binary_time_series_data"]
        file.create_dataset("binary_time_series_data", shape, "f4", chunks=(12, min(shape[1], 999), 1, 1))
    if shape[3] == 10**4:  # 48 GB
        assert read_raw(path).data[9000].shape == (1, 12, 10**5)
    else:
        with pytest.raises(QpaiError, match="limit of"):
            read_raw(path)


def test_a_cut_file_is_refused_and_never_raises_from_a_question(tmp_path):
    path = ipasc(tmp_path)
    path.write_bytes(path.read_bytes()[:3000])
    assert not any(question(each) for question in (is_raw, holds_raw) for each in (path, tmp_path / "no.h5", tmp_path))
    with pytest.raises(QpaiError, match="truncated"):
        read_raw(path)


def test_info_describes_raw_data(tmp_path, capsys):
    path = str(ipasc(tmp_path, measurement_spatial_poses=np.outer([0, 1, 2], [0, 1e-3, 0])))
    assert main(["info", path]) == 0
    output = capsys.readouterr().out
    assert all(text in output for text in ("3 × 2 × 12 × 50 (twds)", "40 MHz", "1 mm apart"))
    assert main(["info", path, "--json"]) == 2
    assert "--raw" in capsys.readouterr().err
    assert main(["info", path, "--json", "--raw"]) == 0
    [found] = json.loads(capsys.readouterr().out)
    assert found == found | {"axes": "twds", "slices": 3, "array_extent_mm": [0, 0, 3.3], "max": int(DATA.max())}
