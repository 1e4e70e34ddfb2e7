from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_qpai import QuantifySettings, quantify
from napari_qpai.quantification.oxygenation import mixed_spectrum, unmix

WAVELENGTHS = (750.0, 850.0)


def test_whole_blood_unmixes_to_prahls_values():
    oxygenated, deoxygenated = [2.77, 4.37, 5.67], [7.52, 4.08, 3.70]
    found = unmix(np.transpose([oxygenated, deoxygenated]), [750, 800, 850])
    np.testing.assert_allclose(found, [[150, 0], [0, 150]], atol=1)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.floats(0, 200), st.floats(0, 200), st.permutations([680, 757, 800, 912, 1000]))
def test_unmixing_inverts_mixing_in_any_order(oxy, deoxy, wavelengths):
    assert unmix(mixed_spectrum(oxy, deoxy, wavelengths), wavelengths) == pytest.approx((oxy, deoxy), abs=0.01)


def test_so2_is_right_in_vessels_where_linear_unmixing_is_not(plane):
    drawn = plane(WAVELENGTHS)
    maps = quantify(drawn.scan, drawn.device).maps
    assert np.median(maps["so2"][drawn.artery]) == pytest.approx(0.95, abs=0.05)
    assert np.median(maps["so2"][drawn.vein]) == pytest.approx(0.5, abs=0.05)
    assert abs(np.median(maps["so2_linear"][drawn.artery]) - 0.95) > 0.07
    assert np.median(maps["total_haemoglobin"][drawn.artery]) == pytest.approx(150, 0.25)
    has = np.isfinite(maps["so2"])
    assert (np.diff([0 * maps["so2"], maps["so2_low"], maps["so2"], maps["so2_high"], has], axis=0)[:, has] >= 0).all()


def test_voxels_in_the_dark_have_no_so2(plane):
    drawn = plane(WAVELENGTHS)
    fading = drawn.clean[:, -1:] * np.exp(-np.arange(1, 61) / 9)[:, None]  # as diffusion has it in this tissue
    data = np.concatenate([drawn.scan.data, np.random.default_rng(0).normal(fading, 2)], axis=1)
    has = np.isfinite(quantify(replace(drawn.scan, data=data), drawn.device).maps["so2"])
    assert has[:20].all()
    assert not has[-20:].any()


def test_order_and_pulse_energy_are_allowed_for(plane):
    drawn = plane(WAVELENGTHS)
    scan = replace(drawn.scan, data=drawn.scan.data[::-1] * np.float32([[[2]], [[0.5]]]), wavelengths_nm=(850, 750))
    found, plain = (
        quantify(scan, drawn.device, QuantifySettings(pulse_energy=(2, 0.5))),
        quantify(drawn.scan, drawn.device),
    )
    for name in ("so2", "so2_linear"):
        assert np.median(abs(found.maps[name] - plain.maps[name])[drawn.vein]) < 0.015


@pytest.mark.parametrize(
    ("wavelengths", "cause"), [((800, 804), "cannot separate"), ((532, 850), "650 to 1000"), (None, "no wavelengths")]
)
def test_wavelengths_that_cannot_give_so2_are_named(plane, wavelengths, cause):
    drawn = plane(WAVELENGTHS)
    estimate = quantify(replace(drawn.scan, wavelengths_nm=wavelengths), drawn.device)
    assert "so2" not in estimate.maps
    assert any(cause in note for note in estimate.notes)
