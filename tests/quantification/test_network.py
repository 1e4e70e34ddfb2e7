"""The network on scans drawn here, with Monte Carlo light and a filter for a scanner, and so unlike its training."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import ndimage

from napari_qpai import PhantomOptics, QpaiError, QuantifySettings, Volume, calibrate, load_device, quantify
from napari_qpai.optics.medium import Medium
from napari_qpai.optics.monte_carlo import transport
from napari_qpai.optics.spectra import haemoglobin_per_cm, water_per_cm
from napari_qpai.optics.uniform import bath_transmission
from napari_qpai.quantification.network.inputs import CHANNELS, FEATURES
from napari_qpai.quantification.network.model import shipped_model
from napari_qpai.quantification.network.outputs import Outputs

RING, PIXEL_MM, NM, GAIN, NOISE = load_device("msot-ring"), 0.25, (700, 760, 850), 300, 0.3
Z, X = (np.indices((104, 104)) - 51.5) * PIXEL_MM
BODY = np.hypot(Z / 1.05, X) < 10.5
ORGANS = [np.hypot(Z + 5, X / 1.4) < 2.2, np.hypot(Z - 4, X - 4) < 1.8, np.hypot(Z - 3, X + 6) < 1]
BLOOD, SO2 = (0.2, 0.4, 1.0), (0.8, 0.4, 0.95)
LABELS = np.select([*ORGANS, BODY], [2, 3, 4, 1])


def pressure_of(absorption, nm):
    scattering = np.float32(BODY * 10 / 0.3 * (nm / 800) ** -1.1)
    medium = Medium(np.float32(absorption)[:, None], scattering[:, None], 0.7, (PIXEL_MM, 2, PIXEL_MM), (0, 15, 0))
    arriving = bath_transmission(RING, medium, water_per_cm([nm])[0])
    return absorption * transport(medium, RING.scanner, 400_000, nm)[0][:, 0] * arriving


def imaged(pressure, seed=0, noise=NOISE):
    """Blurred, with half of its broadest features lost."""
    sharp, broad = (ndimage.gaussian_filter(pressure, mm / PIXEL_MM, axes=(-2, -1)) for mm in (0.12, 3))
    return np.float32(GAIN * (sharp - broad / 2) + np.random.default_rng(seed).normal(0, noise, pressure.shape))


@cache
def subject():
    images = []
    for nm, blood, water in zip(NM, haemoglobin_per_cm(NM), water_per_cm(NM), strict=True):
        inside = [share * blood @ (so2, 1 - so2) for share, so2 in zip((*BLOOD, 0.03), (*SO2, 0.7), strict=True)]
        images.append((absorption := np.select([*ORGANS, BODY], inside) + 0.8 * water, pressure_of(absorption, nm)))
    return np.array(images).swapaxes(0, 1)


@cache
def calibrated():
    known = (0.15, 1, 2, 4)
    image = imaged(pressure_of(np.array([0.02, *known])[LABELS], 800), 1)
    optics = PhantomOptics(absorption_per_cm=known, reduced_scattering_per_cm=10)
    return calibrate(Volume(image, "zx", (PIXEL_MM,) * 2), RING, LABELS, optics).device


def scan(seed=0, noise=NOISE):
    return Volume(imaged(subject()[1], seed, noise), "wzx", (PIXEL_MM,) * 2, NM)


@cache
def usual():
    return quantify(scan(), calibrated())


def errors(estimate):
    return abs(estimate.maps["absorption"] / subject()[0] - 1)[:, LABELS > 1]


def test_the_shipped_model_has_the_inputs_and_outputs_that_the_code_names():
    header = shipped_model().header
    assert (header.channels, header.features, header.outputs) == (CHANNELS, FEATURES, Outputs._fields)


def test_calibration_finds_the_filter():
    calibration = calibrated().calibration
    assert calibration.gain == pytest.approx(GAIN, rel=0.2)
    assert calibration.distortion.contrast[-1] < 0.93 * calibration.distortion.contrast[2]


def test_a_distorted_image_gives_absorption_within_its_stated_error_and_oxygenation():
    estimate = usual()
    error, stated = np.median(errors(estimate)), np.median(estimate.maps["expected_error"][:, LABELS > 1])
    assert estimate.model == "images"
    assert error < 0.25
    assert error < 2 * stated < 0.7
    for organ, so2 in zip(ORGANS, SO2, strict=True):
        # The artery reads 11 points low, as docs/accuracy.md says.
        assert np.median(estimate.maps["so2"][organ]) == pytest.approx(so2, abs=0.13 if so2 > 0.9 else 0.1)
    assert (estimate.region & (LABELS > 1)).sum() > 0.8 * (estimate.region | (LABELS > 1)).sum()


def test_water_has_no_estimate_and_the_tissue_has_no_ties():
    estimate = usual()
    assert np.isnan(estimate.maps["absorption"][:, ~estimate.tissue]).all()
    assert np.isfinite(estimate.maps["absorption"][:, estimate.tissue]).all()
    for name in ("confidence_joint", "confidence_epistemic", "confidence_aleatoric", "confidence_so2"):
        values = estimate.maps[name].reshape(-1, *BODY.shape)[0][estimate.region]
        assert len(np.unique(values)) > 0.98 * len(values)


def test_an_offset_and_the_unit_change_nothing():
    device = calibrated().but(calibration={"gain": 1e4 * calibrated().calibration.gain})
    moved = quantify(replace(scan(), data=1e4 * (scan().data + 20)), device, tissue=usual().tissue)
    np.testing.assert_allclose(moved.maps["absorption"], usual().maps["absorption"], rtol=0.01)


def test_aleatoric_error_is_what_repeated_noise_gives():
    stated = []
    for noise in (NOISE, 8 * NOISE):
        repeats = [quantify(scan(seed, noise), calibrated(), tissue=BODY).maps for seed in range(4)]
        spread = 0.6745 * np.std([np.log(maps["absorption"][:, LABELS > 1]) for maps in repeats], axis=0, ddof=1)
        stated.append(np.median(10 ** -repeats[0]["confidence_aleatoric"][:, LABELS > 1]))
        assert 0.4 < np.median(spread) / stated[-1] < 2.5
    assert stated[1] > 1.5 * stated[0]


def test_an_unknown_gain_widens_absorption_and_leaves_so2():
    estimate, inside = quantify(scan(), RING), LABELS > 1
    assert estimate.relative_to
    assert estimate.notes[0].code == "gain_unknown"
    widths = [np.median(each.maps["expected_error"][:, inside]) for each in (usual(), estimate)]
    assert widths[1] > 1.2 * widths[0]
    assert np.median(errors(estimate)) < 2 * widths[1]
    assert np.median(abs(estimate.maps["so2"] - usual().maps["so2"])[inside]) < 0.05


def test_a_reference_region_sets_the_scale():
    known = tuple(subject()[0][:, ORGANS[0]].mean(axis=1))
    settings = QuantifySettings(reference_absorption_per_cm=known)
    estimate = quantify(scan(), RING, settings, reference_region=ORGANS[0])
    np.testing.assert_allclose(estimate.maps["absorption"][:, ORGANS[0]].mean(axis=1), known, rtol=1e-3)
    assert np.median(errors(estimate)) < 0.25
    assert estimate.relative_to is None
    with pytest.raises(QpaiError, match="outside the tissue"):
        quantify(scan(), RING, settings, reference_region=np.hypot(Z, X) > 14)


@pytest.mark.parametrize("factor", [0.05, 20])
def test_a_wrong_gain_is_not_confident(factor):
    estimate = quantify(replace(scan(), data=factor * scan().data), calibrated())
    assert "implausible_gain" in [note.code for note in estimate.notes]
    assert np.median(estimate.maps["expected_error"][:, LABELS > 1]) > 1


def test_noise_alone_is_not_confident():
    noise = np.random.default_rng(0).normal(0, 10, scan().data.shape)
    estimate = quantify(replace(scan(), data=noise), calibrated(), tissue=BODY)
    assert np.quantile(estimate.maps["expected_error"][:, BODY], 0.05) > 0.3


def test_a_swept_stack_is_its_slices_and_fine_pixels_are_merged():
    stack = Volume(scan().data[:, :, None].repeat(3, 2), "wzyx", (PIXEL_MM, 1, PIXEL_MM), NM)
    found = quantify(stack, calibrated().but(scanner={"swept": True}), tissue=usual().tissue[:, None].repeat(3, 1))
    np.testing.assert_allclose(found.maps["absorption"][:, :, 1], usual().maps["absorption"], rtol=0.01)
    fine = Volume(ndimage.zoom(scan().data, (1, 3, 3), grid_mode=True, mode="nearest"), "wzx", (PIXEL_MM / 3,) * 2, NM)
    ratios = quantify(fine, calibrated()).maps["absorption"][:, 1::3, 1::3] / usual().maps["absorption"]
    assert np.median(abs(ratios[:, LABELS > 1] - 1)) < 0.2


def test_a_wavelength_beyond_the_spectra_has_absorption_but_no_part_in_so2():
    four = Volume(scan().data[[0, 1, 2, 2]], "wzx", (PIXEL_MM,) * 2, (*NM, 1064))
    estimate = quantify(four, calibrated(), tissue=usual().tissue)
    np.testing.assert_allclose(estimate.maps["so2"], usual().maps["so2"], atol=1e-4)
    assert np.median(estimate.maps["absorption"][3][LABELS > 1] / subject()[0][2][LABELS > 1]) == pytest.approx(
        1, abs=0.4
    )


def test_a_plane_that_the_inversion_is_unsure_of_goes_to_the_network(plane):
    drawn = plane()
    assert quantify(drawn.scan, drawn.device).model == "any.default"
    estimate = quantify(scan(), RING, QuantifySettings(gain=GAIN))
    assert (estimate.model, estimate.notes[-1].code) == ("images", "uncalibrated")
    assert np.median(errors(estimate)) < 2 * np.median(estimate.maps["expected_error"][:, LABELS > 1])
