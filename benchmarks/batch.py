"""The time and the peak memory of `qpai batch` on 5 scans and on 50, and of resuming it."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from napari_qpai import read_scan, write_volume
from napari_qpai.workflows.recipe import Recipe
from napari_qpai.workflows.sample import SAMPLE_DEVICE, sample_path

COMMAND = [sys.executable, "-c", "import sys; from napari_qpai.cli.main import main; sys.exit(main())", "batch"]


def measure(name, folder):
    start, peak, cpu = time.perf_counter(), 0, 0
    arguments = [folder / "scans", "--recipe", folder / "recipe.toml", "--out", folder / "out"]
    process = psutil.Popen([*COMMAND, *arguments], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak, cpu = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
        time.sleep(0.02)
    if process.returncode:
        sys.exit("The batch failed.")
    print(f"| {name} | {time.perf_counter() - start:.1f} | {cpu:.1f} | {peak / 1e6:.0f} |", flush=True)


if __name__ == "__main__":
    sample = read_scan(sample_path())
    print("| Scans of 64 × 12 × 62 | Wall, s | CPU, s | Peak memory, MB |\n|---|---|---|---|")
    for count in (5, 50):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            Recipe(device=SAMPLE_DEVICE).save(folder / "recipe.toml")
            for index in range(count):
                write_volume(folder / f"scans/{index}.tif", replace(sample, data=sample.data[:, index % 35 :][:, :12]))
            measure(count, folder)
            measure(f"{count}, already done", folder)
