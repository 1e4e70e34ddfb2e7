"""Files of bare arrays: MATLAB, NumPy and plain HDF5."""

import io
import json
import struct
import subprocess
import sys
import zlib

import h5py
import numpy as np
import pytest
import scipy.io

from napari_qpai import QpaiError
from napari_qpai.io.read import ReadOptions, list_images, read_scan

VOLUME = np.arange(4 * 5 * 6.0).reshape(4, 5, 6)


def save_v73(path, variables):
    """As MATLAB does: HDF5 behind a 512-byte header, every array transposed, every struct a group."""

    def put(group, name, value):
        if isinstance(value, dict):
            group.create_group(name).attrs["MATLAB_class"] = np.bytes_("struct")
            for key, member in value.items():
                put(group[name], key, member)
        elif isinstance(value, str):
            group[name] = np.array([[ord(letter)] * 2 for letter in value], np.uint16)
            group[name].attrs["MATLAB_class"] = np.bytes_("char")
        else:
            array = np.atleast_2d(value).T
            group[name] = array.copy().view([("real", float), ("imag", float)]) if array.dtype == complex else array
            group[name].attrs["MATLAB_class"] = np.bytes_("double")

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            put(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def save_hdf5(path, variables):
    with h5py.File(path, "w") as file:
        file.update(variables)


SAVERS = {
    "v5.mat": scipy.io.savemat,
    "v7.MAT": lambda path, variables: scipy.io.savemat(path, variables, appendmat=False, do_compression=True),
    "v73.mat": save_v73,
    "a.npz": lambda path, variables: np.savez(path, **variables),
    "a.h5": save_hdf5,
}


@pytest.fixture(params=SAVERS)
def save(request, tmp_path):
    def saved(**variables):
        SAVERS[request.param](tmp_path / request.param, variables)
        return tmp_path / request.param

    return saved


def test_the_signal_is_the_default_and_keeps_its_axes(save):
    path = save(a_mask=np.ones((9, 9, 9)), p0=VOLUME, dx=0.1, label="mouse", line=np.arange(999.0))
    assert list(map(str, list_images(path))) == ["p0 (4 × 5 × 6)", "a_mask (9 × 9 × 9)"]
    scan = read_scan(path)
    np.testing.assert_array_equal(scan.data, VOLUME, strict=True)
    assert scan.spacing_mm == (None,) * 3
    assert "dataset" not in scan.assumed


def test_with_no_telling_name_the_largest_is_taken_and_marked(save):
    path = save(first=VOLUME[0], second=VOLUME)
    assert "second (4 × 5 × 6)" in read_scan(path).assumed["dataset"]
    np.testing.assert_array_equal(read_scan(path, ReadOptions(dataset="first")).data, VOLUME[0])
    with pytest.raises(QpaiError, match=r"no image 'third'. Choose from: second \(4 × 5 × 6\), first \(5 × 6\)"):
        read_scan(path, ReadOptions(dataset="third"))


def test_a_list_of_wavelengths_finds_its_axis(save):
    scan = read_scan(save(recon=VOLUME[..., :2], wavelengths=np.array([750.0, 850])))
    assert (scan.axes, scan.wavelengths_nm) == ("wzx", (750, 850))
    np.testing.assert_array_equal(scan.data[1], VOLUME[..., 1])


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"p0": VOLUME * 1j}, "complex values"),
        ({"sinogram": VOLUME, "positions": VOLUME[0]}, "qpai reconstruct"),
        ({"dx": 0.1}, "no 2D or 3D array"),
    ],
)
def test_what_is_no_image_is_refused(save, variables, cause):
    with pytest.raises(QpaiError, match=cause):
        read_scan(save(**variables))


@pytest.mark.parametrize("name", ["v5.mat", "v73.mat"])
def test_arrays_inside_structs(tmp_path, name):
    SAVERS[name](tmp_path / name, {"study": {"name": "mouse", "day1": {"image": VOLUME, "mask": VOLUME[0]}}})
    assert [image.name for image in list_images(tmp_path / name)] == ["study.day1.image", "study.day1.mask"]
    np.testing.assert_array_equal(read_scan(tmp_path / name).data, VOLUME)
    np.testing.assert_array_equal(read_scan(tmp_path / name, ReadOptions(dataset="mask")).data, VOLUME[0])


def test_arrays_inside_cells(tmp_path):
    cells = np.empty(2, object)
    cells[:] = VOLUME, VOLUME[0]
    scipy.io.savemat(tmp_path / "v5.mat", {"scans": cells})
    save_v73(tmp_path / "v73.mat", {"#refs#": {"a": VOLUME, "b": VOLUME[0]}})
    with h5py.File(tmp_path / "v73.mat", "r+") as file:
        file["scans"] = np.array([[file["#refs#/a"].ref], [file["#refs#/b"].ref]], h5py.ref_dtype)
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(read_scan(path, ReadOptions(dataset="scans{2}")).data, VOLUME[0])


@pytest.mark.parametrize(
    "array", [VOLUME.astype(">i4"), np.asfortranarray(VOLUME), VOLUME[None, ..., None], VOLUME > 9]
)
def test_npy_in_any_layout(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    scan = read_scan(tmp_path / "a.npy")
    np.testing.assert_array_equal(scan.data, array.squeeze())
    assert scan.data.dtype.isnative


def test_hdf5_axis_labels_and_element_size(tmp_path):
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        dataset = file.create_dataset("t0/channel0", data=VOLUME.T, compression="gzip")
        dataset.attrs["element_size_um"] = np.float32([500, 200, 100])
        for dimension, label in zip(dataset.dims, "xyz", strict=True):
            dimension.label = label
    scan = read_scan(tmp_path / "a.hdf5", ReadOptions(dataset="/t0/channel0"))
    np.testing.assert_array_equal(scan.data, VOLUME)
    assert scan.spacing_mm == (0.5, 0.2, 0.1)


def test_a_virtual_dataset_without_its_source_is_not_read_as_zeros(tmp_path):
    layout = h5py.VirtualLayout(VOLUME.shape, float)
    layout[:] = h5py.VirtualSource("part.h5", "p0", VOLUME.shape)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_virtual_dataset("p0", layout)
    with pytest.raises(QpaiError, match=r"companion file part\.h5"):
        read_scan(tmp_path / "a.h5")


def save_with(path, data, **attributes):
    with h5py.File(path, "w") as file:
        file.create_dataset("p0", data=data).attrs.update(attributes)
    return path


def test_hdf5_values_are_scaled_and_fill_values_are_no_numbers(tmp_path):
    stored = np.int16([[-32768, -100], [0, 32767]])
    path = save_with(tmp_path / "a.h5", stored, scale_factor=[0.5], add_offset=200, _FillValue=np.int16(-32768))
    np.testing.assert_array_equal(read_scan(path).data, np.float32([[np.nan, 150], [200, 16583.5]]), strict=True)
    path = save_with(tmp_path / "a.h5", np.float32([[1, 1e20], [2, 3]]), missing_value=1e20)
    np.testing.assert_array_equal(read_scan(path).data, [[1, np.nan], [2, 3]])
    assert read_scan(save_with(tmp_path / "a.h5", stored, scale_factor=1, add_offset=0)).data.dtype == np.int16


def test_ilastik_names_its_axes(tmp_path):
    tags = json.dumps({"axes": [{"key": key} for key in "txyzc"]})
    stored = np.stack([VOLUME.T, -VOLUME.T], axis=-1)[None]
    scan = read_scan(save_with(tmp_path / "a.h5", stored, axistags=tags))
    np.testing.assert_array_equal(scan.data, [VOLUME, -VOLUME])
    assert (scan.axes, "axes" in scan.assumed) == ("wzyx", False)


def test_netcdf_names_its_dimensions(tmp_path):
    with h5py.File(save_with(tmp_path / "a.h5", VOLUME), "r+") as file:
        for dimension, name, length in zip(file["p0"].dims, ("time", "x", "z"), VOLUME.shape, strict=True):
            file.create_dataset(name, data=range(length)).make_scale()
            dimension.attach_scale(file[name])
    scan = read_scan(tmp_path / "a.h5")
    assert (scan.axes, scan.data.shape) == ("tzx", (4, 6, 5))


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("first", [False, True])
def test_a_mat_file_may_also_hold_an_object(tmp_path, compress, first):
    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8 * (kind != 15))

    def saved(**variables):
        scipy.io.savemat(file := io.BytesIO(), variables, do_compression=False)
        return file.getvalue()

    names = b"".join(element(1, name) for name in (b"when", b"MCOS", b"datetime"))
    opaque = element(14, element(6, struct.pack("<II", 17, 0)) + names + saved(x=np.ones((6, 1), np.uint32))[128:])
    parts = [opaque, saved(p0=VOLUME)[128:], saved(study={"image": VOLUME[0]})[128:]][:: 1 if first else -1]
    parts = [element(15, zlib.compress(part)) if compress else part for part in parts]
    (tmp_path / "a.mat").write_bytes(saved() + b"".join(parts))
    assert [image.name for image in list_images(tmp_path / "a.mat")] == ["p0", "study.image"]
    np.testing.assert_array_equal(read_scan(tmp_path / "a.mat").data, VOLUME)


@pytest.mark.parametrize(("libver", "swmr"), [("earliest", False), ("latest", True), ("latest", False)])
def test_an_hdf5_file_that_is_open_elsewhere(tmp_path, libver, swmr):
    path = tmp_path / "a.h5"
    with h5py.File(path, "w", libver=libver) as file:
        file["p0"] = VOLUME
        np.testing.assert_array_equal(read_scan(path).data, VOLUME)
    hold = f"file = h5py.File(sys.argv[1], 'r+', libver='{libver}')" + "; file.swmr_mode = True" * swmr
    command = [sys.executable, "-c", f"import h5py, sys; {hold}; print(flush=True); sys.stdin.read()", path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        if libver == "latest" and not swmr:  # HDF5 lets no reader in
            with pytest.raises(QpaiError, match="being written by another program"):
                read_scan(path)
        else:
            np.testing.assert_array_equal(read_scan(path).data, VOLUME)


def test_a_missing_hdf5_plugin_is_no_damage(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        dataset = file.create_dataset("p0", (4, 4), "u1", chunks=(4, 4), compression=400, allow_unknown_filter=True)
        dataset.id.write_direct_chunk((0, 0), bytes(9))
    with pytest.raises(QpaiError, match="plugin that is not installed"):
        read_scan(tmp_path / "a.h5")
