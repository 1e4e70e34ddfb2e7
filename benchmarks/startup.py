"""How soon each command answers, what compiling adds to a first run, and what the plugin adds to napari's start.

The last part needs a display: on a server, start it with `xvfb-run`. Arguments choose among help, compile and napari.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_qpai import read_scan, write_volume
from napari_qpai.cli.main import COMMANDS
from napari_qpai.workflows.sample import sample_path

QPAI = [sys.executable, "-c", "import sys; from napari_qpai.cli.main import main; sys.exit(main())"]
JOBS = (
    "fluence box.tif --device wide-field --photons 1000 --out fluence.tif --overwrite",
    "simulate --device swept-probe --scans 1 --quality 0.001 --out scans{run}",
    "quantify scan.tif --device swept-probe --out results --overwrite",
    "vessels scan.tif --out network{run}",
)
IN_NAPARI = """
import sys, time
import napari, npe2

def report(step, action):
    start = time.perf_counter(), time.process_time()
    result = action()
    print(f"| {step} | {time.perf_counter() - start[0]:.2f} | {time.process_time() - start[1]:.2f} |")
    return result

report("Reading the plugin's manifest", lambda: npe2.PluginManifest.from_distribution("napari-qpai"))
viewer = report("Opening napari itself", lambda: napari.Viewer())
assert not [name for name in sys.modules if name.startswith("napari_qpai.")], "napari's start loaded the plugin"
for widget in npe2.PluginManager.instance().get_manifest("napari-qpai").contributions.widgets:
    name = widget.display_name
    report(f"Opening the dock {name}", lambda: viewer.window.add_plugin_dock_widget("napari-qpai", name))
viewer.close()
"""


def clocks():
    return np.array([time.perf_counter(), os.times().children_user + os.times().children_system])


def seconds(arguments, folder=None, **variables):
    """Wall and CPU time of one command."""
    start = clocks()
    subprocess.run([*QPAI, *arguments], cwd=folder, env=os.environ | variables, stdout=subprocess.DEVNULL, check=True)
    return clocks() - start


def report(name, *times):
    print(f"| {name} | {' | '.join(f'{value:.2f}' for value in np.concatenate(times))} |", flush=True)


def time_help():
    print("| Best of 3 | Wall, s | CPU, s |\n|---|---|---|")
    for words in (["--help"], *([command, "--help"] for command in COMMANDS)):
        report(f"`qpai {' '.join(words)}`", np.min([seconds(words) for _ in range(3)], axis=0))


def time_compiling():
    print("\n| A small job | First run: wall, s | CPU, s | Later runs: wall, s | CPU, s |\n|---|---|---|---|---|")
    sample = read_scan(sample_path())
    for job in JOBS:
        with tempfile.TemporaryDirectory() as folder:
            write_volume(Path(folder, "scan.tif"), replace(sample, data=sample.data[:, :8]))
            write_volume(Path(folder, "box.tif"), replace(sample, data=np.full((32, 32, 32), 0.2, np.float32)))
            runs = [seconds(job.format(run=run).split(), folder, NUMBA_CACHE_DIR=folder) for run in range(2)]
            report(f"`qpai {job.split()[0]}`", *runs)


def time_napari():
    print("\n| In napari | Wall, s | CPU, s |\n|---|---|---|", flush=True)
    subprocess.run([sys.executable, "-c", IN_NAPARI], check=True)


if __name__ == "__main__":
    parts = {"help": time_help, "compile": time_compiling, "napari": time_napari}
    for name in sys.argv[1:] or parts:
        parts[name]()
