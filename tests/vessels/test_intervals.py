"""A few quick cases. benchmarks/vessels_coverage.py measures the coverage."""

import hashlib
import json
from dataclasses import replace

import numpy as np
import pytest

from napari_qpai import Volume, infer_network
from napari_qpai.io.network_graphml import read_graph
from napari_qpai.vessels.calibration import CALIBRATION, load_calibration
from napari_qpai.vessels.error_budget import error_terms
from napari_qpai.vessels.intervals import intervals
from napari_qpai.vessels.measures import measure, sampled_range
from napari_qpai.vessels.models import shipped_model_path
from napari_qpai.vessels.settings import NetworkSettings
from napari_qpai.workflows.network_results import write_network

QUICK = NetworkSettings(samples=80)


@pytest.mark.parametrize("ndim", [2, 3])
def test_the_calibration_is_that_of_the_shipped_model(ndim):
    fitted_to = json.loads(CALIBRATION.read_text())[f"{ndim}d"]["model"]
    shipped = hashlib.sha256(shipped_model_path(ndim).read_bytes()).hexdigest()
    assert fitted_to == shipped, "Run benchmarks/vessels_calibration.py, and then vessels_coverage.py."


@pytest.mark.parametrize(("ndim", "count"), [(2, 10), (3, 4)])
def test_a_clean_masks_separate_vessels_stay_separate(draw_tubes, ndim, count):
    lines = np.array([[(8, 16 * n + 8.3, -9), (8, 16 * n + 8.3, 99)] for n in range(count)])[..., -ndim:]
    network = infer_network(draw_tubes((16, 16 * count, 70)[-ndim:], 1, lines, 3), QUICK)
    (low, median, high), truth = intervals(network).T, np.array([70 * count, 0, count, 3, 1])
    assert (low <= truth).all()
    assert (truth <= high).all()
    assert median == pytest.approx(truth, rel=0.05)
    assert high[2] - low[2] <= 3
    assert network.marginal[~network.in_map].max(initial=0) < 0.1


def test_noisy_forks_are_held_and_more_noise_widens_the_intervals(draw_tubes):
    rng, held, widths = np.random.default_rng(0), [], {0.1: [], 0.9: []}
    for noise in [*widths] * 10:
        tips, radius = np.array([(48, 8), (18, 85), (78, 85)]) + rng.uniform(-5, 5, (3, 2)), rng.uniform(1.5, 3.5)
        mask = draw_tubes((96, 96), 1, [[(48, 45), tip] for tip in tips], radius)
        low, _, high = intervals(infer_network(mask + rng.normal(0, noise, mask.shape), QUICK)).T
        truth = [np.linalg.norm(tips - (48, 45), axis=1).sum(), 1, 1, radius, 1]
        held.append((low <= truth) & (truth <= high))
        widths[noise].append(high[0] - low[0])
    assert np.sum(held, axis=0).min() >= 17  # of 20; true 95% intervals fall short of that once in 60
    assert np.median(widths[0.9]) > np.median(widths[0.1])


def test_in_a_larger_network_the_scatter_averages_out_and_the_systematic_error_stays(draw_tubes):
    tile, parts = draw_tubes((96, 96), 1, [[(48, 45), tip] for tip in ((48, 8), (18, 85), (78, 85))], 2.5), []
    for copies in (1, 3):
        network = infer_network(np.tile(tile, (copies, copies)), QUICK)
        terms = error_terms(network, sampled_range(network.graph, network.posterior.samples))
        parts.append(np.sum(terms * load_calibration(2).margins["mask"], axis=(1, 3))[0])  # of the total length
    systematic, variance = parts[1] / parts[0]
    assert systematic == pytest.approx(1, abs=0.25)
    assert variance < 0.25


def test_intervals_scale_with_the_unit_survive_a_file_and_need_a_tracing(draw_tubes, tmp_path):
    mask = draw_tubes((60, 80), 1, [[(10, 0), (50, 80)]], 3)
    image = mask + np.random.default_rng(0).normal(0, 0.3, mask.shape)
    network = infer_network(Volume(image, "zx", (0.25, 0.25)), QUICK)
    in_pixels = intervals(infer_network(image, QUICK))
    assert intervals(network) == pytest.approx(in_pixels * np.c_[[0.25, 1, 1, 0.25, 1]], rel=1e-3)
    write_network(network, tmp_path)
    reopened = infer_network(read_graph(tmp_path / "network.graphml"), QUICK)
    assert intervals(reopened)[[0, 3]] == pytest.approx(intervals(network)[[0, 3]], rel=0.05)
    foreign = replace(network, graph=replace(network.graph, tracing=None))
    assert (intervals(foreign) == sampled_range(network.graph, network.posterior.samples)).all()


def test_an_empty_network_has_no_radius():
    network = infer_network(np.random.default_rng(0).normal(size=(40, 40)), QUICK)
    assert measure(network.graph, network.in_map).total_length == 0
    assert intervals(network)[:, 0] == pytest.approx([0, 0, 0, np.nan, np.nan], nan_ok=True)
