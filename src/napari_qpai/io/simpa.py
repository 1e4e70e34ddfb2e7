"""SIMPA's results: arrays of (x, y, z) or (x, z), one dataset for each wavelength."""

from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np

from napari_qpai.core.arrays import Array
from napari_qpai.core.errors import QpaiError
from napari_qpai.io.hdf5_datasets import stored_dataset
from napari_qpai.io.stored import Block, StoredImage, reversed_axes, stacked
from napari_qpai.io.units import to_mm

_OPTICAL = "simulations/optical_forward_model_output"
PROPERTIES = "simulations/simulation_properties"
SETTINGS = "settings/Settings"
ABSORPTION = f"{PROPERTIES}/mua"
_SIGNALS = (f"{_OPTICAL}/initial_pressure", "simulations/reconstructed_data")
_UNITS = {"mua": "1/cm", "mus": "1/cm"}


def images(path: Path, file: h5py.File) -> list[StoredImage]:
    """The initial pressure comes first, because it lies on the grid of the ground truth."""
    others = [f"{group}/{name}" for group in (PROPERTIES, "image_processing") for name in file.get(group, ())]
    names = dict.fromkeys([*_SIGNALS, ABSORPTION, f"{_OPTICAL}/fluence", *others])
    found = {name: image for name in names if name in file and (image := _image(path, file, name))}
    listed = list(found.values())
    if listed and next(iter(found)) in _SIGNALS:
        energies_mj = pulse_energies_mj(file, listed[0].wavelengths_nm or ())
        if len(set(energies_mj)) > 1:
            listed.insert(0, _at_equal_energy(listed[0], energies_mj))
        listed[0] = replace(listed[0], is_signal=True)
    return listed


def _image(path: Path, file: h5py.File, name: str) -> StoredImage | None:
    node = file[name]
    by_wavelength = isinstance(node, h5py.Group)
    keys = wavelength_keys(node) if by_wavelength else []
    datasets = [node[key] for key in keys] if by_wavelength else [node]
    if not datasets or not all(isinstance(each, h5py.Dataset) and each.ndim in (2, 3) for each in datasets):
        return None
    if len({each.shape for each in datasets}) > 1:
        raise QpaiError(f"{path.name}: the wavelengths of {name} differ in shape.")
    image = stacked([reversed_axes(stored_dataset(path, each)) for each in datasets])
    own_grid = f"{SETTINGS}/reconstruction_model_settings/Settings/voxel_spacing_mm"
    spacing = file.get(own_grid if name == _SIGNALS[1] and own_grid in file else f"{SETTINGS}/voxel_spacing_mm")
    short_name = name.rsplit("/", 1)[1]
    return replace(
        image,
        name=short_name,
        axes="wzyx" if datasets[0].ndim == 3 else "wzx",
        spacing_mm=dict.fromkeys((1, 2, 3), None if spacing is None else to_mm(float(spacing[()]), "mm")),
        wavelengths_nm=tuple(map(float, keys)) or None,
        upwards=False,
        unit=_UNITS.get(short_name, ""),
        is_property=name not in _SIGNALS,
    )


def wavelength_keys(group: h5py.Group) -> list[str]:
    return sorted((key for key in group if key.replace(".", "", 1).isdigit()), key=float)


def numbers(node: h5py.Group | h5py.Dataset | None) -> list[float]:
    """SIMPA stores a list as a group with a dataset for each item."""
    if isinstance(node, h5py.Group):
        items = next(iter(node.values()))
        return [float(items[key][()]) for key in sorted(items, key=int)]
    return [] if node is None else np.ravel(node[()]).astype(float).tolist()


def pulse_energies_mj(file: h5py.File, wavelengths_nm: tuple[float, ...]) -> list[float]:
    """The settings list them in the order in which the wavelengths were simulated."""
    energies = numbers(file.get(f"{SETTINGS}/optical_model_settings/Settings/laser_pulse_energy_in_millijoule"))
    by_wavelength = dict(zip(numbers(file.get(f"{SETTINGS}/wavelengths")), energies, strict=False))
    return [by_wavelength[nm] for nm in wavelengths_nm] if all(map(by_wavelength.get, wavelengths_nm)) else []


def _at_equal_energy(image: StoredImage, energies_mj: list[float]) -> StoredImage:
    """Unequal pulses would pass for a spectrum, and so for another oxygenation."""
    factors = np.divide(energies_mj[0], energies_mj).reshape(-1, *[1] * (len(image.shape) - 1))

    def read(block: Block) -> Array:
        return image.read(block) * factors[block[0]]

    listed = ", ".join(f"{mj:g}" for mj in energies_mj)
    note = f"Pulses of {listed} mJ, each scaled to {energies_mj[0]:g} mJ."
    return replace(image, name=f"{image.name}_equal_energy", dtype=np.dtype(float), read=read, note=note)
