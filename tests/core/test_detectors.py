"""Arrays, rings of lights, and lights that follow their detectors."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from napari_qpai import Device, QpaiError, Volume, load_device
from napari_qpai.core.aperture import Aperture, element_normals, turned
from napari_qpai.core.notes import Note
from napari_qpai.devices.detectors import Detectors

SCAN = Volume(np.zeros((100, 100)), "zx", (0.3, 0.3))


def positions(name):
    return load_device(name).scanner.detectors.element_positions_mm()


def test_the_built_in_arrays_are_as_published():
    ring = positions("msot-ring")
    np.testing.assert_allclose(np.degrees(np.arctan2(ring[:, 2], ring[:, 0]))[[0, -1]], [-135, 135], atol=0.05)
    np.testing.assert_allclose(np.linalg.norm(ring, axis=1), 40.5)
    np.testing.assert_allclose(positions("linear-array")[[0, -1]], [[0, 0, -19.05], [0, 0, 19.05]])
    arc = positions("msot-acuity")
    np.testing.assert_allclose(np.linalg.norm(np.diff(arc, axis=0), axis=1), 0.34, rtol=1e-4)
    assert arc[:, 0].min() == pytest.approx(8 - 40, abs=0.01)


def test_a_grid_runs_along_x_row_after_row_and_faces_its_image():
    grid = Detectors(array="grid", count=3, rows=2, pitch_mm=2, centre_mm=(1, 0, 0)).element_positions_mm()
    assert grid.tolist() == [[1, y, x] for y in (-1, 1) for x in (-2, 0, 2)]
    np.testing.assert_allclose(element_normals(grid, (9, 4, 4)), [[1, 0, 0]] * 6, atol=1e-9)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"array": "arc", "count": 8}, "needs radius_mm and pitch_mm"),
        ({"count": 8}, "name its kind"),
        ({"array": "grid", "count": 999, "rows": 999, "pitch_mm": 1}, "65,536 elements"),
        ({"impulse_response": (0, 1, 0)}, "needs its sampling_rate_mhz"),
    ],
)
def test_an_incomplete_array_names_what_it_lacks(keys, message):
    with pytest.raises(QpaiError, match=message):
        Detectors(**keys)


def test_one_light_with_copies_is_the_ten_that_the_released_model_lists():
    listed = Device.model_validate_json(Path(__file__).with_name("msot_ring_v1.json").read_bytes()).scanner
    scanner = load_device("msot-ring").scanner
    assert (len(scanner.lights), len(listed.lights)) == (1, 10)
    assert scanner.lights_like(listed)
    assert not scanner.but(lights=(scanner.lights[0].moved(0.02),)).lights_like(listed)


@pytest.mark.parametrize("name", ["msot-ring", "msot-acuity", "linear-array"])
@pytest.mark.parametrize("seed", range(3))
def test_lights_keep_their_distances_to_the_detectors_wherever_those_stand(name, seed):
    rng, device = np.random.default_rng(seed), load_device(name)
    centre = np.array([15.0 * (device.scanner.origin == "top"), 0, 0])
    moved = turned(positions(name) - centre, rng.uniform(-3, 3)) + centre + rng.normal(0, 2, 3) * (1, 0, 1)
    placed, notes = device.for_scan(replace(SCAN, aperture=Aperture.of(moved, centre)))

    def distances(lit, elements):
        return [np.linalg.norm(elements - light.position_mm, axis=1) for light in lit.scanner.emitters]

    np.testing.assert_allclose(distances(placed, moved), distances(device, positions(name)), atol=1e-3)
    assert not notes


def test_lights_that_cannot_be_placed_stay_and_say_so():
    scan = replace(SCAN, aperture=Aperture.of(positions("linear-array"), (15, 0, 0), swept=True))
    placed, notes = load_device("msot-ring").for_scan(scan)
    assert placed.scanner.lights == load_device("msot-ring").scanner.lights
    assert (placed.scanner.swept, [note.code for note in notes]) == (True, ["lights_unplaced"])


@pytest.mark.parametrize(("fitted_to", "made_by"), [("", "model-based"), ("model-based", ""), ("a", "b"), ("a", "a")])
def test_a_gain_serves_only_the_kind_of_image_that_it_was_fitted_to(fitted_to, made_by):
    device = Device(name="d", scanner=load_device("wide-field").scanner, calibration={"gain": 5, "images": fitted_to})
    used, notes = device.for_scan(replace(SCAN, reconstruction=made_by))
    assert (used.calibration.gain, len(notes)) == ((5, 0) if fitted_to == made_by else (None, 1))


def test_a_note_is_a_sentence_that_keeps_its_code_between_processes():
    note = pickle.loads(pickle.dumps(Note("no_so2", "There is no sO2.")))
    assert (note, note.code) == ("There is no sO2.", "no_so2")
