"""NRRD and NIfTI files, written by pynrrd and nibabel."""

import nibabel
import nrrd
import numpy as np
import pytest

from napari_qpai import QpaiError
from napari_qpai.io.masks import read_mask
from napari_qpai.io.read import ReadOptions, read_scan

XYZ = np.arange(4 * 5 * 6, dtype=np.int16).reshape(4, 5, 6) - 50
DIRECTIONS = np.diag([0.1, 0.2, 0.5])
NONE = [np.nan] * 3


def write_nrrd(path, data=XYZ, directions=DIRECTIONS, unit="mm", **header):
    header = {"space": "left-posterior-superior", "space directions": directions, **header}
    nrrd.write(str(path), data, header | ({"space units": [unit] * 3} if unit else {}))
    return path


def write_nifti(path, data=XYZ, unit="mm", time=None):
    image = nibabel.Nifti1Image(data, np.diag([-0.1, 0.2, 0.5, 1]))
    image.header.set_xyzt_units(unit, time)
    nibabel.save(image, path)
    return path


@pytest.mark.parametrize("encoding", ["raw", "gzip", "bzip2", "ascii"])
@pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr"])
def test_nrrd_reverses_the_header_with_the_array(tmp_path, name, encoding):
    scan = read_scan(write_nrrd(tmp_path / name, XYZ.astype(">i2"), encoding=encoding))
    np.testing.assert_array_equal(scan.data, XYZ.T, strict=True)
    assert scan.spacing_mm == (0.5, 0.2, 0.1)


def test_an_oblique_axis_is_as_long_as_its_direction(tmp_path):
    directions = [[0, 300, 400], [100, 0, 0], [0, -160, 120]]
    assert read_scan(write_nrrd(tmp_path / "a.nrrd", directions=directions, unit="microns")).spacing_mm == (
        0.2,
        0.1,
        0.5,
    )


@pytest.mark.parametrize("position", [0, 3])
def test_an_axis_with_no_direction_is_the_wavelength(tmp_path, position):
    directions = np.insert(DIRECTIONS, position, NONE, axis=0)
    scan = read_scan(write_nrrd(tmp_path / "a.nrrd", np.stack([XYZ, XYZ + 1], position), directions))
    assert (scan.axes, scan.spacing_mm) == ("wzyx", (0.5, 0.2, 0.1))
    np.testing.assert_array_equal(scan.data[1], XYZ.T + 1)


def test_nrrd_spacings_and_a_micro_sign(tmp_path):
    header = 'NRRD0004\r\ntype: uchar\r\ndimension: 2\r\nsizes: 3 2\r\nspacings: 50 80\r\nunits: "µm" "μm"\r\n'
    (tmp_path / "ü b.NHDR").write_bytes(f"{header}encoding: raw\r\ndata file: ü b.raw\r\n".encode())
    with pytest.raises(QpaiError, match=r"ü b\.NHDR needs its companion file ü b\.raw, which is missing"):
        read_scan(tmp_path / "ü b.NHDR")
    (tmp_path / "ü b.raw").write_bytes(bytes(range(6)))
    scan = read_scan(tmp_path / "ü b.NHDR")
    assert (scan.data.tolist(), scan.spacing_mm) == ([[0, 1, 2], [3, 4, 5]], (0.08, 0.05))


def test_mitk_sizes_are_shown_but_not_used_until_the_user_gives_them(tmp_path):
    path = write_nrrd(tmp_path / "mitk.nrrd", directions=np.eye(3) * 0.06, unit=None)
    scan = read_scan(path)
    assert (scan.spacing_mm, scan.unitless_spacing) == ((None,) * 3, (0.06,) * 3)
    with pytest.raises(QpaiError, match=r"mitk\.nrrd gives its voxel size \(0.06 0.06 0.06\) no unit"):
        scan.known_spacing_mm()
    corrected = read_scan(path, ReadOptions(axes="zxy", spacing_mm=(0.6,)))
    assert corrected.known_spacing_mm() == (0.6, 0.6, 0.6)
    np.testing.assert_array_equal(corrected.data, XYZ.transpose(2, 0, 1))


@pytest.mark.parametrize(("unit", "factor"), [("mm", 1), ("meter", 1000), ("micron", 0.001)])
@pytest.mark.parametrize("name", ["a.nii", "A.NII.GZ"])
def test_nifti_honours_its_unit(tmp_path, name, unit, factor):
    scan = read_scan(write_nifti(tmp_path / name, unit=unit))
    np.testing.assert_array_equal(scan.data, XYZ.T, strict=True)
    assert scan.spacing_mm == pytest.approx(np.multiply((0.5, 0.2, 0.1), factor), rel=1e-12)


def test_nifti_with_an_unknown_unit_has_no_spacing(tmp_path):
    scan = read_scan(write_nifti(tmp_path / "a.nii", unit="unknown"))
    assert (scan.spacing_mm, scan.unitless_spacing) == ((None,) * 3, (0.5, 0.2, 0.1))


def test_nifti_values_are_scaled(tmp_path):
    image = nibabel.Nifti1Image(XYZ, np.eye(4))
    image.header.set_slope_inter(0.25, 7)
    nibabel.save(image, tmp_path / "a.nii")
    np.testing.assert_array_equal(read_scan(tmp_path / "a.nii").data, XYZ.T * 0.25 + 7)


def test_the_fourth_nifti_axis_is_time_or_wavelength(tmp_path):
    data = np.stack([XYZ, XYZ + 1], -1)
    assert read_scan(write_nifti(tmp_path / "t.nii", data, time="sec")).axes == "tzyx"
    unnamed = read_scan(write_nifti(tmp_path / "w.nii", data))
    assert (unnamed.axes, "axes" in unnamed.assumed) == ("wzyx", True)
    np.testing.assert_array_equal(unnamed.data[1], XYZ.T + 1)


def test_a_mirrored_mask_is_refused(tmp_path):
    scan = read_scan(write_nifti(tmp_path / "scan.nii"))
    same = write_nrrd(tmp_path / "same.nrrd", directions=np.diag([0.1, -0.2, 0.5]))
    np.testing.assert_array_equal(read_mask(same, scan), XYZ.T != 0)
    with pytest.raises(QpaiError, match="point another way"):
        read_mask(write_nrrd(tmp_path / "mirrored.nrrd"), scan)
