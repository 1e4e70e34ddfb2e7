import numpy as np
import pytest

from napari_qpai.quantification.maps import absorption_maps, so2_maps


def test_the_interval_holds_68_percent_of_normal_errors():
    found = 5 * np.exp(np.random.default_rng(0).normal(0, 0.05 / 0.6745, 20_000))
    maps = absorption_maps(found, np.full_like(found, 0.03), np.full_like(found, 0.04))
    assert np.mean((maps["absorption_low"] < 5) & (maps["absorption_high"] > 5)) == pytest.approx(0.683, abs=0.01)
    assert maps["expected_error"][0] == pytest.approx(np.median(abs(found / 5 - 1)), 0.03)
    assert maps["confidence_joint"][0] == pytest.approx(1.301, abs=1e-3)


def test_so2_maps_exist_only_in_blood_and_stay_between_0_and_1():
    so2 = np.array([0.02, 0.9, 0.5])
    maps = so2_maps(so2, np.full(3, 0.1), np.full(3, 100.0), so2, np.array([True, True, False]))
    assert all(np.isnan(image[2]) for image in maps.values())
    assert (maps["so2_low"][0], maps["so2_high"][1]) == (0, 1)
    assert (maps["oxyhaemoglobin"][1], maps["deoxyhaemoglobin"][1]) == pytest.approx((90, 10))
