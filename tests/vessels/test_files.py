import contextlib
import re
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from napari_qpai import Cancelled, QpaiError, infer_network
from napari_qpai.io import network_graphml
from napari_qpai.io.network_graphml import read_graph
from napari_qpai.vessels.editing import decide
from napari_qpai.vessels.settings import EdgeSelection, NetworkSettings
from napari_qpai.workflows import network_results
from napari_qpai.workflows.network_results import write_network

STORED = Path(__file__).with_name("network_v1.graphml")
QUICK = NetworkSettings(samples=8)


def saved(tmp_path, graph):
    nx.write_graphml(graph, tmp_path / "graph.graphml")
    return tmp_path / "graph.graphml"


def square(**edge):
    graph = nx.cycle_graph(["a", "=b", "ç", "4"])
    for node, (x, y) in zip(graph, [(0, 0), (3, 0), (3, 2), (0, 2)], strict=True):
        graph.nodes[node].update(x=x, y=y)
    for attributes in graph.edges.values():
        attributes.update({"probability": 0.99} | edge)
    return graph


def test_the_stored_file_of_version_1_opens():
    graph = read_graph(STORED)
    assert graph.paths.length.tolist() == pytest.approx([1, 0.4, 0.6])
    assert graph.paths.of(0).tolist() == [[0.1, 0], [0.5, 0.3], [0.1, 0.6]]
    assert (graph.paths.grid.shape, graph.costs.root, graph.decided.tolist()) == ((8, 12), 0.5, [0, 1, -1])


def test_an_export_reads_back_with_its_paths_costs_and_decisions(tmp_path, draw_tubes):
    mask = draw_tubes((24, 20, 40), 1, [[(5, 5, 0), (12, 10, 20)], [(12, 10, 20), (4, 15, 39)]], 2)
    network = decide(infer_network(mask, NetworkSettings(samples=8, root_cost=3, loops=True)), 2, False)
    write_network(network, tmp_path)
    graph, before = read_graph(tmp_path / "network.graphml"), network.graph
    assert (graph.costs, graph.loops, graph.paths.grid) == (before.costs, True, before.paths.grid)
    assert (graph.probability == before.probability).all()
    assert (graph.decided == before.decided).all()
    assert (np.sort(graph.ends) == np.sort(before.ends)).all()
    assert graph.paths.length == pytest.approx(before.paths.length, abs=1e-4)
    assert not infer_network(graph, QUICK).in_map[2]


@pytest.mark.parametrize("loops", [False, True])
def test_tables_and_swc_hold_the_kept_edges(tmp_path, loops):
    network = infer_network(read_graph(saved(tmp_path, square(radius=0.5))), NetworkSettings(loops=loops))
    write_network(network, tmp_path, EdgeSelection(min_probability=0.5))
    edges = pd.read_csv(tmp_path / "edges.csv", dtype={"source": str, "target": str})
    assert {*edges.source, *edges.target} == {"a", "'=b", "ç", "4"}
    assert edges.kept.sum() == 3 + loops
    length = edges.length[edges.kept == 1].sum()
    assert pd.read_csv(tmp_path / "branches.csv").length.tolist() == [length]
    assert pd.read_csv(tmp_path / "network_statistics.csv", index_col=0).kept["total_length"] == length
    swc = np.loadtxt(tmp_path / "network.swc")
    parent = swc[1:, 6].astype(int)
    assert swc[0, 6] == -1
    assert ((parent > 0) & (parent < swc[1:, 0])).all()
    assert np.linalg.norm(swc[1:, 2:5] - swc[parent - 1, 2:5], axis=1).sum() == length
    assert swc[:, 2:6].max(0).tolist() == [3, 2, 0, 0.5]


def test_graphs_as_other_programs_save_them(tmp_path):
    both_ways, as_text, defaulted = square().to_directed(), square(probability="0.99"), square()
    defaulted.graph["edge_default"] = {"probability": 0.99}
    del defaulted.edges["a", "4"]["probability"]
    for graph in (both_ways, as_text, defaulted):
        assert read_graph(saved(tmp_path, graph)).probability.tolist() == [0.99] * 4
    both_ways.edges["a", "4"]["probability"] = 0.5
    with pytest.raises(QpaiError, match="another probability each way"):
        read_graph(saved(tmp_path, both_ways))
    for graph in (square(probability=1), square(probability=0), nx.Graph(), nx.empty_graph(3)):
        network = infer_network(read_graph(saved(tmp_path, graph)), QUICK)
        write_network(network, tmp_path / "out", overwrite=True)
        assert network.in_map.sum() == 3 * any(p for *_, p in graph.edges(data="probability"))


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (nx.path_graph(3), "Edge 0 – 1 has no 'probability'"),
        (square(probability=87), "from 0 to 1"),
        (square(probability=np.nan), "from 0 to 1"),
        (square(probability="0,5"), "not a number"),
        (square(radius=-1), "not negative"),
        (square(path="1,2 3"), "not a list of points"),
        (square(decision="maybe"), "accepted or rejected"),
        (nx.Graph([(1, 1, {"probability": 0.5})]), "to itself"),
        (nx.Graph(qpai='{"version": 3}'), "later release"),
        (nx.Graph(qpai='{"version": 1, "shape": [99999, 99999], "spacing": [1, 1]}'), "up to"),
    ],
)
def test_bad_graphs_are_refused_by_cause(tmp_path, graph, message):
    with pytest.raises(QpaiError, match=f"graph.graphml.*{message}"):
        read_graph(saved(tmp_path, graph))


def test_files_past_the_limits_are_refused_unparsed(tmp_path, monkeypatch):
    (path := tmp_path / "large.graphml").write_bytes(b"<edge " * 500_001)
    with pytest.raises(QpaiError, match="limit of 500,000 edges"):
        read_graph(path)
    monkeypatch.setattr(network_graphml, "MAX_BYTES", 2**20)
    with pytest.raises(QpaiError, match="limit of 1 MB"):
        read_graph(path)


def test_fuzzed_graphs_are_refused_or_exported(tmp_path):
    words, rng, opened = re.split(r"([\w.]+)", STORED.read_text()), np.random.default_rng(0), 0
    numbers = [index for index, word in enumerate(words) if word[:1].isdigit()]
    for _ in range(250):
        changed = words.copy()
        index = rng.choice(numbers) if rng.random() < 0.7 else rng.integers(len(words))
        changed[index] = rng.choice(["", "0", "-1", "nan", "inf", "1e300", "1e9", "1e-300", "x", "<", "2", "0.5"])
        (path := tmp_path / "fuzzed.graphml").write_text("".join(changed))
        with contextlib.suppress(QpaiError):
            graph = read_graph(path)
            opened += 1
            if opened % 3 == 0:
                write_network(infer_network(graph, QUICK), tmp_path / "out", overwrite=True)
    assert 20 < opened < 200


def test_results_are_replaced_only_when_asked_and_whole(tmp_path, monkeypatch):
    network = infer_network(read_graph(STORED), QUICK)
    write_network(network, tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    other = infer_network(replace(network.graph, paths=None), QUICK)

    def cancel(fraction, _):
        if fraction > 0.6:
            raise Cancelled

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    with pytest.raises(QpaiError, match="--overwrite"):
        write_network(other, tmp_path)
    with pytest.raises(Cancelled):
        write_network(other, tmp_path, overwrite=True, progress=cancel)
    with monkeypatch.context() as patch, pytest.raises(QpaiError, match="No space left"):
        patch.setattr(network_results, "write_graph", full_disk)
        write_network(other, tmp_path, overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    write_network(other, tmp_path, overwrite=True)
    assert {path.suffix for path in tmp_path.iterdir()} == {".csv", ".graphml"}
