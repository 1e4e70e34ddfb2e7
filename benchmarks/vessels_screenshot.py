"""Draw docs/images/vessels-dock.png. It needs a display, such as that of `xvfb-run -s "-screen 0 1600x1000x24"`."""

import time
from pathlib import Path

import napari
import numpy as np
from qtpy.QtWidgets import QApplication

from napari_qpai.vessels.training.synthesis import simulate_example

PICTURE = Path(__file__).parents[1] / "docs/images/vessels-dock.png"
SEED = 3


def settle(dock):
    quiet = 0
    while quiet < 20:
        QApplication.processEvents()
        quiet = 0 if dock.busy else quiet + 1
        time.sleep(0.01)


def main():
    viewer, image = napari.Viewer(ndisplay=3), simulate_example(3, SEED, meshes=False, shares=(0, 1, 0)).image
    limits = np.percentile(image, (90, 99.9))
    viewer.add_image(image, name="simulated scan", scale=(0.2,) * 3, units="mm", contrast_limits=limits)
    _, dock = viewer.window.add_plugin_dock_widget("napari-qpai", "Vessel network")
    viewer.window.resize(1300, 810)
    settle(dock)
    dock.run()
    settle(dock)
    dock.tabs.setCurrentWidget(dock.review)
    dock.review.choose(dock.review.edges[0])
    viewer.scene.camera.angles = (15, 20, 10)
    viewer.reset_view(reset_camera_angle=False)
    settle(dock)
    viewer.window.screenshot(str(PICTURE), flash=False)
    viewer.close()


if __name__ == "__main__":
    main()
