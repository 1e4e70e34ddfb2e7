import numpy as np
import pytest

from napari_qpai.core.errors import QpaiError
from napari_qpai.devices.scanner import Scanner
from napari_qpai.optics.medium import Medium
from napari_qpai.optics.rays import emit_rays, share_entering

BOX = Medium(np.zeros((10, 10, 10)), 0, 0, (10, 10, 10))


def emit(device):
    rays = emit_rays(device, BOX, 50_000, np.random.default_rng(0)).astype(float)
    return rays[:, :3] - (0, 50, 50), rays[:, 3:6]


@pytest.mark.parametrize(
    ("shape", "size", "deviations"),
    [
        ("line", 12, (12 / 12**0.5, 0)),
        ("rectangle", (12, 4), (12 / 12**0.5, 4 / 12**0.5)),
        ("disc", (12, 4), (3, 1)),
        ("gaussian", (12, 4), np.divide((12, 4), np.sqrt(8 * np.log(2)))),
    ],
)
def test_each_shape_has_its_own_second_moments(beam, shape, size, deviations):
    points, _ = emit(beam(size, shape, position_mm=(0, 3, -7)))
    np.testing.assert_allclose(points.mean(axis=0), (0, 3, -7), atol=0.01)
    np.testing.assert_allclose(points.std(axis=0)[:0:-1], deviations, atol=0.01)
    turned, _ = emit(beam(size, shape, along=(0.5, 1, 0)))
    np.testing.assert_allclose(turned.std(axis=0)[1:], deviations, atol=0.01)


@pytest.mark.parametrize(("spread", "factor"), [("uniform", 3**-0.5), ("gaussian", 1)])
def test_spread(beam, spread, factor):
    z, y, x = emit(beam(spread=spread, spread_rad=(0.2, 0.05)))[1].T
    np.testing.assert_allclose(np.std(np.arctan2([x, y], z), axis=1), factor * np.array([0.2, 0.05]), rtol=0.005)
    np.testing.assert_allclose(z * z + y * y + x * x, 1, atol=1e-6)


def test_lights_outside_the_box_enter_where_geometry_says_and_share_their_energy():
    above = {"shape": "disc", "size_mm": 0, "position_mm": (-20, 0, 0), "direction": (2, 1, 0), "energy": 3}
    beside = {"shape": "disc", "size_mm": 0, "position_mm": (30, 80, 5), "direction": (0, -1, 0)}
    points, counts = np.unique(emit(Scanner(lights=[above, beside]))[0].round(3), axis=0, return_counts=True)
    assert points.tolist() == [[0, 10, 0], [30, 50, 5]]
    assert counts / counts.sum() == pytest.approx((0.75, 0.25), abs=0.001)


def test_light_that_misses_the_box_is_lost(beam):
    assert share_entering(beam(200), BOX) == pytest.approx(0.25, abs=0.005)
    with pytest.raises(QpaiError, match="No light of the scanner reaches"):
        share_entering(beam(position_mm=(-1, 0, 0), direction=(-1, 0, 0)), BOX)
