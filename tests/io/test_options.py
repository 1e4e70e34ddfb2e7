"""Correcting what a file does not state, and masks that follow their scan."""

import numpy as np
import pytest
import tifffile

from napari_qpai import QpaiError, Volume, write_volume
from napari_qpai.io.masks import read_mask
from napari_qpai.io.read import ReadOptions, is_readable, read_scan

STORED = np.arange(4 * 5 * 6, dtype=np.float32).reshape(4, 5, 6)


@pytest.fixture
def path(tmp_path):
    metadata = {"axes": "ZYX", "unit": "mm", "spacing": 1}
    tifffile.imwrite(tmp_path / "scan.tif", STORED, imagej=True, resolution=(1 / 3, 1 / 2), metadata=metadata)
    return tmp_path / "scan.tif"


@pytest.mark.parametrize(("axis", "order"), [("z", (0, 1, 2)), ("y", (1, 0, 2)), ("x", (2, 1, 0))])
def test_the_depth_axis_comes_first_with_its_size(path, axis, order):
    scan = read_scan(path, ReadOptions(depth_axis=axis, depth_direction="up"))
    np.testing.assert_array_equal(scan.data, STORED.transpose(order)[::-1])
    assert scan.spacing_mm == pytest.approx(np.add(order, 1))
    assert (scan.assumed, scan.placement.depth_axis(3)) == ({}, axis)


def test_depth_is_marked_as_assumed_until_it_is_given(path):
    assert read_scan(path).assumed == {"depth_axis": "Depth is taken to run along the slices (z)."}


def test_given_sizes_are_depth_first(path):
    scan = read_scan(path, ReadOptions(depth_axis="x", spacing_mm=(7, 8, 9)))
    assert (scan.data.shape, scan.spacing_mm) == ((6, 5, 4), (7, 8, 9))


def test_slices_can_be_renamed_wavelengths(path):
    scan = read_scan(path, ReadOptions(axes="wzx", wavelengths_nm=(700, 750, 800, 850)))
    assert (scan.axes, scan.spacing_mm) == ("wzx", pytest.approx((2, 3)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"spacing_mm": (1, 1)}, "3D scan.*Z Y X"),
        ({"wavelengths_nm": (700, 800)}, "has 1 wavelength, but 2 given"),
        ({"axes": "zx"}, "4 × 5 × 6.*3 letters"),
        ({"axes": "yxc"}, "1 to 4 colours"),
    ],
)
def test_options_that_do_not_fit_name_the_file(path, options, cause):
    with pytest.raises(QpaiError, match=rf"scan\.tif.*{cause}"):
        read_scan(path, ReadOptions(**options))


@pytest.mark.parametrize(
    "options",
    [
        {"spacing_mm": (0, 1)},
        {"spacing_mm": (np.nan,)},
        {"axes": "zzx"},
        {"wavelengths_nm": (7.5e-7,)},
        {"wavelengths_nm": (750, 750)},
    ],
)
def test_impossible_options(options):
    with pytest.raises(QpaiError):
        ReadOptions(**options)


def test_frames():
    series = Volume(STORED, "tzx", (1, 1))
    np.testing.assert_array_equal(series.frame(3).data, STORED[3])
    assert series.frame(3).frame(0).axes == "zx"
    with pytest.raises(QpaiError, match="no frame 4"):
        series.frame(4)


@pytest.mark.parametrize("options", [{}, {"depth_direction": "up"}, {"depth_axis": "x"}, {"axes": "xzy"}])
def test_a_mask_is_turned_as_its_scan_was(path, options):
    scan = read_scan(path, ReadOptions(**options))
    np.savez(path.with_name("drawn.npz"), mask=(STORED % 7 == 0) * 255, image=STORED)
    write_volume(
        path.with_name("ours.nii"), Volume(scan.data % 7 == 0, "zyx", scan.spacing_mm, placement=scan.placement)
    )
    for name in ("drawn.npz", "ours.nii"):
        np.testing.assert_array_equal(read_mask(path.with_name(name), scan), scan.data % 7 == 0, strict=True)


def test_a_mask_of_another_shape_is_refused(path):
    np.save(path.with_name("mask.npy"), STORED.T)
    with pytest.raises(QpaiError, match=r"mask\.npy is 6 × 5 × 4, but the scan is 4 × 5 × 6"):
        read_mask(path.with_name("mask.npy"), read_scan(path))


def test_scans_are_known_by_name():
    assert all(map(is_readable, ["a.TIF", "a b.nii.gz", "a.nhdr", "é.hdf5"]))
    assert not any(map(is_readable, ["a.truth.npz", "a.tissue.tif", "._a.tif", "a.raw", "recipe.toml"]))
