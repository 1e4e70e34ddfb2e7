"""How the viewer answers: a move of the slider, the longest freeze in each action, Cancel, and many runs.

It needs a display: on a server, start it with `xvfb-run`. An argument sets the number of runs.
"""

import gc
import sys
import threading
import time

import numpy as np
import psutil
from qtpy.QtWidgets import QApplication

from napari_qpai.gui.launch import open_viewer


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
        longest = np.maximum(longest, clocks() - start)
        quiet = 0 if dock.busy else quiet + 1
        time.sleep(0.002)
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


def time_cancel(dock):
    """Until the job's thread has ended. The dock itself is free at once."""
    dock.scan.run_button.click()
    time.sleep(0.3)
    start = clocks()
    dock.scan.job.cancel_button.click()
    for thread in threading.enumerate():
        if thread.name.startswith("qpai-job"):
            thread.join()
    report("Cancel", clocks() - start)


def main(runs):
    dock = open_viewer(None)
    gc.freeze()
    viewer = dock.viewer
    print("| | Wall, ms | CPU in the viewer's thread, ms |\n|---|---|---|")
    report("Longest freeze: start and first run", settle(dock))
    report("Longest freeze: second run", settle(dock, dock.scan.run_button.click))
    time_moves(dock, "the sample")
    for layout in ("side by side", "3D", "overlay"):
        report(f"Longest freeze: {layout}", settle(dock, dock.layout_buttons[layout].click))
    time_cancel(dock)

    megabytes = []
    for _ in range(runs):
        settle(dock, dock.scan.run_button.click)
        megabytes.append(psutil.Process().memory_info().rss / 1e6)

    values, confidence = np.random.default_rng(0).random((2, 256, 256, 256), np.float32)
    layers = [viewer.add_image(data, contrast_limits=(0, 1), units=("mm",) * 3) for data in (confidence, values)]
    settle(dock)
    dock.slider.values.choose(layers[1])
    dock.slider.refresh(())
    report("Longest freeze: ranking 256³", settle(dock, lambda: dock.slider.ranking.choose(layers[0])))
    for plot in ("curve", "histogram"):
        settle(dock, lambda plot=plot: dock.statistics.plot_kind.choose(plot))
        time_moves(dock, f"256³ with the {plot}")
    print(f"\nMemory after the first and last of {runs} more runs: {megabytes[0]:.0f} and {megabytes[-1]:.0f} MB.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5)
