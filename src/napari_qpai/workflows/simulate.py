"""A folder of simulated scans with their ground truth."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.files import guard
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.settings import Settings, upgraded_to
from napari_qpai.devices.device import Device, load_device
from napari_qpai.io.formats import stem
from napari_qpai.io.raw.ipasc_writer import write_ipasc
from napari_qpai.io.truth import labelled_paths, truth_path, write_labelled
from napari_qpai.simulation.chain import simulate_chain
from napari_qpai.simulation.devices import random_device
from napari_qpai.simulation.scans import simulate_scan
from napari_qpai.simulation.settings import SimulateSettings as SimulateSettings
from napari_qpai.workflows.cluster import map_jobs
from napari_qpai.workflows.own_files import is_own_toml

ANY_DEVICE = "any"
RECORD = "simulation.toml"
DEVICE_ENDING = ".device.toml"


class Simulation(Settings):
    """What a folder's scans were made with. No device means that each scan has a random one."""

    format_version: Annotated[Literal[2], upgraded_to(2)] = 2
    seed: int
    quality: float
    device: Device | None = None
    pixel_mm: float | None = None
    """Of the images, if they were made from simulated time series."""

    def gives_the_scans_of(self, other: "Simulation | None") -> bool:
        """Without sound, the detectors play no part, and neither does the way in which the lights are listed."""
        if other and self.device and other.device and not self.pixel_mm:
            alike = self.device.scanner.lights_like(other.device.scanner)
            return (
                alike
                and self.but(device={"scanner": other.device.scanner, "description": other.device.description}) == other
            )
        return self == other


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
    pixel_mm = settings.pixel_mm if settings.time_series else None
    simulation = Simulation(
        seed=settings.seed, quality=settings.quality, device=device_or_any(device), pixel_mm=pixel_mm
    )
    if pixel_mm and simulation.device is None:
        raise QpaiError("Time series need a device with detectors. Name one with --device.")
    paths = [folder / f"scan_{index:04}.tif" for index in range(settings.scans)]
    recorded = simulation_in(folder)
    if not simulation.gives_the_scans_of(recorded):
        # A record without scans is what a mistake in the device leaves behind. It must not block the correction.
        if any(not path.name.endswith(DEVICE_ENDING) for path in folder.glob("scan_*")):
            origin = "of another device, seed or quality" if recorded else "that qpai simulate did not write"
            raise QpaiError(f"{folder} holds scans {origin}. Choose a new folder.")
        guard([folder / RECORD], [], overwrite=True, is_own=lambda path: is_own_toml(path, "seed", "quality"))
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
    seed, series = int(rng.integers(2**62)), None
    if simulation.pixel_mm:
        series, labelled = simulate_chain(device, seed, simulation.quality, simulation.pixel_mm, progress)
    else:
        labelled = simulate_scan(device, seed, simulation.quality, progress)
    if not simulation.gives_the_scans_of(simulation_in(path.parent)):
        raise QpaiError(f"Another simulation has taken over {path.parent}. Choose a new folder.")
    if simulation.device is None:
        device.write_toml(_device_path(path))
    if series:
        write_ipasc(path.with_suffix(".hdf5"), replace(series, name=f"{simulation.seed} {path.stem}"))
    write_labelled(path, labelled, overwrite=True)
