"""The scale of the network's errors, from scanners and anatomies that it was not trained on."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.quantification.network.estimator import imaging_of
from napari_qpai.quantification.network.gain import guessed_gain
from napari_qpai.quantification.network.model import ErrorScale, Model, NetworkHeader
from napari_qpai.quantification.network.planes import Planes
from napari_qpai.quantification.network.training.cases import Case
from napari_qpai.quantification.observation import observe
from napari_qpai.quantification.oxygenation import so2_wavelengths
from napari_qpai.quantification.settings import QuantifySettings
from napari_qpai.quantification.tissue import outline

PIXELS_A_SCAN = 200
GAIN_EVERY = 2  # scans


def fit_errors(model: Model, cases: Iterable[Case]) -> NetworkHeader:
    """On the pixels that are structures, or are taken for them."""
    rng, absorption, so2, noise, gain = np.random.default_rng(0), [], [], [], []
    for n, (scan, device, truth, *_, twin) in enumerate(case for case in cases if case.device.calibration.gain):
        try:
            observation = observe(scan, device, QuantifySettings())
        except QpaiError:  # software that clips can leave an empty image
            continue
        tissue = outline(observation)
        planes, group = Planes(observation, tissue, model.network), so2_wavelengths(observation)[0] or [0]
        imaging, ones = imaging_of(observation, planes), np.ones(len(observation.signal))
        found = planes.predict(0, group, ones, imaging)
        scored = (truth.roi | (found.outputs.structure > 0)) & planes.tissue[:, 0]
        if not scored.any():
            continue
        at, middle = tuple(rng.choice(np.argwhere(scored), PIXELS_A_SCAN).T), len(group) // 2
        true, outputs = truth.absorption_per_cm[group], found.outputs
        off = np.log(found.absorption[middle] / true[middle])
        absorption.append([each[at] for each in (off, outputs.error, found.disagreement)])
        if len(group) > 1 and truth.so2 is not None:
            off = planes.basis(group).so2((outputs.blood_share + 0.5).clip(0, 1)) - truth.so2
            so2.append([each[at] for each in (off, outputs.so2_error, found.so2_disagreement)])
        if twin is not None:
            again = Planes(observe(replace(scan, data=twin), device, QuantifySettings()), tissue, model.network)
            off = np.log(again.predict(0, group, ones, imaging).absorption / found.absorption)[middle] / 2**0.5
            stated = outputs.noise_error + planes.noise_excess(0, group, ones, imaging)
            noise.append([each[at] for each in (off, stated, 0 * off)])
        if n % GAIN_EVERY == 0:
            guessed = planes.predict(0, group, gains := guessed_gain(planes, group), imaging.uncalibrated())
            gain.append((np.log(gains[0]), np.median(np.log(guessed.absorption / found.absorption)[:, *at])))
    tables = {"absorption": absorption, "so2": so2, "noise": noise}
    scales = {name: error_scale(*np.hstack(rows)) for name, rows in tables.items()}
    gain_spread, gain_error = np.median(np.abs(gain), axis=0).round(3).tolist()
    return model.header.but(**scales, gain_spread=gain_spread, gain_error=gain_error)


def error_scale(off: FloatArray, log_error: FloatArray, disagreement: FloatArray) -> ErrorScale:
    """Median regression of the logarithm of the errors' sizes."""
    known = np.isfinite(off)
    sizes = np.log(abs(off[known]) + 1e-6)
    terms = np.array([np.ones_like(sizes), *ErrorScale.terms(log_error[known], disagreement[known])], float)
    bounds = ((-5, 5), (0.5, 2), (0, 2))  # so that no fit turns the ranking round, or trusts a disagreement
    start = np.array([0.3, 1.1, 0.2])
    best = minimize(lambda values: abs(sizes - values @ terms).mean(), start, method="Nelder-Mead", bounds=bounds).x
    width = np.exp(np.quantile(sizes - best @ terms, 0.68))
    factor, power, weight, width = np.round([np.exp(best[0]), *best[1:], width], 3).tolist()
    return ErrorScale(factor=factor, power=power, weight=weight, width=width)
