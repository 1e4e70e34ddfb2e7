"""How the viewer answers: a move of the slider, the longest freeze in each action, Cancel, and many runs.

It needs a display: on a server, start it with `xvfb-run`. An argument sets the number of runs.
"""

import gc
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil
from qtpy.QtWidgets import QApplication

from napari_qpai import Volume, write_volume
from napari_qpai.gui.launch import PLUGIN, open_viewer
from napari_qpai.workflows.sample import SAMPLE_DEVICE, sample_path


def clocks():
    return np.array([time.perf_counter(), time.thread_time()])


def settle(dock, action=lambda: None):
    """The longest time, wall and CPU, that the viewer could not answer for, during an action and all it leads to."""
    start = clocks()
    action()
    longest, quiet = clocks() - start, 0
    while quiet < 5:
        start = clocks()
        QApplication.processEvents()
        time.sleep(0.002)  # timed too, since a job that holds the interpreter's lock delays waking
        longest = np.maximum(longest, clocks() - start)
        quiet = 0 if dock.busy else quiet + 1
    return longest


def report(name, seconds):
    print(f"| {name} | {1000 * seconds[0]:.1f} | {1000 * seconds[1]:.1f} |", flush=True)


def time_moves(dock, name):
    times = []
    for ticks in np.random.default_rng(0).integers(1, 1000, 40):
        start = clocks()
        dock.slider.slider.setValue(int(ticks))
        times.append(clocks() - start)
        QApplication.processEvents()
    report(f"A move before painting, {name}", np.median(times, axis=0))


def time_cancel(name, start_button, job, delays):
    """The slowest of several, until the job's thread has ended. The dock itself is free at once."""
    times = []
    for delay in delays:
        start_button.click()
        time.sleep(delay)
        start = clocks()
        job.cancel_button.click()
        for thread in threading.enumerate():
            if thread.name.startswith("qpai-job"):
                thread.join()
        times.append(clocks() - start)
    report(f"Cancel, {name}", np.max(times, axis=0))


def time_training(dock):
    training = dock.viewer.window.add_plugin_dock_widget(PLUGIN, "Train and evaluate")[1]
    with tempfile.TemporaryDirectory() as folder:
        training.training.model.edit.setText(f"{folder}/model.npz")
        time_cancel("training", training.buttons["Train"], training.job, (0.5, 1.5))
    dock.viewer.window.remove_dock_widget(training)


def repeat_runs(dock, runs):
    """On one plane of the sample."""
    plane = dock.viewer.add_image(dock.scan.signal.value.data[:, 8], scale=(0.6, 0.6), units=("mm", "mm"))
    settle(dock)
    dock.scan.signal.choose(plane)
    seconds, megabytes = [], []
    for _ in range(runs + 1):
        start = time.process_time()
        settle(dock, dock.scan.run_button.click)
        seconds.append(time.process_time() - start)
        megabytes.append(psutil.Process().memory_info().rss / 1e6)
    marks = sorted({1, runs // 2, runs})
    return "; ".join(f"run {run}: {megabytes[run]:.0f} MB and {seconds[run]:.2f} CPU s" for run in marks)


def main(runs):
    dock = open_viewer(sample_path(), SAMPLE_DEVICE)
    gc.freeze()
    viewer = dock.viewer
    print("| | Wall, ms | CPU in the viewer's thread, ms |\n|---|---|---|")
    start = clocks()
    QApplication.processEvents()
    report("The window's first paint", clocks() - start)
    report("Longest freeze: first run", settle(dock))
    report("Longest freeze: second run", settle(dock, dock.scan.run_button.click))
    time_moves(dock, "the sample")
    for layout in ("side by side", "3D", "overlay"):
        report(f"Longest freeze: {layout}", settle(dock, dock.layout_buttons[layout].click))
    for state in ("on", "off"):
        report(f"Longest freeze: lights {state}", settle(dock, dock.scan.lights_button.click))
    time_cancel("a run", dock.scan.run_button, dock.scan.job, (0.1, 0.5, 1, 1.5))
    time_training(dock)
    repeated = repeat_runs(dock, runs)

    values, confidence = np.random.default_rng(0).random((2, 256, 256, 256), np.float32)
    layers = [viewer.add_image(confidence, contrast_limits=(0, 1), units=("mm",) * 3)]
    with tempfile.TemporaryDirectory() as folder:
        write_volume(path := Path(folder, "large.tif"), Volume(values, "zyx", (1, 1, 1)))
        report("Longest freeze: opening 256³", settle(dock, lambda: dock.scan.scan_panel.opener.open(path)))
    layers.append(dock.scan.signal.value)
    dock.tabs.setCurrentWidget(dock.statistics)
    dock.slider.values.choose(layers[1])
    dock.slider.refresh(())
    report("Longest freeze: ranking 256³", settle(dock, lambda: dock.slider.ranking.choose(layers[0])))
    for plot in ("curve", "histogram"):
        settle(dock, lambda plot=plot: dock.statistics.plot_kind.choose(plot))
        time_moves(dock, f"256³ with the {plot}")
    print(f"\nIn one viewer, {repeated}.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5)
