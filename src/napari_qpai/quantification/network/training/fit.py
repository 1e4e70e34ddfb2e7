"""The loss, and the steps that lower it."""

import copy
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from napari_qpai.core.arrays import Array
from napari_qpai.core.threads import map_threads
from napari_qpai.learning.muon import Muon
from napari_qpai.quantification.network.outputs import Outputs
from napari_qpai.quantification.network.planes import STRIDE
from napari_qpai.quantification.network.training.examples import Example, Scan, example_of
from napari_qpai.quantification.network.training.unet import UNet
from napari_qpai.simulation.cohorts.section import Kind

BATCH, TOGETHER, POOL = 5, 2, 12
# Pixels drawn from each plane: in structures, just around them, in the other tissue, and anywhere.
SAMPLES = (900, 400, 350, 150)
# How often a scan is drawn. Model-based images are costly to simulate, and perfect ones are easy.
POPULARITY = {"calibrated model-based": 2.2, "model-based": 1.5, "perfect": 0.6, "filtered": 0.5}
BATH_BONUS = 0.3
MUON_RATE, ADAM_RATE = 0.006, 0.0012
AVERAGING = 0.01


class Batch(NamedTuple):
    channels: Tensor
    features: Tensor
    z: Tensor
    x: Tensor
    targets: Tensor
    """(target, plane, sample)"""
    log_gain: Tensor
    twin: tuple[int, Tensor] | None
    """One of the planes, with other noise."""


def batches(scans: Sequence[Scan], rng: np.random.Generator) -> Iterator[list[Batch]]:
    """For a few steps. A step's planes are alike in size."""
    shares = np.array([POPULARITY.get(scan.software, 1) * (1 + BATH_BONUS * scan.imaging.in_bath) for scan in scans])
    drawn = rng.choice(len(scans), BATCH * POOL, p=shares / shares.sum())
    halves = zip(np.array_split(drawn, TOGETHER), rng.spawn(TOGETHER), strict=True)
    made = map_threads(lambda half: [example_of(scans[n], half[1]) for n in half[0]], halves)
    examples = sorted(chain(*made), key=lambda each: (each.channels.shape[1] // 28, each.channels.shape[2]))
    for step in rng.permutation(np.arange(POOL).reshape(-1, TOGETHER)):
        yield [_batch(examples[n * BATCH : (n + 1) * BATCH], rng) for n in step]


def _batch(examples: list[Example], rng: np.random.Generator) -> Batch:
    shape = -(-np.max([each.channels.shape[1:] for each in examples], axis=0) // STRIDE) * STRIDE

    def padded(images: Sequence[Array]) -> Tensor:
        planes = np.zeros((len(images), *shape, len(images[0])), np.float32)
        for plane, image in zip(planes, images, strict=True):
            plane[: image.shape[1], : image.shape[2]] = np.moveaxis(image, 0, -1)
        return torch.from_numpy(planes).movedim(-1, 1)

    z, x = np.stack([_samples(each.targets[-1], rng) for each in examples], axis=1)
    targets = np.stack([each.targets[:, z[n], x[n]] for n, each in enumerate(examples)], axis=1)
    twin = next(((n, padded([each.twin])) for n, each in enumerate(examples) if each.twin is not None), None)
    features, log_gain = (
        np.array([getattr(each, name) for each in examples], np.float32) for name in ("features", "log_gain")
    )
    arrays = map(torch.from_numpy, (features, z, x, targets, log_gain))
    return Batch._make([padded([each.channels for each in examples]), *arrays, twin])


def _samples(kinds: Array, rng: np.random.Generator) -> tuple[Array, ...]:
    """The pixels around structures count nearly as much as those within, or the network would swell them."""
    structures = kinds >= Kind.STRUCTURE
    around = ndimage.maximum_filter(structures, 5) & ~structures
    chances = (structures * (1 + 2 * (kinds == Kind.VESSEL)), around, kinds > Kind.WATER, np.ones_like(around))
    drawn = []
    for chance, count in zip(chances, SAMPLES, strict=True):
        total = np.cumsum(chance.ravel() + 1e-9)
        drawn.append(np.searchsorted(total, (np.arange(count) + rng.random()) / count * total[-1]))
    return np.unravel_index(np.concatenate(drawn), kinds.shape)


def losses(network: UNet, batch: Batch) -> dict[str, Tensor]:
    """Absolute errors, weighted towards the pixels that can be known, and absolute errors of their logarithms."""
    values, log_gain = network.at(batch.channels, batch.features, batch.z, batch.x)
    found = Outputs(*values.unbind(-1))
    log_absorption, share, slope, blood_share, so2_per_share, log_fluence, fluence_share, kind = batch.targets
    tissue, structure, unknown = kind > Kind.WATER, kind >= Kind.STRUCTURE, batch.log_gain.isfinite()
    blood = tissue & blood_share.isfinite() & (kind != Kind.SKIN)

    off = found.log_absorption - log_absorption
    shared = torch.where(structure, off, torch.nan).detach().nanmedian(1).values.nan_to_num() * unknown
    own = (off - shared[:, None]).abs()
    so2_off = ((found.blood_share - blood_share.nan_to_num()) * so2_per_share.nan_to_num()).abs()
    weight, so2_weight = (
        (0.5 * (typical - error.detach())).exp().clamp(0.3, 2)
        for typical, error in ((-1.9, found.error), (-3.2, found.so2_error))
    )

    def mean(image: Tensor, where: Tensor) -> Tensor:
        return (image * where).mean()

    def logarithms(error: Tensor, size: Tensor, least: float) -> Tensor:
        return (error - (size.detach() + least).log()).abs()

    spectrum_off = 0.6 * (found.share - share).abs() + 1.5 * (found.slope - slope).abs()
    fluence_off = (found.log_fluence - log_fluence).abs() + (found.fluence_share - fluence_share).abs()
    classes = ((found.tissue, tissue), (found.skin, kind == Kind.SKIN), (found.structure, structure))
    parts = {
        "absorption": mean(own * weight + 0.3 * unknown[:, None] * off.abs(), tissue),
        "so2": 3 * mean(so2_off * so2_weight, blood),
        "spectrum": mean(spectrum_off * weight, tissue),
        "fluence": 0.3 * mean(fluence_off, tissue),
        "error": 0.12 * mean(logarithms(found.error, own, 1e-3), tissue),
        "so2 error": 0.12 * mean(logarithms(found.so2_error, so2_off, 3e-4), blood),
        "kinds": 0.1 * sum(binary_cross_entropy_with_logits(odds, true.float()) for odds, true in classes),
        "gain": 0.1 * mean((log_gain - batch.log_gain.nan_to_num()).abs(), unknown),
    }
    if batch.twin:
        n, channels = batch.twin
        with torch.no_grad():
            other = network.at(channels, batch.features[[n]], batch.z[[n]], batch.x[[n]])[0][0, :, 0]
        noise = (found.log_absorption[n] - other).abs() / 2**0.5
        parts["noise"] = 0.02 * mean(logarithms(found.noise_error[n], noise, 2e-4), tissue[n])
    return parts


class Trainer:
    def __init__(self) -> None:
        torch.manual_seed(0)
        torch.set_num_threads(1)
        # Threads that last keep PyTorch's prepared convolutions.
        self._pool = ThreadPoolExecutor(TOGETHER, initializer=torch.set_flush_denormal, initargs=(True,))
        self.network = UNet().to(memory_format=torch.channels_last)
        self.average, self.steps = copy.deepcopy(self.network), 0
        """Of the recent weights, and the network to use."""
        plain = ("head", "gain", "encode.0", "modulation")
        named = dict(self.network.named_parameters())
        matrices = [
            name for name, weight in named.items() if weight.ndim > 1 and not any(part in name for part in plain)
        ]
        self.optimisers = (
            Muon([named[name] for name in matrices], MUON_RATE),
            torch.optim.Adam(
                [weight for name, weight in named.items() if name not in matrices], ADAM_RATE, (0.9, 0.98)
            ),
        )

    def state_dict(self) -> dict[str, Any]:
        return {
            "steps": self.steps,
            "parts": [each.state_dict() for each in (self.network, self.average, *self.optimisers)],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.steps = state["steps"]
        for each, stored in zip((self.network, self.average, *self.optimisers), state["parts"], strict=True):
            each.load_state_dict(stored)

    def step(self, batches: Sequence[Batch], pace: float) -> float:
        """Each batch takes one core. `pace` scales the learning rates. Gives the loss."""
        weights = list(self.network.parameters())

        def differentiate(batch: Batch) -> tuple[float, tuple[Tensor, ...]]:
            loss = torch.stack(list(losses(self.network, batch).values())).sum() / len(batches)
            return loss.item(), torch.autograd.grad(loss, weights)

        shares, gradients = zip(*self._pool.map(differentiate, batches), strict=True)
        for weight, *parts in zip(weights, *gradients, strict=True):
            weight.grad = torch.stack(parts).sum(0)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 2, error_if_nonfinite=True)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = pace * optimiser.defaults["lr"]
            optimiser.step()
        self.steps += 1
        for mean, weight in zip(self.average.parameters(), self.network.parameters(), strict=True):
            mean.detach().lerp_(weight.detach(), max(AVERAGING, 3 / (self.steps + 2)))
        return sum(shares)
