from dataclasses import replace

import numpy as np
import pytest

from napari_qpai import ReconstructSettings, load_device, read_raw, reconstruct
from napari_qpai.acoustics.geometry import FieldOfView
from napari_qpai.acoustics.speeds import Speeds
from napari_qpai.gui.reader import get_reader
from napari_qpai.io.raw.ipasc_writer import write_ipasc
from napari_qpai.simulation.recording import record
from napari_qpai.workflows.results import open_analysis


@pytest.fixture
def series():
    z, x = np.indices((40, 40))
    pressure = np.float32((np.hypot(z - 12, x - 25) < 3) + 0.2 * (np.hypot(z - 20, x - 20) < 16))[None, :, None]
    one = record(
        2000 * pressure, FieldOfView((40, 1, 40), (0.25,) * 3, (0, 0, 0)), load_device("msot-ring"), Speeds(1480)
    )
    return replace(one, data=one.data * np.reshape([1, 3], (2, 1, 1, 1)))


def test_a_raw_file_is_previewed_refocused_and_quantified_as_the_library_does(dock, series, tmp_path, quick_method):
    write_ipasc(path := tmp_path / "raw.hdf5", series)
    panel = dock.scan.raw

    def library(device=None, frame=0, **settings):
        return reconstruct(read_raw(path), device, ReconstructSettings(**settings), frame=frame).data

    dock.scan.scan_panel.opener.open(path)
    dock.settle()
    layer = dock.scan.signal.value
    assert panel.speed.value() == 1480
    np.testing.assert_array_equal(layer.data, library(method="backprojection"))
    for speed in range(1481, 1500):
        panel.speed.setValue(speed)
    panel.frame.setValue(1)
    dock.settle()
    np.testing.assert_array_equal(layer.data, library(frame=1, method="backprojection", speed_m_s=1499))

    dock.scan.device.choose("msot-ring")
    dock.scan.run_button.click()
    dock.settle()
    analysis = dock.ranked.analysis
    np.testing.assert_array_equal(analysis.estimate.scan.data, library("msot-ring", 1, speed_m_s=1499))
    assert not dock.stale.isVisible()
    analysis.recipe.save(tmp_path / "recipe.toml")
    np.testing.assert_array_equal(open_analysis(tmp_path / "recipe.toml").map("absorption"), analysis.map("absorption"))

    panel.focus_button.click()
    dock.settle()
    assert panel.speed.value() == pytest.approx(1480, abs=4)
    assert dock.stale.isVisible()

    dock.viewer.layers.clear()
    dock.settle()
    assert not panel.isVisibleTo(dock.scan)
    dock.open_recipe(tmp_path / "recipe.toml")
    dock.settle()
    assert (panel.speed.value(), panel.frame.value(), panel.is_outdated()) == (1499, 1, False)
    np.testing.assert_array_equal(dock.ranked.analysis.map("absorption"), analysis.map("absorption"))


def test_a_bare_array_waits_for_its_device(dock, series, tmp_path):
    np.savez(tmp_path / "bare.npz", sinogram=series.data[0, 0])
    dock.scan.scan_panel.opener.open(tmp_path / "bare.npz")
    dock.settle()
    assert "Give a device" in dock.scan.raw.job.message.text()
    dock.scan.device.choose("msot-ring")
    dock.settle()
    assert dock.scan.signal.value.name == "bare: reconstructed"
    assert dock.scan.raw.speed.value() == pytest.approx(1480, abs=4)


def test_a_dropped_raw_file_opens_as_a_preview(series, tmp_path):
    write_ipasc(path := tmp_path / "raw.hdf5", series)
    [(data, keywords, _)] = get_reader(str(path))(path)
    brightest = (np.array(np.unravel_index(data.argmax(), data.shape)) + 0.5) * keywords["scale"]
    assert np.linalg.norm(brightest - (3.1, 6.4)) < 0.9
