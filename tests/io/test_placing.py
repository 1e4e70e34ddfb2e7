"""Masks and results lie where their files say."""

from dataclasses import replace
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest

from napari_qpai import QpaiError, ReadOptions, Volume, read_scan, write_volume
from napari_qpai.cli.main import main
from napari_qpai.io.masks import read_on_grid

XYZ = np.arange(1, 121, dtype=np.int16).reshape(4, 5, 6)
STEPS, ORIGIN = np.array([[0, 0.3, 0.4], [-0.1, 0, 0], [0, -0.8, 0.6]]), np.array([10.0, -20, 30])
TO_RAS = np.diag([-1, -1, 1, 1])


def write(path, data=XYZ, steps=STEPS, origin=ORIGIN, unit="mm", space="left-posterior-superior"):
    if path.suffix == ".nii":
        image = nibabel.Nifti1Image(data, TO_RAS @ nibabel.affines.from_matvec(steps.T, origin))
        image.header.set_xyzt_units(unit)
        nibabel.save(image, path)
        return path
    header = {"space directions": steps} | ({"space": space} if space else {"space dimension": 3})
    header |= {"space units": [unit] * 3} if unit else {}
    nrrd.write(str(path), data, header | ({} if origin is None else {"space origin": origin}))
    return path


@pytest.mark.parametrize("ending", [".nrrd", ".nii"])
@pytest.mark.parametrize("options", [None, ReadOptions(depth_axis="x", depth_direction="up", spacing_mm=(7,))])
@pytest.mark.parametrize(
    ("data", "steps", "origin", "covered"),
    [
        (XYZ[1:3, :, 2:], STEPS, ORIGIN + (1, 0, 2) @ STEPS, np.s_[1:3, :, 2:]),
        (np.roll(XYZ, -2, 2), STEPS, ORIGIN + 2 * STEPS[2], np.s_[:, :, 2:]),
        (XYZ[::-1], STEPS * [[-1], [1], [1]], ORIGIN + 3 * STEPS[0], ...),
        (XYZ.T, STEPS[::-1], ORIGIN, ...),
        (XYZ.repeat(3, 0), STEPS / [[3], [1], [1]], ORIGIN - STEPS[0] / 3, ...),
        (XYZ[:, 2:3], STEPS, ORIGIN + 2 * STEPS[1], np.s_[:, 2]),
    ],
    ids=["cropped", "shifted", "mirrored", "transposed", "finer", "one slice"],
)
def test_a_mask_is_placed_in_the_world(tmp_path, ending, options, data, steps, origin, covered):
    scan, wanted = read_scan(write(tmp_path / "scan.nrrd"), options), np.zeros_like(XYZ)
    wanted[covered] = XYZ[covered]
    placed = read_on_grid(write(tmp_path / f"mask{ending}", data, steps, origin), scan)
    np.testing.assert_array_equal(placed, read_scan(write(tmp_path / "wanted.nrrd", wanted), options).data)


@pytest.mark.parametrize("unit", ["cm", None])
def test_a_mask_with_no_unit_has_its_scans(tmp_path, unit):
    scan = read_scan(write(tmp_path / "scan.nrrd", unit=unit))
    mask = write(tmp_path / "mask.nrrd", XYZ[1:], origin=ORIGIN + STEPS[0], unit=None)
    np.testing.assert_array_equal(read_on_grid(mask, scan)[..., 1:], scan.data[..., 1:])


def test_a_mask_that_states_no_position_holds_voxel_for_voxel(tmp_path):
    scan = read_scan(write(tmp_path / "scan.nrrd", steps=np.eye(3) / 2, origin=np.ones(3)))
    write(tmp_path / "no origin.nrrd", steps=np.eye(3) / 2, origin=None)
    write(tmp_path / "defaults.nii", steps=np.eye(3), origin=np.zeros(3))
    nibabel.save(nibabel.Nifti1Image(XYZ, None), tmp_path / "no affine.nii")
    write_volume(tmp_path / "unplaced.nrrd", Volume(XYZ.T, "zyx", (0.5,) * 3))
    write_volume(tmp_path / "corrected.nii", replace(scan, spacing_mm=(5, 5, 5)))
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(read_on_grid(path, scan), scan.data, path.name)


def test_a_mask_that_lies_elsewhere_is_refused(tmp_path):
    with pytest.raises(QpaiError, match="lies outside scan"):
        read_on_grid(write(tmp_path / "mask.nii", origin=ORIGIN + 50), read_scan(write(tmp_path / "scan.nrrd")))


@pytest.mark.parametrize("between", [".tif", ".nrrd", ".nii"])
@pytest.mark.parametrize("cut", [np.s_[:1], np.s_[:, :1], np.s_[:, :, :1], ...])
def test_a_result_keeps_a_thin_axis_and_takes_an_unnamed_space_as_lps(tmp_path, between, cut):
    write_volume(tmp_path / f"between{between}", read_scan(write(tmp_path / "scan.nrrd", XYZ[cut], space=None)))
    for ending in (".nrrd", ".nii"):
        write_volume(tmp_path / f"result{ending}", read_scan(tmp_path / f"between{between}"))
    (data, header), image = nrrd.read(str(tmp_path / "result.nrrd")), nibabel.load(tmp_path / "result.nii")
    np.testing.assert_array_equal([data, image.get_fdata()], [XYZ[cut]] * 2)
    np.testing.assert_allclose([*header["space directions"], header["space origin"]], [*STEPS, ORIGIN], atol=1e-6)
    np.testing.assert_allclose(TO_RAS @ image.affine, nibabel.affines.from_matvec(STEPS.T, ORIGIN), atol=1e-6)


def test_frames_are_a_list_which_itk_opens(tmp_path):
    write_volume(tmp_path / "a.nrrd", Volume(XYZ, "tzx", (1, 1)))
    assert nrrd.read_header(str(tmp_path / "a.nrrd"))["kinds"] == ["domain", "domain", "list"]


def test_images_of_version_1_open_and_lie_where_they_did(tmp_path):
    old = Path(__file__).with_name("unnamed_v1.nii")
    assert read_scan(old.with_name("timed_v1.nrrd")).axes == "tzx"
    write_volume(tmp_path / "a.nii", read_scan(old))
    np.testing.assert_array_equal(nibabel.load(tmp_path / "a.nii").affine, nibabel.load(old).affine)
    scan = read_scan(write(tmp_path / "scan.nrrd", XYZ[:, :3, :2], np.diag([0.1, 0.2, 0.5]), np.zeros(3), space=None))
    np.testing.assert_array_equal(read_on_grid(old, scan), np.arange(24).reshape(2, 3, 4))


@pytest.mark.usefixtures("quick_method")
@pytest.mark.parametrize(("source", "ending"), [("a.tif", "tif"), ("a.nrrd", "nrrd"), ("a.nii", "nii.gz")])
def test_results_take_a_format_that_holds_the_scans_place(scan_file, tmp_path, source, ending):
    assert main(["quantify", str(scan_file(source)), "--device", "wide-field", "--out", str(tmp_path / "out")]) == 0
    assert [path.name for path in tmp_path.glob("out/absorption.*")] == [f"absorption.{ending}"]
