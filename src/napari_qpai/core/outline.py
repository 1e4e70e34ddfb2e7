"""A body's surface in one imaging plane: the smooth curve that leaves the least structure outside it.

Only edges count, since reconstructions differ most in their haze, and a body's inside can be darker than the water.
The image is sampled along lines that run from the water into the body, and one point is chosen on each.
"""

import numpy as np
from scipy import ndimage

from napari_qpai.core.arrays import Array, BoolArray, FloatArray, IntArray
from napari_qpai.core.resampling import resized_spacing, shrink

MOST_PIXELS = 200  # along the longer side
RAYS = 240
HAZE_PIXELS = 21  # a rise that goes on for half this far is no edge
# These were chosen on bodies 0 to 13 of benchmarks/outline.py, and by eye on measured mice.
# An edge is as likely the body's as not at the largest of:
CLUTTER = 5  # × the water's usual edge
TEXTURE, FAINTEST = 2, 0.025  # × the image's usual edge, and its strongest
RINGING = 0.2  # × the strongest nearby
SURE = 15  # times that, and a stronger edge counts little more
BRIGHT, ARTEFACTS = 0.25, 4  # × the image's range and its artefacts, from which brightness is compressed
# A curve's score, against −1 for each pixel of a sure edge that it leaves outside:
QUIET, EDGE_REWARD, BEND_COST = 0.03, 6, 0.22  # for each empty pixel outside, each edge on it, and each step sideways
STEEPEST = 8  # pixels from one line to the next


def body_in_bath(image: FloatArray, spacing_mm: tuple[float, float]) -> BoolArray:
    """A body that water surrounds. It may have hollows, as far as its centre can see into them."""
    small, step = _isotropic(image, spacing_mm)
    small = _compressed(small)
    energy = np.sqrt(ndimage.gaussian_gradient_magnitude(small, 1))
    centre = np.array(ndimage.center_of_mass(np.maximum(energy - np.quantile(energy, 0.7), 0) + 1e-30))
    angles = np.linspace(-np.pi, np.pi, RAYS, endpoint=False)
    radii = np.arange(int(np.hypot(*np.maximum(centre, small.shape - centre))), 0, -1.0)
    points = centre[:, None, None] + np.array([np.cos(angles), np.sin(angles)])[..., None] * radii
    within = ((points >= 0) & (points <= np.reshape(small.shape, (2, 1, 1)) - 1)).all(axis=0)
    lines = ndimage.map_coordinates(small, points, order=1, mode="nearest")
    around = np.arange(-RAYS // 4, RAYS + RAYS // 4)  # so that the curve meets itself
    border = within & (within.cumsum(axis=1) <= max(0.06 * len(radii), 1))
    surface = _surface(lines[around % RAYS], within[around % RAYS], border[around % RAYS], True)[RAYS // 4 :][:RAYS]
    surface = ndimage.grey_opening(surface, RAYS // 16, mode="wrap")  # a notch this narrow leads to a shallow vessel
    z, x = np.ix_(*((np.arange(n) + 0.5) * s - 0.5 - c for n, s, c in zip(image.shape, step, centre, strict=True)))
    return _peeled(np.hypot(z, x) <= np.interp(np.arctan2(x, z), angles, radii[0] - surface, period=2 * np.pi), image)


def body_under_layer(image: FloatArray, spacing_mm: tuple[float, float]) -> BoolArray:
    """A body that lies under water or gel."""
    small, step = _isotropic(image, spacing_mm)
    everywhere = np.ones(small.T.shape, bool)
    surface = _surface(small.T, everywhere, everywhere, False)
    z, x = ((np.arange(n) + 0.5) * s - 0.5 for n, s in zip(image.shape, step, strict=True))
    return z[:, None] >= np.interp(x, np.arange(len(surface)), surface)


def _compressed(image: FloatArray) -> FloatArray:
    """So that bright vessels do not outweigh a faint surface, as far as that does not raise the artefacts to it.

    Whatever is darker than the water is an artefact, and shows their size.
    """
    smooth = ndimage.gaussian_filter(image, 1)
    water = np.median(np.concatenate([smooth[[0, -1]].ravel(), smooth[:, [0, -1]].ravel()]))
    darkest, low, high = np.quantile(smooth, (0.005, 0.15, 0.85))
    knee = max(BRIGHT * (high - low), ARTEFACTS * (water - darkest), 1e-3 * np.ptp(image), 1e-30)
    return np.arcsinh((image - np.median(image)) / knee)


def _peeled(body: BoolArray, image: FloatArray) -> BoolArray:
    """Without outermost pixels that are about as dark as the water: the steepest rise lies just outside thin skin."""
    low, high = ndimage.minimum_filter(image, 3), ndimage.maximum_filter(image, 3)
    rim = body & ~ndimage.binary_erosion(body, border_value=1)
    usual = np.median((high - low)[rim]) if rim.any() else 0  # a vessel under the skin must not set the level
    return body & ~(rim & (image < low + 0.25 * np.minimum(high - low, usual)))


def _isotropic(image: FloatArray, spacing_mm: tuple[float, float]) -> tuple[FloatArray, FloatArray]:
    """With square pixels, and not too many; and an old pixel's size in new ones."""
    size = np.multiply(image.shape, spacing_mm)
    shape = np.maximum(np.rint(size / max(min(spacing_mm), size.max() / MOST_PIXELS)), 4).astype(int).tolist()
    return shrink(image, shape), np.array(resized_spacing((1, 1), shape, image.shape))


def _surface(lines: FloatArray, within: BoolArray, water: BoolArray, tightest: bool) -> FloatArray:
    """Where each line enters the body."""
    scale = min(lines.shape[1] / 140, 1)
    rise = ndimage.gaussian_filter(lines.astype(float), (1, 0.8), (0, 1), mode="nearest")
    rise = (rise - ndimage.median_filter(rise, (1, HAZE_PIXELS), mode="nearest")) * within
    usual, strongest = np.quantile(abs(rise[within]), (0.65, 0.98))
    level = max(CLUTTER * np.median(abs(rise[water])), TEXTURE * usual, FAINTEST * strongest, 1e-150)
    level = np.maximum(level, RINGING * ndimage.maximum_filter(abs(rise), (5, 1 + 2 * round(6 * scale))))
    evidence, rows, rising = rise**2 / (rise**2 + level**2), np.arange(len(rise)), rise.clip(0)
    # Water that is left outside must not count against a curve. In a bath, the tightest curve is a little preferred.
    gain = (tightest * (QUIET + min(evidence[water].mean(), 3 * QUIET)) - evidence) * within
    chosen = _best_path(np.cumsum(gain, axis=1) - gain / 2 + EDGE_REWARD * np.log1p(rising / (level + rising / SURE)))
    # The top of a parabola through the rise, to within a pixel.
    before, at, after = (rise[rows, (chosen + n).clip(0, rise.shape[1] - 1)] for n in (-1, 0, 1))
    offset = (after - before) / np.maximum(2 * (2 * at - before - after), 1e-300)
    return ndimage.gaussian_filter1d(chosen + offset.clip(-0.5, 0.5), 1, mode="nearest")


def _best_path(scores: Array) -> IntArray:
    """The column in each row that gives the highest sum, less a cost for each step sideways."""
    steps = np.arange(-STEEPEST, STEEPEST + 1)
    sources = (np.arange(scores.shape[1])[:, None] + steps).clip(0, scores.shape[1] - 1)
    costs, columns = BEND_COST * (steps**2 + 4 * abs(steps)), np.arange(scores.shape[1])
    total, came_from = scores[0], []
    for row in scores[1:]:
        options = total[sources] - costs
        best = options.argmax(axis=1)
        came_from.append(sources[columns, best])
        total = row + options[columns, best]
    path = [int(total.argmax())]
    for sources in came_from[::-1]:
        path.append(sources[path[-1]])
    return np.array(path[::-1])
