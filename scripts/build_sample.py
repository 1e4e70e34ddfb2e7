"""Rebuild the mouse in sample_data/, with its ground truth and its calibrated device: a minute on one core."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_qpai.acoustics.geometry import FieldOfView
from napari_qpai.acoustics.reconstruct import reconstruct
from napari_qpai.acoustics.settings import ImagingSettings, ReconstructSettings
from napari_qpai.calibration.calibrate import calibrate
from napari_qpai.calibration.settings import PhantomOptics
from napari_qpai.core.truth import LabelledScan
from napari_qpai.devices.device import load_device
from napari_qpai.io.truth import write_labelled
from napari_qpai.simulation.cohorts.bench import SPEED_M_S, Bench
from napari_qpai.simulation.cohorts.scanners import Setup, as_built
from napari_qpai.simulation.cohorts.trunk import PHANTOM_PER_CM, PHANTOM_REDUCED_PER_CM, record_phantom, record_trunk

FOLDER = Path(__file__).parents[1] / "sample_data"
SEED = 0  # the only one that was tried, so that the scan is typical
WAVELENGTHS_NM, WIDTH_MM, PIXEL_MM, SLICES, STEP_MM = (700, 760, 800, 850), 25.6, 0.2, 12, 1
COUNTS = 10_000  # scales the traces, so that the image loses nothing as 16-bit integers


def in_counts(series):
    return replace(series, data=COUNTS * series.data)


def compressible(image):
    """To about three digits."""
    return image.astype(np.float16).astype(np.float32)


if __name__ == "__main__":
    rng, ring = np.random.default_rng(SEED), load_device("msot-ring")
    field = FieldOfView.spanning(WIDTH_MM / 2 * np.array([[-1, 1], [0, 0], [-1, 1]]), PIXEL_MM)
    bench = Bench(Setup(ring, field, WAVELENGTHS_NM), as_built(ring, rng), rng, monte_carlo=True)
    series, truth = record_trunk(bench, SLICES, STEP_MM)
    phantom = record_phantom(bench)

    imaging = {"pixel_mm": PIXEL_MM, "speed_m_s": SPEED_M_S}
    optics = PhantomOptics(absorption_per_cm=PHANTOM_PER_CM, reduced_scattering_per_cm=PHANTOM_REDUCED_PER_CM)
    calibrated = calibrate(in_counts(phantom.series), ring, phantom.labels, optics, ImagingSettings(**imaging))
    device = calibrated.device.but(name="mouse-ring", description="The msot-ring that recorded mouse.tif, calibrated.")
    scan = reconstruct(in_counts(series), device, ReconstructSettings(**imaging))
    print(calibrated, scan.note, f"The brightest voxel has {scan.data.max():.0f} counts.", sep="\n")
    assert scan.data.min() >= 0 and scan.data.max() < 2**16

    scan = replace(scan, data=scan.data.round().astype(np.uint16), name="mouse", note="", fingerprint="")
    truth = replace(truth, absorption_per_cm=compressible(truth.absorption_per_cm), so2=compressible(truth.so2))
    device.write_toml(FOLDER / "mouse-ring.toml")
    write_labelled(FOLDER / "mouse.tif", LabelledScan(scan, truth), overwrite=True)
