import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from napari_qpai import Estimate, QpaiError, Volume
from napari_qpai.workflows.regions import CnrRegion, FoundRegion, PaintedRegions, ShapeRegion, drawn_mask, place_regions

SCAN = Volume(np.zeros((12, 5, 20)), "zyx", (0.5, 2, 0.25))
Z, Y, X = np.indices(SCAN.spatial_shape) * np.reshape(SCAN.spacing_mm, (3, 1, 1, 1))
BOX = ((0.9, 0.6), (0.9, 3.9), (4.1, 3.9), (4.1, 0.6))


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ({"kind": "rectangle", "vertices_mm": BOX}, (0.9 < Z) & (Z < 4.1) & (0.6 < X) & (X < 3.9)),  # noqa: SIM300
        (
            {"kind": "ellipse", "vertices_mm": BOX, "slice_mm": 4.2},
            (((Z - 2.5) / 1.6) ** 2 + ((X - 2.25) / 1.65) ** 2 <= 1) & (Y == 4),
        ),
        ({"kind": "polygon", "vertices_mm": ((-1, -1), (-1, 4.1), (4.1, -1))}, Z + X < 3.1),
        (
            {"kind": "rectangle", "vertices_mm": BOX, "plane": "yx", "slice_mm": 1},
            (Z == 1) & np.isin(Y, (2, 4)) & (abs(X - 2.25) < 1.65),
        ),
        ({"kind": "rectangle", "vertices_mm": BOX, "slice_mm": 99}, Z < 0),
    ],
)
def test_shapes_hold_the_voxels_whose_centres_they_cover(shape, expected):
    assert np.array_equal(drawn_mask((ShapeRegion(**shape),), SCAN), expected)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(arrays(np.int64, SCAN.spatial_shape, elements=st.sampled_from([0, 1, 7, 300, 70_000, -2])))
def test_each_label_is_a_region(labels):
    regions = PaintedRegions.of(labels, "paint", {7: "artery"}).draw(SCAN)
    expected = {
        "artery" if n == 7 else f"paint {n}": np.flatnonzero(labels == n).tolist() for n in set(labels.flat) - {0}
    }
    assert {region.name: region.voxels.tolist() for region in regions} == (expected or {"paint": []})


def test_cnr_must_be_reached_at_every_wavelength_and_names_stay_distinct():
    cnr = np.stack([Z, X])
    estimate = Estimate(Volume(cnr, "wzyx", SCAN.spacing_mm), {"cnr": cnr}, Y == 0, Y >= 0)
    stored = (CnrRegion(name="a", minimum=3), FoundRegion(kind="all", name="a"))
    first, second = place_regions(stored, estimate, vessels_only=True)
    assert (first.name, second.name) == ("a", "a (2)")
    assert np.array_equal(first.voxels, np.flatnonzero((Z >= 3) & (X >= 3) & (Y == 0)))


def test_labels_that_do_not_fit_or_are_damaged_are_refused():
    with pytest.raises(QpaiError, match="has shape"):
        PaintedRegions.of(np.ones((3, 3), int), "paint").draw(SCAN)
    huge = PaintedRegions.of(np.zeros((200, 200, 200), np.uint8), "paint")
    for data in ("not base64", "AAAA", huge.data):
        with pytest.raises(QpaiError, match="damaged"):
            PaintedRegions(shape=SCAN.spatial_shape, dtype="uint8", data=data).draw(SCAN)
