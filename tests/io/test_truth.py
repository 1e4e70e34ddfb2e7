"""Scans beside their ground truth."""

import numpy as np
import pytest
import tifffile

from napari_qpai import QpaiError, Volume
from napari_qpai.core.truth import LabelledScan, Truth
from napari_qpai.core.volume import Placement
from napari_qpai.io.read import ReadOptions
from napari_qpai.io.truth import labelled_paths, read_labelled, write_labelled

VALUES = np.arange(2 * 5 * 6 * 7, dtype=np.float32).reshape(2, 5, 6, 7)
PLANE = VALUES[0, 0]


def labelled(placement):
    scan = Volume(VALUES, "wzyx", (1, 2, 3), (750, 850), placement=placement)
    return LabelledScan(scan, Truth(VALUES + 1, VALUES + 2, VALUES[0] > 9, VALUES[0] > 5, VALUES[0] > 2, VALUES[1]))


@pytest.mark.parametrize("placement", [Placement(), Placement((1, 2, 0), upwards=True)])
def test_a_labelled_scan_reads_back(tmp_path, placement):
    write_labelled(tmp_path / "a.ome.tif", labelled(placement))
    found = read_labelled(tmp_path / "a.ome.tif")
    np.testing.assert_array_equal(found.scan.data, VALUES)
    for key, expected in vars(labelled(placement).truth).items():
        np.testing.assert_array_equal(getattr(found.truth, key), expected, strict=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.ome.tif", "a.truth.npz"]


def test_no_scan_appears_without_its_truth(tmp_path):
    (tmp_path / "a.truth.npz").mkdir()
    with pytest.raises(QpaiError, match="Cannot write"):
        write_labelled(tmp_path / "a.tif", labelled(Placement()))
    assert [path.name for path in tmp_path.iterdir()] == ["a.truth.npz"]


def test_the_region_is_the_vessels_else_the_tissue_else_all(tmp_path):
    def region():
        return read_labelled(tmp_path / "a.tif", ReadOptions(depth_axis="x")).truth.roi.T

    tifffile.imwrite(tmp_path / "a.tif", PLANE)
    np.savez(tmp_path / "a.truth.npz", absorption_per_cm=PLANE)
    assert region().all()
    tifffile.imwrite(tmp_path / "a.tissue.tif", np.uint8(PLANE > 9))
    np.testing.assert_array_equal(region(), PLANE > 9)
    np.savez(tmp_path / "a.truth.npz", absorption_per_cm=PLANE, vessels=np.uint8(PLANE > 30) * 3)
    np.testing.assert_array_equal(region(), PLANE > 30)
    tifffile.imwrite(tmp_path / "b.tif", PLANE)
    assert labelled_paths(tmp_path) == [tmp_path / "a.tif"]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [(None, "is missing"), ({"roi": PLANE}, "lacks the array"), ({"absorption_per_cm": PLANE.T}, "must be 6 × 7")],
)
def test_bad_truth_is_named(tmp_path, arrays, cause):
    tifffile.imwrite(tmp_path / "a.tif", PLANE)
    if arrays:
        np.savez(tmp_path / "a.truth.npz", **arrays)
    with pytest.raises(QpaiError, match=rf"a\.truth\.npz.*{cause}"):
        read_labelled(tmp_path / "a.tif")
