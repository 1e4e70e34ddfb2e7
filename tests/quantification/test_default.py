from dataclasses import replace

import numba
import numpy as np
import pytest

from napari_qpai import Cancelled, QpaiError, QuantifySettings, Volume, load_device, quantify
from napari_qpai.quantification.tissue import find_tissue
from napari_qpai.simulation.scans import simulate_scan


def error(estimate, true):
    return abs(estimate.maps["absorption"] / true - 1)


def test_the_sample_is_accurate_and_its_confidence_is_honest(sample):
    scan, truth = sample
    estimate = quantify(scan, "swept-probe")
    errors, maps = error(estimate, truth.absorption_per_cm)[truth.roi], estimate.maps
    assert np.median(errors) < 0.09
    assert 1 / 3 < np.median(maps["expected_error"][truth.roi]) / np.median(errors) < 3
    order = np.argsort(-maps["confidence_joint"][truth.roi])
    assert 2 * errors[order[: len(order) // 10]].mean() < errors[order[-len(order) // 10 :]].mean()
    assert (maps["absorption_low"] < maps["absorption"]).all()
    assert (maps["absorption"] < maps["absorption_high"]).all()
    np.testing.assert_allclose(10 ** -maps["confidence_joint"], maps["expected_error"], 1e-4)
    assert (estimate.region & truth.roi).sum() / (estimate.region | truth.roi).sum() > 0.8
    assert (estimate.notes, estimate.relative_to, estimate.model) == ((), None, "any.default")


def test_a_new_device_needs_no_training(plane):
    drawn = plane()
    estimate = quantify(drawn.scan, drawn.device)
    errors = error(estimate, drawn.absorption)
    assert np.median(errors[drawn.artery | drawn.vein]) < 0.2
    assert np.median(errors[:15][~drawn.artery[:15]]) < 0.08
    assert estimate.fitted["reduced_scattering_per_cm"][0] == pytest.approx(9, 0.15)
    assert estimate.fitted["noise_std"][0] == pytest.approx(2, 0.5)
    assert estimate.notes == ()


def test_the_outline_is_found_under_water_and_the_water_has_no_estimate(plane):
    drawn = plane(water_rows=6)
    estimate = quantify(drawn.scan, drawn.device)
    assert (estimate.tissue == drawn.tissue).all()
    assert np.median(error(estimate, drawn.absorption)[drawn.artery]) < 0.2
    for name in ("absorption", "fluence", "expected_error", "confidence_joint"):
        assert (np.isfinite(estimate.maps[name]) == drawn.tissue).all()
    corrected = np.roll(drawn.tissue, 1, 0) & drawn.tissue
    assert (quantify(drawn.scan, drawn.device, tissue=corrected).tissue == corrected).all()


@pytest.mark.parametrize("extra_rad", [0, 0.14])
def test_a_ring_finds_the_body_and_beams_wider_than_stated(extra_rad):
    from napari_qpai.quantification.pressure.beam_spread import widened

    device = load_device("msot-ring")
    uniform = device.simulator.anatomy.model_copy(update={"vessel_count": (0, 0), "variety": 0})
    ranges = device.tissue.model_copy(update={"background_absorption_per_cm": (0.4, 0.4)})
    scan, truth = simulate_scan(widened(device, extra_rad).but(simulator={"anatomy": uniform}, tissue=ranges), 4, 0.5)
    assert (find_tissue(scan, device) != truth.tissue).mean() < 0.02
    estimate = quantify(scan, device, QuantifySettings(gain=1000))
    assert np.median(error(estimate, truth.absorption_per_cm)[truth.tissue]) < 0.1
    assert any("look wider" in note for note in estimate.notes) == bool(extra_rad)


def test_the_gain_comes_from_a_reference_or_else_from_a_stated_assumption(plane, inversion):
    drawn = plane()
    device = drawn.device.but(calibration={"gain": None})
    known = QuantifySettings(reference_absorption_per_cm=(float(drawn.absorption[drawn.artery][0]),))
    referenced = quantify(drawn.scan, device, known, reference_region=drawn.artery)
    assert referenced.relative_to is None
    assert referenced.fitted["gain"][0] == pytest.approx(2000, 0.25)
    assert np.median(error(referenced, drawn.absorption)[drawn.artery]) < 0.1

    assumed = quantify(drawn.scan, device, QuantifySettings(background_absorption_per_cm=0.2))
    assert "0.2/cm" in assumed.relative_to
    assert assumed.fitted["gain"][0] == pytest.approx(2000, 0.1)
    assert "0.1/cm" in quantify(drawn.scan, device).relative_to


@pytest.mark.parametrize(("factor", "offset"), [(2.0**-40, 0), (2.0**25, 0), (1, 1000)])
def test_the_signals_unit_changes_nothing(plane, factor, offset):
    drawn = plane()
    device = drawn.device.but(calibration={"noise": {"mean": offset}})
    scaled = replace(drawn.scan, data=drawn.scan.data * factor + offset)
    found = quantify(scaled, device, QuantifySettings(gain=2000 * factor)).maps["absorption"]
    assert np.median(abs(found / quantify(drawn.scan, drawn.device).maps["absorption"] - 1)[drawn.vein]) < 0.02


def test_the_thread_count_changes_nothing(plane, monkeypatch):
    drawn, found = plane(), []
    for threads in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        found.append(quantify(drawn.scan, drawn.device).maps)
    np.testing.assert_equal(*found)


def test_voxels_without_a_value_are_counted_and_spoil_no_others(plane):
    drawn = plane()
    data = drawn.scan.data.copy()
    data[3, 3], data[20, 5], data[10, 13] = np.nan, np.inf, -np.inf
    estimate = quantify(replace(drawn.scan, data=data), drawn.device)
    for image in estimate.maps.values():
        assert (np.isfinite(image) == np.isfinite(data)).all()
    assert not estimate.region[10, 13]
    assert any(note.startswith("3 voxels") for note in estimate.notes)
    assert np.median(error(estimate, drawn.absorption)[drawn.vein]) < 0.25


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("device", ["swept-probe", "wide-field", "msot-ring"])
@pytest.mark.parametrize("shape", [(8, 8), (8, 1, 9), (9, 2, 8)])
def test_any_small_image_is_declined_or_gives_finite_maps(estimator, device, shape):
    rng = np.random.default_rng(len(shape))
    data = (100 * np.exp(-np.indices(shape)[0] / 4) + rng.exponential(size=shape) ** 3) * (rng.random(shape) < 0.95)
    scan = Volume(data, "zyx" if len(shape) == 3 else "zx", tuple(rng.uniform(0.1, 1, len(shape))))
    findings = estimator(scan, device, np.ones(shape, bool))
    assert findings is None or all(np.isfinite(image).all() for image in findings.maps.values())


@pytest.mark.parametrize(
    ("data", "spacing_mm", "cause"),
    [
        (np.ones((1, 1)), (1, 1), "needs 8 pixels"),
        (np.ones((9, 9)), (1, 1), "same value"),
        (np.full((9, 9), np.nan), (1, 1), "no finite value"),
        (np.eye(9) * 1e-30, (1, 1), "no value above"),
        (np.eye(9) * 1e11, (1, 1), "Correct the gain"),
        (np.eye(9), (None, None), "--spacing-mm"),
        (np.eye(9), (100, 100), "Check its spacing"),
        (np.eye(9) * 1j, (1, 1), "not real"),
        (np.broadcast_to(np.uint8(0), (20_000, 20_000)), (0.01, 0.01), "the limit is"),
    ],
)
def test_an_impossible_scan_is_refused_with_its_cause(data, spacing_mm, cause):
    with pytest.raises(QpaiError, match=cause):
        quantify(Volume(data, "zx", spacing_mm), "wide-field")


def test_progress_rises_and_can_cancel(plane):
    drawn, seen = plane(), []
    quantify(drawn.scan, drawn.device, progress=lambda fraction, step: seen.append((fraction, step)))
    fractions, steps = zip(*seen, strict=True)
    assert list(fractions) == sorted(fractions)
    assert all(steps)

    def cancel(fraction, step):
        if fraction > 0.3:
            raise Cancelled

    with pytest.raises(Cancelled):
        quantify(drawn.scan, drawn.device, progress=cancel)
