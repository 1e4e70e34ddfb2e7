"""Simulated masks and scans with known statistics, for fitting the intervals and for testing them.

A `zoom` lengthens each side of the image, and fills it as densely with vessels of the same widths.
"""

from typing import NamedTuple
from unittest import mock

import numpy as np
from scipy import ndimage
from vessels_truth import true_statistics

from napari_qpai import Volume, load_device
from napari_qpai.simulation import phantoms
from napari_qpai.simulation.scans import simulate_scan
from napari_qpai.simulation.tubes import fill_share, grow_vessel
from napari_qpai.vessels.measures import Statistics
from napari_qpai.vessels.training.growth import log_uniform
from napari_qpai.vessels.training.synthesis import SIDE, simulate_example
from napari_qpai.vessels.tubes import Tubes


class Case(NamedTuple):
    volume: Volume
    inside: np.ndarray
    tubes: Tubes
    truth: Statistics
    loops: bool = False


def as_volume(image, spacing):
    return Volume(image, "zyx" if image.ndim == 3 else "zx", tuple(spacing))


def as_tubes(paths):
    """From rows of (coordinates, radius)."""
    pieces = np.concatenate([np.stack([path[:-1], path[1:]], axis=1) for path in paths])
    return Tubes(pieces[..., :-1], pieces[..., -1].mean(1))


def cluttered(ndim, mask, seed, zoom=1):
    """As the training images: crowded trees and meshes, ragged masks, clutter, and vessels too faint to see."""
    density = min(log_uniform(np.random.default_rng(seed), 0.1, 1.5), 1)
    shares = (0, 0, 1) if mask else (0.35, 0.65, 0) if ndim == 2 else (0.05, 0.95, 0)
    with mock.patch.dict(SIDE, {ndim: round(zoom * SIDE[ndim])}):
        example = simulate_example(ndim, seed, shares=shares, density=density * zoom ** (ndim - 1))
    image = example.image > 0.5 if mask else example.image
    truth = true_statistics(example.tubes, example.inside)
    return Case(as_volume(image, (1.0,) * ndim), example.inside, example.tubes, truth, example.loops)


def phantom(ndim, mask, seed, zoom=1):
    """The vessels of `qpai simulate` on unequal voxels: an exact mask, or blurred, noisy and fading with depth."""
    rng = np.random.default_rng([ndim, seed])
    shape = rng.integers(32, 72, 3) if ndim == 3 else np.r_[1, rng.integers(80, 280, 2)]
    shape = np.where(shape > 1, np.round(zoom * shape), 1).astype(int)
    spacing = log_uniform(rng, 0.15, 0.35) * np.array([1, rng.choice([1, 1.5]), 1])
    box, flat, vessels, absorption = shape * spacing, np.array([ndim == 3, 1, 1]), [], np.zeros(shape)
    room = np.where(flat, box, 1e4)  # a 2D image is a projection, so no vessel leaves it through its plane
    for _ in range(round(zoom ** (ndim - 1) * rng.integers(1, 6))):
        start, heading = room * rng.uniform(0.15, 0.85, 3), rng.normal(size=3) * (0.3, 1, 1) * flat
        paths = grow_vessel(rng, start, heading, rng.uniform(0.45, 1.1), room, branching=rng.random() < 0.7)
        paths = [np.where([*flat, 1], path, spacing[0] / 2) for path in paths]
        absorption = np.maximum(absorption, (mask or rng.uniform(0.7, 1.3)) * fill_share(paths, shape, spacing))
        vessels += [(path - (*spacing / 2, 0))[:, 3 - ndim :] for path in paths]
    absorption, spacing, tubes = absorption.squeeze(), spacing[-ndim:], as_tubes(vessels)
    light = np.exp(-rng.uniform(0.5, 2) * np.linspace(0, 1, len(absorption))).reshape(-1, *[1] * (ndim - 1))
    signal = ndimage.gaussian_filter((absorption + 0.05) * light, rng.uniform(0.05, 0.25) / spacing)
    image = absorption > 0.5 if mask else signal + rng.normal(0, rng.uniform(0.01, 0.55), signal.shape)
    inside = np.ones(image.shape, bool)
    return Case(as_volume(image, spacing), inside, tubes, true_statistics(tubes, inside, spacing))


def drawn(ndim, mask, seed, zoom=1):
    """Separate vessels side by side, straight or sinuous, some with a side branch. The truth is known by design."""
    rng = np.random.default_rng([ndim, seed])
    count, side = (rng.integers(1, 13), rng.integers(80, 240)) if ndim == 2 else (rng.integers(1, 5), 64)
    stretch = zoom ** (ndim / 2)  # a volume stays one vessel deep
    count, side, half = (round(stretch * n) for n in (count, side, 30))
    widest, twig = rng.uniform(1.5, 5 if ndim == 2 else 3.5), rng.choice([0, 14])
    lane, branches, forks = int(2 * widest + 14 + twig), [], 0
    shape = (1 if ndim == 2 else 24, count * lane, side)
    for index in range(count):
        x = np.linspace(*rng.choice([(-0.5, side - 0.5), (10, side - 10)]), 2 * half + 1)
        radius = widest * rng.uniform(0.7, 1)
        wave = rng.choice([0, 3]) * np.sin(x / rng.uniform(7, 20) + rng.uniform(0, 7))
        y = index * lane + widest + 6 + rng.random() + wave
        path = np.c_[(ndim == 3) * np.linspace(*rng.uniform(8, 16, 2), len(x)), y, x, np.full(len(x), radius)]
        if twig and rng.random() < 0.6:
            fork = np.r_[path[half, :3], max(radius * rng.uniform(0.4, 0.8), 1)]
            tip = fork + np.array([0, radius + twig - 3, rng.uniform(-12, 12), 0])
            branches, forks = [*branches, path[: half + 1], path[half:], np.array([fork, tip])], forks + 1
        else:
            branches.append(path)
    share = fill_share([np.add(path, (0.5, 0.5, 0.5, 0)) for path in branches], shape, (1, 1, 1)).squeeze()
    signal = ndimage.gaussian_filter(share, rng.uniform(0, 1)) + rng.normal(0, rng.uniform(0.02, 0.6), share.shape)
    lengths = np.array([np.linalg.norm(np.diff(path, axis=0), axis=1).sum() for path in branches])
    chords, radii = sum(np.linalg.norm(path[-1] - path[0]) for path in branches), [path[0, 3] for path in branches]
    truth = Statistics(lengths.sum(), forks, count, np.average(radii, weights=lengths), max(lengths.sum() / chords, 1))
    volume, tubes = as_volume(share > 0.5 if mask else signal, (1.0,) * ndim), [p[:, 3 - ndim :] for p in branches]
    return Case(volume, np.ones(share.shape, bool), as_tubes(tubes), truth)


def wide_field(ndim, mask, seed):
    return _lit("wide-field", seed)


def swept_probe(ndim, mask, seed):
    return _lit("swept-probe", seed)


def _lit(name, seed):
    """A scan from `qpai simulate`, at one wavelength. Wide vessels are hollow, and deep ones lie under the noise."""
    device, grown = load_device(name), []
    device = device.model_copy(update={"simulator": device.simulator.model_copy(update={"wavelengths_nm": (800,)})})

    def recorded(*arguments):
        grown.append(grow_vessel(*arguments))
        return grown[-1]

    with mock.patch.object(phantoms, "grow_vessel", recorded):
        labelled = simulate_scan(device, seed, quality=0.02)
    spacing = np.array(labelled.scan.spacing_mm)
    corner = (phantoms.padded_grid(device)[0] * (0, 1, 1) + 0.5) * spacing
    tubes, inside = as_tubes([path - (*corner, 0) for paths in grown for path in paths]), labelled.truth.tissue
    return Case(labelled.scan, inside, tubes, true_statistics(tubes, inside, spacing))
