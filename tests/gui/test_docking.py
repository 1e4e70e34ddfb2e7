from pathlib import Path

import pytest
from npe2 import PluginManifest
from qtpy.QtWidgets import QLabel

from napari_qpai import QpaiError
from napari_qpai.gui.training.dock import TrainingDock


def test_the_manifest_asks_nothing_of_a_dock_that_older_napari_rejects():
    widgets = PluginManifest.from_file(Path(__file__).parents[2] / "napari.yaml").contributions.widgets
    assert all(widget.model_fields_set <= {"command", "display_name"} for widget in widgets)


def test_a_dock_says_that_napari_is_too_old(qtbot, monkeypatch):
    monkeypatch.setattr("napari_qpai.gui.docking.version", lambda _: "0.6.6")
    with pytest.raises(QpaiError, match=r"need napari 0\.10, not 0\.6\.6"):
        TrainingDock(None)


def test_a_dock_opens_as_a_tab(make_napari_viewer, qtbot):
    viewer = make_napari_viewer(show=True)
    first, second = (viewer.window.add_dock_widget(widget) for widget in (QLabel(), TrainingDock(viewer)))
    qtbot.waitUntil(lambda: second in first.parent().tabifiedDockWidgets(first))
