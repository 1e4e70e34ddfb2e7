"""Training the centreline regressor."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.threads import map_threads
from napari_qpai.learning.muon import orthogonalised
from napari_qpai.vessels import convnet
from napari_qpai.vessels.centrelines import normalise, ridge_width
from napari_qpai.vessels.training.example import Example
from napari_qpai.vessels.training.unet import UNet

CROP = {2: 112, 3: 32}
BATCHES_AND_CROPS = (2, 2)  # in a step. A thread takes a whole batch, and PyTorch is slow on a single crop.
LEARNING_RATE = 0.012
RADIUS_WEIGHT = 0.5


def training_stack(example: Example) -> FloatArray:
    """Channels: the two inputs, the score and log radius to learn, and where they are known."""
    tubes, shape = example.tubes, example.image.shape
    piece, distance = tubes.nearest(shape, 3 * ridge_width(tubes.radius))
    score = np.exp(-4.5 * distance**2) * (piece >= 0)
    targets = np.stack([score, np.log(np.append(tubes.radius, 1))[piece], example.inside], axis=-1)
    stack = np.concatenate([normalise(example.image, example.inside), targets], axis=-1).astype(np.float16)
    return np.pad(stack, [*((0, max(CROP[len(shape)] - side, 0)) for side in shape), (0, 0)])


def initial_weights(ndim: int, rng: np.random.Generator) -> convnet.Weights:
    weights = {}
    for name, shape in convnet.weight_shapes(ndim).items():
        gain = 1 if name.startswith(("stem", "down")) else 0.3
        weights[name] = rng.normal(0, gain / np.sqrt(shape[0]), shape).astype(np.float32)
        weights[name][-1] = 0
    weights["head"][-1, ::2] = -4  # centrelines are rare
    return weights


def loss(output: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy of the score, plus a robust error of the log radius near the centrelines."""
    (logit, log_radius), (score, true_log_radius, known) = output.unbind(1), targets.unbind(1)
    entropy = torch.nn.functional.binary_cross_entropy_with_logits(logit, score, reduction="none")
    robust = ((log_radius - true_log_radius) ** 2 + 0.04).sqrt()
    return ((entropy + RADIUS_WEIGHT * score * robust) * known).sum()


def train_regressor(
    stacks: Sequence[FloatArray],
    steps: int,
    seed: int,
    start: convnet.Weights | None = None,
    progress: Progress = silent,
) -> convnet.Weights:
    """Descend along orthogonalised momentum (Muon; Jordan et al. 2024), from `start` if given, and then more gently."""
    rng, ndim = np.random.default_rng(seed), stacks[0].ndim - 1
    network = UNet(ndim, start or initial_weights(ndim, rng))
    matrices = list(network.parameters())
    momenta = [torch.zeros_like(matrix) for matrix in matrices]
    peak, average = LEARNING_RATE / (4 if start else 1), 0.0

    def differentiate(crops: FloatArray) -> tuple[float, tuple[Tensor, ...]]:
        inputs, targets = torch.from_numpy(crops).movedim(-1, 1).tensor_split([convnet.INPUTS], 1)
        total = loss(network(inputs), targets)
        return total.item() / len(crops), torch.autograd.grad(total, matrices)

    with _one_core_a_call():
        for step in range(steps):
            chosen = rng.integers(len(stacks), size=BATCHES_AND_CROPS)
            batches = [np.stack([_random_crop(rng, stacks[index]) for index in batch]) for batch in chosen]
            losses, gradients = zip(*map_threads(differentiate, batches), strict=True)
            average += (np.mean(losses) - average) / min(step + 1, 200)
            progress(step / steps, f"Training the {ndim}D centreline regressor, loss {average:.0f}")
            rate = peak * min((step + 1) / 30, 1, 1.4 * (1 - step / steps))
            for matrix, momentum, *parts in zip(matrices, momenta, *gradients, strict=True):
                gradient = sum(parts)
                momentum.mul_(0.9).add_(gradient)
                matrix.detach().mul_(1 - 0.02 * rate).sub_(rate * orthogonalised(gradient + 0.9 * momentum))
    return {name: matrix.detach().numpy() for name, matrix in network.named_parameters()}


@contextmanager
def _one_core_a_call() -> Iterator[None]:
    """PyTorch's own threads would make the rounding, and so the model, depend on their number."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _random_crop(rng: np.random.Generator, stack: FloatArray) -> FloatArray:
    """A cube of the stack, mirrored and turned at random."""
    ndim = stack.ndim - 1
    corner = rng.integers(np.subtract(stack.shape[:-1], CROP[ndim] - 1))
    crop = stack[tuple(slice(n, n + CROP[ndim]) for n in corner)]
    crop = np.flip(crop, tuple(np.flatnonzero(rng.random(ndim) < 0.5)))
    return crop.transpose(*rng.permutation(ndim), ndim).astype(np.float32, order="C")
