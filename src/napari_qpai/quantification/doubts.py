"""Signs that a scan is unlike anything the model knows. Each lowers the confidence, and says so in words."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.notes import Note
from napari_qpai.optics.spectra import REFERENCE_NM, scattering_factor
from napari_qpai.quantification.local_noise import Cleaned
from napari_qpai.quantification.noise import MAD_PER_SIGMA
from napari_qpai.quantification.observation import Observation
from napari_qpai.quantification.scene import Scene
from napari_qpai.quantification.structures import Structures

LOWERED = "Confidence is lowered."
RANGE_SLACK = 1.25
MISFIT_SLACK = 1.5
TELLING_MISFIT = (0.06, 0.25)
SIGNAL_SIGMAS = 7
NEGATIVE_SHARE = 0.02
FEWEST_VOXELS = 10
MOST_SAMPLES = 100_000


class Familiar(NamedTuple):
    """The most that a model met in training."""

    misfit: float
    absorption_per_cm: float


class Doubt(NamedTuple):
    error: FloatArray | float
    """A median relative error, which adds in quadrature to the model's own."""
    code: str
    text: str

    @property
    def note(self) -> Note:
        return Note(self.code, self.text)


OTHER_GRID = Doubt(
    0.15, "other_grid", f"The model was trained on another kind of grid. Leave it out, or train anew. {LOWERED}"
)


def find_doubts(
    observation: Observation, cleaned: Cleaned, structures: Structures, absorption: FloatArray, familiar: Familiar
) -> list[Doubt]:
    scene = structures.scene
    cnr = (cleaned.signal / cleaned.std).mean(axis=0) * observation.valid
    # In units of what noise alone would give, since neighbouring voxels share it.
    smooth = scene.blur(cnr, 1.5)
    impulse = np.zeros([min(n, 31) for n in scene.shape], np.float32)
    impulse[tuple(n // 2 for n in impulse.shape)] = 1
    sigmas = smooth / (np.linalg.norm(scene.blur(impulse, 1.5)) * cleaned.correlation)
    sigmas = np.where(abs(cnr) > abs(sigmas), cnr, sigmas)  # smoothing erases a band-limited signal
    if np.quantile(sigmas, 0.999) < SIGNAL_SIGMAS:
        return [
            Doubt(2, "only_noise", f"The scan shows nothing above its noise, so the estimates mean nothing. {LOWERED}")
        ]
    nearest = int(np.argmin(abs(np.subtract(observation.wavelengths_nm or [REFERENCE_NM], REFERENCE_NM))))
    return [
        *_negative_lobes(cleaned.signal.mean(axis=0) * scene.inside, sigmas),
        *_bright_in_the_dark(cleaned.signal[nearest], cnr, scene, nearest),
        *_odd_background(observation, structures, nearest, familiar),
        *_uncertain_gain(observation),
        *_too_strong(observation, structures, absorption[nearest], familiar),
    ]


def _negative_lobes(signal: FloatArray, sigmas: FloatArray) -> Iterator[Doubt]:
    negative, positive = (float(abs(signal.sum(where=sign * sigmas > 4, dtype=float))) for sign in (-1, 1))
    share = negative / (negative + positive + 1e-30)
    if share > NEGATIVE_SHARE:
        yield Doubt(
            min(0.25 + 3 * share, 1),
            "negative_lobes",
            f"{share:.0%} of the signal is negative beyond the noise, as after a limited-view or band-limited "
            f"reconstruction, which loses much of the absorption. {LOWERED}",
        )


def _bright_in_the_dark(signal: FloatArray, cnr: FloatArray, scene: Scene, wavelength: int) -> Iterator[Doubt]:
    at = np.flatnonzero(scene.inside)
    at = at[:: 1 + len(at) // MOST_SAMPLES]
    uniform_light = np.log(scene.fluence[wavelength].take(at)) - scene.shadows[wavelength].take(at)
    dark, *_, lit = np.array_split(at[np.argsort(uniform_light)], 4)
    if np.median(cnr.take(dark)) > 1 and np.median(signal.take(dark)) > np.median(signal.take(lit)):
        yield Doubt(
            0.5,
            "bright_in_the_dark",
            "The scan is brightest where the least light should arrive. "
            f"Check the depth axis, its direction and the device. {LOWERED}",
        )


def _odd_background(
    observation: Observation, structures: Structures, wavelength: int, familiar: Familiar
) -> Iterator[Doubt]:
    inversion, device = structures.scene.inversion, observation.device
    misfit = float(inversion.misfit.max())
    if misfit > np.clip(MISFIT_SLACK * familiar.misfit, *TELLING_MISFIT):
        yield Doubt(
            1.5 * misfit,
            "background_misfit",
            f"The background differs by {misfit:.0%} from what the light of {device.name} would give. "
            f"Check the device, the depth axis and the tissue outline. {LOWERED}",
        )
    wavelength_nm = (observation.wavelengths_nm or [REFERENCE_NM] * (wavelength + 1))[wavelength]
    factor = float(scattering_factor([wavelength_nm], float(np.mean(device.tissue.scattering_power)))[0])
    fits = {
        "reduced scattering": (inversion.reduced_per_cm[wavelength] / factor, device.tissue.reduced_scattering_per_cm)
    }
    if observation.assumed_per_cm is None:
        fits["background absorption"] = (
            inversion.background_per_cm[wavelength],
            device.tissue.background_absorption_per_cm,
        )
    suspect = "gain" if observation.assumed_per_cm is None else "assumed background"
    for name, (value, (low, high)) in fits.items():
        beyond = max(value / high, low / value)
        if beyond > RANGE_SLACK:
            expected = f"{low:g}/cm" if low == high else f"{low:g} to {high:g}/cm"
            yield Doubt(
                max(beyond - 1, (high / low) ** 0.5 - 1),
                "outside_prior",
                f"The fitted {name} is {value:.2g}/cm, but {device.name} expects {expected}. "
                f"Check the {suspect} and the device. {LOWERED}",
            )


def _uncertain_gain(observation: Observation) -> Iterator[Doubt]:
    uncertainty = observation.device.calibration.gain_uncertainty
    if uncertainty and observation.gain_is_known and not observation.settings.gain:
        text = f"The calibrated gain is uncertain by {uncertainty:.0%}, which the intervals include."
        yield Doubt(MAD_PER_SIGMA * uncertainty, "gain_uncertain", text)


def _too_strong(
    observation: Observation, structures: Structures, absorption: FloatArray, familiar: Familiar
) -> Iterator[Doubt]:
    highest = min(observation.device.tissue.vessel_absorption_per_cm[1], familiar.absorption_per_cm)
    beyond = (absorption > RANGE_SLACK * highest) & structures.absorber
    if beyond.sum() >= max(FEWEST_VOXELS, 0.02 * structures.absorber.sum()):
        # Such absorbers hide how strong they are, and shade what lies near them.
        error = ndimage.maximum_filter(np.where(beyond, np.minimum(absorption / highest - 0.8, 1), 0), 5)
        yield Doubt(
            error.astype(np.float32),
            "too_strong",
            f"{beyond.sum():,} voxels absorb more than the {highest:.3g}/cm that the device and model expect. "
            f"Check the gain. Confidence is lowered around them.",
        )
