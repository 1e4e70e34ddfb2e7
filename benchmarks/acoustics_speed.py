"""Reconstruction beside PATATO 0.7, at 333² from 256 × 2030 samples; and a 128³ volume from 1,024 detectors.

It needs `pip install patato==0.7.0`, and 9 GB for PATATO's model. Each contestant runs in a process of its own.
The time series follow PATATO's own assumptions: spherical waves, a flat response and one speed of sound.
"""

import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import numpy as np
from outline import random_body
from scipy import ndimage

from napari_qpai import Device, ReconstructSettings, TimeSeries, load_device
from napari_qpai.acoustics.geometry import FieldOfView
from napari_qpai.acoustics.reconstruct import reconstruct_lazily
from napari_qpai.acoustics.speeds import Speeds
from napari_qpai.simulation.recording import record

PIXELS, PIXEL_MM, FRAMES, WAVELENGTHS = 333, 0.075, 3, 8
FLAT = {"frequencies_mhz": (0.01, 20), "magnitude": (1, 1), "phase_rad": (0, 0), "spreading": 1}
RING = load_device("msot-ring")
RING = Device(name="flat", scanner=RING.scanner, calibration={"response": FLAT})


def scan():
    body = ndimage.zoom(random_body(np.random.default_rng(7))[0][17:183, 17:183], 2 * PIXELS / 166, order=1)
    fine = FieldOfView((2 * PIXELS, 1, 2 * PIXELS), (PIXEL_MM / 2,) * 3, (0, 0, 0))
    series = record(body[None, :, None], fine, RING, Speeds(1500))
    data = np.zeros((FRAMES, WAVELENGTHS, 256, 2030), np.float32)
    data[..., : series.data.shape[-1]] = series.data[..., :2030]
    data += np.random.default_rng(0).normal(0, 0.1 * data.std(), data.shape)
    return replace(series, data=data, pixel_mm=PIXEL_MM), body.reshape(PIXELS, 2, PIXELS, 2).mean(axis=(1, 3))


def clock():
    return np.array([time.perf_counter(), time.process_time()])


def ours(series, method):
    def set_up():
        return reconstruct_lazily(series, RING, ReconstructSettings(method=method)).data

    set_up()[0]  # loads the kernels
    start = clock()
    images = set_up()
    ready = clock()
    found = np.asarray(images)
    return ready - start, (clock() - ready) / FRAMES / WAVELENGTHS, [found[0, 0]]


def theirs(series, method):
    warnings.simplefilter("ignore")
    geometry, grid = series.positions_mm[:, [2, 0, 1]] / 1000, (PIXELS, PIXELS, 1)
    field = ((PIXELS - 1) * PIXEL_MM / 1000,) * 2 + (0,)
    if method == "backprojection":  # delay and sum alone, with none of its filtering or interpolation
        from patato.recon import ReferenceBackprojection

        def run():
            return np.asarray(
                ReferenceBackprojection(grid, field).reconstruct(series.data, 4e7, geometry, grid, field, 1500)
            )

        run()  # compiles
        start = clock()
        run()
        return np.zeros(2), (clock() - start) / FRAMES / WAVELENGTHS, []
    from patato.recon.model_based.model_based import ModelBasedReconstruction
    from pylops import Identity
    from pylops.optimization.leastsquares import regularized_inversion

    start, model = clock(), {"geometry": geometry, "fs": 4e7, "nt": 2030, "c": 1500}
    solver = ModelBasedReconstruction(grid, field, model, regulariser="identity", reg_lambda=0, iter_lim=20, gpu=False)
    ready = clock()
    images = [solver.reconstruct(series.data[:1, :1], 4e7, geometry, grid, field).squeeze()]
    taken = clock() - ready
    # Its quality is the best of three strengths of its regulariser.
    matrix, traces = solver._model_matrix[0], series.data[0, 0].ravel()
    size = np.linalg.norm(matrix @ images[0].ravel()) / np.linalg.norm(images[0])
    for share in (0.1, 0.5):
        found = regularized_inversion(matrix, traces, [Identity(PIXELS**2)], epsRs=[share * size], iter_lim=20)[0]
        images.append(found.reshape(PIXELS, PIXELS))
    return ready - start, taken, images


def volume(*_):
    up, around = np.linspace(-1, 0, 1024), np.arange(1024) * np.pi * (3 - 5**0.5)
    positions = 40 * np.column_stack([up, np.sqrt(1 - up**2) * np.cos(around), np.sqrt(1 - up**2) * np.sin(around)])
    data = np.random.default_rng(0).normal(size=(1, 1, 1024, 2030)).astype(np.float32)
    series = TimeSeries(data, 40, positions, speed_of_sound_m_s=1500, field_of_view_mm=((-6.4, 6.4),) * 3)
    for pixel_mm in (1.6, 0.1):  # the first loads the kernels
        start = clock()
        np.asarray(
            reconstruct_lazily(series, None, ReconstructSettings(method="backprojection", pixel_mm=pixel_mm)).data
        )
    return np.zeros(2), clock() - start, []


def with_memory(function, *arguments):
    return *function(*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


if __name__ == "__main__":
    series, truth = scan()
    runs = [(who, method) for method in ("backprojection", "model-based") for who in (ours, theirs)]
    print("contestant, method: set-up s; wall s an image (CPU s); peak GB; correlation with the truth")
    for who, method in [*runs, (volume, "128³")]:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            set_up, each, images, peak = pool.submit(with_memory, who, series, method).result()
        best = max((np.corrcoef(image.ravel(), truth.ravel())[0, 1] for image in images), key=abs, default=np.nan)
        print(
            f"{who.__name__}, {method}: {set_up[0]:.2f}; {each[0]:.4f} ({each[1]:.4f}); {peak:.2f}; {best:.3f}",
            flush=True,
        )
