"""A cohort's images, by several kinds of software."""

from typing import NamedTuple

import numpy as np

from napari_qpai.acoustics.flight import LANES
from napari_qpai.acoustics.geometry import Elements
from napari_qpai.acoustics.reconstruct import reconstruct
from napari_qpai.acoustics.settings import ReconstructSettings
from napari_qpai.core.arrays import Array, FloatArray
from napari_qpai.core.draws import log_uniform
from napari_qpai.core.resampling import blur, shrink
from napari_qpai.core.time_series import TimeSeries
from napari_qpai.simulation.cohorts.bench import SPEED_M_S, Bench, Subject
from napari_qpai.simulation.cohorts.scanners import Setup, as_built, random_setup
from napari_qpai.simulation.cohorts.software import DelayAndSum, Filtered
from napari_qpai.simulation.recording import DEAD_SHARE, GAIN_SPREAD, detector_positions_mm

# The share by which the speed of sound is off: after autofocus, and in software that takes one speed for granted.
FOCUSED, UNFOCUSED = 0.0015, 0.004
NOISE = (0.015, 0.28)  # against the RMS of the phantom's traces
TWIN_SHARE = 0.15


class Images(NamedTuple):
    software: str
    subjects: FloatArray
    """(subject, wavelength, z, x)"""
    twins: FloatArray | None
    """The first of the subjects again, with other noise."""
    phantom: FloatArray | None
    """(1, z, x). Model-based images have none: their gain is the light's, or unknown."""


class Cohort(NamedTuple):
    setup: Setup
    subjects: list[Subject]
    phantom_labels: Array
    phantom_pressure: FloatArray
    light_gain: float
    """The phantom's true pressure over the predicted one, which any calibration takes into its gain."""
    images: list[Images]


def random_cohort(seed: int) -> Cohort:
    """Of the kinds of scanner and anatomy that the network is trained on."""
    rng = np.random.default_rng([seed, 0])
    setup = random_setup(kind := rng.choice(["ring", "linear", "arc"], p=(0.42, 0.34, 0.24)), rng)
    names, shares = (
        (["animal", "phantom in a bath"], (0.65, 0.35))
        if kind == "ring"
        else (["layers", "phantom under gel"], (0.87, 0.13))
    )
    count = {1: 7, 2: 8, 3: 4, 4: 4, 8: 2}[len(setup.wavelengths_nm)]  # which fill the vector lanes
    return simulate_cohort(setup, rng.choice(names, count, p=shares).tolist(), rng, model_based=rng.random() < 0.45)


def unfamiliar_cohort(seed: int, model_based: bool = False) -> Cohort:
    """Both the kind of scanner and the anatomy are held out of training."""
    rng = np.random.default_rng([seed, 0])
    setup = random_setup(kind := rng.choice(["sparse ring", "half ring", "stood-off"], p=(0.25, 0.25, 0.5)), rng)
    return simulate_cohort(
        setup, ["gland" if kind == "stood-off" else "limb"] * 2, rng, model_based or rng.random() < 0.5
    )


def simulate_cohort(
    setup: Setup, anatomies: list[str], rng: np.random.Generator, model_based: bool, monte_carlo: bool = False
) -> Cohort:
    """With a subject for each of `anatomies`."""
    bench, field, count = (
        Bench(setup, as_built(setup.device, rng), rng, monte_carlo),
        setup.field,
        len(setup.wavelengths_nm),
    )
    subjects, pressures = zip(*map(bench.subject, anatomies), strict=True)
    labels, stated, pressure = bench.phantom()
    spread = FOCUSED if model_based else UNFOCUSED
    spread *= 1 + (setup.device.scanner.detectors.array == "linear")
    together = max(LANES // count, 1)
    groups = [pressure, *(np.concatenate(pressures[n : n + together]) for n in range(0, len(subjects), together))]
    traces = [bench.traces(each, spread) for each in groups]
    samples = min(each.shape[-1] for each in traces)
    elements = Elements.facing(field, detector_positions_mm(bench.built))
    gains = rng.normal(1, GAIN_SPREAD, (len(elements), 1)) * (rng.random((len(elements), 1)) > DEAD_SHARE)
    clean = np.concatenate([each[..., :samples] for each in traces]) * gains.astype(np.float32)
    size = clean[0].std()
    noise = np.float32(size * log_uniform(rng, *NOISE))

    def noisy(traces: FloatArray) -> FloatArray:
        return traces + noise * rng.standard_normal(traces.shape, np.float32)

    def by_subject(images: FloatArray) -> FloatArray:
        return images.reshape(-1, count, *field.shape[::2])

    recorded, first = noisy(clean), clean[1 : 1 + together * count]
    detectors, response, images = bench.built.scanner.detectors, bench.built.calibration.response, []
    assert response is not None
    for _ in range(2):
        das = DelayAndSum.random(field, elements, detectors.sampling_rate_mhz or 0, samples, response, rng)
        twins = by_subject(das.images(noisy(first))) if rng.random() < TWIN_SHARE else None
        images.append(Images(das.output, by_subject(das.images(recorded[1:])), twins, das.images(recorded[:1])))

    filtered = Filtered.random(field, bench.in_bath, stated.max() * log_uniform(rng, 0.0005, 0.02), rng)
    true = np.concatenate([subject.pressure for subject in subjects])
    phantom = filtered.images(pressure := shrink(pressure, field.shape[::2]), rng)
    twins = by_subject(filtered.images(true[:count], rng))
    name = "filtered" if np.ndim(filtered.transfer) else "perfect"
    images.append(Images(name, by_subject(filtered.images(true, rng)), twins, phantom))

    if model_based:
        twinned = rng.random() < TWIN_SHARE
        frames = np.concatenate([recorded[1:], noisy(first)]) if twinned else recorded[1:]
        calibrated = rng.random() < 0.9
        found = by_subject(_model_based(bench, frames.reshape(-1, count, *frames.shape[1:]), calibrated))
        twins = found[len(subjects) :] if twinned else None
        images.append(Images("calibrated " * calibrated + "model-based", found[: len(subjects)], twins, None))
    return Cohort(setup, list(subjects), labels, stated, float((pressure * stated).sum() / (stated**2).sum()), images)


def _model_based(bench: Bench, frames: FloatArray, calibrated: bool) -> FloatArray:
    """By `reconstruct`, with the response known as well as a calibration finds it, or not at all."""
    rng, field, response = bench.rng, bench.setup.field, bench.built.calibration.response
    assert response is not None
    f, known = np.array(response.frequencies_mhz), np.array(response.frequencies_mhz) < rng.uniform(3.5, 6)
    drift = blur(rng.normal(0, 0.15, (2, len(f))), (3,)) * (1 + 0.1 / f).clip(1, 4)
    magnitude = response.magnitude * np.exp(drift[0] - rng.uniform(0.02, 0.06) * f)  # with the phantom's attenuation
    fitted = response.but(
        frequencies_mhz=tuple(f[known]),
        magnitude=tuple(magnitude[known]),
        phase_rad=tuple((response.phase_rad + drift[1])[known]),
    )
    device = bench.setup.device.but(calibration={"response": fitted if calibrated else None})
    series = TimeSeries(frames, field_of_view_mm=field.edges_mm)
    return reconstruct(series, device, ReconstructSettings(pixel_mm=field.spacing_mm[0], speed_m_s=SPEED_M_S)).data
