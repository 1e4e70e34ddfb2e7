import threading

import pandas as pd
import pytest
from qtpy.QtWidgets import QAbstractButton, QAbstractSpinBox, QComboBox, QLineEdit, QMessageBox

from napari_qpai.gui.training.dock import TrainingDock
from napari_qpai.quantification.models import file_sha256
from napari_qpai.workflows import evaluate
from napari_qpai.workflows.train import work_folder

DEVICE = """
name = "small"
gain = 2000
lights = [{ shape = "rectangle", size_mm = [12, 8] }]
tissue = { reduced_scattering_per_cm = [5, 7], anisotropy = 0.5, margin_mm = [4, 6, 4], coupling = "contact" }
anatomy = { vessel_count = [2, 3], vessel_radius_mm = [0.8, 1.8], vessel_direction = "elevation", variety = 0 }
noise = { std = 2 }
grid = { shape = [20, 1, 24], spacing_mm = [0.5, 2, 0.5] }
"""


@pytest.fixture
def training(dock, qtbot):
    widget = TrainingDock(dock.viewer)
    dock.viewer.window.add_dock_widget(widget, name="training", tabify=True)

    def press(name):
        widget.buttons[name].click()
        qtbot.waitUntil(lambda: not widget.job.running, timeout=600_000)
        return widget.job.message.text() or widget.report.text()

    widget.press = press
    return widget


def test_from_a_device_file_to_a_model_and_its_evaluation(dock, training, tmp_path, qtbot, monkeypatch):
    monkeypatch.setattr(evaluate, "save_figure", lambda *_: None)  # slow, and tested with the command
    device, scans, model = tmp_path / "small.toml", tmp_path / "scans", tmp_path / "small.npz"
    device.write_text(DEVICE)
    training.device.offer(device.name, device)
    training.simulating.folder.edit.setText(str(scans))
    training.simulating.numbers["scans"].setValue(4)
    training.simulating.numbers["quality"].setValue(0.1)
    assert training.press("Simulate") == "4 scans with ground truth are in scans."

    training.training.source.choose(True)
    training.training.folder.edit.setText(str(scans))
    training.training.model.edit.setText(str(model))
    training.buttons["Train"].click()
    qtbot.waitUntil(lambda: any(work_folder(model).glob("steps-*/*")), timeout=600_000)
    training.job.cancel_button.click()
    qtbot.waitUntil(lambda: not any(t.name.startswith("qpai-job") for t in threading.enumerate()), timeout=600_000)
    assert (model.exists(), training.buttons["Train"].text()) == (False, "Resume")
    assert "Trained small.npz on 3 scans" in training.press("Train")

    training.next_button.click()
    dock.scan.scan_panel.opener.open(scans / "scan_0003.tif")
    dock.settle()
    dock.scan.run_button.click()
    dock.settle()
    assert dock.inputs.run.analysis.estimate.model_sha256 == file_sha256(model)
    training.evaluating.out.edit.setText(str(tmp_path / "one"))
    assert "1 scan, in the truth's region" in training.press("Evaluate")

    training.evaluating.source.choose(True)
    training.evaluating.folder.edit.setText(str(scans))
    training.evaluating.model.edit.setText(str(model))
    one = pd.read_csv(tmp_path / "one/scans.csv")
    for answer, count in ((QMessageBox.StandardButton.No, 1), (QMessageBox.StandardButton.Yes, 4)):
        monkeypatch.setattr(QMessageBox, "question", lambda *_, answer=answer: answer)
        training.press("Evaluate")
        assert len(four := pd.read_csv(tmp_path / "one/scans.csv")) == count
    assert four["absorption error"][3] == pytest.approx(one["absorption error"][0])


@pytest.mark.usefixtures("quick_method")
def test_what_is_missing_is_named_and_any_layer_may_be_the_truth(dock, training, scan_file, tmp_path, monkeypatch):
    monkeypatch.setattr(evaluate, "save_figure", lambda *_: None)
    assert training.press("Train") == "Choose the device."
    training.device.choose("wide-field")
    assert training.press("Train") == "Choose a file for the model."
    training.evaluating.out.edit.setText(str(tmp_path / "report"))
    assert "Run a scan" in training.press("Evaluate")
    dock.scan.scan_panel.opener.open(scan_file(shape=(24, 28)))
    dock.settle()
    dock.scan.device.choose("wide-field")
    dock.scan.run_button.click()
    dock.settle()
    assert "true absorption" in training.press("Evaluate")
    truth = dock.viewer.add_image(dock.inputs.run.analysis.map("absorption") / 1.25)
    dock.settle()
    dock.statistics.truth.choose(truth)
    assert "absorption error: 25.0%" in training.press("Evaluate")
    controls = [
        c for kind in (QAbstractButton, QAbstractSpinBox, QComboBox, QLineEdit) for c in training.findChildren(kind)
    ]
    assert [c for c in controls if not (c.toolTip() or c.objectName().startswith(("Scroll", "qt_")))] == []
