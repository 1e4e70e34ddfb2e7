"""A folder of simulated scans with their ground truth."""

from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.settings import Settings
from napari_qpai.devices.device import Device, load_device
from napari_qpai.io.formats import stem
from napari_qpai.io.truth import labelled_paths, truth_path, write_labelled
from napari_qpai.simulation.devices import random_device
from napari_qpai.simulation.scans import simulate_scan
from napari_qpai.simulation.settings import SimulateSettings as SimulateSettings
from napari_qpai.workflows.cluster import map_jobs

ANY_DEVICE = "any"
RECORD = "simulation.toml"
DEVICE_ENDING = ".device.toml"


class Simulation(Settings):
    """What a folder's scans were made with. No device means that each scan has a random one."""

    format_version: Literal[1] = 1
    seed: int
    quality: float
    device: Device | None = None


class Case(NamedTuple):
    path: Path
    device: Device


def device_or_any(device: Device | str | Path) -> Device | None:
    return None if device == ANY_DEVICE else load_device(device)


def simulate(
    device: Device | str | Path,
    folder: Path,
    settings: SimulateSettings | None = None,
    *,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> list[Case]:
    """Simulate the scans that the folder lacks. The device "any" draws a random scanner for each."""
    settings, folder = settings or SimulateSettings(), Path(folder).absolute()
    simulation = Simulation(seed=settings.seed, quality=settings.quality, device=device_or_any(device))
    paths = [folder / f"scan_{index:04}.tif" for index in range(settings.scans)]
    recorded = simulation_in(folder)
    if recorded != simulation:
        # A record without scans is what a mistake in the device leaves behind. It must not block the correction.
        if any(not path.name.endswith(DEVICE_ENDING) for path in folder.glob("scan_*")):
            origin = "of another device, seed or quality" if recorded else "that qpai simulate did not write"
            raise QpaiError(f"{folder} holds scans {origin}. Choose a new folder.")
        simulation.write_toml(folder / RECORD)
    missing = [(index, path) for index, path in enumerate(paths) if not (path.exists() and truth_path(path).exists())]
    for _ in map_jobs(partial(_simulate_one, simulation), missing, scheduler=scheduler, jobs=1, progress=progress):
        pass
    return [_case(path, simulation.device) for path in paths]


def cases_in(folder: Path, device: Device | None = None) -> list[Case]:
    """A folder's scans with ground truth. Without a device, each gets the one that it was simulated with."""
    paths = labelled_paths(folder)
    if not paths:
        raise QpaiError(f"{folder} holds no scan with ground truth. Each scan.tif needs its scan.truth.npz.")
    if device is None and (simulation := simulation_in(folder)):
        device = simulation.device
    return [_case(path, device) for path in paths]


def simulation_in(folder: Path) -> Simulation | None:
    return Simulation.from_toml(folder / RECORD) if (folder / RECORD).exists() else None


def _device_path(scan: Path) -> Path:
    return scan.with_name(stem(scan) + DEVICE_ENDING)


def _case(path: Path, device: Device | None) -> Case:
    if device is None and not _device_path(path).exists():
        raise QpaiError(f"Nothing says which device took {path.name}. Name one with --device.")
    return Case(path, device or Device.from_toml(_device_path(path)))


def _simulate_one(simulation: Simulation, numbered: tuple[int, Path], progress: Progress) -> None:
    index, path = numbered
    rng = np.random.default_rng([simulation.seed, index])
    device = simulation.device or random_device(rng)
    labelled = simulate_scan(device, int(rng.integers(2**62)), simulation.quality, progress)
    if simulation_in(path.parent) != simulation:
        raise QpaiError(f"Another simulation has taken over {path.parent}. Choose a new folder.")
    if simulation.device is None:
        device.write_toml(_device_path(path))
    write_labelled(path, labelled, overwrite=True)
