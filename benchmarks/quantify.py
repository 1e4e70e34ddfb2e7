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

from napari_qpai import (
    QuantifySettings,
    ReconstructSettings,
    load_device,
    quantify,
    read_scan,
    reconstruct,
    write_volume,
)
from napari_qpai.acoustics.reconstruct import reconstruct_lazily
from napari_qpai.cli.main import main
from napari_qpai.core.resampling import enlarge, resized_spacing
from napari_qpai.simulation.chain import simulate_chain
from napari_qpai.simulation.scans import simulate_scan
from napari_qpai.workflows.sample import sample_path

MOUSE = sample_path().with_name("mouse.tif")
# The device, the shape to which a simulated scan is enlarged, and the method.
CASES = {
    "64×47×62": ("swept-probe", None, "default"),
    "64×47×62, paper": ("swept-probe", None, "paper"),
    "3×48×60×60": ("wide-field", None, "default"),
    "1050×1050": ("msot-ring", (1050, 1050), "default"),
    "128³": ("wide-field", (128,) * 3, "default"),
    "256³": ("wide-field", (256,) * 3, "default"),
    "mouse": ("mouse", None, "default"),
    "mouse, 256³": ("mouse", (256,) * 3, "default"),
}


def scan_for(device, shape):
    if device == "swept-probe":
        return read_scan(sample_path())
    if device == "mouse":
        scan = read_scan(MOUSE)
        if shape is None:
            return scan
        spacing_mm = resized_spacing(scan.spacing_mm, scan.spatial_shape, shape)
        return replace(scan, data=enlarge(scan.data[2], shape), axes="zyx", spacing_mm=spacing_mm, wavelengths_nm=None)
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
    small, device = scan_for(device, None), MOUSE.with_name("mouse-ring.toml") if device == "mouse" else device
    quantify(small, device, settings)
    reports = [time.perf_counter()]
    quantify(scan, device, settings, progress=lambda *_: reports.append(time.perf_counter()))
    reports.append(time.perf_counter())
    write_volume(folder / "scan.tif", scan)
    start = time.perf_counter()
    command = ["qpai", "quantify", folder / "scan.tif", "--device", device, "--method", method, "--out", folder / "out"]
    subprocess.run(command, check=True, capture_output=True)
    cells = reports[-1] - reports[0], time.perf_counter() - start, np.diff(reports).max(), peak_gb()
    print("| {} | {:.1f} | {:.1f} | {:.1f} | {:.1f} |".format(name, *cells), flush=True)


def measure_raw():
    """From time series to maps, at 333² and five wavelengths."""
    device = load_device("msot-ring").but(simulator={"wavelengths_nm": (700, 730, 760, 800, 850)})
    series = simulate_chain(device, 0, 0.02, 0.3).series
    series = replace(series, data=series.data.repeat(4, 0), pulse_energy=None)
    quantify(reconstruct(series, device, ReconstructSettings(pixel_mm=0.5), frame=0), device)
    times = [time.perf_counter()]
    volume = reconstruct_lazily(series, device, ReconstructSettings(pixel_mm=30 / 333))
    for frame in range(4):
        quantify(volume.frame(frame), device)
        times.append(time.perf_counter())
    print("raw frames, s:", np.diff(times).round(1))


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
            special = {"training": lambda: measure_training(Path(scratch)), "raw": measure_raw}
            special.get(sys.argv[1], lambda: measure(sys.argv[1], Path(scratch)))()
    else:
        print(
            "| Scan | Library, s | Command, s | Longest gap in progress, s | Peak GB |\n" + "|---" * 5 + "|", flush=True
        )
        for case in sys.argv[1:] or [*CASES, "raw", "training"]:
            subprocess.run([sys.executable, __file__, case], check=True)
