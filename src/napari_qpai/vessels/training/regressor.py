"""Training the centreline regressor."""

from collections.abc import Sequence

import numpy as np
from scipy import special
from threadpoolctl import threadpool_limits

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.threads import map_threads
from napari_qpai.vessels import convnet
from napari_qpai.vessels.centrelines import normalise, ridge_width
from napari_qpai.vessels.training.example import Example

CROP = {2: 112, 3: 32}
CROPS_PER_STEP = 4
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


def loss_and_gradients(weights: convnet.Weights, crop: FloatArray) -> tuple[float, convnet.Weights]:
    """Cross-entropy of the score, plus a robust error of the log radius near the centrelines."""
    output, backward = convnet.forward(weights, crop[..., :2])
    logit, (score, log_radius, known) = output[..., 0], np.moveaxis(crop[..., 2:], -1, 0)
    error = output[..., 1] - log_radius
    robust = np.sqrt(error**2 + 0.04)
    loss = (np.logaddexp(0, logit) - score * logit + RADIUS_WEIGHT * score * robust) * known
    slopes = np.stack([special.expit(logit) - score, RADIUS_WEIGHT * score * error / robust], axis=-1)
    gradients = {name: np.zeros_like(matrix) for name, matrix in weights.items()}
    backward(slopes * known[..., None], gradients)
    return float(loss.sum()), gradients


def train_regressor(
    stacks: Sequence[FloatArray],
    steps: int,
    seed: int,
    start: convnet.Weights | None = None,
    progress: Progress = silent,
) -> convnet.Weights:
    """Descend along orthogonalised momentum (Muon; Jordan et al. 2024), from `start` if given, and then more gently."""
    rng, ndim = np.random.default_rng(seed), stacks[0].ndim - 1
    weights = {name: matrix.copy() for name, matrix in (start or initial_weights(ndim, rng)).items()}
    momentum = {name: np.zeros_like(matrix) for name, matrix in weights.items()}
    peak, average = LEARNING_RATE / (4 if start else 1), 0.0
    with threadpool_limits(1):
        for step in range(steps):
            crops = [_random_crop(rng, stacks[index]) for index in rng.integers(len(stacks), size=CROPS_PER_STEP)]
            losses, gradients = zip(*map_threads(lambda crop: loss_and_gradients(weights, crop), crops), strict=True)
            average += (np.mean(losses) - average) / min(step + 1, 200)
            progress(step / steps, f"Training the {ndim}D centreline regressor, loss {average:.0f}")
            rate = peak * min((step + 1) / 30, 1, 1.4 * (1 - step / steps))
            for name, matrix in weights.items():
                gradient = sum(found[name] for found in gradients)
                momentum[name] = 0.9 * momentum[name] + gradient
                matrix *= 1 - 0.02 * rate
                matrix -= rate * _orthogonalise(gradient + 0.9 * momentum[name])
    return weights


def _random_crop(rng: np.random.Generator, stack: FloatArray) -> FloatArray:
    """A cube of the stack, mirrored and turned at random."""
    ndim = stack.ndim - 1
    corner = rng.integers(np.subtract(stack.shape[:-1], CROP[ndim] - 1))
    crop = stack[tuple(slice(n, n + CROP[ndim]) for n in corner)]
    crop = np.flip(crop, tuple(np.flatnonzero(rng.random(ndim) < 0.5)))
    return crop.transpose(*rng.permutation(ndim), ndim).astype(np.float32, order="C")


def _orthogonalise(matrix: FloatArray) -> FloatArray:
    """The same singular vectors, with all but the smallest singular values raised to 1."""
    if matrix.shape[0] < matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    values, vectors = np.linalg.eigh(matrix.T @ matrix)
    return matrix @ ((vectors / np.sqrt(abs(values) + 1e-5 * values[-1] + 1e-20)) @ vectors.T)
