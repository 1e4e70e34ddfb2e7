"""Time and peak memory of quantification and training, each in a process of its own.

python benchmarks/quantify.py [CASE ...]
"""

import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_qpai import QuantifySettings, load_device, quantify, read_scan, write_volume
from napari_qpai.cli.main import main
from napari_qpai.core.resampling import enlarge, resized_spacing
from napari_qpai.simulation.scans import simulate_scan
from napari_qpai.workflows.sample import sample_path

# The device, the shape to which a simulated scan is enlarged, and the method.
CASES = {
    "64×47×62": ("swept-probe", None, "default"),
    "64×47×62, paper": ("swept-probe", None, "paper"),
    "3×48×60×60": ("wide-field", None, "default"),
    "333×333": ("msot-ring", (333, 333), "default"),
    "1050×1050": ("msot-ring", (1050, 1050), "default"),
    "128³": ("wide-field", (128,) * 3, "default"),
    "256³": ("wide-field", (256,) * 3, "default"),
}


def scan_for(device, shape):
    if device == "swept-probe":
        return read_scan(sample_path())
    device = load_device(device)
    scan = simulate_scan(device.but(simulator={"wavelengths_nm": ()}) if shape else device, 5, 0.5).scan
    if shape is None:
        return scan
    data = (
        enlarge(scan.data, shape)
        + np.random.default_rng(0).standard_normal(shape, np.float32) * device.calibration.noise.std
    )
    return replace(scan, data=data, spacing_mm=resized_spacing(scan.spacing_mm, scan.spatial_shape, shape))


def peak_gb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def measure(name, folder):
    device, shape, method = CASES[name]
    scan, settings = scan_for(device, shape), QuantifySettings(method=method)
    quantify(scan_for(device, None), device, settings)
    reports = [time.perf_counter()]
    quantify(scan, device, settings, progress=lambda *_: reports.append(time.perf_counter()))
    reports.append(time.perf_counter())
    write_volume(folder / "scan.tif", scan)
    start = time.perf_counter()
    command = ["qpai", "quantify", folder / "scan.tif", "--device", device, "--method", method, "--out", folder / "out"]
    subprocess.run(command, check=True, capture_output=True)
    cells = reports[-1] - reports[0], time.perf_counter() - start, np.diff(reports).max(), peak_gb()
    print("| {} | {:.1f} | {:.1f} | {:.1f} | {:.1f} |".format(name, *cells), flush=True)


def measure_training(folder):
    """A new fixed-light device with the default grid, ranges and number of scans."""
    (folder / "new.toml").write_text(
        'name = "new"\ngain = 800\n[[lights]]\nshape = "disc"\nsize_mm = 18\n[noise]\nstd = 3\n'
    )
    start = time.perf_counter()
    main(["train", "--device", str(folder / "new.toml"), "--out", str(folder / "new.npz")])
    print(f"training: {time.perf_counter() - start:.0f} s, {time.process_time():.0f} CPU s, {peak_gb():.1f} GB")


if __name__ == "__main__":
    if len(sys.argv) == 2:
        with tempfile.TemporaryDirectory() as scratch:
            measure_training(Path(scratch)) if sys.argv[1] == "training" else measure(sys.argv[1], Path(scratch))
    else:
        print(
            "| Scan | Library, s | Command, s | Longest gap in progress, s | Peak GB |\n" + "|---" * 5 + "|", flush=True
        )
        for case in sys.argv[1:] or [*CASES, "training"]:
            subprocess.run([sys.executable, __file__, case], check=True)
