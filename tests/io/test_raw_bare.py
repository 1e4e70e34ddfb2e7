"""Channel data in files that say nothing about it."""

import h5py
import numpy as np
import pytest
import scipy.io
from scipy.ndimage import gaussian_filter

from napari_qpai import QpaiError
from napari_qpai.io.raw.read import holds_raw, is_raw, read_raw
from napari_qpai.io.read import ReadOptions, read_scan

RNG = np.random.default_rng(0)
SAMPLE, DETECTOR = np.arange(800), np.arange(32)[:, None]


def burst(at):
    return np.sin(SAMPLE - at) * np.exp(-(((SAMPLE - at) / 6) ** 2))


ECHO = 300 * burst(np.hypot(300, 9 * (DETECTOR - 16))) + RNG.normal(0, 2, (32, 800))
WITH_OFFSETS = ECHO + RNG.normal(2000, 40, (32, 1))
BLOBS = gaussian_filter(RNG.random((32, 800)) > 0.998, 2, output=float) * 1e4


def npy(tmp_path, array, name="a"):
    np.save(tmp_path / f"{name}.npy", array)
    return tmp_path / f"{name}.npy"


@pytest.mark.parametrize(
    "array",
    [WITH_OFFSETS, WITH_OFFSETS.astype(np.uint16)[None, None], ECHO.astype(np.int16).T, ECHO + 2000 * burst(20)],
)
def test_nameless_channel_data_is_no_image(tmp_path, array):
    path = npy(tmp_path, array)
    assert (is_raw(path), holds_raw(path)) == (True, False)
    with pytest.raises(QpaiError, match=r"qpai reconstruct.*--dataset"):
        read_scan(path)
    for options in ReadOptions(dataset="a", spacing_mm=(0.1,)), ReadOptions(axes="zx"):
        assert read_scan(path, options).axes == "zx"
        assert not is_raw(path, options)
    assert read_raw(path).data.shape == (1, 1, 32, 800)
    assert not is_raw(npy(tmp_path, array, "recon"))


@pytest.mark.parametrize(
    "array",
    [
        BLOBS,
        (BLOBS + RNG.normal(100, 5, BLOBS.shape)).astype(np.uint16),
        BLOBS + RNG.normal(0, 5, BLOBS.shape) + RNG.normal(0, 40, (32, 1)),  # a camera's lines
        ECHO,  # signed and beamformed
        abs(ECHO).astype(np.int16),
        RNG.normal(0, 99, (32, 800)).astype(np.int16),
        (999 * np.sin(SAMPLE / 3 + DETECTOR)).astype(np.int16),
        (SAMPLE % 30 < DETECTOR).astype(int),
        WITH_OFFSETS[:, 200:400],
        np.zeros((32, 800)),
        np.full((32, 800), np.inf),
    ],
)
def test_a_long_image_is_still_an_image(tmp_path, array):
    assert read_scan(npy(tmp_path, array, "time_series")).data.shape == array.shape


@pytest.mark.parametrize(
    ("shape", "count", "options", "letters"),
    [
        ((90, 8), None, {}, "sd"),
        ((90, 8), 90, {}, "ds"),
        ((3, 8, 90), 8, {}, "tds"),
        ((20, 8, 90), 8, {}, "tds"),
        ((2, 8, 90), None, {"wavelengths_nm": (700, 800)}, "wds"),
        ((3, 2, 8, 90), None, {}, "twds"),
        ((8, 90, 2, 3), 8, {}, "dswt"),
        ((2, 3, 8, 90), 8, {"wavelengths_nm": (700, 800)}, "wtds"),
        ((8, 1, 8, 2), 8, {"axes": "sdw"}, "sdw"),
    ],
)
def test_axes_are_found_and_marked(tmp_path, shape, count, options, letters):
    array = RNG.random(shape)
    series = read_raw(npy(tmp_path, array), ReadOptions(**options), count)
    expected = np.einsum(f"{letters}->{''.join(each for each in 'twds' if each in letters)}", array.squeeze())
    np.testing.assert_array_equal(np.squeeze(series.data), expected)
    assert series.data.shape[1] == (2 if "w" in letters else 1)
    assert ("axes" in series.assumed) == ("axes" not in options)


@pytest.mark.parametrize(
    ("shape", "count", "options", "cause"),
    [
        ((8, 8), 8, {}, "--axes"),
        ((8, 8, 90), None, {}, "--axes"),
        ((8, 90), 16, {}, "device's 16 detectors"),
        ((8, 90), 90, {"axes": "ds"}, "device has 90"),
        ((8, 90), 8, {"axes": "zx"}, "--axes"),
        ((8, 90), 8, {"axes": "wds"}, "--axes"),
        ((3, 8, 90), 8, {"wavelengths_nm": (700, 800)}, "1 wavelength, but 2 given"),
        ((90,), None, {}, "2 to 4 axes"),
    ],
)
def test_what_is_ambiguous_is_refused_with_the_fix(tmp_path, shape, count, options, cause):
    with pytest.raises(QpaiError, match=cause):
        read_raw(npy(tmp_path, np.ones(shape)), ReadOptions(**options), count)


def test_raw_axes_make_any_array_raw(tmp_path):
    path, options = npy(tmp_path, np.ones((8, 9))), ReadOptions(axes="ds")
    assert is_raw(path, options)
    with pytest.raises(QpaiError, match="qpai reconstruct"):
        read_scan(path, options)


def test_verasonics_has_samples_channels_and_frames(tmp_path):
    cell = np.empty((1, 1), object)
    cell[0, 0] = data = RNG.integers(-99, 99, (64, 8, 20), np.int16)
    scipy.io.savemat(tmp_path / "a.mat", {"RcvData": cell})
    assert is_raw(tmp_path / "a.mat")
    np.testing.assert_array_equal(read_raw(tmp_path / "a.mat").data[5], [data[..., 5].T], strict=True)


@pytest.mark.parametrize("name", ["a.npz", "a.mat", "a.h5"])
def test_a_file_may_name_its_wavelengths_and_rate(tmp_path, name):
    path = tmp_path / name
    arrays = {"sinogram": RNG.random((2, 8, 90)), "p0": np.ones((50, 50)), "wavelengths": [700, 800], "fs": 4e7}
    if name == "a.h5":
        with h5py.File(path, "w") as file:
            file.update(arrays)
    else:
        np.savez(path, **arrays) if name == "a.npz" else scipy.io.savemat(path, arrays)
    series = read_raw(path)
    np.testing.assert_array_equal(series.data[0], arrays["sinogram"])
    assert (series.wavelengths_nm, series.sampling_rate_mhz) == ((700, 800), 40)
    assert (is_raw(path), is_raw(path, ReadOptions(dataset="sinogram"))) == (False, True)
