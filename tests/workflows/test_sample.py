import numpy as np

from napari_qpai.devices.device import load_device
from napari_qpai.io.truth import read_labelled
from napari_qpai.quantification.tissue import find_tissue
from napari_qpai.workflows.sample import mouse_device_path, mouse_path


def test_the_mouse_lies_on_its_truth_and_its_calibration_holds_for_it():
    scan, truth = read_labelled(mouse_path())
    assert (scan.axes, scan.spacing_mm, len(scan.wavelengths_nm)) == ("wzyx", (0.2, 1, 0.2), 4)
    device, notes = load_device(mouse_device_path()).for_scan(scan)
    assert device.calibration.gain and device.scanner.swept and not notes
    assert np.mean(find_tissue(scan, device) == truth.tissue) > 0.97
    assert truth.roi[scan.data[0] > np.quantile(scan.data[0], 0.99)].mean() > 0.9
