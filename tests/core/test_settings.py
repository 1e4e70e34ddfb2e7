import numpy as np
import pytest

from napari_qpai import Device, FluenceSettings, NetworkSettings, QpaiError, QuantifySettings, ReadOptions
from napari_qpai.devices.calibration import Calibration
from napari_qpai.workflows.recipe import Recipe


@pytest.mark.parametrize("number", [800, 800.0, np.float32(800)])
def test_one_number_does_for_a_list(number):
    settings = QuantifySettings(reference_absorption_per_cm=number, pulse_energy=number)
    options = Recipe(read={"spacing_mm": number, "wavelengths_nm": number}).read
    assert {*dict(settings).values(), *dict(options).values()} == {(800,), None, "default", 0}
    assert Calibration(gain=number, wavelengths_nm=number).gain == 800


@pytest.mark.parametrize(
    ("kind", "values", "message"),
    [
        (
            QuantifySettings,
            {"reference_absorption_per_cm": -1},
            "reference_absorption_per_cm[1]: Input should be great",
        ),
        (QuantifySettings, {"pulse_energy": True}, "pulse_energy: give a list"),
        (QuantifySettings, {"gian": 1}, "gian: unknown key"),
        (ReadOptions, {"spacing_mm": 0}, "spacing_mm[1]: 0 is not a positive size"),
        (FluenceSettings, {"photons": 0, "seed": -1}, "; seed: "),
        (NetworkSettings, {"nothing": 1}, "nothing: unknown key"),
        (Device, {"name": "a", "lights": [{"shape": "disc"}]}, "lights[1].size_mm: missing"),
        (Recipe, {"quantify": {"gain": "2 V"}}, "quantify.gain: give a plain number"),
    ],
)
def test_bad_input_is_one_line_that_names_the_key(kind, values, message):
    for build in (lambda: kind(**values), lambda: kind.model_validate(values)):
        with pytest.raises(QpaiError) as caught:
            build()
        assert message in str(caught.value)
        assert "\n" not in str(caught.value)
