"""Whether a scan is one that light transport explains. benchmarks/unfamiliar.py measures how well this tells."""

import numpy as np

from napari_qpai.core.resampling import blur
from napari_qpai.quantification.observation import by_wavelength
from napari_qpai.quantification.pressure.absorbers import SIGNIFICANT
from napari_qpai.quantification.pressure.inversion import Inversion, Solver

LEAST_SIGNAL = 7  # standard deviations, for the brightest thousandth; noise reaches 3
MOST_NEGATIVE = 0.005  # of the voxels, significantly below the baseline: a limited view or band leaves 1 to 20%
MOST_MISFIT = 0.5  # an uneven background in the simulations stays below this
FAINTEST_BACKGROUND = 0.2  # of the device's lowest; a limited band removes the background


def looks_like_pressure(solver: Solver) -> bool:
    """Before the inversion: there is more than noise, and nothing negative."""
    cnr = ((solver.signal - by_wavelength(solver.background.baselines)) / solver.std).mean(axis=0)
    cnr = np.where(solver.usable, cnr * np.sqrt(len(solver.signal)), 0)
    if np.mean(cnr[solver.usable] < -SIGNIFICANT) > MOST_NEGATIVE:
        return False
    merged = (2 * np.sqrt(np.pi) * 2) ** sum(n > 1 for n in cnr.shape)  # the voxels that this blur averages
    smooth = blur(cnr, (2, 2, 2))[solver.usable] * np.sqrt(max(merged / solver.sharing, 1))
    return bool(np.quantile(smooth, 0.999) - np.quantile(smooth, 0.25) > LEAST_SIGNAL)


def is_explained(inversion: Inversion, lowest_per_cm: float) -> bool:
    """After it: the background is there, and follows the light."""
    return bool(
        inversion.misfit.mean() < MOST_MISFIT
        and inversion.background_per_cm.max() > FAINTEST_BACKGROUND * lowest_per_cm
    )
