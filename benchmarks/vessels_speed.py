"""Time and peak memory of vessel networks in the library and on the command line, each case in its own process."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np


def timed(name, function):
    wall, cpu = time.perf_counter(), time.process_time()
    result = function()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"| {name} | {cpu:.2f} | {wall:.2f} | {peak:.0f} |", flush=True)
    return result


def tiled_image(ndim, tiles):
    """Simulated vessel trees in noise, at seeds that no model was trained on."""
    from napari_qpai.vessels.training.growth import grow_trees

    rng, shape = np.random.default_rng(5), ((256 if ndim == 2 else 64),) * ndim
    image = rng.normal(0, 0.3, np.multiply(shape, tiles)).astype(np.float32)
    for corner in np.ndindex((tiles,) * ndim):
        tubes, _ = grow_trees(rng, shape, 5 if ndim == 2 else 3, 1, 1000 if ndim == 2 else 400)
        image[tuple(slice(n * side, (n + 1) * side) for n, side in zip(corner, shape, strict=True))] += (
            tubes.nearest(shape, tubes.radius)[0] >= 0
        )
    return image


def solvers():
    from napari_qpai import infer_network
    from napari_qpai.evaluation.network_samplers import random_graph
    from napari_qpai.vessels.editing import decide
    from napari_qpai.vessels.energy import energy_of
    from napari_qpai.vessels.inference import feasible_start, sample_posterior
    from napari_qpai.vessels.intervals import intervals
    from napari_qpai.vessels.settings import NetworkSettings
    from napari_qpai.vessels.solvers.map_solver import solve_map

    def problem(nodes, edges, seed=0):
        graph = random_graph(nodes, edges, seed)
        return energy_of(graph), feasible_start(graph, energy_of(graph)), np.ones(edges, bool)

    decide(infer_network(random_graph(20, 40, 0)), 0, True)  # loads the kernels
    for nodes, seed in ((2000, 0), (1000, 1), (600, 2)):
        solve = lambda: solve_map(*problem(nodes, 3000, seed), gap=0.01, time_limit_s=60)  # noqa: B023, E731
        assert timed(f"MAP proven within 1%, 3,000 edges on {nodes:,} nodes", solve).gap <= 0.01
    for sampler in ("gibbs", "metropolis"):
        sample = lambda: sample_posterior(*problem(4000, 10_000), NetworkSettings(sampler=sampler))  # noqa: B023, E731
        timed(f"1,000 sweeps of 10,000 edges, {sampler}", sample)
    graph = random_graph(4000, 10_000, 0)
    network = infer_network(graph, NetworkSettings(samples=200, time_limit_s=1))
    after = timed("One decision among 10,000 edges", lambda: decide(network, network.doubtful()[0], True))
    timed("Intervals of 10,000 edges", lambda: intervals(after))


def image(ndim, tiles):
    from napari_qpai import infer_network
    from napari_qpai.workflows.network_results import write_network

    infer_network(tiled_image(ndim, 1))  # loads the kernels
    data = tiled_image(ndim, tiles)
    network = timed(f"infer_network, {data.shape[0]}{'²³'[ndim - 2]} voxels", lambda: infer_network(data))
    with tempfile.TemporaryDirectory() as folder:
        timed(f"write_network, its {len(network.marginal):,} edges", lambda: write_network(network, folder))


def command():
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "image.npy"), tiled_image(2, 4))
        words = ["qpai", "vessels", Path(folder, "image.npy"), "--out", folder, "--overwrite"]
        for name in ("first ever run, which compiles", "later runs"):
            wall, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
            subprocess.run(words, check=True, capture_output=True, env=os.environ | {"NUMBA_CACHE_DIR": folder})
            wall, after = time.perf_counter() - wall, resource.getrusage(resource.RUSAGE_CHILDREN)
            cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
            print(f"| qpai vessels, 1024² voxels, {name} | {cpu:.1f} | {wall:.1f} | |", flush=True)


CASES = {
    "solvers": solvers,
    "2d": lambda: image(2, 4),
    "2d-large": lambda: image(2, 12),
    "3d": lambda: image(3, 2),
    "3d-large": lambda: image(3, 4),
    "command": command,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", nargs="?", choices=CASES)
    if case := parser.parse_args().case:
        CASES[case]()
    else:
        print("| Job | CPU s | Wall s | Peak MB |\n|---|---|---|---|", flush=True)
        for case in CASES:
            subprocess.run([sys.executable, __file__, case], check=True)
