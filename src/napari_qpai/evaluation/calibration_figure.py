"""A phantom's measured scan beside the fitted one."""

import numpy as np
from matplotlib.figure import Figure

from napari_qpai.acoustics.responses import fitted
from napari_qpai.calibration.calibrate import Calibrated


def calibration_figure(calibrated: Calibrated) -> Figure:
    """The middle plane, averaged over the wavelengths. Each pair shares one scale."""
    response = calibrated.device.calibration.response
    figure = Figure((12, 7.6 if calibrated.traces else 4.2), layout="constrained")
    rows = figure.subplots(2 if calibrated.traces else 1, 3, squeeze=False)
    figure.suptitle(str(calibrated), fontsize=9)

    planes = [each.mean(axis=0)[:, each.shape[2] // 2] for each in (calibrated.image, calibrated.fitted_image)]
    depth, width = np.multiply(planes[0].shape, (calibrated.spacing_mm[0], calibrated.spacing_mm[-1]))
    low, high = np.nanquantile(planes, (0.005, 0.998))
    for axes, plane, title in zip(rows[0], planes, ("measured image", "fitted phantom"), strict=False):
        axes.imshow(plane, "gray", vmin=low, vmax=high, extent=(0, width, depth, 0))
        axes.set(title=title, xlabel="x (mm)", ylabel="z (mm)")
    column = int(planes[1].max(axis=0).argmax())
    for plane, label in zip(planes, ("measured", "fitted"), strict=True):
        rows[0, 2].plot(np.linspace(0, depth, len(plane)), plane[:, column], label=label)
    rows[0, 2].set(title=f"down x = {width * (column + 0.5) / planes[0].shape[1]:.1f} mm", xlabel="z (mm)")
    rows[0, 2].legend()

    if calibrated.traces and response:
        most, extent = (
            np.quantile(abs(calibrated.traces[0]), 0.995),
            (*calibrated.times_us, len(calibrated.traces[0]), 0),
        )
        for axes, traces, title in zip(rows[1], calibrated.traces, ("measured", "fitted"), strict=False):
            axes.imshow(traces, "RdBu_r", vmin=-most, vmax=most, aspect="auto", extent=extent)
            axes.set(title=f"{title} time series, filtered", xlabel="time (µs)", ylabel="element")
        frequencies = np.geomspace(response.frequencies_mhz[0], response.frequencies_mhz[-1], 200)
        rows[1, 2].loglog(frequencies, abs(fitted(response)(frequencies)))
        rows[1, 2].set(title="fitted response", xlabel="frequency (MHz)", ylabel="magnitude")
    return figure
