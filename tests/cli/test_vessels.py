import re
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_qpai import read_scan
from napari_qpai.cli.main import main
from napari_qpai.vessels.models import load_model
from napari_qpai.vessels.training.synthesis import simulate_example
from napari_qpai.workflows.network_outputs import FILES


def qpai(*words):
    return main([str(word) for word in words])


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def chain():
    graph = nx.path_graph(4)
    for edge, probability in zip(graph.edges.values(), (0.99, 0.4, 0.99), strict=True):
        edge.update(probability=probability, annotated=1)
    nx.write_graphml(graph, "chain.graphml")
    return "chain.graphml"


@pytest.mark.parametrize("turned", [(), ("--depth-axis", "x", "--depth-direction", "up")])
def test_images_and_coordinates_overlay_the_file(turned, capsys):
    z, y, _ = np.indices((20, 28, 36))
    tube = np.hypot(z - 6, y - 18) < 2.5
    np.save("tube.npy", tube + np.random.default_rng(0).normal(0, 0.1, tube.shape))
    assert qpai("vessels", "tube.npy", "--spacing-mm", 0.5, "--samples", 40, "--out", "out", *turned) == 0
    assert float(re.search(r"total length +([\d.]+) mm", capsys.readouterr().out)[1]) == pytest.approx(17, abs=1)
    assert qpai("vessels", "out/network.graphml", "--samples", 40, "--out", "again") == 0
    for folder in ("out", "again"):
        centrelines, probability = (tifffile.imread(f"{folder}/{name}.tif") for name in ("centrelines", "probability"))
        assert centrelines[tube].sum() == centrelines.sum() > 30
        assert probability[centrelines > 0].min() > 0.5
        assert (tifffile.imread(f"{folder}/branches.tif")[tube] == 1).mean() > 0.7
        assert read_scan(f"{folder}/branches.tif").spacing_mm == (0.5, 0.5, 0.5)
        assert np.median(np.loadtxt(f"{folder}/network.swc")[:, 3:5], axis=0) == pytest.approx([9, 3], abs=0.4)


def test_a_graph_with_costs_and_a_selection(chain):
    free = ("--root-cost", 0, "--terminal-cost", 0, "--bifurcation-cost", 0, "--sampler", "exact")
    assert qpai("vessels", chain, *free, "--keep", "all", "--min-probability", 0.3, "--out", "free") == 0
    edges = pd.read_csv("free/edges.csv")
    assert edges.marginal.tolist() == pytest.approx([0.99, 0.4, 0.99])
    assert (edges.in_map.tolist(), edges.kept.tolist()) == ([1, 0, 1], [1, 1, 1])
    assert qpai("vessels", chain, "--out", "priced") == 0
    assert pd.read_csv("priced/edges.csv").in_map.all()


def test_bad_input_is_one_line_and_status_2(chain, capsys):
    assert qpai("vessels", chain, "--samples", 8, "--out", "out") == 0
    np.save("image.npy", np.eye(20))
    np.save("mask.npy", np.eye(9))
    for words, cause in (
        (("vessels", chain, "--out", "out"), "--overwrite"),
        (("vessels", "out/network.graphml", "--out", "out", "--overwrite"), "is the input"),
        (("vessels", "none.graphml", "--out", "new"), "cannot be read"),
        (("vessels", chain, "--out", chain), "not a folder"),
        (("vessels", chain, "--samples", 0, "--out", "new"), "samples"),
        (("vessels", chain, "--mask", "mask.npy", "--out", "new"), "not to a graph"),
        (("vessels", "image.npy", "--mask", "mask.npy", "--out", "new"), "9 × 9"),
        (("vessels", "image.npy", "--model", chain, "--out", "new"), "not a qpai model"),
        (("train-vessels", "--out", "m.npz"), "Give one of"),
        (("train-vessels", "--images", "image.npy", "--out", "m.npz"), "--labels"),
        (("train-vessels", "--from-scratch", "2d", "--out", chain), "exists"),
        (("compare-samplers", "--out", "figure.doc"), ".pdf"),
    ):
        capsys.readouterr()
        assert qpai(*words) == 2
        (line,) = capsys.readouterr().err.splitlines()
        assert cause in line


@pytest.mark.parametrize("name", FILES)
def test_a_users_own_file_is_never_replaced_or_deleted(chain, name, capsys):
    (path := Path("out", name)).parent.mkdir()
    if path.suffix == ".tif":
        tifffile.imwrite(path, np.eye(9, dtype=np.uint8))
    else:
        path.write_text(Path(chain).read_text() if path.suffix == ".graphml" else "edge,mine")
    before = path.read_bytes()
    assert qpai("vessels", chain, "--samples", 8, "--out", "out", "--overwrite") == 2
    assert "never replaced" in capsys.readouterr().err
    assert [each.read_bytes() for each in Path("out").iterdir()] == [before]


def test_overwrite_replaces_earlier_results_but_no_input_and_nothing_else(chain):
    bar = np.pad(np.ones((4, 30), np.uint8), 8)
    np.save("bar.npy", bar)
    Path("slices").mkdir()
    for index in range(3):
        tifffile.imwrite(f"slices/{index}.tif", bar)
    for _ in range(2):
        assert qpai("vessels", "bar.npy", "--samples", 8, "--out", "out", "--overwrite") == 0
        assert qpai("compare-samplers", chain, "--samples", 8, "--repeats", 1, "--out", "ours.png", "--overwrite") == 0
    for name in ("mine.svg", "table.csv", "ours.pdf"):
        Path(name).write_text("mine")
    annotated = nx.read_graphml("out/network.graphml")
    nx.set_edge_attributes(annotated, 1, "annotated")
    Path("edited").mkdir()
    nx.write_graphml(annotated, "edited/network.graphml")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    for words in (
        ("vessels", "out/branches.tif", "--out", "out"),
        ("vessels", "bar.npy", "--mask", "out/branches.tif", "--out", "out"),
        ("vessels", "slices", "--out", "slices"),
        ("vessels", "bar.npy", "--out", "edited"),
        ("train-vessels", "--images", "bar.npy", "--labels", "bar.npy", "--out", "bar.npy"),
        ("train-vessels", "--from-scratch", "2d", "--out", "mine.svg"),
        *(("compare-samplers", chain, "--out", name) for name in ("mine.svg", "table.svg", "ours.pdf")),
    ):
        assert qpai(*words, "--overwrite") == 2
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_compare_samplers_shows_that_only_perturbation_is_biased(chain, tmp_path):
    assert qpai("compare-samplers", chain, "--samples", 16, 4000, "--repeats", 2, "--out", "figure.svg") == 0
    error = pd.read_csv("figure.csv").groupby(["samples", "sampler"]).error.mean()[4000]
    assert error["gibbs"] < error["metropolis"] < error["perturbation"]
    assert "CPU time (s)" in (tmp_path / "figure.svg").read_text()


def test_costs_fitted_to_an_unbroken_vessel_penalise_breaks(chain, capsys):
    assert qpai("train-vessels", "--graphs", chain) == 0
    flags = capsys.readouterr().out.split()
    assert qpai("vessels", chain, *flags, "--out", "out") == 0
    assert pd.read_csv("out/edges.csv").marginal[1] > 0.7


def test_without_pytorch_training_says_how_to_install_it_and_costs_are_still_fitted(chain, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    for source in (("--from-scratch", "3d"), ("--images", "unread.npy", "--labels", "unread.npy")):
        assert qpai("train-vessels", *source, "--out", "model.npz") == 2
        (line,) = capsys.readouterr().err.splitlines()
        assert "pip install 'napari-qpai[train]'" in line
    assert not list(Path().glob("*model*"))
    assert qpai("train-vessels", "--graphs", chain) == 0


def test_a_model_trained_on_labels_is_used():
    example = simulate_example(2, 0)
    np.save("image.npy", example.image)
    np.save("labels.npy", example.tubes.nearest(example.image.shape, example.tubes.radius)[0] >= 0)
    quick = ("--steps", 3, "--simulated", 4, "--out", "model.npz")
    load_model(3).save(Path("model.npz"))
    assert qpai("train-vessels", "--images", "image.npy", "--labels", "labels.npy", *quick, "--overwrite") == 0
    assert qpai("vessels", "image.npy", "--model", "model.npz", "--samples", 8, "--out", "out") == 0
    trained = load_model(2, Path("model.npz"))
    assert (trained.regressor["head"] != load_model(2).regressor["head"]).any()
    assert f'"evidence":{trained.costs.evidence}' in Path("out/network.graphml").read_text()
    assert np.load("labels.npy")[tifffile.imread("out/centrelines.tif") > 0].mean() > 0.7


def test_the_manuals_example_runs(scan_file):
    scan_file("scan.tif", shape=(32, 16, 32))
    manual = (Path(__file__).parents[2] / "docs" / "vessels.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], {})
    assert pd.read_csv("network/edges.csv").decision[0] == "accepted"
