"""The time series of SIMPA and k-Wave."""

import h5py
import numpy as np
import pytest

from napari_qpai import QpaiError
from napari_qpai.io.raw.read import holds_raw, is_raw, read_raw
from napari_qpai.io.read import ReadOptions, list_images, read_scan

TRACES = np.random.default_rng(0).normal(size=(4, 30)).astype(np.float32)
SETTINGS = "settings/Settings"
ARRAY = "digital_device/PhotoacousticDevice/detection_geometry/AnyDetectionGeometry"


def save(tmp_path, datasets):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update(datasets)
    return tmp_path / "a.h5"


def simpa(tmp_path, datasets=(), **array):
    array |= {"number_detector_elements": 4, "pitch_mm": 2, "sampling_frequency_MHz": 40}
    traces = {f"simulations/time_series_data/{nm}": TRACES * nm for nm in (1064, 700)}
    return save(tmp_path, {f"{ARRAY}/{key}": value for key, value in array.items()} | traces | dict(datasets))


def test_simpa_states_its_device_and_its_solvers_step(tmp_path):
    settings = {
        f"{SETTINGS}/dt_acoustic_sim": 2e-8,
        f"{SETTINGS}/voxel_spacing_mm": 0.5,
        f"{SETTINGS}/reconstruction_model_settings/Settings/voxel_spacing_mm": 0.1,
        f"{SETTINGS}/acoustic_model_settings/Settings/model_sensor_frequency_response": True,
        "simulations/simulation_properties/sos": np.full((3, 3), 1540.0),
    }
    band = {"center_frequency_Hz": 4e6, "bandwidth_percent": 50}
    path = simpa(tmp_path, settings, field_of_view_extent_mm=[-4, 4, 0, 0, 0, 9], detector_element_width_mm=1, **band)
    series = read_raw(path)
    np.testing.assert_array_equal(series.data[0], [TRACES * 700, TRACES * 1064])
    assert (series.sampling_rate_mhz, series.band_mhz, series.element_width_mm) == (pytest.approx(50), (3, 5), 1)
    assert (series.wavelengths_nm, series.speed_of_sound_m_s, series.assumed) == ((700, 1064), 1540, {})
    assert (series.field_of_view_mm, series.pixel_mm) == (((0, 9), (0, 0), (-4, 4)), 0.1)
    assert is_raw(path)
    with pytest.raises(QpaiError, match="qpai reconstruct"):
        read_scan(path)


@pytest.mark.parametrize(
    ("array", "first_mm"),
    [
        ({}, (0, 0, -3)),
        ({"number_detector_elements_x": 2}, (0, -1, -1)),
        ({"radius_mm": 10, "angular_origin_offset": np.pi}, (-10 * np.cos(0.3), 0, 10 * np.sin(0.3))),
    ],
)
def test_simpas_arrays(tmp_path, array, first_mm):
    series = read_raw(simpa(tmp_path, **array))
    np.testing.assert_allclose(series.positions_mm[[0, -1]], [first_mm, np.multiply(first_mm, [1, -1, -1])])
    assert (series.sampling_rate_mhz, series.band_mhz) == (40, None)


def test_a_simpa_image_comes_first(tmp_path):
    image = {"simulations/optical_forward_model_output/initial_pressure/700": TRACES}
    path = simpa(tmp_path, image)
    assert (is_raw(path), is_raw(path, ReadOptions(dataset="time_series_data")), holds_raw(path)) == (False, True, True)
    with pytest.raises(QpaiError, match="images, but no time series"):
        read_raw(save(tmp_path, image))


def test_k_wave_has_traces_in_p_and_images_in_its_fields(tmp_path):
    scalars = {"Nt": 40, "Nx": 8, "Ny": 6, "Nz": 1} | dict.fromkeys(("dx", "dy"), np.float32(1e-4))
    output = {name: np.full((1, 1, 1), value) for name, value in (scalars | {"dt": np.float32(2e-8)}).items()}
    output |= {"p": TRACES.T[None], "ux": TRACES.T[None], "sensor_mask_index": [[[9, 17, 25, 33]]]}  # at the first x
    path = save(tmp_path, output)
    series = read_raw(path)
    np.testing.assert_array_equal(series.data[0], [TRACES])
    np.testing.assert_allclose(series.positions_mm, [(-0.4, 0, y / 10) for y in range(-2, 2)], atol=1e-9)
    assert (series.sampling_rate_mhz, series.delay_us, series.pixel_mm) == (50, pytest.approx(0.2), 0.1)
    assert is_raw(path)
    with pytest.raises(QpaiError, match="qpai reconstruct"):
        read_scan(path)

    path = save(tmp_path, output | dict.fromkeys(("p_final", "p_max_all"), np.ones((1, 6, 8))))
    assert [image.name for image in list_images(path)] == ["p_final", "p_max_all"]
    assert (read_scan(path).spacing_mm, is_raw(path), holds_raw(path)) == ((0.1, 0.1), False, True)
