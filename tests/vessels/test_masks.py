import numpy as np
import pytest
from scipy import ndimage

from napari_qpai import infer_network
from napari_qpai.vessels.masks import vessels_of_mask
from napari_qpai.vessels.measures import branches, measure
from napari_qpai.vessels.settings import NetworkSettings

ROWS, COLUMNS = np.indices((90, 120))
BARS = [abs(ROWS - row) <= 3 for row in (15, 45, 75)]
ALL_BARS = np.any(BARS, axis=0)
DISC = np.hypot(ROWS - 45, COLUMNS - 60) < 44
NOISE = np.random.default_rng(0).normal(size=ROWS.shape)


def infer(image, **settings):
    return infer_network(image, NetworkSettings(samples=8, **settings))


def guess(image, labels=None):
    return vessels_of_mask(image.astype(float), np.ones(image.shape, bool), False, labels)


@pytest.mark.parametrize(
    ("background", "labels"),
    [(0, (1, 40, 1)), (0, (1, 2, 2**31)), (1, (2, 3, 900)), (-1, (0, 1, 50)), (255, (0, 76, 250)), (0, (-1, 0.01, 7))],
)
def test_every_label_is_a_vessel(background, labels):
    network = infer(np.select(BARS, labels, background))
    assert measure(network.graph, network.in_map) == pytest.approx((360, 0, 3, 3.5, 1), rel=0.04)
    assert "--no-labels" in network.notes[-1]


def test_labels_may_touch_and_be_many_or_thin_or_fill_the_image():
    lines = ROWS % 4 == 0
    for image in (ALL_BARS * (1 + COLUMNS // 6), lines * (1 + ROWS), (ROWS % 9 > 1) * (1 + ROWS // 9)):
        assert (guess(image) == (image > 0)).all()
        assert (guess(np.pad([image] * 4, 1))[2, 1:-1, 1:-1] == (image > 0)).all()


@pytest.mark.parametrize(
    "image",
    [
        ALL_BARS + 0.1 * NOISE,
        np.round(ALL_BARS * 4 + NOISE).clip(0),
        ALL_BARS * np.round(100 + 10 * NOISE),
        (ROWS % 9 == 0) * np.round(100 + 10 * NOISE),
        np.round(255 * ndimage.gaussian_filter(ALL_BARS * 1.0, 1.5)),
        np.round(3 * ndimage.gaussian_filter(ALL_BARS * 1.0, 2)),
        DISC * np.kron(np.round(50 + 20 * ALL_BARS + 3 * NOISE)[::6, ::6], np.ones((6, 6))),
        DISC * (1 + 30 * ALL_BARS),
    ],
    ids=["noisy", "counts", "cut out", "thin", "blurred", "four levels", "enlarged", "vessels in tissue"],
)
def test_grey_images_are_not_labels(image):
    assert guess(image) is None


def test_the_guess_can_be_overruled():
    walled = ndimage.binary_dilation(BARS[1]) * 1 + 40 * BARS[1]
    assert guess(walled) is None
    assert (guess(walled, labels=True) == (walled > 0)).all()
    assert guess(np.select(BARS, (1, 2, 3)), labels=False) is None


@pytest.mark.parametrize(
    ("ndim", "trunk", "degrees", "noise"),
    [(3, 10, 90, 0), (3, 6, 40, 0), (3, 7, 70, 0.15), (2, 10, 35, 0), (2, 20, 90, 0), (2, 8, 90, 0.1)],
)
def test_a_thin_branch_and_its_trunk_keep_their_radii(draw_tubes, ndim, trunk, degrees, noise):
    fork, shape = (
        np.array([trunk + 5.2, trunk + 5.3, 3 * trunk + 10.2]),
        (2 * trunk + 10, 3 * trunk + 24, 7 * trunk + 40),
    )
    tip = fork + (2 * trunk + 14) * np.array([0, 1, 1 / np.tan(np.radians(degrees))])
    lines = np.array([[fork - (0, 0, 300), fork + np.array([0, 0, 300])], [fork, tip]])[..., -ndim:]
    mask = draw_tubes(shape[-ndim:], 1, lines[:1], trunk) | draw_tubes(shape[-ndim:], 1, lines[1:], 2)
    network = infer(mask + np.random.default_rng(0).normal(0, noise, mask.shape))
    thinnest, *others = np.sort(branches(network.graph, network.in_map).radius)
    assert (thinnest, np.array(others)) == (pytest.approx(2, rel=0.2), pytest.approx(trunk, rel=0.1))
