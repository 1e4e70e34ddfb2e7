from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from napari_qpai import QpaiError, QuantifySettings, quantify
from napari_qpai.quantification import confidence
from napari_qpai.quantification.context_image import BINS, KERNEL_POINTS, Context, UniformLight
from napari_qpai.quantification.paper import cdf_percentiles
from napari_qpai.quantification.paper_training import cdf_labels, sample_evenly

PAPER = QuantifySettings(method="paper")
LABELS = np.linspace(-4, 1, 100, dtype=np.float32)


def test_equations_2_to_7_by_hand():
    error = confidence.error_confidence(np.array([0.1, 0.7]), confidence.Moments(0.3, 0.2))
    measures = {"cnr": np.array([2.0, 10.0]), "width": np.array([3.0, 1.0]), "error_confidence": error}
    found = confidence.combine(measures, measures)
    np.testing.assert_allclose(error, [1, -2])
    np.testing.assert_allclose(found["confidence_aleatoric"], [-1, 1])
    np.testing.assert_allclose(found["confidence_epistemic"], [0, -0.5], atol=1e-12)
    np.testing.assert_allclose(found["confidence_joint"], [-0.5, 0.25])
    assert confidence.fluence_error(np.array(3.0), np.array(4.0)) == 0.25


def test_the_mean_of_cdf_labels_gives_back_a_normal_distributions_percentiles():
    values = stats.norm(-1.5, 0.4).ppf(np.linspace(0.0001, 0.9999, 5000))
    found = cdf_percentiles(cdf_labels(values, LABELS).mean(axis=0, keepdims=True), LABELS)
    np.testing.assert_allclose(found[:, 0], [-1.9, -1.5, -1.1], atol=0.01)


def test_labels_are_sampled_evenly():
    rng = np.random.default_rng(0)
    values = (1 - rng.exponential(1.2, 400_000)).clip(-9)
    drawn = values[sample_evenly(values, rng.normal(2, 2, len(values)), LABELS, 20_000, rng)]
    counts = np.histogram(drawn, LABELS[:97:16])[0]
    assert counts.max() < 1.2 * counts.min()


@pytest.mark.parametrize("swept", [False, True])
def test_context_images_match_a_sum_over_every_voxel(swept):
    shape, spacing, rng = (14, 9, 13), np.array([0.5, 0.8, 0.6]), np.random.default_rng(0)
    z, y, _ = np.indices((14, 17 if swept else 9, 13))
    diagonal = np.linalg.norm(spacing * shape)
    distances = np.linspace(0, diagonal, KERNEL_POINTS).clip(0.2)
    light = UniformLight(np.float32(-0.11 * z - 0.01 * (y - 8) ** 2), np.float32(-0.2 * distances - np.log(distances)))
    context = Context(np.exp(rng.uniform(-6, 0, shape)), 1, light, tuple(spacing))
    voxels = rng.integers(np.prod(shape), size=8)
    for voxel, exact, quick in zip(voxels, context.images(voxels, 99), context.images(voxels), strict=True):
        at = np.array(np.unravel_index(voxel, shape))
        fluence = light.log_fluence[:, 8 - at[1] : 17 - at[1]] if swept else light.log_fluence
        apart = np.linalg.norm((np.moveaxis(np.indices(shape), 0, -1) - at) * spacing, axis=-1)
        contribution = fluence + light.log_kernel[(apart / diagonal * (KERNEL_POINTS - 1)).astype(int)] - fluence[*at]
        level = (contribution - context.top_contribution).clip(max=0) / np.log(1000) * BINS + BINS
        expected = np.histogram2d(level.ravel(), context.signal_bins.ravel(), BINS, [(0, BINS)] * 2)[0].ravel()
        assert abs(exact - expected).sum() <= 4
        assert abs(quick - expected).sum() < 0.25 * expected.sum()


def test_the_shipped_model_beats_the_published_error_on_the_sample(sample):
    scan, truth = sample
    maps = quantify(scan, "swept-probe", PAPER).maps
    errors = abs(maps["absorption"] / truth.absorption_per_cm - 1)[truth.roi]
    order = np.argsort(-maps["confidence_joint"][truth.roi])
    assert np.median(errors) < 0.41
    assert np.median(errors[order[: len(order) // 40]]) < 0.17
    assert (maps["confidence_aleatoric"].mean(), maps["confidence_aleatoric"].std()) == pytest.approx((0, 1), abs=1e-3)


def test_a_scan_that_does_not_fit_the_model_is_told_why(sample):
    with pytest.raises(QpaiError, match=r"0\.3 × 0\.3 × 0\.3 mm, but .* 0\.6 × 0\.6 × 0\.6 mm"):
        quantify(replace(sample.scan, spacing_mm=(0.3,) * 3), "swept-probe", PAPER)
    with pytest.raises(QpaiError, match="no model for device wide-field"):
        quantify(sample.scan, "wide-field", PAPER)
    with pytest.raises(QpaiError, match="needs a known gain"):
        quantify(sample.scan, "swept-probe", QuantifySettings(method="paper", background_absorption_per_cm=0.1))
