"""Draw the pictures of the README and the tutorial, by following the tutorial in a real viewer.

python scripts/screenshots.py [readme] [--out FOLDER]

With `readme`, it draws only the README's. On a server, start it with `xvfb-run -s "-screen 0 1600x1000x24"`.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QApplication

from napari_qpai.evaluation.saving import save_figure
from napari_qpai.gui.launch import WINDOW, open_viewer
from napari_qpai.workflows.figure import analysis_figure

parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("only", nargs="?", choices=["readme"])
parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs/images")
ARGUMENTS = parser.parse_args()
IMAGES = ARGUMENTS.out
SLICE, PERCENT = 6, 50


def settle(dock):
    quiet = 0
    while quiet < 20:
        QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        quiet = 0 if dock.busy else quiet + 1
        time.sleep(0.01)


def click(dock, button):
    button.click()
    settle(dock)


def shoot(dock, name):
    settle(dock)
    dock.viewer.window.screenshot(str(IMAGES / f"{name}.png"), flash=False)


def go_to_slice(dock, y):
    """With the pointer on a kept voxel."""
    settle(dock)
    kept, grid = dock.ranked.kept(dock.slider.percent.value()), dock.inputs.grid()
    dock.viewer.dims.set_point(dock.viewer.dims.ndim - 2, grid.world(np.array([0, y, 0]))[1])
    settle(dock)
    voxels = np.argwhere(kept[:, y])
    z, x = voxels[len(voxels) // 2]
    dock.viewer.cursor.position = (0,) * dock.viewer.dims.ndim  # only a move is read out
    dock.viewer.cursor.position = (*dock.viewer.dims.point[:-3], *grid.world(np.array([z, y, x])))


def readme_picture(dock):
    dock.slider.percent.setValue(PERCENT)
    dock.statistics.plot_kind.choose("error")
    click(dock, dock.layout_buttons["side by side"])
    go_to_slice(dock, SLICE)
    shoot(dock, "viewer")


def sample_pictures(dock):
    dock.slider.values.choose("so2")
    settle(dock)
    dock.statistics.plot_kind.choose("spectrum")
    go_to_slice(dock, SLICE)
    shoot(dock, "tutorial-oxygenation")
    dock.slider.values.choose("absorption")
    settle(dock)
    click(dock, dock.layout_buttons["overlay"])
    dock.statistics.plot_kind.choose("error")
    go_to_slice(dock, SLICE)
    shoot(dock, "tutorial-slider")

    dock.export.plots.tick(["curve", "histogram", "depth"])
    analysis = dock.inputs.analysis()().updated(figure=dock.export.settings())
    save_figure(analysis_figure(analysis), IMAGES / "tutorial-figure.png", dpi=170)

    dock.tabs.setCurrentWidget(dock.regions)
    click(dock, dock.regions.buttons["draw"])
    shapes = dock.viewer.layers.selection.active
    for (top, bottom), (left, right) in (((4, 45), (46, 91)), ((47, 62), (87, 103))):
        corners = [(z, SLICE, x) for z, x in ((top, left), (top, right), (bottom, right), (bottom, left))]
        shapes.add(np.array([corners]), shape_type="ellipse")
    dock.regions.vessels_only.setChecked(True)
    settle(dock)
    for row, name in enumerate(("organ", "vessel")):
        dock.regions.model.setData(dock.regions.model.index(row, 0), name)
        settle(dock)
    shoot(dock, "tutorial-regions")
    dock.viewer.layers.remove(shapes)
    dock.regions.vessels_only.setChecked(False)


def lights_picture(dock):
    dock.tabs.setCurrentWidget(dock.scan)
    click(dock, dock.scan.lights_button)
    click(dock, dock.layout_buttons["3D"])
    shoot(dock, "tutorial-lights")


if __name__ == "__main__":
    dock = open_viewer(None)
    dock.viewer.window.resize(*WINDOW)
    settle(dock)
    readme_picture(dock)
    if not ARGUMENTS.only:
        sample_pictures(dock)
        lights_picture(dock)
