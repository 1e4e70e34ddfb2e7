from dataclasses import replace

import numpy as np
import pytest

from napari_qpai import ConfidenceRanking, QpaiError, Volume
from napari_qpai.core.estimate import Estimate
from napari_qpai.core.quantities import QUANTITIES
from napari_qpai.quantification.median_interval import SHARED
from napari_qpai.quantification.oxygenation import mixed_spectrum, unmix
from napari_qpai.quantification.voxel_errors import voxel_errors

MEDIAN_PER_SIGMA = 0.6745
NM = (750, 800, 850)


def estimate_of(maps, wavelengths_nm=None):
    """One row of voxels. A map that is one number holds for all of them."""
    shape = maps["absorption"].shape
    scan = Volume(np.ones(shape), "wzx" if wavelengths_nm else "zx", (1, 1), wavelengths_nm)
    full = {name: np.zeros(shape[-2:] if QUANTITIES[name].unmixed else shape) + image for name, image in maps.items()}
    return Estimate(scan, full, np.ones(shape[-2:], bool), np.ones(shape[-2:], bool))


def absorption_maps(values, width, noise_share=0.0):
    error = MEDIAN_PER_SIGMA * width
    return {
        "absorption": values,
        "absorption_low": values * np.exp(-width),
        "absorption_high": values * np.exp(width),
        "expected_error": error,
        "confidence_joint": -np.log10(error),
        "confidence_aleatoric": -np.log10(error * np.sqrt(noise_share) + 1e-12),
    }


def so2_maps(values, width):
    ends = {"so2_low": np.maximum(values - width, 0), "so2_high": np.minimum(values + width, 1)}
    return {"so2": values, **ends, "so2_expected_error": MEDIAN_PER_SIGMA * width, "confidence_so2": 1}


@pytest.mark.parametrize("quantity", ["absorption", "so2"])
@pytest.mark.parametrize(("count", "noise_share"), [(1, 0.5), (9, 1), (400, 0), (400, 1)])
def test_the_interval_holds_as_often_as_it_says(quantity, count, noise_share):
    """The interval moves with the values, so one serves for all the draws of their errors."""
    random, width = np.random.default_rng(0), 0.1

    def errors(shared):
        return np.sqrt(shared) * random.normal(size=(4000, 1)) + np.sqrt(1 - shared) * random.normal(size=(4000, count))

    drawn = np.sqrt(noise_share) * errors(SHARED.aleatoric) + np.sqrt(1 - noise_share) * errors(SHARED.epistemic)
    missed = np.median(width * drawn, axis=1)
    half = np.full((1, count), 0.5)
    estimate = estimate_of(absorption_maps(half, width, noise_share) | so2_maps(half, width))
    found = ConfidenceRanking.of_estimate(estimate, quantity).top(100)
    true = 0.5 + missed if quantity == "so2" else 0.5 * np.exp(missed)
    assert np.mean((found.median_low <= true) & (true <= found.median_high)) == pytest.approx(0.683, abs=0.025)
    assert found.expected_error == pytest.approx(np.median(abs(missed)), rel=0.06)


def test_it_starts_from_the_medians_of_the_kept_voxels_own_ends():
    random = np.random.default_rng(0)
    values, width = random.uniform(2, 8, (1, 3001)), random.uniform(0.02, 0.5, (1, 3001))
    ranking = ConfidenceRanking.of_estimate(estimate_of(maps := absorption_maps(values, width)))
    for count in (1, 501, 3001):
        kept, found = np.argsort(width[0])[:count], ranking.first(count)
        own = [np.median(maps[name][0, kept]) for name in ("absorption_low", "absorption_high")]
        stated, wholly_shared = np.log(np.array([(found.median_low, found.median_high), own]) / found.median)
        assert stated / wholly_shared == pytest.approx(1 if count == 1 else np.sqrt(SHARED.epistemic), rel=0.01)


def test_very_many_noisy_voxels_still_have_an_error():
    found = ConfidenceRanking.of_estimate(estimate_of(absorption_maps(np.ones((1, 10**5)), 0.3, 1))).top(100)
    assert found.median_high > np.exp(0.3 / 4)


def test_a_clipped_interval_does_not_hide_a_large_error():
    values = np.full((1, 999), 0.8)
    estimate = estimate_of(absorption_maps(values, 0.1) | so2_maps(values, 0.64 / MEDIAN_PER_SIGMA))
    found = ConfidenceRanking.of_estimate(estimate, "so2").top(100)
    assert (found.median_low, found.median_high) == (0, 1)
    assert found.expected_error == pytest.approx(0.64 * np.sqrt(SHARED.epistemic), rel=0.02)


def test_the_papers_maps_give_an_interval_without_an_expected_error():
    maps = absorption_maps(np.full((1, 1), 4.0), 0.2, noise_share=1)
    del maps["expected_error"]
    found = ConfidenceRanking.of_estimate(estimate_of(maps)).top(100)
    assert found[7:] == pytest.approx((4 * np.exp(-0.2), 4 * np.exp(0.2), 0.2 * MEDIAN_PER_SIGMA), rel=1e-3)


def test_voxels_that_state_no_error_widen_the_interval_or_void_it():
    maps = absorption_maps(np.arange(1.0, 6)[None], np.linspace(0.01, 0.02, 5))
    maps["absorption_low"][0, 3:] = maps["absorption_high"][0, :1] = np.nan
    ranking = ConfidenceRanking.of_estimate(estimate_of(maps))
    assert ranking.first(5).median_low < 2 < 3.3 < ranking.first(5).median_high
    assert np.isnan(ranking.first(1)[7:]).all()


def test_haemoglobin_against_monte_carlo():
    """The wavelengths share an error of level, and sO2 has one of its own."""
    random, count = np.random.default_rng(0), 5000
    true = mixed_spectrum(105, 45, NM).reshape(3, 1, 1)
    absorption, so2 = true * np.exp(0.15 * random.normal(size=(1, count))), 0.7 + 0.04 * random.normal(size=(1, count))
    total = np.add(*unmix(absorption, NM))
    forms = {"total_haemoglobin": total, "oxyhaemoglobin": so2 * total, "deoxyhaemoglobin": (1 - so2) * total}
    estimate = estimate_of(absorption_maps(absorption, 0.15) | so2_maps(so2, 0.04) | forms, NM)
    for name, truth in zip(forms, (150, 105, 45), strict=True):
        errors = voxel_errors(estimate, name)
        assert np.mean((errors.low <= truth) & (truth <= errors.high)) == pytest.approx(0.683, abs=0.025)
    assert voxel_errors(replace(estimate, scan=replace(estimate.scan, wavelengths_nm=None)), name) is None


@pytest.mark.parametrize(("width", "represents"), [(0.045, False), (0.3, True)])
def test_a_difference_counts_only_beyond_the_errors(width, represents):
    values = np.repeat([4.3, 5.0], [100, 900])[None]
    ranking = ConfidenceRanking.of_estimate(estimate_of(absorption_maps(values, width * values / 5)))
    assert ranking.top(10).represents(ranking.top(100)) is represents
    assert ranking.top(90).represents(ranking.top(100))


@pytest.mark.parametrize(("keywords", "cause"), [({"quantity": "so2"}, "has no so2"), ({"wavelength": 800}, "index")])
def test_bad_input_is_named(keywords, cause):
    with pytest.raises(QpaiError, match=cause):
        ConfidenceRanking.of_estimate(estimate_of(absorption_maps(np.ones((1, 3)), 0.1)), **keywords)
