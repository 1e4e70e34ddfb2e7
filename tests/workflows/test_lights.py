import numpy as np
import pytest

from napari_qpai import Device, Volume
from napari_qpai.workflows.lights import sketch_lights

SCAN = Volume(np.random.default_rng(0).random((20, 40)), "zx", (0.5, 0.25))


def device(origin="top", **light):
    tissue = {"coupling": "contact", "margin_mm": (2, 4, 2)}
    return Device(name="test", origin=origin, tissue=tissue, lights=[{"shape": "disc", "size_mm": 2, **light}])


def test_a_light_is_drawn_where_its_fluence_is_brightest():
    sketch = sketch_lights(SCAN, device(position_mm=(-3, 0, 2.5)))
    assert np.allclose(sketch.outlines[..., 0], -6.5)
    assert (sketch.outlines[..., 1].min(), sketch.outlines[..., 1].max()) == pytest.approx((25.5, 33.5))
    assert sketch.fluence_per_cm2[0].argmax() == pytest.approx(29.5, abs=2)
    (start, tip), *_ = sketch.arrows
    assert (tip[0] > 0, start[1], tip[1]) == (True, pytest.approx(29.5), pytest.approx(29.5))
    assert sketch.summary == "1 light. 100% of the light enters the scene."


def test_a_light_that_misses_the_image_is_still_drawn():
    sketch = sketch_lights(SCAN, device("centre", position_mm=(-20, 3, 0), direction=(-1, 0, 0)))
    assert np.allclose(sketch.outlines[..., 0], 9.5 - 40)
    assert sketch.fluence_per_cm2 is None
    assert "3 mm out of the plane. No light reaches the image" in sketch.summary
