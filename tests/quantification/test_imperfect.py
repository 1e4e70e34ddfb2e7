"""The default method is right where nothing was lost, and honest where something was."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from napari_qpai import QuantifySettings, quantify
from napari_qpai.simulation.artefacts import as_linear_array

WAVELENGTHS = (750.0, 850.0)


def with_data(drawn, data, device=None, **options):
    return quantify(replace(drawn.scan, data=np.float32(data)), device or drawn.device, **options)


@pytest.mark.parametrize("change", [lambda s: s + 0.5, lambda s: s + 20, lambda s: s - 5, lambda s: s.clip(0).round()])
def test_a_baseline_or_clipping_changes_nothing(plane, change):
    drawn = plane()
    before, after = (with_data(drawn, data).maps["absorption"] for data in (drawn.scan.data, change(drawn.scan.data)))
    assert np.median(abs(after / before - 1)[drawn.artery | drawn.vein]) < 0.04


def test_a_noise_region_that_holds_some_signal_changes_nothing(plane):
    drawn = plane()
    marked = np.indices(drawn.tissue.shape)[0] >= 31
    before, after = (with_data(drawn, drawn.scan.data, noise_region=region).maps for region in (None, marked))
    assert np.median(abs(after["absorption"] / before["absorption"] - 1)[drawn.artery | drawn.vein]) < 0.04


def test_a_vein_that_touches_an_artery_keeps_its_so2_and_skin_is_neither(plane):
    drawn = plane(WAVELENGTHS, melanin_per_cm=3, vein_mm=(6, 7.6))
    estimate = quantify(drawn.scan, drawn.device)
    so2 = estimate.maps["so2"]
    assert (np.median(so2[drawn.artery]), np.median(so2[drawn.vein])) == pytest.approx((0.95, 0.5), abs=0.06)
    assert np.isnan(so2[0]).all()
    assert not estimate.region[0].any()
    assert np.median(estimate.maps["absorption"][0, 0]) == pytest.approx(drawn.absorption[0, 0, 0], 0.15)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda s: ndimage.gaussian_filter(s, 1.2), "smoothed"),
        (lambda s: s / 4, "outside_prior"),
        (lambda s: s * 4, None),
    ],
)
def test_what_was_lost_is_stated_with_what_to_do(plane, inversion, change, code):
    drawn = plane()
    estimate, vessels = with_data(drawn, change(drawn.scan.data)), drawn.artery | drawn.vein
    error = np.median(abs(estimate.maps["absorption"] / drawn.absorption - 1)[vessels])
    assert np.median(estimate.maps["expected_error"][vessels]) > error / 3
    assert code in [None] + [note.code for note in estimate.notes]


def test_a_dye_or_wavelengths_in_the_wrong_order_show_in_so2s_error(plane):
    drawn = plane((750.0, 800.0, 850.0))
    dyed = drawn.scan.data * (1 + drawn.artery * np.reshape((0.2, 0.4, 0), (3, 1, 1)))
    right, *wrong = (with_data(drawn, data).maps for data in (drawn.scan.data, dyed, drawn.scan.data[[1, 0, 2]]))
    for maps in wrong:
        stated = np.median(maps["so2_expected_error"][drawn.artery])
        assert stated > 1.5 * np.median(right["so2_expected_error"][drawn.artery])
        assert stated > np.median(abs(maps["so2"] - 0.95)[drawn.artery]) / 3


def test_the_aleatoric_error_is_what_repeated_noise_causes(plane):
    drawn, rng = plane(), np.random.default_rng(0)
    scans = [
        drawn.clean * rng.normal(1, 0.03, drawn.clean.shape) + rng.normal(0, 4, drawn.clean.shape) for _ in range(8)
    ]
    runs = [with_data(drawn, data).maps for data in scans]
    spread = 0.6745 * np.std([np.log(maps["absorption"]) for maps in runs], axis=0, ddof=1)
    stated = np.median([10 ** -maps["confidence_aleatoric"] for maps in runs], axis=0)
    for vessel in (drawn.artery, drawn.vein):
        assert 0.5 < np.median(spread[vessel] / stated[vessel]) < 2


def test_no_confidence_ties(plane):
    drawn = plane(WAVELENGTHS)
    for name, image in quantify(drawn.scan, drawn.device).maps.items():
        if name.startswith("confidence"):
            assert np.unique(image[np.isfinite(image)], return_counts=True)[1].max() <= 4


def test_an_uncertain_gain_widens_absorptions_error_and_keeps_the_ranking(plane, inversion):
    drawn = plane(WAVELENGTHS)
    known, uncertain, unknown = (
        quantify(drawn.scan, drawn.device.but(calibration=change), QuantifySettings(**settings)).maps
        for change, settings in (
            ({}, {}),
            ({"gain_uncertainty": 0.3}, {}),
            ({"gain": None}, {"background_absorption_per_cm": 0.2}),
        )
    )
    np.testing.assert_allclose(uncertain["expected_error"], np.hypot(known["expected_error"], 0.6745 * 0.3), 1e-3)
    np.testing.assert_equal(uncertain["so2_expected_error"], known["so2_expected_error"])
    assert unknown["expected_error"].min() > 0.3  # half of 0.1 to 0.4/cm is further than √2 from 0.2
    assert np.median(abs(unknown["so2"] - known["so2"])[drawn.vein]) < 0.02


def test_a_tissue_mask_with_no_zero(plane):
    drawn = plane()
    notes = quantify(drawn.scan, drawn.device, tissue=drawn.tissue + 1).notes
    assert any(note.code == "tissue_everywhere" for note in notes)


@pytest.mark.parametrize("kind", ["band", "clipped", "magnitude", "upside down", "normal", "uniform", "rayleigh"])
def test_what_light_cannot_explain_is_declined(plane, estimator, kind):
    drawn = plane()
    band = as_linear_array(drawn.scan).data
    images = {"band": band, "clipped": band.clip(0), "magnitude": abs(band), "upside down": drawn.scan.data[::-1]}
    data = images[kind] if kind in images else getattr(np.random.default_rng(0), kind)(size=band.shape)
    assert estimator(replace(drawn.scan, data=data), drawn.device, drawn.tissue) is None
