"""A device in a few lines, in which a wrong geometry, unit or gain stands out."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from napari_qpai.core.resampling import coarse_shape, resized_spacing
from napari_qpai.devices.detectors import Detectors
from napari_qpai.devices.device import Device
from napari_qpai.optics.rays import share_entering
from napari_qpai.optics.uniform import SKETCH_VOXELS, sketch_fluence, typical, uniform_medium
from napari_qpai.simulation.phantoms import padded_grid
from napari_qpai.simulation.scans import GAIN_IF_UNKNOWN, VISIBLE_CNR, simulated_gains


def summarise_device(device: Device) -> dict[str, str]:
    """Labelled sentences. A device that cannot be simulated is refused."""
    padded_grid(device)
    grid, tissue = device.simulator.grid, device.tissue
    noise = device.calibration.noise
    shape = coarse_shape(grid.shape, grid.spacing_mm, 0.4, SKETCH_VOXELS)
    medium = uniform_medium(device, shape, resized_spacing(grid.spacing_mm, grid.shape, shape))
    entering = share_entering(device.scanner, medium)
    fluence = sketch_fluence(medium, device)
    gain = float(simulated_gains(device).flat[0])
    by_depth = gain * typical(tissue.background_absorption_per_cm) * fluence.max(axis=(1, 2))
    signal = f"up to {by_depth.max():.3g} in the background"
    if noise.std:
        contrast = typical(tissue.vessel_absorption_per_cm) / typical(tissue.background_absorption_per_cm)
        seen = np.flatnonzero(contrast * by_depth >= VISIBLE_CNR * noise.std)
        reach = f"down to {(seen[-1] + 1) * medium.spacing_mm[0]:.0f} mm" if seen.size else "nowhere"
        signal += f"; a thin vessel reaches CNR {VISIBLE_CNR} {reach}"
    lights = ", ".join(f"{n} × {kind}" for kind, n in Counter(light.shape for light in device.scanner.emitters).items())
    motion = "swept" if device.scanner.swept else "fixed"
    return {
        "name": device.name,
        "image": f"{_listed(grid.shape)} voxels, {_listed(np.multiply(grid.shape, grid.spacing_mm))} mm (z, y, x)",
        "lights": f"{lights}, {motion}; {entering:.0%} of the light enters the scene",
        "detectors": _detectors(device.scanner.detectors),
        "wavelengths": f"{_listed(device.simulator.wavelengths_nm, ', ')} nm"
        if device.simulator.wavelengths_nm
        else "not stated",
        "gain": _listed(np.ravel(device.calibration.gain), ", ")
        if device.calibration.gain
        else f"unknown ({GAIN_IF_UNKNOWN:g} if simulated)",
        "background": _range(tissue.background_absorption_per_cm),
        "vessels": _range(tissue.vessel_absorption_per_cm),
        "scattering": f"{_range(tissue.reduced_scattering_per_cm)} (reduced); anisotropy {tissue.anisotropy:g}",
        "noise": f"mean {noise.mean:g}, SD {noise.std:g}, and {noise.relative:.0%} of the signal",
        "signal": signal,
    }


def _detectors(detectors: Detectors) -> str:
    positions = detectors.element_positions_mm()
    facts = (
        positions is not None and f"{len(positions)} ({detectors.array}), {np.ptp(positions[:, 2]):.3g} mm across",
        detectors.band_mhz and f"{_listed(np.round(detectors.band_mhz, 2), ' to ')} MHz",
        detectors.sampling_rate_mhz and f"sampled at {detectors.sampling_rate_mhz:g} MHz",
    )
    return "; ".join(fact for fact in facts if isinstance(fact, str)) or "not described"


def _listed(values: Iterable[float], separator: str = " × ") -> str:
    return separator.join(f"{value:g}" for value in values)


def _range(bounds: tuple[float, float]) -> str:
    return f"{_listed(sorted(set(bounds)), ' to ')} per cm"
