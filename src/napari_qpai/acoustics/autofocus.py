"""What a scan itself shows: the speeds of sound, the body, and the phase of an unknown response."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import ndimage

from napari_qpai.acoustics.acquisition import Acquisition
from napari_qpai.acoustics.backprojection import Backprojection
from napari_qpai.acoustics.model_based import ModelBased
from napari_qpai.acoustics.speeds import Body, Speeds
from napari_qpai.acoustics.whitening import Whitening
from napari_qpai.core.arrays import Array, FloatArray
from napari_qpai.core.outline import body_in_bath, body_under_layer
from napari_qpai.core.progress import Progress, part, silent

SPEEDS_M_S = (1380, 1620)  # from cold heavy water to muscle
BODY_SPEEDS_M_S = (1450, 1610)  # from fat to muscle
MOST_PIXELS = {True: 180**2, False: 140**2}  # by whether the array surrounds the image
CLEARLY_BETTER = {True: 0.004, False: 0.03}  # more than the score wavers from one speed to the next
TOUCHING = 0.03  # how much sharper a body that touches the probe must be, to replace the surface that was found
SKIN_PIXELS = 3


class Focus:
    """Quick images of one plane of the middle frame, with the wavelengths averaged.

    Opposite elements agree only at the true speed, so a back-projection's sharpness finds it. From one side that
    favours too high a speed, which shrinks a round vessel's top to a point, and model-based images have to decide.
    """

    def __init__(self, acquisition: Acquisition, speeds_m_s: tuple[float, float] = SPEEDS_M_S) -> None:
        field, self._response = acquisition.field, acquisition.response
        self._surrounds = acquisition.elements.surround(field)
        coarser = max(math.sqrt(field.shape[0] * field.shape[2] / MOST_PIXELS[self._surrounds]), 1)
        plane = field.resized((max(round(field.shape[0] / coarser), 1), 1, max(round(field.shape[2] / coarser), 1)))
        self.field = replace(plane, spacing_mm=(plane.spacing_mm[0], field.spacing_mm[1], plane.spacing_mm[2]))
        self._whitening = Whitening.of(acquisition, self.field, *speeds_m_s)
        self._projections = self._whitening.projections(acquisition.typical.mean(axis=2, keepdims=True))
        # Focus shows in the fine detail, so the stronger frequencies are levelled.
        power = np.square(abs(self._projections), dtype=float).mean(axis=(0, 2)) * self._whitening.ramp
        size = np.sqrt(ndimage.gaussian_filter1d(power, 4))
        self._detail = self._projections / (size + np.median(size) + 1e-30).astype(np.float32)[:, None]

    def speed_m_s(self, progress: Progress = silent) -> float:
        """The one speed that focuses best."""
        speed = _peak(lambda each: self._sharpness(Speeds(each)), *SPEEDS_M_S, 15, part(progress, 0, 0.5))[0]
        if self._surrounds:
            return speed
        phase, low, high = self.phase_rad(speed), max(speed - 60, SPEEDS_M_S[0]), min(speed + 30, SPEEDS_M_S[1])
        return _peak(lambda each: self._simplicity(Speeds(each), phase), low, high, 30, part(progress, 0.5, 1))[0]

    def phase_rad(self, speed_m_s: float) -> float:
        """What the response lacks. Absorbers are bright on a dark ground, so this makes the image most skewed."""
        if self._response == "calibrated":
            return 0
        image = self._image(speed_m_s)
        phase = float(np.angle(np.sum(image * abs(image) ** 2)))
        return math.pi * (abs(phase) > math.pi / 2) if self._response == "measured" else phase

    def body(self, water_m_s: float, speed_m_s: float, phase_rad: float) -> Body:
        image = (self._image(water_m_s) * np.exp(-1j * phase_rad)).real
        find = body_in_bath if self._surrounds else body_under_layer
        found = Body(speed_m_s, find(image, (self.field.spacing_mm[0], self.field.spacing_mm[2]))[:, None], self.field)
        if self._surrounds:
            return found
        touching = replace(found, inside=np.ones_like(found.inside))
        scores = [self._sharpness(Speeds(water_m_s, each)) for each in (found, touching)]
        return touching if scores[1] > scores[0] + TOUCHING else found

    def best_body(self, water_m_s: float, phase_rad: float, progress: Progress = silent) -> Body | None:
        """None unless it focuses better than water alone."""
        body = self.body(water_m_s, max(water_m_s + 40, 1540), phase_rad)

        def score(speed: float) -> float:
            speeds = Speeds(water_m_s, replace(body, speed_m_s=speed))
            return self._sharpness(speeds) if self._surrounds else self._simplicity(speeds, phase_rad)

        speed, best = _peak(score, *BODY_SPEEDS_M_S, 20 if self._surrounds else 40, progress)
        return replace(body, speed_m_s=speed) if best > score(water_m_s) + CLEARLY_BETTER[self._surrounds] else None

    def _image(self, speed_m_s: float) -> Array:
        return (
            Backprojection(self._whitening, Speeds(speed_m_s)).analytic(self._projections)[:, 0, :, 0].astype(complex)
        )

    def _sharpness(self, speeds: Speeds) -> float:
        return sharpness(Backprojection(self._whitening, speeds).analytic(self._detail)[:, 0, :, 0])

    def _simplicity(self, speeds: Speeds, phase_rad: float) -> float:
        """How few edges a model-based image has, below the skin. At a wrong speed, every vessel grows wings."""
        turned = self._projections * np.complex64(np.exp(-1j * phase_rad))
        image = ModelBased(self._whitening, speeds, 1, 12, 1).images(turned)[:, 0, :, 0].astype(float)
        if speeds.body:
            image *= ndimage.binary_erosion(speeds.body.inside[:, 0], iterations=SKIN_PIXELS, border_value=1)
        return math.log((np.linalg.norm(image) + 1e-100) / (np.sqrt(_edges(image)).sum() ** 2 + 1e-100))


def _edges(image: Array) -> FloatArray:
    return np.hypot(abs(np.diff(image, axis=0, append=image[-1:])), abs(np.diff(image, append=image[:, -1:])))


def sharpness(image: Array) -> float:
    """How few pixels hold a complex image's envelope and its edges: the sum of their log (RMS / mean).

    A higher moment would favour the wrong speed at which a round vessel collapses into one bright point.
    """
    return sum(
        math.log(np.mean(each**2.0) / (each.mean() ** 2 + 1e-30) + 1e-30) / 2 for each in (abs(image), _edges(image))
    )


def _peak(
    score: Callable[[float], float], low: float, high: float, step: float, progress: Progress
) -> tuple[float, float]:
    """The place and height of the highest score: on a grid, and then twice between the best point's neighbours."""
    places = np.linspace(low, high, round((high - low) / step) + 1)
    scores: dict[float, float] = {}
    for fraction in (1 / 2, 1 / 4, 1 / 8):
        for place in places:
            progress(len(scores) / ((high - low) / step + 6), "Focusing")
            scores[place] = score(place)
        best = max(scores, key=scores.__getitem__)
        places = best + step * fraction * np.array([-1, 1])[[best > low, best < high]]
    return round(_vertex(scores, best, step / 4), 1), scores[best]


def _vertex(scores: dict[float, float], best: float, step: float) -> float:
    near: FloatArray = np.array([item for item in scores.items() if abs(item[0] - best) < 1.01 * step]).T
    if near.shape[1] < 3:
        return float(best)
    bend, slope, _ = np.polyfit(near[0] - best, near[1], 2)
    return float(best - slope / (2 * bend) if bend < 0 else best)
