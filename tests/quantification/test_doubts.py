"""A large error must not come with high confidence, unremarked."""

from dataclasses import replace

import numpy as np
import pytest

from napari_qpai import Device, QuantifySettings, quantify
from napari_qpai.simulation.artefacts import as_linear_array


def assert_doubted(estimate, voxels, words):
    assert any(words in note and "lowered" in note for note in estimate.notes), estimate.notes
    assert np.quantile(estimate.maps["expected_error"][voxels], 0.1) > 0.25


@pytest.mark.parametrize("gain", [400, 10_000])
def test_a_wrong_gain(plane, gain):
    drawn = plane()
    assert_doubted(quantify(drawn.scan, drawn.device, QuantifySettings(gain=gain)), drawn.artery, "Check the gain")


def test_a_tissue_mask_with_no_zero(plane):
    drawn = plane(water_rows=4)
    for mask, noted in ((drawn.tissue + 1, True), (drawn.tissue, False)):
        notes = quantify(drawn.scan, drawn.device, tissue=mask).notes
        assert any(note.code == "tissue_everywhere" for note in notes) == noted


def test_a_wrong_device(plane):
    drawn = plane()
    spot = Device(name="spot", gain=2000, lights=[{"shape": "disc", "size_mm": 2, "position_mm": [0, 0, 6]}])
    assert_doubted(quantify(drawn.scan, spot), drawn.artery, "the device")


def test_an_image_upside_down(plane):
    drawn = plane()
    estimate = quantify(replace(drawn.scan, data=drawn.scan.data[::-1]), drawn.device)
    assert_doubted(estimate, drawn.artery[::-1], "depth axis")


def test_absorption_beyond_the_range(plane):
    drawn = plane(strength=12)
    assert_doubted(quantify(drawn.scan, drawn.device), drawn.artery, "absorb more")


@pytest.mark.parametrize("draw", ["normal", "uniform", "rayleigh"])
def test_pure_noise(plane, draw):
    drawn = plane()
    noise = getattr(np.random.default_rng(0), draw)(size=(64, 64))
    assert_doubted(quantify(replace(drawn.scan, data=noise), drawn.device), ..., "")


@pytest.mark.parametrize(("stored", "words"), [(np.asarray, "limited-view"), (np.abs, "")])
def test_a_limited_view_and_band(plane, stored, words):
    drawn = plane()
    scan = as_linear_array(drawn.scan)
    assert_doubted(quantify(replace(scan, data=stored(scan.data)), drawn.device), drawn.artery, words)
