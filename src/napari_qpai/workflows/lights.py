"""A device's lights and their fluence in uniform tissue, on a scan's grid, to check the geometry by eye."""

from typing import NamedTuple

import numpy as np

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.volume import Volume
from napari_qpai.devices.device import Device
from napari_qpai.devices.light import Light
from napari_qpai.optics.fluence import shape_zyx, spacing_zyx
from napari_qpai.optics.rays import light_frame, light_size_mm, share_entering
from napari_qpai.optics.uniform import sketch_fluence, uniform_medium
from napari_qpai.quantification.tissue import find_tissue

SQUARE = np.array([(-1, -1), (-1, 1), (1, 1), (1, -1), (-1, -1)])
CIRCLE = np.array([(np.cos(angle), np.sin(angle)) for angle in np.linspace(0, 2 * np.pi, 25)])


class LightSketch(NamedTuple):
    """Lines are (line, start or end, axis), in fractional voxel indices along the scan's spatial axes."""

    outlines: FloatArray
    arrows: FloatArray
    fluence_per_cm2: FloatArray | None
    """None if no light reaches the image."""
    summary: str


def sketch_lights(
    scan: Volume, device: Device, tissue: BoolArray | None = None, progress: Progress = silent
) -> LightSketch:
    """Of one frame. Without an outline of the tissue, it is found in the scan. A swept probe is over the middle."""
    progress(0, "Finding the tissue")
    shape, spacing_mm = shape_zyx(scan), spacing_zyx(scan)
    stated, device = device, device.for_scan(scan)[0]
    lit = _is_lit(scan, device)
    inside = find_tissue(scan, stated) if tissue is None and lit else tissue
    medium = uniform_medium(device, shape, spacing_mm, None if inside is None else inside.reshape(shape))
    origin, size_mm = medium.origin_mm(device.scanner), float(medium.size_mm[::2].max())
    outlines = np.concatenate([_outline(light) for light in device.scanner.emitters])
    arrows = np.concatenate([_arrow(light, medium.size_mm / 2 - origin, size_mm) for light in device.scanner.emitters])
    axes = ["zyx".index(axis) for axis in scan.spatial_axes]
    outlines, arrows = (((lines + origin) / spacing_mm - 0.5)[..., axes] for lines in (outlines, arrows))

    count, off_plane = len(device.scanner.emitters), max(abs(light.position_mm[1]) for light in device.scanner.emitters)
    summary = f"{count} light{'s' * (count > 1)}" + f", up to {off_plane:.3g} mm out of the plane" * bool(off_plane)
    if not lit:
        return LightSketch(outlines, arrows, None, f"{summary}. No light reaches the image: check the device file.")
    progress(0.3, "Simulating light")
    fluence = sketch_fluence(medium, device, progress).astype(np.float32).reshape(scan.spatial_shape)
    summary += f". {share_entering(device.scanner, medium):.0%} of the light enters the scene."
    return LightSketch(outlines, arrows, fluence, summary)


def _is_lit(scan: Volume, device: Device) -> bool:
    medium = uniform_medium(device, shape_zyx(scan), spacing_zyx(scan))
    try:
        return share_entering(device.scanner, medium) > 0
    except QpaiError:
        return False


def _outline(light: Light) -> FloatArray:
    """A Gaussian beam is drawn where it falls to half."""
    corners = (SQUARE if light.shape in ("line", "rectangle") else CIRCLE) * light_size_mm(light) / 2
    points = light.position_mm + corners @ light_frame(light)[1:]
    return np.stack([points[:-1], points[1:]], axis=1)


def _arrow(light: Light, centre_mm: FloatArray, size_mm: float) -> FloatArray:
    """From the light's middle to just inside the image, with four barbs so that it shows from any side."""
    forwards, along, across = light_frame(light)
    start = np.array(light.position_mm)
    tip = start + forwards * max((centre_mm - start) @ forwards - 0.35 * size_mm, 0.15 * size_mm)
    barbs = [(tip, tip + 0.04 * size_mm * (side / 2 - forwards)) for side in (along, -along, across, -across)]
    return np.array([(start, tip), *barbs])
