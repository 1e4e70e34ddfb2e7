"""Opening, correcting and saving scans in napari."""

import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel
from npe2 import PluginManifest
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QInputDialog, QLineEdit, QPushButton

from napari_qpai import QpaiError, Volume, read_scan, write_volume
from napari_qpai.gui.reader import get_reader
from napari_qpai.gui.scan_panel import ScanPanel
from napari_qpai.gui.volumes import layer_data, read_options, source_path, volume_from_layer
from napari_qpai.io import read
from napari_qpai.io.formats import ENDINGS
from napari_qpai.io.masks import read_mask

DATA = np.arange(5 * 6 * 7, dtype=np.float32).reshape(5, 6, 7)
SCAN = Volume(np.stack([DATA, DATA + 1]), "wzyx", (0.5, 0.2, 0.1), (750, 850), unit="1/cm")


@pytest.fixture
def viewer(npe2pm):
    npe2pm.register(PluginManifest.from_distribution("napari-qpai"))
    return ViewerModel()


@pytest.fixture
def panel(qtbot, viewer):
    panel = ScanPanel(viewer)
    qtbot.addWidget(panel)
    panel.open = lambda path: (panel.opener.open(path), qtbot.waitUntil(lambda: not panel.opener.running))
    return panel


@pytest.fixture
def type_in(qtbot):
    def typed(field, text):
        field.clear()
        qtbot.keyClicks(field, text)
        qtbot.keyClick(field, Qt.Key.Key_Return)

    return typed


def choose(choice, text):
    choice.setCurrentIndex(choice.findText(text, Qt.MatchFlag.MatchStartsWith))
    choice.activated.emit(choice.currentIndex())
    choice.textActivated.emit(choice.currentText())


@pytest.mark.parametrize("lazy_bytes", [0, 2**20])
@pytest.mark.parametrize("name", ["Maus ä.TIF", "a.nrrd", "a.nii.gz"])
def test_a_dropped_file_is_scaled_in_mm(viewer, tmp_path, monkeypatch, name, lazy_bytes):
    monkeypatch.setattr(read, "LAZY_BYTES", lazy_bytes)
    write_volume(tmp_path / name, SCAN)
    (layer,) = viewer.open(tmp_path / name, plugin="napari-qpai")
    assert (tuple(layer.scale), str(layer.units[-1])) == ((1, 0.5, 0.2, 0.1), "millimeter")
    assert (layer.axis_labels, source_path(layer)) == (("wavelength", "z", "y", "x"), tmp_path / name)
    assert layer.get_value((1, viewer.dims.point[1] / 0.5, 2, 3)) is not None
    np.testing.assert_array_equal(volume_from_layer(layer).data, SCAN.data)


def test_napari_offers_the_reader_for_every_ending(tmp_path):
    (reader,) = PluginManifest.from_distribution("napari-qpai").contributions.readers
    assert all(any(ending.endswith(pattern[1:]) for pattern in reader.filename_patterns) for ending in ENDINGS)
    assert get_reader(str(tmp_path)) is None


@pytest.mark.parametrize(
    "values", [[np.nan, np.inf, 1, 2], [1e38, 9e38], [1e-46, 9e-46], [0, 0], [np.nan] * 2, [-7, -7], [1e300] * 2]
)
def test_extreme_values_get_finite_contrast_limits(viewer, values):
    data, kwargs, _ = layer_data(Volume(np.tile(np.float64(values), (4, 2)), "zx", (1, 1)))
    low, high = np.float32(viewer.add_image(data, **kwargs).contrast_limits)
    assert 0 < high - low < np.inf


def test_a_plain_layer_has_a_spacing_only_if_it_has_units(viewer):
    assert volume_from_layer(viewer.add_image(DATA, scale=(5, 2, 1))).spacing_mm == (None,) * 3
    assert volume_from_layer(viewer.add_image(DATA, scale=(500, 200, 100), units="um")).spacing_mm == (0.5, 0.2, 0.1)


def test_the_save_menu_keeps_spacing_and_wavelengths(viewer, tmp_path):
    data, kwargs, _ = layer_data(SCAN)
    layer = viewer.add_image(data, **kwargs)
    for name in ("a.ome.tif", "a.nrrd", "a.nii"):
        layer.save(str(tmp_path / name), plugin="napari-qpai")
        found = read_scan(tmp_path / name)
        assert (found.spacing_mm, found.wavelengths_nm, found.unit) == (SCAN.spacing_mm, (750, 850), "1/cm")
    labels = viewer.add_labels(np.int64(DATA % 3), scale=(2, 2, 2), units="mm", name="left/right")
    labels.save(str(tmp_path / "labels.nii.gz"), plugin="napari-qpai")
    assert nibabel.load(tmp_path / "labels.nii.gz").header.get_zooms() == (2, 2, 2)
    viewer.layers.save(str(tmp_path / "all"), plugin="napari-qpai")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "all" / "left right.ome.tif"), labels.data)
    with pytest.raises(OSError, match="already exists"):
        viewer.layers.save(str(tmp_path / "all"), plugin="napari-qpai")


def test_the_save_menu_never_replaces_the_input(viewer, tmp_path):
    write_volume(tmp_path / "a.tif", SCAN)
    with pytest.raises(OSError, match="is the input"):
        viewer.open(tmp_path / "a.tif", plugin="napari-qpai")[0].save(str(tmp_path / "a.tif"), plugin="napari-qpai")


def test_the_save_menu_replaces_neither_another_open_file_nor_a_foreign_one(viewer, tmp_path, monkeypatch):
    monkeypatch.setattr("napari.current_viewer", lambda: viewer)
    write_volume(tmp_path / "open.tif", SCAN)
    tifffile.imwrite(tmp_path / "foreign.tif", DATA[0])
    viewer.open(tmp_path / "open.tif", plugin="napari-qpai")
    labels = viewer.add_labels(DATA[0] > 9)
    for name in ("open.tif", "foreign.tif"):
        with pytest.raises(OSError, match="never replaced"):
            labels.save(str(tmp_path / name), plugin="napari-qpai")
    for _ in range(2):
        labels.save(str(tmp_path / "labels.tif"), plugin="napari-qpai")


def test_labels_painted_on_a_turned_scan_overlay_its_file(viewer, panel, tmp_path, monkeypatch):
    monkeypatch.setattr("napari.current_viewer", lambda: viewer)
    np.save(tmp_path / "a.npy", DATA)
    panel.open(tmp_path / "a.npy")
    choose(panel.depth_direction, "up")
    viewer.add_labels(panel.layer.data > 99).save(str(tmp_path / "mask.tif"), plugin="napari-qpai")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "mask.tif"), DATA > 99)
    mask = read_mask(tmp_path / "mask.tif", volume_from_layer(panel.layer))
    np.testing.assert_array_equal(mask, panel.layer.data > 99)


def test_a_colour_layer_is_saved_with_every_colour(viewer, tmp_path):
    viewer.add_image(np.uint8(DATA[..., :3]), rgb=True).save(str(tmp_path / "a.tif"), plugin="napari-qpai")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "a.tif"), np.moveaxis(DATA[..., :3], -1, 0))


def test_a_dropped_file_that_is_bad_says_why(viewer, tmp_path):
    np.save(tmp_path / "a.npy", DATA * 1j)
    with pytest.raises(QpaiError, match="complex values"):
        viewer.open(tmp_path / "a.npy", plugin="napari-qpai")


def test_the_panel_marks_what_is_missing_and_takes_corrections(panel, tmp_path, type_in):
    np.save(tmp_path / "a.npy", DATA)
    panel.open(tmp_path / "a.npy")
    assert "voxel size, depth axis, wavelength, order of axes" in panel.status.text()
    for axis, text in zip("zyx", ("0,5", "0.2", "0.1"), strict=True):
        type_in(panel.spacing[axis], text)
    choose(panel.depth_axis, "columns")
    choose(panel.depth_direction, "up")
    type_in(panel.wavelengths, "800 nm")
    type_in(panel.axes, "zyx")
    assert panel.status.text() == ""
    shown, again = volume_from_layer(panel.layer), read_scan(source_path(panel.layer), read_options(panel.layer))
    np.testing.assert_array_equal([shown.data, again.data], [DATA.T[::-1]] * 2)
    assert tuple(panel.layer.scale) == shown.spacing_mm == again.spacing_mm == (0.1, 0.2, 0.5)
    assert shown.wavelengths_nm == again.wavelengths_nm == (800,)


def test_a_bad_correction_changes_nothing_and_says_why(panel, tmp_path, type_in):
    write_volume(tmp_path / "a.tif", SCAN)
    panel.open(tmp_path / "a.tif")
    type_in(panel.wavelengths, "750, 800, 850")
    assert ("has 2 wavelengths" in panel.status.text(), panel.wavelengths.text()) == (True, "750 850")
    type_in(panel.spacing["z"], "-1")
    assert ("Voxel size" in panel.status.text(), panel.spacing["z"].text()) == (True, "0.5")
    (tmp_path / "b.tif").write_text("not a TIFF")
    panel.open(tmp_path / "b.tif")
    assert "b.tif is truncated, damaged or not TIFF" in panel.opener.message.text()
    assert volume_from_layer(panel.layer).spacing_mm == SCAN.spacing_mm


def test_images_are_offered_by_name_and_shape(panel, viewer, tmp_path, monkeypatch):
    np.savez(tmp_path / "a.npz", first=DATA, second=DATA[0])
    monkeypatch.setattr(QInputDialog, "getItem", lambda *arguments: (arguments[3][1], True))
    panel.open(tmp_path / "a.npz")
    assert (panel.dataset.currentText(), panel.layer.name) == ("second (6 × 7)", "a: second")
    choose(panel.dataset, "first (5 × 6 × 7)")
    assert [layer.name for layer in viewer.layers] == ["a: first"]
    np.testing.assert_array_equal(panel.layer.data, DATA)


def test_sizes_with_no_unit_wait_for_one(panel, tmp_path):
    nrrd.write(str(tmp_path / "a.nrrd"), DATA, {"spacings": [0.06] * 3})
    panel.open(tmp_path / "a.nrrd")
    assert (panel.spacing["z"].placeholderText(), tuple(panel.layer.scale)) == ("0.06", (1, 1, 1))
    choose(panel.unit, "cm")
    assert volume_from_layer(panel.layer).spacing_mm == (0.6, 0.6, 0.6)


@pytest.mark.parametrize("ours", [False, True])
def test_a_layer_with_no_file_can_be_corrected(panel, viewer, type_in, ours):
    kwargs = layer_data(Volume(DATA, "zyx", (None,) * 3))[1] if ours else {}
    panel.set_layer(viewer.add_image(DATA, **kwargs))
    type_in(panel.axes, "zxw")
    type_in(panel.wavelengths, "700 720 740 760 780 800 820")
    for axis in "zx":
        type_in(panel.spacing[axis], "0.3")
    volume = volume_from_layer(panel.layer)
    np.testing.assert_array_equal(volume.data, DATA.transpose(2, 0, 1))
    assert (volume.axes, volume.spacing_mm, volume.wavelengths_nm[-1], volume.source) == ("wzx", (0.3, 0.3), 820, None)


def test_new_data_in_a_layer_is_what_gets_corrected(panel, viewer):
    panel.set_layer(viewer.add_image(DATA))
    choose(panel.depth_direction, "up")
    panel.layer.data = panel.layer.data * 2
    choose(panel.depth_direction, "down")
    np.testing.assert_array_equal(panel.layer.data, DATA * 2)


def test_the_panel_is_narrow_and_explains_every_control(panel, tmp_path):
    np.savez(tmp_path / "a.npz", **{"p0 with a very long name " * 3: np.ones((12, 10, 128, 128)), "mask": DATA})
    panel.open(tmp_path / "a.npz")
    assert panel.minimumSizeHint().width() <= 300
    assert all(each.toolTip() for kind in (QComboBox, QLineEdit, QPushButton) for each in panel.findChildren(kind))
