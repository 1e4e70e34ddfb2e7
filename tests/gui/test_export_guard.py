"""The Export tab replaces its own files, and no others."""

import imageio.v3 as iio
import numpy as np
import pytest
from qtpy.QtWidgets import QFileDialog


@pytest.mark.usefixtures("quick_method")
def test_a_save_dialog_replaces_only_an_earlier_export(dock, scan_file, tmp_path, monkeypatch):
    def save(button, path):
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(path), ""))
        dock.export.buttons[button].click()
        dock.settle()
        return dock.export.job.message.text()

    dock.scan.scan_panel.opener.open(scan_file(shape=(20, 20)))
    dock.settle()
    dock.scan.device.choose("wide-field")
    dock.scan.run_button.click()
    dock.settle()
    dock.export.zoom.setValue(1)
    for button, name in {"table": "a.csv", "recipe": "a.toml", "figure": "a.svg", "canvas": "a.png"}.items():
        assert [save(button, tmp_path / name) for _ in range(2)] == [f"Saved {name}."] * 2
        (tmp_path / f"my {name}").write_text("mine")
        assert "never replaced" in save(button, tmp_path / f"my {name}")
        assert (tmp_path / f"my {name}").read_text() == "mine"
    iio.imwrite(tmp_path / "mask.png", np.eye(20, dtype=np.uint8))
    dock.viewer.open(tmp_path / "mask.png", plugin="napari")
    assert "is the input" in save("canvas", tmp_path / "mask.png")
