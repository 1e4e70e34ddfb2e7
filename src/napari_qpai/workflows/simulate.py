"""A folder of simulated scans with their ground truth."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeInt

from napari_qpai.core.device import Device, load_device
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.settings import Settings
from napari_qpai.io.formats import stem
from napari_qpai.io.truth import labelled_paths, write_labelled
from napari_qpai.simulation.devices import random_device
from napari_qpai.simulation.scans import simulate_scan
from napari_qpai.workflows.cluster import map_jobs

ANY_DEVICE = "any"
RECORD = "simulation.toml"


class SimulateSettings(Settings):
    scans: Annotated[int, Field(ge=1, le=100_000)] = 30
    """How many scans to simulate."""
    seed: NonNegativeInt = 0
    """Scans of different seeds share no phantom."""
    quality: Annotated[float, Field(ge=0.001, le=1000)] = 1
    """Scales the number of photons. At 1, a voxel's fluence carries about 5% of noise."""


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
    if (folder / RECORD).exists():
        if Simulation.from_toml(folder / RECORD) != simulation:
            raise QpaiError(f"{folder} holds scans of another device, seed or quality. Choose a new folder.")
    elif any(folder.glob("scan_*")):
        raise QpaiError(f"{folder} holds scans that qpai simulate did not write. Choose a new folder.")
    else:
        simulation.write_toml(folder / RECORD)
    missing = [(index, path) for index, path in enumerate(paths) if not path.exists()]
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
    return scan.with_name(f"{stem(scan)}.device.toml")


def _case(path: Path, device: Device | None) -> Case:
    if device is None and not _device_path(path).exists():
        raise QpaiError(f"Nothing says which device took {path.name}. Name one with --device.")
    return Case(path, device or Device.from_toml(_device_path(path)))


def _simulate_one(simulation: Simulation, numbered: tuple[int, Path], progress: Progress) -> None:
    index, path = numbered
    rng = np.random.default_rng([simulation.seed, index])
    device = simulation.device or random_device(rng)
    if simulation.device is None:
        device.write_toml(_device_path(path))
    write_labelled(path, simulate_scan(device, int(rng.integers(2**62)), simulation.quality, progress), overwrite=True)
