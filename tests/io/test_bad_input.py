"""A bad file gives one line that names it, and never wrong voxels."""

import errno
import gzip
import pickle

import h5py
import imageio.v3 as iio
import nibabel
import nrrd
import numpy as np
import pytest
import scipy.io
import tifffile

from napari_qpai import QpaiError, read_scan
from napari_qpai.io.formats import ENDINGS
from napari_qpai.io.stored import reading

DATA = np.random.default_rng(0).integers(1, 60000, (5, 12, 14), np.uint16)


def save_hdf5(path):
    with h5py.File(path, "w") as file:
        file["p0"] = DATA


SAVERS = {
    "plain.tif": lambda path: tifffile.imwrite(path, DATA, metadata=None),
    "shaped.tif": lambda path: tifffile.imwrite(path, DATA),
    "imagej.tif": lambda path: tifffile.imwrite(path, DATA, imagej=True, metadata={"axes": "ZYX"}),
    "a.ome.tif": lambda path: tifffile.imwrite(path, DATA, metadata={"axes": "ZYX"}),
    "lzw.tif": lambda path: tifffile.imwrite(path, DATA, compression="lzw", metadata=None),
    "raw.nrrd": lambda path: nrrd.write(str(path), DATA, {"encoding": "raw"}),
    "gzip.nrrd": lambda path: nrrd.write(str(path), DATA),
    "a.nii": lambda path: nibabel.save(nibabel.Nifti1Image(DATA, np.eye(4)), path),
    "a.nii.gz": lambda path: nibabel.save(nibabel.Nifti1Image(DATA, np.eye(4)), path),
    "a.mat": lambda path: scipy.io.savemat(path, {"p0": DATA}),
    "a.npy": lambda path: np.save(path, DATA),
    "a.npz": lambda path: np.savez(path, p0=DATA),
    "a.png": lambda path: iio.imwrite(path, DATA[0]),
    "a.jpg": lambda path: iio.imwrite(path, DATA[0].astype(np.uint8)),
    "a.h5": save_hdf5,
}


def refusal(path):
    with pytest.raises(QpaiError) as caught:
        read_scan(path)
    assert path.name in str(caught.value)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("name", SAVERS)
def test_a_file_cut_anywhere_is_refused_or_still_right(tmp_path, name, capfd, caplog):
    path = tmp_path / name
    SAVERS[name](path)
    whole, expected = path.read_bytes(), read_scan(path).data
    for length in np.linspace(1, len(whole) - 1, 40, dtype=int):
        path.write_bytes(whole[:length])
        try:
            np.testing.assert_array_equal(read_scan(path).data, expected)
        except QpaiError:
            assert "truncated" in refusal(path), length
    assert (capfd.readouterr().err, caplog.text) == ("", "")


@pytest.mark.parametrize("ending", ENDINGS)
def test_empty_missing_and_misnamed_files(tmp_path, ending):
    path = tmp_path / f"scan{ending}"
    assert "does not exist" in refusal(path)
    path.touch()
    assert "is empty" in refusal(path)
    path.write_text("<html>Please sign in to download this file.</html>\n" * 20)
    assert " not " in refusal(path)


def test_an_unknown_ending_and_an_empty_folder(tmp_path):
    (tmp_path / "scan.xlsx").write_text("a table")
    assert ".nrrd" in refusal(tmp_path / "scan.xlsx")
    assert "no TIFF" in refusal(tmp_path)


def test_complex_values(tmp_path):
    values = DATA.astype(np.complex64)
    np.save(tmp_path / "a.npy", values)
    tifffile.imwrite(tmp_path / "a.tif", values)
    nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), tmp_path / "a.nii")
    assert all("complex values" in refusal(path) for path in tmp_path.iterdir())


@pytest.mark.parametrize("shape", [(9,), (), (0, 5, 5), (2,) * 6])
def test_arrays_that_are_no_image(tmp_path, shape):
    np.save(tmp_path / "a.npy", np.ones(shape))
    assert any(cause in refusal(tmp_path / "a.npy") for cause in ("not a 2D or 3D image", "empty", "more axes"))


def test_a_header_beyond_the_limit_is_refused_before_any_voxel_is_read(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("p0", (10**5,) * 3, "f4", chunks=(1, 8, 8))
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (10**5,) * 3})
    header = "NRRD0004\ntype: float\ndimension: 3\nsizes: 2000 2000 2000\nendian: little\nencoding: gzip\n\n"
    (tmp_path / "a.nrrd").write_bytes(header.encode() + gzip.compress(bytes(99)))
    nifti = nibabel.Nifti1Header()
    nifti.set_data_shape((30000,) * 3)
    (tmp_path / "a.nii").write_bytes(nifti.binaryblock + bytes(99))
    tifffile.imwrite(tmp_path / "a.tif", DATA[0], compression="zlib", metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+b") as tiff:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            tiff.pages.first.tags[tag].overwrite(10**6, dtype=4)
    assert all("limit of" in refusal(path) for path in tmp_path.iterdir())


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_nothing_is_unpickled(tmp_path):
    objects = np.full((2, 2), Trap(tmp_path / "executed"))
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "a.npz", p0=objects)
    (tmp_path / "b.npy").write_bytes(pickle.dumps(objects))
    assert all(refusal(path) for path in list(tmp_path.iterdir()))
    assert not (tmp_path / "executed").exists()


@pytest.mark.parametrize(
    ("error", "raised", "cause"),
    [
        (OSError(errno.ENOMEM, "Cannot allocate memory"), MemoryError, "does not fit in memory"),
        (OSError("Can't read data (memory allocation failed for raw data chunk)"), MemoryError, "does not fit"),
        (OSError(errno.EIO, "a long story"), QpaiError, "Cannot read .*Input/output error"),
        (NotImplementedError("That compression method is not supported"), QpaiError, "feature that cannot be read"),
    ],
)
def test_a_failure_of_the_machine_is_no_damage(tmp_path, error, raised, cause):
    with pytest.raises(raised, match=cause), reading(tmp_path / "a.h5", "HDF5"):
        raise error
