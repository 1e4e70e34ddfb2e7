"""Absorption, sO2 and their errors from a reconstructed image, plane by plane."""

import numpy as np

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.notes import Note
from napari_qpai.core.progress import Progress
from napari_qpai.core.resampling import enlarge
from napari_qpai.core.threads import map_threads
from napari_qpai.optics import spectra
from napari_qpai.quantification.confidence import SIGMA_PER_MEDIAN
from napari_qpai.quantification.maps import absorption_maps, so2_maps
from napari_qpai.quantification.models import Findings
from napari_qpai.quantification.network.gain import anchored_gain, guessed_gain
from napari_qpai.quantification.network.inputs import Imaging
from napari_qpai.quantification.network.model import Model
from napari_qpai.quantification.network.planes import Planes
from napari_qpai.quantification.observation import Observation, by_wavelength
from napari_qpai.quantification.oxygenation import linear_so2, so2_wavelengths

MODEL_BASED = "calibrated model-based"


def estimate(model: Model, observation: Observation, tissue: BoolArray, progress: Progress) -> Findings:
    header, calibration, count = model.header, observation.device.calibration, len(observation.signal)
    progress(0.05, "Following the light")
    planes = Planes(observation, tissue, model.network)
    usable, notes = so2_wavelengths(observation)
    groups = [usable] * bool(usable) + [[n] for n in range(count) if n not in usable]
    calibrated = observation.gain_is_known and observation.settings.gain is None
    imaging = Imaging(
        planes.pixel_mm,
        planes.in_bath,
        gain_known=True,
        model_based=calibrated and calibration.images.startswith(MODEL_BASED),
        distortion=calibration.distortion if calibrated else None,
    )
    gains = np.ones(count)
    if not observation.gain_is_known:
        progress(0.15, "Fitting the gain")
        gains = guessed_gain(planes, groups[0], imaging, count)
        if observation.reference is not None or observation.settings.background_absorption_per_cm:
            gains = anchored_gain(observation, planes, groups, imaging, gains)

    absorption, fluence, error, noise = np.ones((4, count, *planes.shape), np.float32)
    so2, so2_error, total, skin, structure = np.zeros((5, *planes.shape), np.float32)
    jobs = [(y, group) for y in planes.slices for group in groups[::-1]]
    for n, found in enumerate(map_threads(lambda job: planes.predict(*job, gains, imaging), jobs)):
        progress(0.2 + 0.7 * n / len(jobs), "Estimating absorption")
        (y, group), outputs = jobs[n], found.outputs
        absorption[group, :, y], fluence[group, :, y] = found.absorption, found.fluence
        error[group, :, y] = header.absorption.error(outputs.error, found.disagreement.log_absorption)
        noise[group, :, y] = np.exp(outputs.noise_error.clip(-20, 20))
        skin[:, y], structure[:, y] = outputs.skin, outputs.structure
        if group is usable:
            basis = planes.basis(group)
            share = (outputs.blood_share + 0.5).clip(0, 1)
            so2[:, y] = basis.so2(share)
            so2_error[:, y] = header.so2.error(outputs.so2_error, found.disagreement.blood_share)
            total[:, y] = basis.haemoglobin_g_per_l(found.absorption.mean(axis=0), so2[:, y])

    def full(image: FloatArray) -> FloatArray:
        return enlarge(image, observation.shape)

    aleatoric = 1 / np.hypot(1 / noise, 1 / error)  # a part of the whole error, so never more than that
    epistemic = np.sqrt(np.maximum(error**2 - aleatoric**2, (error / 100) ** 2))
    absorption, epistemic = full(absorption), full(epistemic)
    if observation.reference is not None:
        marked = observation.reference & tissue
        absorption *= by_wavelength(np.divide(observation.settings.reference_absorption_per_cm, absorption[:, marked].mean(axis=1)))
        epistemic = np.hypot(epistemic, np.median(epistemic[:, marked]))
    elif not observation.gain_is_known:
        epistemic = np.hypot(epistemic, np.float32(header.gain_error))
    maps = absorption_maps(absorption, full(aleatoric), epistemic, header.absorption.width)
    maps |= {"fluence": full(fluence), "cnr": observation.cnr()}
    for image in maps.values():
        image[:, ~tissue] = np.nan
    skin, gains = full(skin) > 0, gains * observation.gains
    if usable:
        linear = linear_so2(observation.signal / by_wavelength(gains), observation.wavelengths_nm)
        maps |= so2_maps(full(so2), full(so2_error), full(total), linear, tissue & ~skin, header.so2.width)
    return Findings(maps, tissue & (full(structure) > 0), observation.noise, gains, notes)
