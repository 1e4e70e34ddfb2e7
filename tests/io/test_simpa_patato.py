"""The HDF5 layouts of SIMPA and PATATO."""

import h5py
import numpy as np
import pytest

from napari_qpai import QpaiError
from napari_qpai.io.read import ReadOptions, list_images, read_scan
from napari_qpai.io.truth import labelled_paths, read_labelled

XYZ = np.arange(1, 4 * 5 * 6 + 1.0).reshape(4, 5, 6)
PRESSURE = "simulations/optical_forward_model_output/initial_pressure"
PROPERTIES = "simulations/simulation_properties"
SETTINGS = "settings/Settings"
RECON = np.random.default_rng(0).normal(size=(3, 2, 1, 11, 21)).astype(np.float32)


def simpa(tmp_path, datasets):
    with h5py.File(tmp_path / "simpa.hdf5", "w") as file:
        file.update({f"{SETTINGS}/voxel_spacing_mm": 0.5, **datasets})
    return tmp_path / "simpa.hdf5"


def patato(tmp_path, datasets, **attributes):
    with h5py.File(tmp_path / "patato.hdf5", "w") as file:
        file.update({"wavelengths": [700.0, 730], "raw_data": np.zeros((3, 2, 8, 99)), "GEOMETRY": np.zeros((8, 3))})
        for name, data in datasets.items():
            file.create_dataset(name, data=data).attrs.update(attributes)
    return tmp_path / "patato.hdf5"


def test_simpa_has_depth_last_and_wavelengths_as_names(tmp_path):
    scan = read_scan(simpa(tmp_path, {f"{PRESSURE}/{nm}": XYZ * nm for nm in (1064, 700)}))
    assert (scan.axes, scan.spacing_mm, scan.wavelengths_nm, scan.assumed) == ("wzyx", (0.5,) * 3, (700, 1064), {})
    np.testing.assert_array_equal(scan.data[1], XYZ.T * 1064)


def test_a_simpa_reconstruction_has_its_own_grid(tmp_path):
    grid = {f"{SETTINGS}/reconstruction_model_settings/Settings/voxel_spacing_mm": 0.1}
    images = {f"{PRESSURE}/800": XYZ[:, 0], f"{PROPERTIES}/mua/800": XYZ[:, 0]}
    path = simpa(tmp_path, {"simulations/reconstructed_data/800": np.ones((20, 30)), **images, **grid})
    reconstruction = ReadOptions(dataset="reconstructed_data")
    scans = read_scan(path), read_scan(path, reconstruction)
    assert [(scan.data.shape, scan.spacing_mm, scan.wavelengths_nm) for scan in scans] == [
        ((6, 4), (0.5, 0.5), (800,)),
        ((30, 20), (0.1, 0.1), (800,)),
    ]
    with pytest.raises(QpaiError, match="30 × 20, but its ground truth is 6 × 4"):
        read_labelled(path, reconstruction)


def test_any_simpa_array_can_be_absent(tmp_path):
    path = simpa(tmp_path, {f"{PROPERTIES}/mua/800": XYZ})
    scan = read_scan(path, ReadOptions(dataset="mua"))
    assert (scan.name, scan.unit, scan.data.shape) == ("mua", "1/cm", (6, 5, 4))
    for read in read_scan, read_labelled:
        with pytest.raises(QpaiError, match="no signal"):
            read(path)


def test_unequal_simpa_pulses_are_evened_out(tmp_path):
    energy = f"{SETTINGS}/optical_model_settings/Settings/laser_pulse_energy_in_millijoule"
    datasets = {}
    for item, (nm, mj) in enumerate([(850, 30), (750, 10)]):
        datasets |= {
            f"{PRESSURE}/{nm}": XYZ * mj,
            f"{SETTINGS}/wavelengths/list/{item}": nm,
            f"{energy}/list/{item}": mj,
        }
    scan = read_scan(simpa(tmp_path, datasets))
    np.testing.assert_allclose(scan.data, [XYZ.T * 10] * 2)
    assert "10, 30 mJ" in scan.note
    np.testing.assert_array_equal(read_scan(scan.source, ReadOptions(dataset="initial_pressure")).data[1], XYZ.T * 30)


def test_simpa_carries_its_own_truth(tmp_path):
    classes = np.select([XYZ < 20, XYZ > 100], [8.0, 3.0], 1.0)  # water, blood, muscle
    datasets = {f"{PRESSURE}/800": XYZ, f"{PROPERTIES}/mua/800": XYZ / 8, f"{PROPERTIES}/oxy": XYZ / 128}
    fluence = {"simulations/optical_forward_model_output/fluence/800": XYZ * 2}
    path = simpa(tmp_path, {**datasets, **fluence, f"{PROPERTIES}/seg": classes})
    truth = read_labelled(path).truth
    found = truth.absorption_per_cm, truth.fluence_per_cm2, truth.so2, truth.roi, truth.tissue
    np.testing.assert_array_equal(found, [each.T for each in (XYZ / 8, XYZ * 2, XYZ / 128, XYZ > 100, XYZ >= 20)])
    assert labelled_paths(tmp_path) == [path]


def test_patato_pixels_span_the_field_of_view_and_row_0_is_the_bottom(tmp_path):
    images = {"recons/Backprojection/0": RECON, "so2/Backprojection/0": RECON[:, :1, :, :6, :6]}
    view = {"RECONSTRUCTION_FIELD_OF_VIEW_X": 0.01, "RECONSTRUCTION_FIELD_OF_VIEW_Y": 0.02, "RECONSTRUCTION_NX": 21}
    path = patato(tmp_path, images, **view)
    scan = read_scan(path)
    assert (scan.axes, scan.spacing_mm, scan.wavelengths_nm) == ("twzx", (2, 0.5), (700, 730))
    np.testing.assert_array_equal(scan.data, RECON[:, :, 0, ::-1])
    derived = read_scan(path, ReadOptions(dataset=list_images(path)[1].name))
    assert (derived.axes, derived.spacing_mm, derived.wavelengths_nm) == ("tzx", (4, 2), None)


def test_any_patato_axis_can_be_the_short_one(tmp_path):
    view = {
        "RECONSTRUCTION_FIELD_OF_VIEW_X": 0.01,
        "RECONSTRUCTION_FIELD_OF_VIEW_Y": 0,
        "RECONSTRUCTION_FIELD_OF_VIEW_Z": 0.03,
    }
    scan = read_scan(patato(tmp_path, {"recons/Model/0": RECON.swapaxes(2, 3)}, **view))
    assert (scan.data.shape, scan.spacing_mm) == ((3, 2, 11, 21), (3, 0.5))


@pytest.mark.parametrize(("attributes", "spacing_mm"), [({"RECON_FOV": 0.02}, (2, 1)), ({}, (None, None))])
def test_old_patato_files(tmp_path, attributes, spacing_mm):
    assert read_scan(patato(tmp_path, {"recons/Old/0": RECON}, **attributes)).spacing_mm == spacing_mm


def test_unmixed_components_are_not_wavelengths(tmp_path):
    unmixed = read_scan(patato(tmp_path, {"unmixed/Old/0": RECON}, SPECTRA=["Hb", "HbO2"]))
    assert unmixed.wavelengths_nm is None
    assert "Hb, HbO2" in unmixed.note


def test_raw_time_series_need_reconstructing(tmp_path):
    with h5py.File(tmp_path / "ipasc.hdf5", "w") as file:
        file.update({"binary_time_series_data": np.zeros((4, 100, 2)), "meta_data/poses": np.zeros((9, 9))})
    (tmp_path / "Scan_1").mkdir()
    (tmp_path / "Scan_1" / "Scan_1.msot").write_text("<DataModelMsotProject/>")
    for path in (tmp_path / "ipasc.hdf5", patato(tmp_path, {}), tmp_path / "Scan_1", tmp_path / "Scan_1/Scan_1.msot"):
        with pytest.raises(QpaiError, match=rf"{path.name} holds raw time series.*qpai reconstruct"):
            read_scan(path)
