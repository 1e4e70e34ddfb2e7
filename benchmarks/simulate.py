"""The cost and the noise of one simulated scan of each device, and how the light solvers scale with the box."""

import time
import tracemalloc

import numpy as np

from napari_qpai import Volume, load_device, simulate_fluence
from napari_qpai.devices.device import built_in_devices
from napari_qpai.optics.settings import FluenceSettings
from napari_qpai.simulation.phantoms import random_phantom
from napari_qpai.simulation.scans import simulate_light, simulate_scan


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def scans():
    print("| Device | CPU seconds a scan | Median noise of the fluence in the region |\n|---|---|---|")
    for name in built_in_devices():
        device = load_device(name)
        simulate_scan(device, 0, 0.001)  # compiles
        (_, truth), seconds = timed(simulate_scan, device, 0)
        again = simulate_light(random_phantom(device, np.random.default_rng(0)).media[0], device, 1, 1)
        first = truth.fluence_per_cm2.reshape(-1, *truth.roi.shape)[0]
        differences = np.log(first[truth.roi] / again.reshape(first.shape)[truth.roi])
        noise = 1.4826 * np.median(abs(differences - np.median(differences))) / np.sqrt(2)
        print(f"| `{name}` | {seconds:.1f} | {noise:.1%} |", flush=True)


def boxes():
    print("\n| 32 mm cube | Solver | CPU seconds | Peak memory, MB |\n|---|---|---|---|")
    for side in (8, 64, 128, 256):  # the first compiles
        box = Volume(np.full((side,) * 3, 0.2, np.float32), "zyx", (32 / side,) * 3)
        for solver in ("monte-carlo", "diffusion"):
            settings = FluenceSettings(solver=solver, photons=1_000_000 if side > 8 else 1000)
            tracemalloc.start()
            _, seconds = timed(simulate_fluence, box, "wide-field", settings)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            if side > 8:
                print(f"| {side}³ | {solver} | {seconds:.2f} | {peak / 1e6:.0f} |", flush=True)


if __name__ == "__main__":
    scans()
    boxes()
