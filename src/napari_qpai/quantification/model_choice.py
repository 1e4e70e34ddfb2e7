"""Which model a scan gets: the user's if it covers the scan, and else the shipped one that does."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_qpai.core.arrays import BoolArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.model_file import read_model_file
from napari_qpai.core.notes import Note
from napari_qpai.core.progress import Progress, part
from napari_qpai.devices.device import Device, built_in_devices, load_device
from napari_qpai.quantification.methods import METHODS, Estimator, MethodName
from napari_qpai.quantification.models import MODELS, NETWORK, Findings, ModelHeader, file_sha256
from napari_qpai.quantification.network import estimator as network
from napari_qpai.quantification.network.model import shipped_model
from napari_qpai.quantification.observation import Observation

SIMILAR_SPACING = 1.6
RANGE_SLACK = 1.1
SURE = 0.2  # about the network's usual error


class Provenance(NamedTuple):
    name: str
    sha256: str
    notes: list[Note]


class ChosenModel(NamedTuple):
    estimator: Estimator
    provenance: Provenance


def estimate_by_coverage(
    observation: Observation, tissue: BoolArray, progress: Progress
) -> tuple[Findings, Provenance]:
    """The default method inverts the light where that explains the scan. The network takes every other scan.

    Both cover a single plane, so where the inversion is unsure of one, the surer of the two decides.
    """
    settings, findings = observation.settings, None
    suits = settings.method != "default" or _may_be_pressure(observation)
    if suits or settings.model:
        model = choose_model(observation, part(progress, 0.01, 0.02))
        findings = model.estimator.estimate(observation, tissue, progress) if suits else None
    if findings and (settings.method != "default" or observation.shape[1] > 1 or _typical_error(findings) < SURE):
        return findings, model.provenance
    learned = network.estimate(shipped_model(), observation, tissue, progress)
    if findings and _typical_error(findings) < _typical_error(learned):
        return findings, model.provenance
    text = "Your model is for initial pressure, which this scan is not. The network for images is used."
    notes = [Note("model_not_used", text)] if settings.model else []
    return learned, Provenance(NETWORK.stem, file_sha256(NETWORK), notes)


def _typical_error(findings: Findings) -> float:
    return float(np.median(findings.maps["expected_error"][:, findings.region])) if findings.region.any() else np.inf


def _may_be_pressure(observation: Observation) -> bool:
    """In one plane, a fit with a free gain explains a reconstruction's haze too, and is then far off."""
    distorted = observation.reconstruction or observation.stated_device.calibration.distortion
    return not distorted and (observation.gain_is_known or observation.shape[1] > 1)


def choose_model(observation: Observation, progress: Progress) -> ChosenModel:
    device, method = observation.stated_device, observation.settings.method
    given = observation.settings.model or _shipped(device, method)
    path, notes, general = given, [], METHODS[method].general_model
    header, arrays = read_model_file(given, ModelHeader)
    if header.method != method:
        raise QpaiError(f"{given.name} is a model for --method {header.method}, not {method}.")
    if header.device and not header.device.scanner.lights_like(device.scanner):
        raise QpaiError(
            f"The model was trained for device {header.device.name}, whose lights differ from {device.name}'s."
        )
    if general and header.device and not _similar_grid(header.device, observation):
        path = MODELS / general
        text = (
            f"{given.name} was trained on another kind of grid, so the general model is used. Train one for this grid."
        )
        notes.append(Note("other_grid", text))
    elif general and header.format_version == 1:
        from napari_qpai.quantification.pressure.migration import migrated

        path = migrated(header, progress) if header.device else MODELS / general
    if path != given:
        header, arrays = read_model_file(path, ModelHeader)
    name = path.stem if path.parent == MODELS else given.stem
    # The hash is that of the file which the user named, since that decides the result.
    return ChosenModel(METHODS[header.method].load(header, arrays), Provenance(name, file_sha256(given), notes))


def _shipped(device: Device, method: MethodName) -> Path:
    if general := METHODS[method].general_model:
        return MODELS / general
    for name in built_in_devices():
        known, path = load_device(name), MODELS / f"{name}.{method}.npz"
        if path.exists() and known.scanner.lights_like(device.scanner) and _covers_tissue(known, device):
            return path
    raise QpaiError(
        f"The {method}'s method has no model for device {device.name}. "
        f"Use the default method, or make one with qpai train --method {method}."
    )


def _covers_tissue(trained_for: Device, device: Device) -> bool:
    known, asked = (
        np.array([t.background_absorption_per_cm, t.vessel_absorption_per_cm, t.reduced_scattering_per_cm])
        for t in (trained_for.tissue, device.tissue)
    )
    within = (known[:, :1] / RANGE_SLACK <= asked) & (asked <= known[:, 1:] * RANGE_SLACK)
    return bool(within.all()) and trained_for.tissue.coupling == device.tissue.coupling


def _similar_grid(trained_for: Device, observation: Observation) -> bool:
    """Whether both are 2D or both 3D, with about the same voxel size."""
    planar, grid = observation.shape[1] == 1, trained_for.simulator.grid
    ratios = np.divide(observation.spacing_mm, grid.spacing_mm)[:: 2 if planar else 1]
    return planar == (grid.shape[1] == 1) and bool(abs(np.log(ratios)).max() < np.log(SIMILAR_SPACING))
