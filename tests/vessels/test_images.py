from itertools import pairwise

import numpy as np
import pytest

from napari_qpai import QpaiError, Volume, infer_network
from napari_qpai.vessels.drawing import branch_labels, draw_paths
from napari_qpai.vessels.graph import HypothesisGraph, Paths
from napari_qpai.vessels.measures import branches, measure, sampled_range
from napari_qpai.vessels.settings import NetworkSettings

FORK = [[(60, 5), (60, 60)], [(60, 60), (20, 110)], [(60, 60), (105, 110)]]
FORK_LENGTH = 55 + np.hypot(40, 50) + np.hypot(45, 50)


def infer(image, mask=None, **settings):
    return infer_network(image, NetworkSettings(samples=40, **settings), mask=mask)


def statistics(network):
    return measure(network.graph, network.in_map)


def noisy(mask, noise=0.25):
    return mask + np.random.default_rng(0).normal(0, noise, mask.shape)


def test_measures_of_a_graph_drawn_by_hand():
    nodes = np.array([(0, 0), (3, 4), (6, 0), (6, 10), (16, 0), (50, 50), (50, 52)], float)
    ends = np.array([(0, 1), (2, 1), (2, 3), (2, 4), (5, 6)])
    paths = Paths(nodes[ends].reshape(-1, 2), np.arange(0, 11, 2), np.array([2, 2, 1, 1, 4.0]))
    graph, everything = HypothesisGraph(tuple("abcdefg"), ends, np.ones(5), paths), np.ones(5, bool)
    assert measure(graph, everything) == pytest.approx((32, 1, 2, 48 / 32, 32 / 28))
    assert branches(graph, everything).label.tolist() == [1, 1, 2, 3, 4]
    samples = np.array([everything] * 90 + [[1, 1, 1, 1, 0]] * 10, bool)
    assert sampled_range(graph, samples)[0].tolist() == [30, 32, 32]


@pytest.mark.parametrize("look", ["mask", "noisy", "dark", "huge", "tiny", "holes"])
def test_a_fork_in_2d(draw_tubes, look):
    mask = draw_tubes((120, 116), 1, FORK, 2.5)
    image = {"mask": mask, "dark": 9 - noisy(mask), "huge": noisy(mask) * 1e300, "tiny": noisy(mask) * 1e-300}.get(
        look, noisy(mask)
    )
    if look == "holes":
        image[:10, :40], image[110, 3] = np.nan, np.inf
    network = infer(image, dark=look == "dark")
    length, forks, trees, radius, tortuosity = statistics(network)
    assert (forks, trees) == (1, 1)
    assert length == pytest.approx(FORK_LENGTH, rel=0.06)
    assert radius == pytest.approx(2.5, rel=0.15)
    assert 1 <= tortuosity < 1.05
    assert mask[draw_paths(network.graph, network.in_map)].mean() > 0.97
    assert "in pixels" in network.notes[0]


def test_no_stretch_of_vessel_is_in_two_edges(draw_tubes):
    graph = infer(noisy(draw_tubes((120, 116), 1, FORK, 4))).graph
    assert graph.paths.length[graph.probability > 0.5].sum() == pytest.approx(FORK_LENGTH, rel=0.08)


def test_a_noisy_fork_on_unequal_voxels_becomes_a_region_for_each_branch(draw_tubes):
    spacing, fork = (0.1, 0.2, 0.1), [[(2, 2.4, 0), (2, 2.4, 3)], [(2, 2.4, 3), (1, 0.6, 6)], [(2, 2.4, 3), (3, 4, 6)]]
    mask = draw_tubes((40, 24, 64), spacing, fork, 0.3)
    network = infer(Volume(noisy(mask), "zyx", spacing))
    length, forks, trees, radius, _ = statistics(network)
    assert (forks, trees, network.graph.paths.unit) == (1, 1, "mm")
    assert length == pytest.approx(sum(np.linalg.norm(np.subtract(*line)) for line in fork), rel=0.08)
    assert radius == pytest.approx(0.3, rel=0.2)
    labels = branch_labels(network.graph, network.in_map)
    assert sorted([labels[20, 12, 10], labels[13, 6, 51], labels[27, 18, 51]]) == [1, 2, 3]
    assert 2 * (mask & (labels > 0)).sum() / (mask.sum() + (labels > 0).sum()) > 0.8


def test_a_bar_of_even_width_survives_and_a_tube_across_thick_slices_keeps_its_radius(draw_tubes):
    bar = np.zeros((16, 16, 48), np.uint8)
    bar[6:10, 6:10] = 1
    assert statistics(infer(bar))[:4] == (pytest.approx(46, abs=2), 0, 1, pytest.approx(4 / np.sqrt(np.pi), rel=0.1))
    tube = draw_tubes((12, 32, 32), (0.4, 0.1, 0.1), [[(-1, 1.5, 1.5), (9, 1.5, 1.5)]], 0.4)
    length, _, _, radius, _ = statistics(infer(Volume(tube, "zyx", (0.4, 0.1, 0.1))))
    assert (length, radius) == (pytest.approx(4.4, abs=0.4), pytest.approx(0.4, rel=0.1))


def test_a_ring_closes_only_with_loops(draw_tubes):
    angles = np.linspace(0, 2 * np.pi, 40)
    ring = draw_tubes((90, 90), 1, list(pairwise(45 + 30 * np.c_[np.cos(angles), np.sin(angles)])), 2)
    opened, closed = infer(ring), infer(ring, loops=True)
    assert closed.in_map.sum() == opened.in_map.sum() + 1
    assert ["--loops" in " ".join(network.notes) for network in (opened, closed)] == [True, False]
    assert statistics(closed).total_length == pytest.approx(60 * np.pi, rel=0.03)


def test_a_wide_vessel_is_found_unasked_but_does_not_cost_the_thin_ones(draw_tubes):
    wide = draw_tubes((160, 240), 1, [[(70, -20), (90, 260)]], 22)
    network = infer(noisy(wide, 0.1))
    assert statistics(network).mean_radius == pytest.approx(22, rel=0.2)
    thin = draw_tubes((160, 240), 1, [[(row, 0), (row + 4, 240)] for row in (6, 20, 34, 126, 140)], 1)
    network = infer(noisy(wide | thin, 0.1))
    assert draw_paths(network.graph, network.in_map)[thin].sum() > 0.85 * 5 * 240


def test_a_mask_limits_the_search_and_dark_vessels_get_a_hint(draw_tubes):
    image, left = noisy(draw_tubes((120, 116), 1, FORK, 2.5), 0.1), np.zeros((120, 116), bool)
    left[:, :45] = True
    assert statistics(infer(image, left))[:3] == (pytest.approx(40, abs=4), 0, 1)
    assert any("--dark" in note for note in infer(-image).notes)


@pytest.mark.parametrize("shape", [(1, 120, 116), (120, 1, 116)])
def test_one_slice_is_a_2d_image(draw_tubes, shape):
    mask = draw_tubes((120, 116), 1, FORK, 2.5)
    network = infer(mask.reshape(shape))
    assert statistics(network) == pytest.approx(statistics(infer(mask)))
    assert draw_paths(network.graph, network.in_map).shape == shape


@pytest.mark.parametrize(
    "image",
    [
        np.zeros((20, 20)),
        np.full((8, 8, 8), np.nan),
        np.ones((1, 1, 1)),
        np.arange(30.0)[None],
        np.eye(2),
        np.pad([[1]], 5),
        np.pad([[[1]]], 3),
        np.random.default_rng(0).normal(size=(32, 32, 32)),
        Volume(np.random.default_rng(0).normal(size=(2, 9, 9)), "zyx", (1e-6, 1, 1)),
    ],
)
def test_an_image_without_vessels_gives_an_empty_network_and_says_so(image):
    network = infer(image)
    assert statistics(network)[:3] == (0, 0, 0)
    assert "No vessels were found." in network.notes
    assert not branch_labels(network.graph, network.in_map).any()


@pytest.mark.parametrize(
    ("image", "mask", "message"),
    [
        (np.zeros(5), None, "2D or 3D"),
        (np.zeros((4, 4), complex), None, "numbers"),
        (np.zeros((4, 4)), np.ones((4, 5), bool), "mask has shape"),
        (np.broadcast_to(0, (1000, 1000, 1000)), None, "limit"),
        (Volume(np.zeros((3, 4, 4)), "tzx", (1, 1)), None, "--frame"),
    ],
)
def test_bad_images_are_refused(image, mask, message):
    with pytest.raises(QpaiError, match=message):
        infer(image, mask)
