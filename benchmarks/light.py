"""The light solvers beside MCX-CL, on one thread each: merit by depth, bias, and the diffusion solver's time.

It needs `pip install pmcxcl` and an OpenCL driver for the processor, such as Debian's pocl-opencl-icd.
An argument sets the first seed.
"""

import contextlib
import ctypes
import os
import sys
import time

for variable in ("NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POCL_CPU_MAX_CU_COUNT", "POCL_MAX_PTHREAD_COUNT"):
    os.environ[variable] = "1"
if sys.platform == "linux":  # otherwise the copy inside pmcxcl's wheel keeps PoCL from compiling
    ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)

import numpy as np  # noqa: E402
import pmcxcl  # noqa: E402

from napari_qpai import Device, Volume, simulate_fluence  # noqa: E402
from napari_qpai.optics.settings import FluenceSettings  # noqa: E402

SHAPE, VOXEL_MM = (64, 47, 62), 0.6
SCATTERING_PER_CM, ANISOTROPY = 150, 0.9
BEAM_X_MM, BEAM_Y_MM = 30, 10
ABSORPTIONS_PER_CM = np.array([0.1, 3, 6, 10], np.float32)
VESSELS_MM = ((8, -9, 1.5), (13, 8, 2.5), (21, -2, 3))  # depth, x and radius of cylinders along y
DEPTHS_MM = (5, 15, 25)
RUNS = 16

Z, Y, X = (np.indices(SHAPE) + 0.5 - np.reshape((0, SHAPE[1] / 2, SHAPE[2] / 2), (3, 1, 1, 1))) * VOXEL_MM
LABELS = sum(n * (np.hypot(Z - z, X - x) < radius) for n, (z, x, radius) in enumerate(VESSELS_MM, 1))
UNDER_BEAM = (abs(X) < BEAM_X_MM / 2) & (abs(Y) < BEAM_Y_MM / 2) & (LABELS == 0)
LAYERS = [UNDER_BEAM & (abs(Z - depth) < VOXEL_MM) for depth in DEPTHS_MM]
ABSORPTION = Volume(ABSORPTIONS_PER_CM[LABELS], "zyx", (VOXEL_MM,) * 3)
BEAM = Device(name="beam", lights=[{"shape": "rectangle", "size_mm": (BEAM_X_MM, BEAM_Y_MM)}])


def ours(photons, seed, **options):
    settings = FluenceSettings(
        scattering_per_cm=SCATTERING_PER_CM, anisotropy=ANISOTROPY, photons=photons, seed=seed, **options
    )
    return simulate_fluence(ABSORPTION, BEAM, settings).data


def peer(photons, seed):
    """MCX counts in voxels, in 1/mm and in (x, y, z). Label 0 is the outside."""
    beam = np.divide((BEAM_X_MM, BEAM_Y_MM), VOXEL_MM)
    media = [(0, 0, 1, 1), *((mua / 10, SCATTERING_PER_CM / 10, ANISOTROPY, 1) for mua in ABSORPTIONS_PER_CM)]
    scene = {"vol": np.asfortranarray(LABELS.T + 1, np.uint8), "prop": np.array(media), "unitinmm": VOXEL_MM}
    light = {"srctype": "planar", "srcpos": [*(SHAPE[:0:-1] - beam) / 2, 0], "srcdir": [0, 0, 1], "issrcfrom0": 1}
    light |= {"srcparam1": [beam[0], 0, 0, 0], "srcparam2": [0, beam[1], 0, 0]}
    steady = {"tstart": 0, "tend": 1e-6, "tstep": 1e-6, "isreflect": 0, "issavedet": 0, "outputtype": "fluence"}
    work = {"nphoton": photons, "seed": seed + 1, "autopilot": 0, "nthread": 64, "nblocksize": 1}
    with quiet():
        return 100 * pmcxcl.run(scene | light | steady | work)["flux"][..., 0].T


@contextlib.contextmanager
def quiet():
    """MCX writes its log straight to the file descriptor."""
    kept = os.dup(1)
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def timed(solver, photons, seed=0):
    start = time.process_time()
    return solver(photons, seed), time.process_time() - start


SOLVERS = {
    "pmcxcl": (peer, 60_000),
    "qpai, default": (ours, 250_000),
    "qpai, --no-windows": (lambda photons, seed: ours(photons, seed, windows=False), 400_000),
}


def main(first_seed):
    for solver, _ in SOLVERS.values():
        solver(1000, 0)  # compiles
    start_up = min(timed(peer, 64)[1] for _ in range(3))  # not held against the peer
    fluences, seconds = {name: [] for name in SOLVERS}, dict.fromkeys(SOLVERS, 0) | {"pmcxcl": -start_up}
    for seed in range(first_seed, first_seed + RUNS):  # in turns, so that all meet the same load
        for name, (solver, photons) in SOLVERS.items():
            fluence, spent = timed(solver, photons, seed)
            fluences[name].append(fluence)
            seconds[name] += spent / RUNS
    fluences = {name: np.array(runs, float) for name, runs in fluences.items()}
    best = fluences["qpai, default"].mean(axis=0)

    def merits(name):
        """1 / (relative variance of a voxel × CPU seconds)"""
        variance = fluences[name].var(axis=0, ddof=1)
        return np.array([np.sum(best[layer] ** 2) / np.sum(variance[layer]) / seconds[name] for layer in LAYERS])

    depths = " / ".join(map(str, DEPTHS_MM))
    print(f"| Solver | Photons per CPU second | Merit at {depths} mm | Times pmcxcl's |\n|---|---|---|---|")
    for name, (_, photons) in SOLVERS.items():
        own, ratio = (" / ".join(f"{v:.3g}" for v in row) for row in (merits(name), merits(name) / merits("pmcxcl")))
        print(f"| {name} | {round(photons / seconds[name], -2):,.0f} | {own} | {ratio} |")

    regions = {f"{depth} mm": layer for depth, layer in zip(DEPTHS_MM, LAYERS, strict=True)}
    regions |= {"vessels": LABELS > 0, "whole box": LABELS >= 0}
    print(f"\n| Mean fluence against pmcxcl's, % ± SE | {' | '.join(regions)} |\n|---|{'---|' * len(regions)}")
    for name in list(SOLVERS)[1:]:
        print(f"| {name} | {' | '.join(bias(fluences[name], fluences['pmcxcl'], mask) for mask in regions.values())} |")

    runs = [timed(lambda photons, seed: ours(photons, seed, solver="diffusion"), 1) for _ in range(7)]
    error = 100 * abs(runs[0][0] / best - 1)
    print(
        f"\nDiffusion takes {1000 * np.median([spent for _, spent in runs]):.0f} ms. Its median error against Monte "
        f"Carlo is {np.median(error[(LABELS == 0) & (Z < 25)]):.1f}% in the background down to 25 mm, and "
        f"{np.median(error[LABELS > 0]):.1f}% in the vessels; both include Monte Carlo's noise."
    )


def bias(found, reference, mask):
    means = np.array([runs[:, mask].mean(axis=1) for runs in (found, reference)])
    means *= 100 / means[1].mean()
    return f"{means[0].mean() - 100:+.2f} ± {np.sqrt(means.var(axis=1, ddof=1).sum() / RUNS):.2f}"


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 0)
