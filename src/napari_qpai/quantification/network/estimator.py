"""Absorption, sO2 and their errors from a reconstructed image, plane by plane."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.notes import Note
from napari_qpai.core.progress import Progress, part
from napari_qpai.core.resampling import enlarge
from napari_qpai.core.threads import map_threads
from napari_qpai.quantification.confidence import SIGMA_PER_MEDIAN
from napari_qpai.quantification.gain_error import gain_error
from napari_qpai.quantification.maps import absorption_maps, so2_maps
from napari_qpai.quantification.models import Findings
from napari_qpai.quantification.network.gain import anchored_gain, guessed_gain, some_slices
from napari_qpai.quantification.network.inputs import Imaging
from napari_qpai.quantification.network.model import Model, NetworkHeader
from napari_qpai.quantification.network.planes import Planes
from napari_qpai.quantification.observation import Observation, by_wavelength
from napari_qpai.quantification.oxygenation import linear_so2, so2_wavelengths

# What training covered.
PIXELS_MM, REDUCED_PER_CM, GAIN_ERROR = (0.1, 0.7), (4, 25), 0.1
IMPLAUSIBLE = 3  # standard deviations between a stated gain and the one that the scan suggests
UNSURE = 0.5


class Fields(NamedTuple):
    """The first four are (wavelength, z, y, x), and the others (z, y, x)."""

    absorption: FloatArray
    fluence: FloatArray
    epistemic: FloatArray
    aleatoric: FloatArray
    so2: FloatArray
    so2_error: FloatArray
    haemoglobin: FloatArray
    skin: FloatArray
    structure: FloatArray


def imaging_of(observation: Observation, planes: Planes) -> Imaging:
    calibration = observation.device.calibration
    if not observation.gain_is_known or observation.settings.gain:
        return Imaging(planes.pixel_mm, planes.in_bath, True)
    model_based = calibration.images.startswith("calibrated model-based")
    return Imaging(planes.pixel_mm, planes.in_bath, True, model_based, calibration.distortion)


def estimate(model: Model, observation: Observation, tissue: BoolArray, progress: Progress) -> Findings:
    header, settings, count = model.header, observation.settings, len(observation.signal)
    progress(0.05, "Following the light")
    planes, (usable, so2_notes) = Planes(observation, tissue, model.network), so2_wavelengths(observation)
    groups = [usable] * bool(usable) + [[n] for n in range(count) if n not in usable]
    imaging = imaging_of(observation, planes)
    progress(0.15, "Checking the gain")
    guessed = guessed_gain(planes, groups[0])
    gains = np.ones(count) if observation.gain_is_known else guessed
    if anchored := observation.reference is not None or settings.background_absorption_per_cm:
        gains = anchored_gain(observation, planes, groups, imaging, gains)
    found = _fields(header, planes, groups, gains, imaging, part(progress, 0.2, 0.9))
    found = Fields(*(enlarge(image, observation.shape) for image in found))

    shared = list(_shared_errors(header, observation, planes, float(np.log(guessed[0]))))
    epistemic = np.hypot(found.epistemic, np.linalg.norm([error for error, _ in shared]), dtype=np.float32)
    absorption = found.absorption
    if observation.reference is not None:
        marked = observation.reference & tissue
        absorption *= by_wavelength(np.array(settings.reference_absorption_per_cm) / absorption[:, marked].mean(axis=1))
    maps = absorption_maps(absorption, found.aleatoric, epistemic, header.absorption.width)
    maps |= {"fluence": found.fluence, "cnr": observation.cnr()}
    for name in maps.keys() - {"cnr"}:
        maps[name][:, ~tissue] = np.nan
    gains, deeper = gains * observation.gains, tissue & observation.valid & (found.skin < 0)
    if usable:
        linear = linear_so2(observation.signal / by_wavelength(gains), observation.wavelengths_nm)
        maps |= so2_maps(found.so2, found.so2_error, found.haemoglobin, linear, deeper, header.so2.width)

    notes, region = [note for _, note in shared if note], deeper & (found.structure > 0)
    if not region.any():
        region = tissue & observation.valid
        notes.append(
            Note("no_vessels", "No structure stands out, so the default region is all the tissue. Draw your own.")
        )
    if region.any() and np.median(found.epistemic[:, region]) > UNSURE:
        text = "The scan is unlike those that the network knows. Check the device, the depth axis and the outline."
        notes.insert(0, Note("unfamiliar", text))
    if observation.gain_is_known and not (imaging.model_based or imaging.distortion):
        text = "How the software distorts this image is unknown. For narrower intervals, calibrate on a phantom."
        notes.append(Note("uncalibrated", text))
    assumed = "" if observation.gain_is_known or anchored else "the gain that typical tissue suggests"
    return Findings(maps, region, observation.noise, gains, notes + so2_notes, assumed=assumed)


def _fields(
    header: NetworkHeader,
    planes: Planes,
    groups: list[list[int]],
    gains: FloatArray,
    imaging: Imaging,
    progress: Progress,
) -> Fields:
    """The first group has the last word on what lies where."""
    fields = Fields(*np.ones((4, len(gains), *planes.shape), np.float32), *np.ones((5, *planes.shape), np.float32))
    probed = map_threads(lambda y: planes.noise_excess(y, groups[0], gains, imaging), some_slices(planes.slices))
    excess = float(np.median(list(probed)))
    jobs = [(y, group) for y in planes.slices for group in groups[::-1]]
    for n, found in enumerate(map_threads(lambda job: planes.predict(*job, gains, imaging), jobs)):
        progress(n / len(jobs), "Estimating absorption")
        (y, group), outputs = jobs[n], found.outputs
        error = header.absorption.error(outputs.error, found.disagreement)
        # Noise causes a part of the error, so the two are shared out as the sides of a right-angled triangle.
        noise = header.noise.error(outputs.noise_error + excess, 0 * error)
        sides = np.array([error, noise]) * (error / np.hypot(error, noise))
        for field, image in zip(fields[:4], (found.absorption, found.fluence, *sides), strict=True):
            field[group, :, y] = image
        fields.skin[:, y], fields.structure[:, y] = outputs.skin, outputs.structure
        if len(group) > 1:
            basis = planes.basis(group)
            fields.so2[:, y] = so2 = basis.so2((outputs.blood_share + 0.5).clip(0, 1))
            fields.so2_error[:, y] = header.so2.error(outputs.so2_error, found.so2_disagreement)
            fields.haemoglobin[:, y] = basis.haemoglobin_g_per_l(found.absorption.mean(axis=0), so2)
    return fields


def _shared_errors(
    header: NetworkHeader, observation: Observation, planes: Planes, log_guessed: float
) -> Iterator[tuple[float, Note | None]]:
    """Median errors in the log absorption of the whole scan, which the network's own do not hold."""
    (least, most), (finest, coarsest) = observation.device.tissue.reduced_scattering_per_cm, PIXELS_MM
    if not (finest < planes.pixel_mm < coarsest and most > REDUCED_PER_CM[0] and least < REDUCED_PER_CM[1]):
        text = (
            "The network has not seen such pixel sizes or scattering, so its intervals are wider. Check on a phantom."
        )
        yield header.gain_error, Note("outside_training", text)
    if observation.reference is not None:
        return
    if not observation.gain_is_known:
        yield header.gain_error, None
        return
    yield max(gain_error(observation) ** 2 - GAIN_ERROR**2, 0) ** 0.5, None
    if abs(log_guessed) > IMPLAUSIBLE * SIGMA_PER_MEDIAN * header.gain_spread:
        text = (
            f"The scan is {np.exp(log_guessed):.2g} times as bright as tissue usually is at this gain. Check the gain."
        )
        yield abs(log_guessed), Note("implausible_gain", text)
