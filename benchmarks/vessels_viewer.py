"""How the vessel dock answers on a 3D lattice of 9,000 candidate edges. It needs a display, such as xvfb-run's."""

import argparse
import time
from pathlib import Path

import napari
import numpy as np
from qtpy.QtWidgets import QApplication

from napari_qpai.gui.vessels.dock import VesselDock


def timed(name, dock, action):
    """Until the dock is idle again, and the longest stretch in which the viewer's thread could not answer."""
    wall, cpu, began = time.perf_counter(), time.process_time(), time.thread_time()
    action()
    longest = time.thread_time() - began
    while True:
        began = time.thread_time()
        QApplication.processEvents()
        longest = max(longest, time.thread_time() - began)
        if not dock.busy:
            break
        time.sleep(0.005)
    print(
        f"| {name} | {time.process_time() - cpu:.2f} | {time.perf_counter() - wall:.2f} | {longest:.2f} |", flush=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--screenshot", type=Path)
    arguments, viewer = parser.parse_args(), napari.Viewer()
    dock = VesselDock(viewer)
    viewer.window.add_dock_widget(dock, name="Vessel network")
    viewer.window.resize(1400, 900)
    viewer.add_image(((np.indices((73,) * 3) % 8 == 0).sum(0) >= 2).astype(np.uint8), name="vessels")
    dock.source.loops.setChecked(True)
    print("| Action | CPU s | Wall s | Longest freeze, CPU s |\n|---|---|---|---|")
    timed("Show the image", dock, lambda: None)
    timed("Find vessels", dock, dock.run)
    viewer.layers["vessels"].visible = False  # without a graphics card, drawing the volume would be all that is timed
    timed(f"Show all {len(dock.shown.network.marginal):,} edges", dock, lambda: dock.slider.keep.choose("all"))
    for ticks in (10, 50, 90):
        timed(f"Slider to {ticks / 100}", dock, lambda ticks=ticks: dock.slider.slider.setValue(ticks))
    if arguments.screenshot:
        viewer.window.screenshot(arguments.screenshot, canvas_only=False, flash=False)
    for name in ("next", "accept", "reject", "accept", "undo"):
        timed(name.capitalize(), dock, getattr(dock.review, name).click)
    timed("Make regions", dock, dock.make_regions)
    viewer.close()


if __name__ == "__main__":
    main()
