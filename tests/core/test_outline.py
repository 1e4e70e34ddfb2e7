import numpy as np
import pytest
from scipy import ndimage

from napari_qpai.core.outline import body_in_bath, body_under_layer

Z, X = np.indices((120, 150)) * 0.2


def dice(found, true):
    return 2 * (found & true).sum() / (found.sum() + true.sum())


@pytest.mark.parametrize("kind", ["plain", "hazy", "band-passed", "clipped"])
def test_the_outline_follows_hollows_in_any_kind_of_image(kind):
    angle = np.arctan2(X - 14, Z - 12)
    body = np.hypot(Z - 12, X - 14) < 8 * (1 + 0.28 * np.cos(3 * angle))
    image = body * np.exp(-ndimage.distance_transform_edt(body) / 12) + 3 * (np.hypot(Z - 13, X - 15) < 2)
    blurred = ndimage.gaussian_filter(image, 6)
    image = {"plain": image, "hazy": image + 4 * blurred}.get(kind, image - blurred)
    image = image + np.random.default_rng(0).normal(0, 0.03, image.shape)
    found = body_in_bath(image.clip(0) if kind == "clipped" else image + 7, (0.2, 0.2))
    assert dice(found, body) > 0.975
    hollows = ~body & (np.hypot(Z - 12, X - 14) < 7.5)
    assert found[hollows].mean() < 0.15


def test_pixels_need_not_be_square():
    body = np.hypot(Z - 12, X - 14) < 9
    assert dice(body_in_bath(1.0 * body[:, ::3], (0.2, 0.6)), body[:, ::3]) > 0.97


def test_a_surface_under_gel_is_not_a_brighter_vessel_below_it():
    body = 3 + np.sin(X / 5) < Z
    image = body * np.exp(-Z / 6) + 5 * (np.hypot(Z - 8, X - 15) < 1.5)
    assert abs(body_under_layer(image, (0.2, 0.2)).argmax(axis=0) - body.argmax(axis=0)).max() <= 1


@pytest.mark.parametrize("image", [np.zeros((8, 8)), np.ones((9, 300)), np.eye(8) * 1e12])
def test_an_image_with_no_body_still_gives_a_mask(image):
    for find in (body_in_bath, body_under_layer):
        assert find(image, (0.3, 0.3)).shape == image.shape
