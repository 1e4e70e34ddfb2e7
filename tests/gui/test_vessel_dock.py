import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QMessageBox

from napari_qpai import QpaiError
from napari_qpai.gui.vessels import jobs
from napari_qpai.gui.vessels.dock import VesselDock
from napari_qpai.gui.vessels.layers import BRANCHES, MARGINAL, NETWORK, QUESTION
from napari_qpai.gui.volumes import layer_data


def add_vessel_dock(viewer, qtbot):
    widget = VesselDock(viewer)
    viewer.window.add_dock_widget(widget, name="Vessels", area="left")
    widget.settle = lambda: qtbot.waitUntil(lambda: not widget.busy, timeout=180_000)
    widget.source.numbers["samples"].setValue(80)
    return widget


def press(dock, control):
    dock.settle()
    control.click()
    dock.settle()


@pytest.fixture
def vessels(make_napari_viewer, qtbot):
    widget = add_vessel_dock(make_napari_viewer(show=True), qtbot)
    yield widget
    widget.setParent(None)
    widget.deleteLater()


def fading_vessel():
    y, x = np.indices((70, 160))
    return (abs(y - 30) < 2) * (1 - x / 140).clip(0) + np.random.default_rng(1).normal(0, 0.25, y.shape)


def test_find_slide_review_undo_and_export(vessels, qtbot, tmp_path, monkeypatch):
    dock, viewer = vessels, vessels.viewer
    press(dock, dock.buttons["run"])
    assert "Open an image" in dock.job.message.text()
    viewer.add_image(fading_vessel(), scale=(0.1, 0.1), translate=(5, -2), units="mm")
    press(dock, dock.buttons["run"])
    first, layer = dock.shown.network, viewer.layers[NETWORK]
    edge_of_piece = first.graph.paths.segments[1]
    assert np.median([layer.data_to_world(start)[0] for start in layer.data[:, 0]]) == pytest.approx(8, abs=0.1)
    assert layer.edge_color == pytest.approx(MARGINAL(first.marginal[edge_of_piece[first.in_map[edge_of_piece]]]))

    dock.slider.keep.choose("all")
    for ticks in (100, 30):
        dock.slider.slider.setValue(ticks)
        dock.settle()
        kept = first.marginal >= ticks / 100
        assert len(layer.data) == kept[edge_of_piece].sum()
        length = float(dock.slider.cells["total_length"][1].text())
        assert length == pytest.approx(first.graph.paths.length[kept].sum(), rel=1e-3)

    press(dock, dock.review.next)
    doubtful = dock.review.edge
    assert doubtful == abs(first.marginal - 0.5).argmin()
    middle = first.graph.paths.of(doubtful).mean(0) + np.array([5, -2])
    assert viewer.scene.camera.center[1:] == pytest.approx(middle, abs=0.5)
    press(dock, dock.review.accept)
    assert dock.shown.network.in_map[doubtful]
    assert doubtful not in dock.review.edges

    viewer.scene.camera.center, canvas = (8, 0), viewer.window._qt_viewer.canvas.native
    qtbot.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=QPoint(canvas.width() // 2, canvas.height() // 2))
    clicked = dock.review.edge
    assert first.graph.paths.of(clicked).mean(0) == pytest.approx([3, 2], abs=0.6)
    assert QUESTION in viewer.layers
    press(dock, dock.review.reject)
    press(dock, dock.buttons["solve_again"])
    assert dock.shown.network.marginal[[doubtful, clicked]].tolist() == [1, 0]

    dock.export(tmp_path)
    dock.settle()
    assert pd.read_csv(tmp_path / "edges.csv").decision.dropna().to_dict() == {
        doubtful: "accepted",
        clicked: "rejected",
    }
    for _ in range(3):
        press(dock, dock.review.undo)
    assert dock.shown.network is first
    assert not dock.review.undo.isEnabled()
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton.No)
    dock.export(tmp_path)
    dock.open_graph(tmp_path / "network.graphml")
    dock.settle()
    assert dock.shown.network.graph.decided[[doubtful, clicked]].tolist() == [1, -1]
    assert tuple(viewer.layers[NETWORK].translate) == (5, -2)
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton.Yes)
    with pytest.raises(QpaiError, match="is the input"):
        dock.export(tmp_path)
    (mine := tmp_path / "mine").mkdir()
    (mine / "edges.csv").write_text("mine")
    with pytest.raises(QpaiError, match="never replaced"):
        dock.export(mine)
    for _ in range(2):
        dock.export(tmp_path / "other")
        dock.settle()
        assert "The network is in" in dock.job.message.text()


def test_masks_empty_images_bad_settings_and_cancel(vessels, qtbot, monkeypatch):
    dock, viewer = vessels, vessels.viewer
    blank = viewer.add_image(np.full((20, 20), 7.0))
    press(dock, dock.buttons["run"])
    assert "No vessels were found." in dock.notes.text()
    press(dock, dock.buttons["make_regions"])
    assert "No edge is kept" in dock.job.message.text()

    painted, within = np.zeros((2, 60, 80), np.uint8)
    painted[10:14], painted[40:44], within[:, :40] = 1, 9, 1
    layers = viewer.add_labels(painted), viewer.add_labels(within)
    viewer.layers.remove(blank)
    dock.settle()
    dock.source.mask.choose(layers[1])
    press(dock, dock.buttons["run"])
    assert dock.slider.cells["trees"][1].text() == "2"
    assert float(dock.slider.cells["total_length"][1].text()) == pytest.approx(76, abs=6)

    shown, stopped = dock.shown, threading.Event()
    dock.source.texts["root_cost"].setText("much")
    press(dock, dock.buttons["run"])
    assert "root_cost" in dock.job.message.text()
    dock.source.texts["root_cost"].clear()

    def endless(*_, progress, **__):
        try:
            while True:
                progress(0.5, "Working")
                time.sleep(0.01)
        finally:
            stopped.set()

    monkeypatch.setattr(jobs, "infer_network", endless)
    dock.buttons["run"].click()
    assert not dock.buttons["export"].isEnabled()
    dock.job.cancel_button.click()
    qtbot.waitUntil(stopped.is_set)
    assert dock.shown is shown
    assert dock.buttons["export"].isEnabled()


def test_training_needs_pytorch_and_can_be_cancelled(vessels, qtbot, tmp_path, monkeypatch):
    dock, image = vessels, fading_vessel()
    dock.viewer.add_image(image)
    labels = dock.viewer.add_labels((abs(np.indices(image.shape)[0] - 30) < 2).astype(np.uint8))
    dock.settle()
    dock.source.labels.choose(labels)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "torch", None)
        dock.train(tmp_path / "model.npz")
        dock.settle()
    assert "napari-qpai[train]" in dock.job.message.text()

    monkeypatch.setattr("napari_qpai.vessels.training.train.ON_LABELS", (1, 10**6))
    dock.train(tmp_path / "model.npz")
    qtbot.waitUntil(lambda: "centreline regressor" in dock.job.message.text(), timeout=60_000)
    dock.job.cancel_button.click()
    dock.settle()
    assert not list(tmp_path.iterdir())


@pytest.mark.usefixtures("quick_method")
def test_each_branch_is_a_row_of_the_confidence_dock(dock, make_scan, qtbot):
    data, keywords, _ = layer_data(make_scan(shape=(32, 16, 32), wavelengths_nm=(750, 850)))
    dock.viewer.add_image(data, **keywords, translate=(0, 3, -4, 5))
    dock.settle()
    dock.scan.device.choose("wide-field")
    press(dock, dock.scan.run_button)
    vessels = add_vessel_dock(dock.viewer, qtbot)
    press(vessels, vessels.buttons["run"])
    press(vessels, vessels.buttons["make_regions"])
    labels = dock.viewer.layers[BRANCHES]
    assert (tuple(labels.scale), tuple(labels.translate)) == ((0.5, 0.8, 0.4), (3, -4, 5))
    dock.settle()
    dock.regions.sources.tick([each for name, each in dock.regions.sources.options if name == BRANCHES])
    dock.slider.values.choose("so2")
    dock.settle()
    table = dock.regions.model
    rows = [[table.data(table.index(r, c)) for c in range(table.columnCount())] for r in range(table.rowCount())]
    assert sorted(float(row[2]) for row in rows) == pytest.approx([0.4, 0.95], abs=0.05)  # the vein and the artery
    assert [row[0] for row in rows] == ["branch 1", "branch 2"]
    vessels.setParent(None)
