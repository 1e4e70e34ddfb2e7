"""Draw the pictures of the README and the tutorial, by following the tutorial in a real viewer.

It needs a display: on a server, start it with `xvfb-run -s "-screen 0 1600x1000x24"`.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QApplication

from napari_qpai.evaluation.saving import save_figure
from napari_qpai.gui.launch import WINDOW, open_viewer
from napari_qpai.workflows.figure import analysis_figure
from napari_qpai.workflows.simulate import SimulateSettings, simulate

IMAGES = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "docs/images"
SPECTRAL_SEED, SAMPLE_SLICE = 77, 13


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
    z, x = np.argwhere(kept[:, y])[0]
    dock.viewer.cursor.position = (*dock.viewer.dims.point[:-3], *grid.world(np.array([z, y, x])))


def sample_pictures(dock):
    dock.slider.percent.setValue(75)
    dock.statistics.plot_kind.choose("depth")
    click(dock, dock.layout_buttons["side by side"])
    go_to_slice(dock, SAMPLE_SLICE)
    shoot(dock, "viewer")
    click(dock, dock.layout_buttons["overlay"])
    dock.statistics.plot_kind.choose("error")
    shoot(dock, "tutorial-slider")

    dock.export.plots.tick(["curve", "histogram", "depth"])
    analysis = dock.inputs.analysis()().updated(figure=dock.export.settings())
    save_figure(analysis_figure(analysis), IMAGES / "tutorial-figure.png", dpi=170)

    dock.tabs.setCurrentWidget(dock.regions)
    click(dock, dock.regions.buttons["draw"])
    shapes = dock.viewer.layers.selection.active
    for (top, bottom), (left, right) in (((21, 38), (2, 17)), ((41, 56), (31, 48))):
        corners = [(z, SAMPLE_SLICE, x) for z, x in ((top, left), (top, right), (bottom, right), (bottom, left))]
        shapes.add(np.array([corners]), shape_type="ellipse")
    dock.regions.vessels_only.setChecked(True)
    settle(dock)
    for row, name in enumerate(("shallow", "deep")):
        dock.regions.model.setData(dock.regions.model.index(row, 0), name)
        settle(dock)
    shoot(dock, "tutorial-regions")
    dock.viewer.layers.remove(shapes)
    dock.regions.vessels_only.setChecked(False)


def spectral_pictures(dock, folder):
    [case] = simulate("wide-field", folder, SimulateSettings(scans=1, seed=SPECTRAL_SEED))
    dock.tabs.setCurrentWidget(dock.scan)
    dock.scan.scan_panel.opener.open(case.path)
    settle(dock)
    dock.scan.device.choose("wide-field")
    click(dock, dock.scan.lights_button)
    click(dock, dock.layout_buttons["3D"])
    shoot(dock, "tutorial-lights")
    click(dock, dock.layout_buttons["overlay"])
    click(dock, dock.scan.run_button)
    dock.slider.values.choose("so2")
    settle(dock)
    dock.statistics.plot_kind.choose("spectrum")
    click(dock, dock.layout_buttons["side by side"])
    go_to_slice(dock, dock.ranked.analysis.estimate.region.sum(axis=(0, 2)).argmax())
    shoot(dock, "tutorial-oxygenation")


if __name__ == "__main__":
    dock = open_viewer(None)
    dock.viewer.window.resize(*WINDOW)
    settle(dock)
    sample_pictures(dock)
    with tempfile.TemporaryDirectory() as scratch:
        spectral_pictures(dock, Path(scratch))
