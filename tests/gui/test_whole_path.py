import subprocess
import sys
from xml.etree import ElementTree

import imageio.v3 as iio
import numpy as np
import pandas as pd
import pytest
from qtpy.QtGui import QGuiApplication
from qtpy.QtWidgets import QFileDialog, QMessageBox

from napari_qpai.cli.main import main
from napari_qpai.gui.result_layers import result_layers
from napari_qpai.workflows.statistics import read_statistics


@pytest.fixture
def press(dock, monkeypatch):
    """Click a button, and answer its dialogs with these paths."""

    def click(button, *paths):
        answers = iter(map(str, paths))
        for dialog in ("getOpenFileName", "getSaveFileName"):
            monkeypatch.setattr(QFileDialog, dialog, lambda *_: (next(answers), ""))
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: next(answers))
        (dock.export.buttons[button] if isinstance(button, str) else button).click()
        dock.settle()
        assert [job.message.text() for job in (dock.scan.job, dock.export.job) if job.message.styleSheet()] == []

    return click


def test_from_file_to_figure_table_and_study(dock, press, scan_file, tmp_path):
    """With the real estimator."""
    viewer, options = dock.viewer, {"shape": (24, 28), "wavelengths_nm": (750, 850)}
    scan_file("scans/other.tif", seed=1, **options)
    press(dock.scan.scan_panel.open_file, scan_file("scans/first.tif", **options))
    dock.scan.device.choose("wide-field")
    dock.scan.pulse_energy.setText("1 0.9")
    press(dock.scan.run_button)
    press(dock.regions.buttons["paint"])
    viewer.layers.selection.active.paint((7, 8), 1)
    press(dock.regions.buttons["draw"])
    viewer.layers.selection.active.add_ellipses(np.array([[15.5, 19.5], [4, 5]]))
    dock.regions.sources.tick([*dock.regions.sources.ticked, "vessels"])
    dock.slider.percent.setValue(35)
    result_layers(viewer)["absorption"].colormap = "green"
    result_layers(viewer)["absorption"].contrast_limits = (0.5, 3.5)
    dock.settle()
    on_show = dock.statistics.cells["count"][1].text()

    press("table", tmp_path / "table.csv")
    press("figure", tmp_path / "figure.png")
    press("recipe", tmp_path / "recipe.toml")
    press("batch", tmp_path / "scans", tmp_path / "study")
    table, study = read_statistics(tmp_path / "table.csv"), read_statistics(tmp_path / "study/statistics.csv")
    assert table.region.unique().tolist() == ["vessels", "region 1", "ellipse 1"]
    assert str(table[table.region == dock.statistics.region.value]["count"].iloc[0]) == on_show
    pd.testing.assert_frame_equal(study[study.scan == "first.tif"], table, check_exact=True)
    assert set(study.scan) == {"first.tif", "other.tif"}
    assert main(["figure", str(tmp_path / "recipe.toml"), "--out", str(tmp_path / "same.png")]) == 0
    assert np.array_equal(iio.imread(tmp_path / "same.png"), iio.imread(tmp_path / "figure.png"))


@pytest.mark.usefixtures("quick_method")
def test_a_recipe_or_a_folder_of_results_restores_the_viewer(dock, press, scan_file, tmp_path, monkeypatch):
    viewer, path = dock.viewer, scan_file(wavelengths_nm=(750, 850), frames=2)
    press(dock.scan.scan_panel.open_file, path)
    viewer.dims.set_point(0, 1)
    dock.scan.choose_device("msot-ring")
    press(dock.scan.mark_buttons["noise"])
    viewer.layers.selection.active.data[-4:, :, :6] = 1
    press(dock.scan.run_button)
    press(dock.regions.buttons["draw"])
    viewer.layers.selection.active.add_polygons([np.array([(2, 3, 2), (2, 3, 20), (20, 3, 9)])])
    dock.settle()
    dock.regions.model.setData(dock.regions.model.index(0, 0), "=wedge")
    dock.slider.values.choose("so2")
    dock.slider.mode.choose(True)
    dock.slider.percent.setValue(8.25)
    dock.export.ruler.choose("bar")
    viewer.dims.set_point((1, 3), (1, 2.4))
    result_layers(viewer)["so2"].colormap = "turbo"
    dock.settle()
    press("recipe", tmp_path / "recipe.toml")
    press("results", tmp_path / "results")
    press("copy table")
    table, kept = QGuiApplication.clipboard().text(), np.asarray(dock.kept.layer.data)
    assert "'=wedge\tso2" in table
    assert np.isfinite(kept).any()

    for saved in ("recipe.toml", "results"):
        viewer.layers.clear()
        dock.scan.choose_device("wide-field")
        dock.slider.values.choose(None)
        dock.export.ruler.choose("axes")
        dock.settle()
        dock.open_recipe(tmp_path / saved)
        dock.settle()
        assert np.array_equal(dock.kept.layer.data, kept, equal_nan=True)
        assert not dock.stale.isVisible()
        press("recipe", tmp_path / "again.toml")
        assert (tmp_path / "again.toml").read_text("utf-8") == (tmp_path / "recipe.toml").read_text("utf-8")

    dock.scan.seed.setValue(1)
    press("figure", tmp_path / "stale.svg")
    assert "Stale" in " ".join(ElementTree.parse(tmp_path / "stale.svg").getroot().itertext())
    before = (tmp_path / "results/statistics.csv").read_bytes()
    for answer in (QMessageBox.StandardButton.No, QMessageBox.StandardButton.Yes):
        monkeypatch.setattr(QMessageBox, "question", lambda *_, answer=answer: answer)
        press("results", tmp_path / "results")
        assert ((tmp_path / "results/statistics.csv").read_bytes() == before) == (answer == answer.No)

    dock.export.zoom.setValue(2)
    press("canvas", tmp_path / "canvas.png")
    assert iio.imread(tmp_path / "canvas.png").shape[0] == pytest.approx(
        2 * viewer.screenshot(flash=False).shape[0], abs=2
    )


def test_importing_the_dock_loads_no_estimator():
    code = "import sys, napari_qpai.gui.dock; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"sklearn", "h5py", "distributed", "napari_qpai.quantification.quantify"} & set(modules)
