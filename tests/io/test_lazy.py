"""Large files are read only where they are looked at."""

import os
import tracemalloc

import h5py
import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_qpai import QpaiError
from napari_qpai.io import lazy, read
from napari_qpai.io.describe import value_range
from napari_qpai.io.read import ReadOptions, read_scan


def save(path, data):
    if path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.create_dataset("p0", data=data, chunks=True)
    elif path.suffix == ".nrrd":
        nrrd.write(str(path), data, {"encoding": "raw"}, index_order="C")
    elif path.suffix == ".nii":
        nibabel.save(nibabel.Nifti1Image(data.T, np.eye(4)), path)
    elif path.suffix == ".npy":
        np.save(path, data)
    else:
        layout = {"strips": {"rowsperstrip": 7}, "tiles": {"tile": (16, 16)}}.get(path.stem)
        tifffile.imwrite(path, data, **({"compression": "zstd", **layout} if layout else {}))
    return path


NAMES = ["a.tif", "strips.tif", "tiles.tif", "a.nrrd", "a.nii", "a.npy", "a.h5"]
SMALL = np.arange(5 * 20 * 37, dtype=np.float32).reshape(5, 20, 37)
BOUND = st.none() | st.integers(-25, 25)
INDEX = st.integers(-5, 4) | st.builds(slice, BOUND, BOUND, st.sampled_from([None, 2, -1, -3]))


@pytest.fixture(autouse=True, scope="module")
def every_file_counts_as_large():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(read, "LAZY_BYTES", 0)
        yield


@pytest.fixture(scope="module", params=NAMES)
def turned(request, tmp_path_factory):
    path = save(tmp_path_factory.mktemp("lazy") / request.param, SMALL)
    return read_scan(path, ReadOptions(depth_axis="y", depth_direction="up")).data


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(key=st.lists(INDEX, max_size=3).map(tuple), from_the_end=st.booleans())
def test_indexing_agrees_with_numpy(turned, key, from_the_end):
    key = (..., *key) if from_the_end else key
    np.testing.assert_array_equal(turned[key], SMALL.transpose(1, 0, 2)[::-1][key], strict=True)


@pytest.mark.parametrize("name", [name for name in NAMES if name != "tiles.tif"])
def test_one_imaging_plane_costs_little_memory(tmp_path, name):
    data = np.random.default_rng(0).random((32, 256, 256), np.float32)
    path = save(tmp_path / name, data)
    read_scan(path)  # loads the format's library
    tracemalloc.start()
    plane = read_scan(path).data[:, 100]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(plane, data[:, 100])
    assert peak < data.nbytes / 5


def test_the_range_is_streamed(turned, monkeypatch):
    monkeypatch.setattr(lazy, "CHUNK_BYTES", 2000)
    assert value_range(turned) == (0, SMALL.max(), 0)


def test_a_large_file_that_is_cut_short_fails_on_opening(tmp_path):
    path = save(tmp_path / "a.npy", SMALL)
    os.truncate(path, 1000)
    with pytest.raises(QpaiError, match="truncated"):
        read_scan(path)


def test_a_file_that_changes_or_goes_is_not_misread(tmp_path):
    path = save(tmp_path / "a.npy", SMALL)
    scan = read_scan(path)
    os.utime(save(path, SMALL.T), (0, 0))
    with pytest.raises(QpaiError, match="changed since"):
        scan.data[0]
    path.unlink()
    with pytest.raises(QpaiError, match=r"Cannot read .*a\.npy"):
        scan.data[0]
