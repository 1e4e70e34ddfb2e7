import numpy as np

from napari_qpai.acoustics.geometry import FieldOfView
from napari_qpai.devices.device import load_device
from napari_qpai.simulation.cohorts.bench import Bench
from napari_qpai.simulation.cohorts.scanners import Setup
from napari_qpai.simulation.cohorts.trunk import record_trunk


def test_a_trunk_is_recorded_as_slices_that_change_little_by_little():
    ring = load_device("msot-ring").but(scanner={"detectors": {"count": 16, "pitch_mm": 12}})
    field = FieldOfView.spanning(np.array([[-8, 8], [0, 0], [-8, 8]]), 0.25)
    series, truth = record_trunk(Bench(Setup(ring, field, (800,)), ring, np.random.default_rng(0)), 5, 1.5)
    assert series.data.shape[:3] == (5, 1, 16) and series.repetitions()[1] == 1.5
    assert truth.absorption_per_cm.shape == (1, 64, 5, 64) and not (truth.roi & ~truth.tissue).any()
    moved = (truth.tissue != truth.tissue[:, :1]).sum(axis=(0, 2))
    assert (np.diff(moved) > 0).all() and moved[1] < 0.1 * truth.tissue[:, 0].sum()
