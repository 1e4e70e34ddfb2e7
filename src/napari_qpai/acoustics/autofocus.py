"""What a scan itself shows: the speeds of sound, the body, and the phase of an unknown response."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from napari_qpai.acoustics.acquisition import Acquisition
from napari_qpai.acoustics.backprojection import Backprojection
from napari_qpai.acoustics.speeds import Body, Speeds
from napari_qpai.acoustics.whitening import Whitening
from napari_qpai.core.arrays import Array, FloatArray
from napari_qpai.core.outline import body_in_bath, body_under_layer
from napari_qpai.core.progress import Progress, part, silent

SPEEDS_M_S = (1380, 1620)  # from cold heavy water to muscle
BODY_SPEEDS_M_S = (1450, 1610)  # from fat to muscle
MOST_PIXELS = 180**2
CLEARLY_SHARPER = {True: 0.004, False: 0.03}  # from one side, a few round vessels can mislead by more


class Focus:
    """Quick back-projections of one plane of the middle frame, with the wavelengths averaged."""

    def __init__(self, acquisition: Acquisition, speeds_m_s: tuple[float, float] = SPEEDS_M_S) -> None:
        field = acquisition.field
        coarser = max(math.sqrt(field.shape[0] * field.shape[2] / MOST_PIXELS), 1)
        shape = (max(round(field.shape[0] / coarser), 1), 1, max(round(field.shape[2] / coarser), 1))
        plane = field.resized(shape)
        self.field = plane = replace(plane, spacing_mm=(plane.spacing_mm[0], field.spacing_mm[1], plane.spacing_mm[2]))
        self._whitening = Whitening.of(acquisition, plane, *speeds_m_s)
        self._projections = self._whitening.projections(acquisition.typical.mean(axis=2, keepdims=True))
        self._projections /= max(abs(self._projections).max(), 1e-30)
        # Focus shows in the fine detail, so the stronger frequencies are levelled.
        size = np.sqrt(gaussian_filter1d(np.mean(abs(self._projections) ** 2, axis=(0, 2)) * self._whitening.ramp, 4))
        self._detail = self._projections / (size + np.median(size) + 1e-30).astype(np.float32)[:, None]
        self._surrounds = acquisition.elements.surround(field)

    def image(self, speeds: Speeds) -> Array:
        """Complex, (z, x)."""
        return Backprojection(self._whitening, speeds).analytic(self._projections)[:, 0, :, 0]

    def sharpness(self, speeds: Speeds) -> float:
        return sharpness(Backprojection(self._whitening, speeds).analytic(self._detail)[:, 0, :, 0])

    def speed_m_s(self, progress: Progress = silent) -> float:
        """The one speed that focuses best."""
        return _peak(lambda speed: self.sharpness(Speeds(speed)), *SPEEDS_M_S, 15, progress)[0]

    def phase_rad(self, speeds: Speeds) -> float:
        """What the response lacks. Absorbers are bright on a dark ground, so this makes the image most skewed."""
        image = self.image(speeds).astype(complex)
        return float(np.angle(np.sum(image * abs(image) ** 2)))

    def body(self, water_m_s: float, speed_m_s: float, phase_rad: float = 0) -> Body:
        image = (self.image(Speeds(water_m_s)) * np.exp(-1j * phase_rad)).real
        find = body_in_bath if self._surrounds else body_under_layer
        return Body(speed_m_s, find(image, (self.field.spacing_mm[0], self.field.spacing_mm[2]))[:, None], self.field)

    def best_body(self, water_m_s: float, phase_rad: float = 0, progress: Progress = silent) -> Body | None:
        """None unless it is clearly sharper than water alone. Seen from one side, it may also touch the probe."""
        found = self.body(water_m_s, water_m_s, phase_rad)
        bodies = [found] if self._surrounds else [found, replace(found, inside=np.ones_like(found.inside))]
        margin = CLEARLY_SHARPER[self._surrounds]
        chosen, to_beat = None, self.sharpness(Speeds(water_m_s)) + margin
        for n, body in enumerate(bodies):

            def score(speed: float, body: Body = body) -> float:
                return self.sharpness(Speeds(water_m_s, replace(body, speed_m_s=speed)))

            speed, best = _peak(score, *BODY_SPEEDS_M_S, 20, part(progress, n / len(bodies), (n + 1) / len(bodies)))
            if best > to_beat:
                chosen, to_beat = replace(body, speed_m_s=speed), best + margin
        return chosen


def sharpness(image: Array) -> float:
    """How few pixels hold a complex image's envelope and its edges: the sum of their log (RMS / mean).

    A higher moment would favour the wrong speed at which a round vessel collapses into one bright point.
    """
    edges = np.hypot(abs(np.diff(image, axis=0, append=image[-1:])), abs(np.diff(image, append=image[:, -1:])))
    return sum(math.log(np.mean(each**2.0) / (each.mean() ** 2 + 1e-30) + 1e-30) / 2 for each in (abs(image), edges))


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
