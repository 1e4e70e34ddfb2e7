"""Exported coordinates, against the affine that the source's own header holds."""

from pathlib import Path

import networkx as nx
import nibabel
import nrrd
import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from napari_qpai import infer_network, read_scan
from napari_qpai.io.network_graphml import read_graph
from napari_qpai.io.options import ReadOptions
from napari_qpai.vessels.settings import NetworkSettings
from napari_qpai.workflows.network_results import write_network

QUICK = NetworkSettings(samples=8)
STEPS = Rotation.from_euler("xyz", (20, -35, 110), degrees=True).as_matrix() * (0.2, -0.25, 0.2)
ORIGIN = np.array([1200.5, -31, 7])
LINE = np.array([(3, 6, 5), (36, 15, 12)])  # as (column, row, slice)


def exported_points(folder):
    graph = nx.read_graphml(folder / "network.graphml")
    kept = [(a, edge["path"]) for a, _, edge in graph.edges(data=True) if edge["kept"]]
    nodes = [[graph.nodes[node][axis] for axis in "xyz"] for node, _ in kept]
    paths = [point.split(",") for _, path in kept for point in path.split()]
    return np.concatenate([nodes, np.array(paths, float), np.loadtxt(folder / "network.swc")[:, 2:5]])


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("nifti", {}),
        ("nifti", {"depth_axis": "x", "depth_direction": "up"}),
        ("nrrd", {"depth_axis": "y"}),
        ("no unit", {"depth_axis": "x"}),
        ("2d", {"depth_axis": "x", "depth_direction": "up"}),
        ("one slice", {}),
    ],
)
def test_coordinates_lie_in_the_sources_world(tmp_path, draw_tubes, kind, options):
    ndim = 2 if kind in ("2d", "one slice") else 3
    mask = draw_tubes((40, 22, 18)[:ndim], 1, [LINE[:, :ndim]], 2.5).astype(np.uint8)
    if kind in ("nifti", "one slice"):
        image = nibabel.Nifti1Image(np.atleast_3d(mask), nibabel.affines.from_matvec(STEPS, ORIGIN))
        image.header.set_xyzt_units("mm")
        image.to_filename(path := tmp_path / "mask.nii")
    else:
        header = {"space": "left-posterior-superior", "space directions": STEPS.T[:ndim], "space origin": ORIGIN}
        units = {} if kind == "no unit" else {"space units": ["mm"] * 3}
        nrrd.write(str(path := tmp_path / "mask.nrrd"), mask, header | units)
    network = infer_network(read_scan(path, ReadOptions(**options)), QUICK)
    write_network(network, tmp_path / "first")
    reopened = read_graph(tmp_path / "first" / "network.graphml")
    assert (reopened.paths.grid, reopened.tracing) == (network.graph.paths.grid, network.graph.tracing)
    assert reopened.node_positions() == pytest.approx(network.graph.node_positions(), abs=1e-5)
    write_network(infer_network(reopened, QUICK), tmp_path / "again")
    start, stop = ORIGIN + LINE[:, :ndim] @ STEPS.T[:ndim]
    for folder in (tmp_path / "first", tmp_path / "again"):
        voxels, header = nrrd.read(str(folder / "centrelines.nrrd"))
        drawn = header["space origin"] + np.argwhere(voxels) @ header["space directions"]
        points = exported_points(folder)
        assert KDTree(points).query(drawn)[0].max() < 0.4
        along = (points - start) @ (stop - start) / np.sum((stop - start) ** 2)
        assert np.linalg.norm(points - start - np.outer(along, stop - start), axis=1).max() < 0.2
        assert (along.min(), along.max()) == pytest.approx((0, 1), abs=0.1)
        assert np.median(np.loadtxt(folder / "network.swc")[:, 5]) == pytest.approx(2.5 * 0.23, rel=0.2)


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_network_of_a_placed_image_opens_and_exports_into_the_world(tmp_path, version):
    """Both hold a vessel along row 4 of a NRRD file whose columns run along -y, and whose rows run along x."""
    graph = read_graph(Path(__file__).with_name(f"placed_v{version}.graphml"))
    assert graph.paths.points[:, 0] == pytest.approx(4 * 0.5, abs=0.05)
    assert (graph.paths.length.sum(), graph.decided.tolist()) == (pytest.approx(9.5, abs=0.6), [1, 0, 0])
    assert graph.tracing.source == ("image" if version == 1 else "mask")
    write_network(infer_network(graph, QUICK), tmp_path)
    x, y, z = exported_points(tmp_path).T
    assert (x, z) == (pytest.approx(10 + 4 * 0.5, abs=0.05), pytest.approx(30))
    assert (y.min(), y.max()) == pytest.approx((20 - 19 * 0.5, 20), abs=0.5)
