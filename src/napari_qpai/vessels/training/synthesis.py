"""Simulated training images: photographs of dark vessels, scans of bright ones, and masks.

They are richer in things that are not vessels than in vessels, which is what carries over to real images.
"""

import io

import imageio.v3 as iio
import numpy as np
from scipy import fft, ndimage, special

from napari_qpai.core.arrays import FloatArray
from napari_qpai.vessels.training.example import Example
from napari_qpai.vessels.training.growth import grow_mesh, grow_trees, log_uniform
from napari_qpai.vessels.tubes import Tubes

SIDE = {2: 256, 3: 56}
SHARES = {2: (0.64, 0.24, 0.12), 3: (0.08, 0.76, 0.16)}  # photographs, scans, masks
THICK_SHARE = 0.3  # of the 3D images
MESH_SHARE = 0.1  # of the scans and masks
Shape = tuple[int, ...]
Random = np.random.Generator


def simulate_example(
    ndim: int, seed: int, *, meshes: bool = True, shares: tuple[float, ...] | None = None, density: float = 1
) -> Example:
    """`shares` takes the place of SHARES, and `density` scales the vessels' total length."""
    rng = np.random.default_rng([ndim, seed])
    shape = (SIDE[ndim],) * ndim
    style = (_photograph, _scan, _mask)[rng.choice(3, p=shares or SHARES[ndim])]
    widest = rng.uniform(2, 11) if ndim == 2 else log_uniform(rng, 1.2, 7.5)
    if style is not _photograph and ndim == 2:
        widest = log_uniform(rng, 1, 12)
    thick = ndim == 3 and rng.random() < THICK_SHARE
    widest = rng.uniform(4, 10.5) if thick else widest
    thinnest = min(widest, max(rng.uniform(0.6, 1.2), widest * rng.uniform(0.1, 0.2 if style is _photograph else 0.4)))
    crowding = log_uniform(rng, 1.5, 7 if style is _photograph else 16) if ndim == 2 else log_uniform(rng, 2, 30)
    crowding = log_uniform(rng, 2.5, 12) if thick else crowding
    length = density * SIDE[ndim] * crowding / max(thinnest, widest / 5) ** 0.7
    tubes, kind = grow_trees(rng, shape, widest, thinnest, length)
    if loops := meshes and style is not _photograph and rng.random() < MESH_SHARE:
        tubes, kind = grow_mesh(rng, shape)
    image, inside = style(rng, shape, tubes, kind).astype(np.float32), np.ones(shape, bool)
    if rng.random() < 0.2:  # a field of view, towards whose rim the light may fade
        inside = _field(rng, shape, SIDE[ndim] / 4) > -1
        if style is _photograph:
            rim = np.exp(-ndimage.distance_transform_edt(inside) / log_uniform(rng, 3, 30))
            image += rng.uniform(-1, 4) * image.std() * rim
    return Example(image, inside, tubes, loops)


def _field(rng: Random, shape: Shape, scale: float, stretch: float = 1, slope: float | None = None) -> FloatArray:
    """Noise of unit variance, smooth over `scale` voxels (or a power law below it), and stretched in one direction."""
    grid = np.meshgrid(*map(fft.fftfreq, shape[:-1]), fft.rfftfreq(shape[-1]), indexing="ij", sparse=True)
    direction = rng.normal(size=len(shape))
    along = sum(
        k.astype(np.float32) * float(d) for k, d in zip(grid, direction / np.linalg.norm(direction), strict=True)
    )
    squared = (sum(k.astype(np.float32) ** 2 for k in grid) + (stretch**2 - 1) * along**2) * (2 * np.pi * scale) ** 2
    gain = np.exp(-np.minimum(squared / 2, 30)) if slope is None else (1 + squared) ** (-slope / 2)
    gain.flat[0] = 0
    field = fft.irfftn(gain * rng.standard_normal((*gain.shape, 2), np.float32).view(np.complex64)[..., 0], shape)
    return field / field.std()


def _profile(
    rng: Random, shape: Shape, tubes: Tubes, height: FloatArray, reflex: FloatArray | None = None
) -> FloatArray:
    """Each piece's `height` across its width, from flat to round, less a stripe of depth `reflex` down its middle."""
    reach = tubes.radius + 0.7
    image, flatness = np.zeros(shape, np.float32), log_uniform(rng, 1.5, 8)
    offset, stripe = rng.normal(0, 0.1), rng.uniform(0.15, 0.4)
    thin = tubes.radius < 0.5 * tubes.radius.max()
    for group in (thin, ~thin):  # apart, so that a thin vessel cuts no hole in a thick one
        piece, distance = Tubes(tubes.ends[group], tubes.radius[group]).nearest(shape, reach[group])
        hit = piece >= 0
        index, across = np.flatnonzero(group)[piece[hit]], distance[hit]
        value = height[index] * np.sqrt(1 - across**flatness) * np.minimum((1 - across) * reach[index] / 1.2, 1)
        if reflex is not None:
            value *= 1 - reflex[index] * np.exp(-0.5 * ((across - offset) / stripe) ** 2)
        image[hit] = np.maximum(image[hit], value)
    return image


def _blobs(rng: Random, shape: Shape, count: int, largest: float) -> FloatArray:
    """Spots and short smears, which are not vessels."""
    radius = np.exp(rng.uniform(0, np.log(largest), count))
    start = rng.uniform(0, shape, (count, len(shape)))
    ends = np.stack([start, start + rng.normal(0, 0.6, start.shape) * radius[:, None]], axis=1)
    piece, distance = Tubes(ends, radius).nearest(shape, radius + 0.7)
    return np.append(rng.uniform(0.2, 1, count), 0)[piece] * np.minimum((1 - distance) * rng.uniform(1, 4), 1)


def _photograph(rng: Random, shape: Shape, tubes: Tubes, kind: FloatArray) -> FloatArray:
    """Absorbing vessels over mottled tissue, as a camera records them; then inverted."""
    widest = tubes.radius.max()
    zoom = np.clip(widest / 7, 0.5, 1.3)
    height = (tubes.radius / widest) ** rng.uniform(0.35, 0.9) * (1 - 0.55 * kind)
    reflex = rng.uniform(0, 1.2) * (0.25 + 0.75 * kind) * np.clip((tubes.radius - 1.8) / 3, 0, 1)
    reflex *= 1 + rng.uniform(0, 2) * ndimage.gaussian_filter1d(rng.normal(size=len(kind)), 2)
    vessels = _profile(rng, shape, tubes, height, reflex.clip(0, 1.4))
    dark = vessels * np.exp(rng.uniform(0.05, 0.3) * _field(rng, shape, 25, slope=2))
    tissue = log_uniform(rng, 0.04, 0.3) * _field(rng, shape, log_uniform(rng, 6, 40), slope=rng.uniform(1.3, 2.2))
    if rng.random() < 0.6:  # deeper, blurred bands of either sign, and the gaps between them
        bands = _field(rng, shape, zoom * rng.uniform(5, 14), log_uniform(rng, 1, 4))
        bands = ndimage.gaussian_filter(np.exp(-((bands / rng.uniform(0.3, 0.8)) ** 2)), zoom * rng.uniform(1.5, 4))
        patchy = special.expit(2 * _field(rng, shape, 20, slope=2))
        tissue += rng.choice([-1, -1, -1, 0.5]) * log_uniform(rng, 0.1, 0.7) * bands * patchy
    if rng.random() < 0.6:  # fibres
        fibres = _field(rng, shape, zoom * log_uniform(rng, 1.5, 8), rng.uniform(2, 8), slope=2)
        tissue += log_uniform(rng, 0.02, 0.15) * fibres * special.expit(2 * _field(rng, shape, 30))
    if rng.random() < 0.4:  # glints, some of them alongside the vessels
        beside = ndimage.gaussian_filter(vessels, widest) * (vessels == 0) * rng.uniform(0, 6)
        glints = np.maximum(_field(rng, shape, zoom * rng.uniform(2, 8), rng.uniform(1, 2.5), slope=2) + beside - 1, 0)
        tissue -= log_uniform(rng, 0.1, 0.6) * glints * (vessels < 0.1) * special.expit(3 * _field(rng, shape, 30))
    for sign in (1, -1):
        if rng.random() < 0.35:
            tissue += sign * log_uniform(rng, 0.2, 1.5) * _blobs(rng, shape, int(rng.integers(1, 30)), 14 * zoom)
    if rng.random() < 0.35:  # the edge of a pale region, at times with a pigmented rim
        level = (_field(rng, shape, rng.uniform(20, 45)) - rng.uniform(0.5, 1.5)) * log_uniform(rng, 3, 25)
        rim = np.exp(-((level / 2 + 1) ** 2)) * np.maximum(_field(rng, shape, 15), 0)
        tissue += rng.uniform(0, 0.3) * rim - log_uniform(rng, 0.4, 3) * special.expit(level)
    contrast = log_uniform(rng, 0.12, 0.5)
    light = np.exp(rng.uniform(0.03, 0.3) * _field(rng, shape, rng.uniform(35, 70)))
    image = ndimage.gaussian_filter(light * np.exp(-contrast * (dark + tissue)), rng.uniform(0.4, 0.9 + zoom))
    image += contrast * log_uniform(rng, 0.02, 0.18) * _field(rng, shape, rng.uniform(0.2, 1))
    levels = (image * log_uniform(rng, 35, 130)).clip(0, 255).astype(np.uint8)
    if len(shape) == 2 and rng.random() < 0.6:
        packed = iio.imwrite("<bytes>", levels, extension=".jpg", quality=int(rng.integers(70, 98)))
        levels = iio.imread(io.BytesIO(packed), extension=".jpg")
    return 255.0 - levels


def _scan(rng: Random, shape: Shape, tubes: Tubes, kind: FloatArray) -> FloatArray:
    """Bright vessels under light that fades with depth and inside them, with skin, clutter, blur and noise."""
    height = (tubes.radius / tubes.radius.max()) ** rng.uniform(0, 0.6) * log_uniform(rng, 0.15, 1) ** kind
    vessels = blood = _profile(rng, shape, tubes, height)
    hollow = len(shape) == 3 and tubes.radius.max() > 2.5 and rng.random() < 0.6
    if hollow:  # light reaches only the rim of a wide, strong absorber, which then stands far above the noise
        piece, _ = tubes.nearest(shape, tubes.radius + 0.2)
        within = np.maximum(ndimage.distance_transform_edt(piece >= 0) - 1, 0)
        blood = height[piece] * (piece >= 0)
        vessels = blood * np.exp(-log_uniform(rng, 0.1, 1.2) * (0.4 + 0.6 * blood / height.max()) * within)
    vessels *= np.exp(log_uniform(rng, 0.02, 0.5) * _field(rng, shape, rng.uniform(3, 10), slope=2.5))
    tissue = log_uniform(rng, 0.01, 0.3) * np.exp(log_uniform(rng, 0.03, 0.6) * _field(rng, shape, 8, slope=2))
    depth = np.arange(shape[0], dtype=np.float32).reshape(-1, *[1] * (len(shape) - 1))
    if len(shape) == 3 and rng.random() < 0.3:  # skin
        below = depth - rng.uniform(0, 10) - rng.uniform(0, 3) * _field(rng, shape[1:], 15)
        tissue = tissue * (below > 0) + log_uniform(rng, 0.1, 1) * np.exp(-((below / rng.uniform(0.7, 2)) ** 2))
    if rng.random() < 0.3:
        tissue += log_uniform(rng, 0.3, 2) * _blobs(rng, shape, int(rng.integers(1, 25)), 4)
    image = vessels + tissue
    if rng.random() < 0.7:
        shade = ndimage.gaussian_filter(blood, 1.2)
        for row in range(1, shape[0]):
            shade[row] += 0.8 * shade[row - 1]
        image *= np.exp(-rng.uniform(0, 4.5) * depth / shape[0] - log_uniform(rng, 0.03, 0.6) * shade)
    image = ndimage.gaussian_filter(image, rng.uniform(0, 1.1) * rng.uniform(0.5, 1, len(shape)))
    typical = np.median(image[vessels >= 0.2 * vessels.max()]) * (log_uniform(rng, 0.15, 1) if hollow else 1)
    if rng.random() < 0.12:  # a detector that misses low frequencies leaves negative lobes
        image -= rng.uniform(0.3, 0.9) * ndimage.gaussian_filter1d(image, rng.uniform(1, 3) * tubes.radius.max(), 0)
    noise = _field(rng, shape, rng.uniform(0.4, 1) if rng.random() < 0.4 else 0)
    image += typical * (log_uniform(rng, 0.08, 1.3) if rng.random() < 0.85 else log_uniform(rng, 0.003, 0.1)) * noise
    return _thick_slices(rng, np.maximum(image, 0) if rng.random() < 0.3 else image)


def _mask(rng: Random, shape: Shape, tubes: Tubes, kind: FloatArray) -> FloatArray:
    """A segmentation: exact, or ragged with specks and small gaps."""
    _, distance = tubes.nearest(shape, 2 * np.maximum(tubes.radius, 0.7))
    ragged = rng.uniform(0, 0.16) * _field(rng, shape, rng.uniform(0.6, 2)) if rng.random() < 0.5 else 0
    return _thick_slices(rng, (distance + ragged < 0.5).astype(np.float32))


def _thick_slices(rng: Random, image: FloatArray) -> FloatArray:
    """At times, what is left of an image that was recorded with one coarse axis and then interpolated."""
    if rng.random() > 0.25:
        return image
    axis, factor = rng.integers(image.ndim), log_uniform(rng, 1.3, 4)
    zoom = np.where(np.arange(image.ndim) == axis, 1 / factor, 1)
    coarse = ndimage.zoom(ndimage.uniform_filter1d(image, int(factor) | 1, axis), zoom, order=1)
    return ndimage.zoom(coarse, np.divide(image.shape, coarse.shape), order=1)
