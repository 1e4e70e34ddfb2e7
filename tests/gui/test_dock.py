import gc
import threading
import weakref

import numpy as np
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QAbstractButton, QAbstractSpinBox, QComboBox, QLineEdit, QListWidget, QSlider, QWidget

from napari_qpai import ConfidenceRanking, Volume, read_scan
from napari_qpai.core.truth import LabelledScan, Truth
from napari_qpai.gui.result_layers import result_layers
from napari_qpai.gui.sample import mouse_layers, sample_layers
from napari_qpai.gui.volumes import layer_data
from napari_qpai.io.truth import write_labelled
from napari_qpai.quantification.ranked_region import TIED, UNREPRESENTATIVE

pytestmark = pytest.mark.usefixtures("quick_method")


def add(dock, scan, **keywords):
    data, defaults, _ = layer_data(scan)
    layer = dock.viewer.add_image(data, **defaults | keywords)
    dock.settle()
    return layer


def run(dock, device="wide-field"):
    dock.scan.device.choose(device)
    dock.scan.run_button.click()
    dock.settle()
    return dock.inputs.run.analysis.estimate


def shown(dock, row, column=1):
    return float(dock.statistics.cells[row][column].text().split()[0].replace(",", ""))


def kept(dock):
    return np.isfinite(np.asarray(dock.kept.layer.data))


def best(score, mask, percent):
    voxels = np.flatnonzero(mask)
    order = voxels[np.argsort(-score.ravel()[voxels], kind="stable")][: round(voxels.size * percent / 100)]
    return np.isin(np.arange(mask.size), order).reshape(mask.shape)


def test_run_then_slide(dock, make_scan, qtbot):
    viewer, signal = dock.viewer, add(dock, make_scan())
    dock.scan.run_button.click()
    assert "Choose the device" in dock.scan.job.message.text()
    estimate = run(dock)
    layers, maps = result_layers(viewer), estimate.maps
    assert all(tuple(layer.scale) == (0.5, 0.8, 0.4) and layer.units == signal.units for layer in layers.values())
    assert (viewer.dims.displayed, viewer.canvas.overlays.scale_bar.visible) == ((0, 2), True)
    assert "fall with depth" in dock.notices.toPlainText()

    slider, middle = dock.slider.slider, dock.slider.slider.height() // 2
    qtbot.mousePress(slider, Qt.MouseButton.LeftButton, pos=QPoint(slider.width() // 10 + 5, middle))
    qtbot.mouseMove(slider, QPoint(slider.width() // 2, middle))
    qtbot.mouseRelease(slider, Qt.MouseButton.LeftButton, pos=QPoint(slider.width() // 2, middle))
    percent = dock.slider.percent.value()
    assert 40 < percent < 60
    for ranking, score in (("joint", maps["confidence_joint"]), ("signal", signal.data)):
        dock.slider.ranking.choose(ranking)
        dock.settle()
        expected = best(score, estimate.region, percent)
        assert np.array_equal(kept(dock), expected)
        assert (shown(dock, "count"), shown(dock, "count", 2)) == (expected.sum(), estimate.region.sum())
        assert shown(dock, "median") == pytest.approx(np.median(maps["absorption"][expected]), abs=0.005)

    dock.slider.mode.choose(True)
    dock.slider.percent.setValue(5)
    truth = viewer.add_image(np.full(signal.data.shape, 4.0), visible=False)
    dock.settle()
    dock.statistics.truth.choose(truth)
    dock.settle()
    expected = estimate.region & (maps["expected_error"] < 0.05)
    assert np.array_equal(kept(dock), expected)
    error = 100 * np.median(abs(maps["absorption"][expected] / 4 - 1))
    assert shown(dock, "true error") == pytest.approx(error, rel=0.01)

    voxel = tuple(np.argwhere(expected)[0])
    viewer.cursor.position = tuple(signal.data_to_world(voxel))
    for name in ("absorption", "absorption_low", "absorption_high", "confidence_joint"):
        assert f"{maps[name][voxel]:.2f}" in dock.readout.text()


def test_the_interval_and_the_notes_follow_the_slider(dock, make_scan):
    signal = add(dock, make_scan(wavelengths_nm=(750, 850)))
    estimate = run(dock)
    dock.slider.values.choose("so2")
    dock.settle()
    median = dock.regions.model.index(0, 2)
    for percent, notes in ((10, [f"vessels: {UNREPRESENTATIVE}"]), (100, [])):
        dock.slider.percent.setValue(percent)
        found = ConfidenceRanking.of_estimate(estimate, "so2").top(percent)
        assert shown(dock, "68% interval") == pytest.approx(found.median_low, rel=0.005)
        assert shown(dock, "expected error") == pytest.approx(100 * found.expected_error, rel=0.005)
        assert float(median.siblingAtColumn(4).data()) == pytest.approx(found.median_high, rel=0.005)
        assert (dock.kept_notices.notes, dock.kept_notices.isVisible()) == (notes, bool(notes))
        assert bool(median.data(Qt.ItemDataRole.ToolTipRole)) == bool(notes)

    flat = dock.viewer.add_image(np.ones(estimate.region.shape), scale=signal.scale[1:], units=signal.units[1:])
    dock.slider.percent.setValue(30)
    dock.settle()
    dock.slider.ranking.choose(flat)
    dock.settle()
    assert np.array_equal(kept(dock), ConfidenceRanking(estimate.maps["so2"], flat.data, estimate.region).mask(30))
    assert dock.kept_notices.notes == [f"vessels: {TIED}"]
    dock.slider.values.choose(flat)
    dock.settle()
    assert dock.statistics.cells["68% interval"][1].isHidden()

    dock.notices.show_notes(notes := ["Mark a <b>region</b>.", "Calibrate."])
    assert dock.notices.toPlainText().splitlines() == [f"• {note}" for note in notes]


def test_rejected_voxels_are_drawn_dim(dock, make_scan):
    add(dock, make_scan(shape=(24, 28)))
    run(dock)
    dock.slider.percent.setValue(100)
    bright = dock.viewer.screenshot(flash=False).astype(int)
    dock.slider.percent.setValue(1)
    dim = dock.viewer.screenshot(flash=False).astype(int)
    changed = (bright != dim).any(axis=-1)
    assert changed.mean() > 0.03
    assert 0.15 < dim[changed][:, :3].mean() / bright[changed][:, :3].mean() < 0.55


def test_regions_follow_painting_undo_and_shapes(dock, make_scan):
    signal = add(dock, make_scan(), translate=(3, -2, 10))
    score = run(dock).maps["confidence_joint"]
    dock.slider.percent.setValue(50)
    dock.regions.buttons["paint"].click()
    labels = dock.viewer.layers.selection.active
    for label, centre in ((1, (7, 5, 8)), (2, (16, 5, 20))):
        labels.paint(centre, label)
    dock.settle()
    assert np.array_equal(kept(dock), best(score, labels.data == 1, 50) | best(score, labels.data == 2, 50))
    dock.regions.model.setData(dock.regions.model.index(0, 0), "artery")
    labels.undo()
    dock.settle()
    assert [(region.name, region.size) for region in dock.ranked.regions] == [("artery", (labels.data == 1).sum())]

    corners = [(1.5, 4, 2.5), (1.5, 4, 9.5), (6.5, 4, 9.5), (6.5, 4, 2.5)]
    dock.viewer.add_shapes([[signal.data_to_world(corner) for corner in corners]], shape_type="rectangle")
    dock.slider.percent.setValue(100)
    dock.settle()
    for (_, drawn), slices in zip(dock.regions.sources.options[-2:], (4, slice(None)), strict=True):
        dock.regions.sources.tick([drawn])
        dock.settle()
        expected = np.zeros(score.shape, bool)
        expected[2:7, slices, 3:10] = True
        assert np.array_equal(kept(dock), expected)

    coarse = dock.viewer.add_labels(
        np.arange(12 * 5 * 14).reshape(12, 5, 14), scale=(1, 1.6, 0.8), translate=(3.25, -1.6, 10.2)
    )
    dock.settle()
    dock.regions.sources.tick([dock.regions.sources.options[-1][1]])
    dock.settle()
    assert dock.regions.model.rowCount() == coarse.data.max()
    assert {region.size for region in dock.ranked.regions} == {8}


def test_the_slider_works_on_a_users_own_layers(dock):
    values, confidence = np.random.default_rng(0).random((2, 30, 40))
    values[0, :5] = np.nan
    layers = dock.viewer.add_image(values), dock.viewer.add_image(confidence)
    dock.settle()
    dock.slider.values.choose(layers[0])
    dock.settle()
    assert dock.slider.ranking.value == "aleatoric"
    assert np.array_equal(kept(dock), best(values, np.isfinite(values), 10))
    assert "5 excluded" in dock.slider.summary.text()
    dock.slider.ranking.choose(layers[1])
    dock.settle()
    assert np.array_equal(kept(dock), best(confidence, np.isfinite(values), 10))
    layers[1].data = confidence[:9]
    dock.settle()
    assert "has shape" in dock.ranking_job.message.text()
    assert dock.kept.layer is None


def test_each_scan_is_judged_by_its_own_truth_in_the_default_region(dock, make_scan, tmp_path):
    viewer = dock.viewer
    for seed, true in enumerate((4, 8)):
        scan = make_scan(seed, (24, 28))
        write_labelled(tmp_path / f"{seed}.tif", LabelledScan(scan, Truth(scan.data * 0 + true, None, scan.data > 0)))
        dock.scan.scan_panel.opener.open(tmp_path / f"{seed}.tif")
        dock.settle()
        signal = dock.scan.signal.value
        assert [layer for layer in viewer.layers if layer.visible] == [signal]
        estimate = run(dock)
        error = 100 * np.median(abs(estimate.maps["absorption"][estimate.region] / true - 1))
        assert shown(dock, "true error", 2) == pytest.approx(error, rel=0.01)
        assert [layer for layer in viewer.layers if layer.visible] == [
            signal,
            result_layers(viewer)["absorption"],
            dock.kept.layer,
        ]
        dock.slider.values.choose(signal)
        dock.settle()
        assert shown(dock, "count", 2) == scan.data.size
        dock.slider.values.choose("absorption")
        dock.settle()


def test_the_sample_makes_way_for_a_scan_with_other_axes(dock, scan_file):
    for data, keywords, _ in sample_layers():
        dock.viewer.add_image(data, **keywords)
    dock.settle()
    assert dock.scan.device.value == "swept-probe"
    dock.scan.scan_panel.opener.open(scan_file(shape=(24, 28), wavelengths_nm=(750, 850)))
    dock.settle()
    assert ([layer.name for layer in dock.viewer.layers], dock.scan.device.value) == (["scan"], None)


def test_the_mouse_brings_its_device_and_truth_and_shares_a_viewer_with_the_other_sample(dock, quick_method):
    viewer, quantify = dock.viewer, quick_method.quantify
    quick_method.quantify = lambda scan, *rest, **_: quantify(scan, *rest, tissue=scan.data[0] > 50)
    for data, keywords, _ in mouse_layers():
        viewer.add_image(data, **keywords)
    dock.settle()
    dock.scan.run_button.click()
    dock.settle()
    assert dock.inputs.run.analysis.recipe.device.calibration.response is not None
    assert dock.statistics.truth.currentText() == "true absorption"
    viewer.cursor.position = (0, 0, 5, 0)
    assert dock.readout.text().startswith("Outside the tissue.")
    assert viewer.layers["true sO2"].colormap.name == result_layers(viewer)["so2"].colormap.name

    for data, keywords, _ in sample_layers():
        viewer.add_image(data, **keywords)
    dock.settle()
    assert (dock.scan.signal.value.name, dock.scan.device.value) == ("sample", "swept-probe")
    dock.scan.signal.choose(viewer.layers["mouse"])
    assert dock.scan.device.currentText() == "mouse-ring"


def test_nothing_runs_on_an_assumed_spacing(dock, make_scan, quick_method):
    quick_method.quantify = lambda *_, **__: pytest.fail("It ran.")
    dock.viewer.add_image(make_scan(shape=(24, 28)).data, scale=(0.5, 0.5))
    dock.settle()
    dock.scan.device.choose("wide-field")
    for control in (dock.scan.run_button, dock.scan.lights_button):
        dock.scan.job.say("")
        control.click()
        dock.settle()
        assert "voxel size (0.5 0.5) no unit" in dock.scan.job.message.text()
    assert (len(dock.viewer.layers), dock.lights.on) == (1, False)


def test_extreme_values_and_empty_regions_can_be_ranked_and_plotted(dock):
    noise = np.random.default_rng(0).random((16, 16))
    for values in (np.where(noise < 0.3, np.inf, noise), noise * 1e300, noise * 1e-300, noise * 0, noise * np.nan):
        dock.viewer.layers.clear()
        layer = add(dock, Volume(values, "zx", (1, 1)))
        dock.slider.values.choose(layer)
        dock.slider.refresh(())
        dock.slider.ranking.choose("signal")
        dock.tabs.setCurrentWidget(dock.statistics)
        dock.settle()
        assert shown(dock, "count", 2) == np.isfinite(values).sum()
        assert np.isfinite(dock.kept.layer.contrast_limits).all()
        for plot in ("histogram", "depth", "curve"):
            dock.statistics.plot_kind.choose(plot)
            dock.statistics.plot.draw()


def test_lights_are_drawn_in_the_slice_and_then_put_away(dock, make_scan):
    viewer, signal = dock.viewer, add(dock, make_scan(), translate=(3, -2, 10))
    run(dock)
    before = [(layer, layer.visible) for layer in viewer.layers]
    dock.scan.device.choose("swept-probe")
    dock.scan.lights_button.click()
    dock.settle()
    *_, fluence, lights = viewer.layers
    assert [layer for layer in viewer.layers if layer.visible] == [signal, fluence, lights]
    assert [layer for _, layer in dock.scan.signal.options] == [signal]
    viewer.dims.set_point(1, -2 + 7 * 0.8)
    dock.settle()
    assert np.allclose(lights.data[:, 0, 1], 7)
    dock.layout_buttons["3D"].click()
    dock.settle()
    ends = np.array([lights.data_to_world(start) for start in lights.data[:8, 0]])
    middle = signal.data_to_world((-0.5, 4.5, 13.5))
    assert np.allclose(abs(ends - middle), (0, 8.3, 12.5))
    dock.layout_buttons["overlay"].click()
    dock.scan.lights_button.click()
    dock.settle()
    assert [(layer, layer.visible) for layer in viewer.layers] == before


def test_oxygenation_and_an_unknown_gain(dock, make_scan):
    viewer = dock.viewer
    add(dock, make_scan(shape=(24, 28), wavelengths_nm=(750, 850)))
    estimate = run(dock, "msot-ring")
    assert result_layers(viewer)["absorption"].name == "absorption, relative"
    for text in (dock.kept.layer.name, dock.notices.toPlainText()):
        assert "relative to a background absorption of 0.1/cm" in text
    viewer.dims.set_point(0, 1)
    dock.settle()
    assert np.array_equal(kept(dock), best(estimate.maps["confidence_joint"][1], estimate.region, 10))
    dock.slider.values.choose("so2")
    dock.settle()
    assert np.array_equal(kept(dock), best(estimate.maps["confidence_so2"], estimate.region, 10))
    dock.statistics.plot_kind.choose("spectrum")
    fitted = float(dock.statistics.plot.figure.axes[0].texts[0].get_text().split()[-1])
    assert fitted == pytest.approx(shown(dock, "mean"), abs=0.03)
    dock.layout_buttons["side by side"].click()
    dock.settle()
    assert {"so2", "so2_linear"} <= {name for name, layer in result_layers(viewer).items() if layer.visible}

    dock.scan.gain_source.choose("reference_absorption_per_cm")
    dock.scan.gain.setText("3")
    dock.scan.run_button.click()
    assert "Mark the reference" in dock.scan.job.message.text()
    dock.scan.mark_buttons["reference"].click()
    reference = viewer.layers.selection.active
    reference.paint((7, 8), 1)
    assert run(dock, "msot-ring").maps["absorption"][:, reference.data > 0].mean() == pytest.approx(3)
    assert result_layers(viewer)["absorption"].name == "absorption"


def test_stale_results_and_changed_layers(dock, make_scan):
    viewer, signal = dock.viewer, add(dock, make_scan(shape=(24, 28)))
    run(dock)
    absorption, count = result_layers(viewer)["absorption"], len(viewer.layers)
    absorption.name = "mine"
    for device, name in (("swept-probe", "STALE: mine"), ("wide-field", "mine")):
        dock.scan.device.choose(device)
        dock.settle()
        assert (absorption.name, dock.stale.isVisible()) == (name, name != "mine")
    signal.data = signal.data * 2
    dock.settle()
    assert "signal changed" in dock.stale.text()
    before = absorption.data
    viewer.layers.remove(result_layers(viewer)["fluence"])
    viewer.layers.remove(dock.kept.layer)
    run(dock)
    assert (len(viewer.layers), absorption.name, dock.stale.isVisible()) == (count, "mine", False)
    assert np.allclose(absorption.data, 2 * before)

    dock.scan.mark_buttons["tissue"].click()
    dock.settle()
    outline = dock.scan.masks["tissue"].value.layer
    outline.paint((7, 8), 0)
    dock.settle()
    assert "tissue region changed" in dock.stale.text()
    assert np.array_equal(run(dock).tissue, outline.data > 0)

    flat = dock.scan.signal.value
    viewer.layers.remove(outline)
    dock.scan.signal.choose(add(dock, make_scan()))
    run(dock)
    dock.scan.signal.choose(flat)
    run(dock)
    assert viewer.scene.camera.center[1:] == pytest.approx(flat.extent.world.mean(axis=0))

    viewer.layers.clear()
    dock.settle()
    assert (len(viewer.layers), dock.ranked, dock.stale.isVisible()) == (0, None, False)
    dock.slider.percent.setValue(70)


@pytest.mark.parametrize("how", ["cancel", "close"])
def test_a_run_can_be_stopped(dock, make_scan, quick_method, qtbot, how):
    started, stopped = threading.Event(), threading.Event()

    def endless(*_, progress, **__):
        started.set()
        try:
            while not stopped.wait(0.01):
                progress(0.5, "Waiting")
        finally:
            stopped.set()

    quick_method.quantify = endless
    add(dock, make_scan(shape=(24, 28)))
    dock.scan.device.choose("wide-field")
    dock.scan.run_button.click()
    qtbot.waitUntil(started.is_set)
    dock.scan.job.cancel_button.click() if how == "cancel" else dock.viewer.window.remove_dock_widget(dock)
    assert stopped.wait(5)
    dock.viewer.add_image(np.ones((3, 3)))
    dock.settle()
    assert (len(dock.viewer.layers), dock.scan.run_button.isEnabled()) == (2, True)


def test_repeated_runs_hold_on_to_nothing(dock, scan_file):
    signal = add(dock, read_scan(scan_file(shape=(24, 28))))
    first = weakref.ref(run(dock).maps["fluence"])
    counts = len(dock.viewer.layers), len(signal.events.data.callbacks), len(dock.findChildren(QWidget))
    for _ in range(4):
        run(dock)
    gc.collect()
    assert first() is None
    assert counts == (len(dock.viewer.layers), len(signal.events.data.callbacks), len(dock.findChildren(QWidget)))


def test_views_and_the_docks_size(dock, make_scan):
    viewer = dock.viewer
    add(dock, make_scan())
    run(dock)
    viewer.dims.set_point(1, 0.8)
    for layout, visible, ndisplay in (("side by side", 6, 2), ("3D", 2, 3), ("overlay", 3, 2)):
        dock.layout_buttons[layout].click()
        dock.settle()
        assert (sum(layer.visible for layer in viewer.layers), viewer.dims.ndisplay) == (visible, ndisplay)
        assert viewer.canvas.grid.enabled == (layout == "side by side")
    assert viewer.dims.point[1] == pytest.approx(0.8)
    assert dock.minimumSizeHint().height() < 450
    for tab in (dock.scan, dock.statistics, dock.regions, dock.export):
        assert tab.layout().itemAt(0).widget().widget().minimumSizeHint().width() <= dock.minimumWidth() - 20
    controls = [
        c
        for kind in (QAbstractButton, QAbstractSpinBox, QComboBox, QLineEdit, QListWidget, QSlider)
        for c in dock.findChildren(kind)
    ]
    internal = ("Scroll", "qt_")
    assert [
        c for c in controls if not (c.toolTip() or c.parent().toolTip() or c.objectName().startswith(internal))
    ] == []
