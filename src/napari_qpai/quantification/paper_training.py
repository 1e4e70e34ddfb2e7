"""Training the two forests of Gröhl et al. 2018 (sections 2.1 to 2.3)."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import ndimage
from sklearn.ensemble import RandomForestRegressor

from napari_qpai.core.arrays import FloatArray, IntArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Progress, part
from napari_qpai.core.trees import Trees
from napari_qpai.devices.device import Device
from napari_qpai.optics.uniform import point_source_fluence, uniform_medium
from napari_qpai.quantification.confidence import Moments, fluence_error
from napari_qpai.quantification.context_image import KERNEL_POINTS, UniformLight
from napari_qpai.quantification.fitting import Example, Steps
from napari_qpai.quantification.models import ModelHeader
from napari_qpai.quantification.paper import CDF_POINTS, PaperModel, cdf_percentiles, context_of
from napari_qpai.simulation.scans import VISIBLE_CNR, simulate_light

TREES = 30
SMALLEST_LEAF = 5
FEATURE_NOISE = 0.2
SAMPLES_PER_SCAN = 3000
SAMPLES_PER_TREE = 400  # for each training scan
MOST_SAMPLES_PER_TREE = 36_000
CNR_WEIGHTS = (0.5, 25)
SURVEYED_SCANS = 12
LARGEST_ERROR = 3.0  # eq. 4 has no bound where almost no light arrives


def train_paper(
    header: ModelHeader, examples: Sequence[Callable[[], Example]], steps: Steps, progress: Progress
) -> PaperModel:
    device = header.device
    assert device is not None
    light = UniformLight(
        **steps.arrays("light", lambda: uniform_light(device, header.seed, part(progress, 0, 0.1))._asdict())
    )
    uniform = light.in_plane(device.simulator.grid.shape)
    labels, top_signal, noise_std = _survey([load() for load in examples[:SURVEYED_SCANS]], uniform)

    def sample(index: int) -> dict[str, FloatArray]:
        rng = np.random.default_rng([header.seed, index])
        example = examples[index]()
        true = _log_correction(example, uniform)
        cnr = example.observation.cnr()
        images, chosen = [], []
        for wavelength, correction in enumerate(true.reshape(len(true), -1)):
            voxels = sample_evenly(correction, cnr[wavelength].ravel(), labels, SAMPLES_PER_SCAN // len(true), rng)
            images.append(context_of(example.observation, wavelength, top_signal, light).images(voxels))
            chosen.append(correction[voxels])
        return {"images": np.concatenate(images), "true": np.concatenate(chosen)}

    images, true = steps.table(
        "contexts", sample, len(examples), part(progress, 0.1, 0.25, "Making context images")
    ).values()
    noisy = images * np.random.default_rng(header.seed).normal(1, FEATURE_NOISE, images.shape).astype(np.float32)
    per_tree = min(SAMPLES_PER_TREE * len(examples), MOST_SAMPLES_PER_TREE)

    def forest(name: str, targets: FloatArray, report: Progress) -> Trees:
        """One tree at a time, so that the work is shared among cores, and can stop and resume."""

        def grow(index: int) -> Trees:
            one = RandomForestRegressor(
                1,
                min_samples_leaf=SMALLEST_LEAF,
                max_features=0.25,
                max_samples=per_tree,
                random_state=(header.seed + index) % 2**32,
            )
            return Trees.from_forest(one.fit(noisy, targets), as_bytes=targets.ndim > 1)

        return Trees.mean_of(steps.trees(name, grow, TREES, report))

    cdf_forest = forest("cdf", cdf_labels(true, labels), part(progress, 0.25, 0.85, "Growing the first forest"))
    estimated = cdf_percentiles(cdf_forest.predict(images), labels)[1]
    errors = np.minimum(fluence_error(np.exp(estimated), np.exp(true)), LARGEST_ERROR)
    error_forest = forest("error", errors, part(progress, 0.85, 1, "Growing the second forest"))
    return PaperModel(header, light, labels, top_signal, noise_std, cdf_forest, error_forest, Moments.of(errors))


def uniform_light(device: Device, seed: int, progress: Progress) -> UniformLight:
    """φ_h and G by Monte Carlo, on the device's grid."""
    (nz, ny, nx), spacing = device.simulator.grid.shape, device.simulator.grid.spacing_mm
    medium = uniform_medium(device, (nz, 2 * ny - 1 if device.scanner.swept else ny, nx), spacing)
    fluence = simulate_light(medium, device.but(scanner={"swept": False}), seed, 3, progress)
    fluence = ndimage.gaussian_filter(fluence, (0.6, 1, 1.5), mode="nearest")
    distances = np.linspace(0, np.linalg.norm(np.multiply(device.simulator.grid.shape, spacing)), KERNEL_POINTS)
    point = point_source_fluence(device, np.maximum(distances, 0.4 * min(spacing)), seed)
    stored = np.log(np.maximum(fluence, 1e-7 * fluence.max())).astype(np.float16)
    return UniformLight(stored.astype(np.float32), np.log(point).astype(np.float32))


def cdf_labels(values: FloatArray, labels: FloatArray) -> FloatArray:
    """Each value as a CDF at the points `labels`: a step, which passes one half at the value."""
    return ((labels - values[:, None]) / (2 * (labels[1] - labels[0])) + 0.5).clip(0, 1)


def sample_evenly(
    values: FloatArray, cnr: FloatArray, labels: FloatArray, count: int, rng: np.random.Generator
) -> IntArray:
    """Indices of values, drawn so that each stretch of the label scale is about equally likely.

    Within a stretch, voxels of high CNR are preferred: they are few, and only their absorption can be estimated.
    """
    bins, weights = np.digitize(values, labels[::4]), np.clip(cnr, *CNR_WEIGHTS).astype(float) ** 1.5
    weights /= np.maximum(np.bincount(bins, weights), 3 * count / len(labels))[bins]
    return rng.choice(len(values), count, p=weights / weights.sum())


def _log_correction(example: Example, uniform: FloatArray) -> FloatArray:
    """log φ_c = log(φ / φ_h)."""
    if example.fluence.shape[1:] != uniform.shape:
        raise QpaiError(
            f"The paper's method needs scans of one shape, {uniform.shape}, not {example.fluence.shape[1:]}."
        )
    return np.log(np.maximum(example.fluence / uniform, 1e-6))


def _survey(examples: list[Example], uniform: FloatArray) -> tuple[FloatArray, float, float]:
    """The label scale and the top signal that cover the visible voxels, and the noise."""
    corrections, signals, noise = [], [], []
    for example in examples:
        observation = example.observation
        visible = observation.cnr() >= VISIBLE_CNR
        corrections.append(_log_correction(example, uniform)[visible & example.roi])
        signals.append((observation.signal / observation.gains[:, None, None, None])[visible])
        noise += observation.noise_over_gain.tolist()
    if not sum(map(len, corrections)):
        raise QpaiError("The training scans show nothing above their noise. Check the device's gain and noise.")
    low, high = np.quantile(np.concatenate(corrections), (0.002, 0.999))
    labels = np.linspace(low - 0.1, max(high, 0) + 0.2, CDF_POINTS, dtype=np.float32)
    return labels, float(np.quantile(np.concatenate(signals), 0.999)), float(np.mean(noise))
