"""A small animal's trunk, recorded slice by slice, and a phantom that calibrates the scanner."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_qpai.core.arrays import Array, FloatArray
from napari_qpai.core.resampling import shrink
from napari_qpai.core.time_series import TimeSeries
from napari_qpai.core.truth import Truth
from napari_qpai.optics.fluence import PLANE_THICKNESS_MM
from napari_qpai.optics.spectra import REFERENCE_NM
from napari_qpai.optics.uniform import arriving_light
from napari_qpai.simulation.cohorts.anatomy import animal
from napari_qpai.simulation.cohorts.bench import SPEED_M_S, Bench
from napari_qpai.simulation.cohorts.cohort import FOCUSED
from napari_qpai.simulation.cohorts.section import Kind, Material, Section
from napari_qpai.simulation.recording import with_faults

BEND_MM, BEND_LENGTH_MM = 0.7, 8  # how far the end slices' tissue has moved, and the size of what moves together
PHANTOM_PER_CM, PHANTOM_REDUCED_PER_CM = (0.15, 1, 2, 4), 10
PHANTOM_RADIUS_MM, ROD_RADIUS_MM, ROD_OFFSET_MM = 10, 1.5, 5.5


class Phantom(NamedTuple):
    series: TimeSeries
    labels: Array
    """Label n has the nth of `PHANTOM_PER_CM`."""


def record_trunk(bench: Bench, slices: int, step_mm: float) -> tuple[TimeSeries, Truth]:
    """Each slice is lit and heard on its own, as if the body went on unchanged beside it."""
    sections, nm = bent(bench.section(animal), slices), bench.setup.wavelengths_nm
    series = _record(bench, sections, nm)

    def stacked(images: list[Array]) -> Array:
        return np.stack([shrink(image, bench.setup.field.shape[::2]) for image in images], axis=-2)

    absorption = stacked([section.absorption_per_cm(nm) for section in sections])
    oxygenated, deoxygenated = stacked([section.maps[:2] for section in sections])
    kinds, blood = np.stack([bench.kinds(section) for section in sections], axis=1), oxygenated + deoxygenated
    masks = (kinds >= Kind.STRUCTURE, kinds == Kind.VESSEL, kinds > Kind.WATER)
    truth = Truth(absorption, None, *masks, oxygenated / np.where(blood > 1e-3, blood, np.nan))
    return replace(series, slice_positions_mm=step_mm * np.arange(slices)), truth


def record_phantom(bench: Bench) -> Phantom:
    """A cylinder with three rods of ink."""

    def draw(section: Section) -> None:
        position = section.z - section.size_mm[0] / 2 + 1j * (section.x - section.size_mm[1] / 2)
        section.depth_mm[:] = PHANTOM_RADIUS_MM - abs(position)
        rods = (ROD_RADIUS_MM - abs(position - ROD_OFFSET_MM * np.exp(2j * np.pi * n / 3)) for n in range(3))
        for label, (inside, per_cm) in enumerate(zip((section.depth_mm, *rods), PHANTOM_PER_CM, strict=True), 1):
            section.paint(inside, Material(PHANTOM_REDUCED_PER_CM, water=0, ink=per_cm), Kind.BACKGROUND)
            section.kinds[inside > 0] = label

    section = bench.section(draw)
    return Phantom(_record(bench, [section], (REFERENCE_NM,)), bench.kinds(section))


def bent(section: Section, slices: int) -> list[Section]:
    """Copies in which the tissue shifts, swells and shrinks, smoothly from each to the next."""
    drift, bow = (np.array([section.field(BEND_LENGTH_MM) for _ in "zx"]) for _ in range(2))
    sections = []
    for y in np.linspace(-1, 1, slices):
        source = np.indices(section.shape) + BEND_MM / section.pixel_mm * (y * drift + y**2 / 2 * bow)
        moved = copy(section)
        *maps, moved.shading, moved.depth_mm = (
            ndimage.map_coordinates(image, source, order=1, mode="nearest")
            for image in (*section.maps, section.shading, section.depth_mm)
        )
        moved.maps, moved.kinds = np.array(maps), ndimage.map_coordinates(section.kinds, source, order=0)
        sections.append(moved)
    return sections


def _record(bench: Bench, sections: list[Section], wavelengths_nm: Sequence[float]) -> TimeSeries:
    """A frame for each section, with a real scanner's faults."""
    field, pressures = bench.setup.field, list[FloatArray]()
    spacing_mm = (field.spacing_mm[0], PLANE_THICKNESS_MM, field.spacing_mm[2])
    arriving = arriving_light(bench.built, field.shape, spacing_mm, wavelengths_nm)
    for section in sections:
        absorption = section.absorption_per_cm(wavelengths_nm)
        fluence = bench.fluence(section, absorption, wavelengths_nm, bench.built)
        pressures.append(absorption * fluence * arriving[:, None, None])
    traces = bench.traces(np.concatenate(pressures), FOCUSED)
    series = TimeSeries(
        traces.reshape(len(sections), -1, *traces.shape[1:]),
        bench.built.scanner.detectors.sampling_rate_mhz,
        wavelengths_nm=tuple(wavelengths_nm),
        speed_of_sound_m_s=SPEED_M_S,
        field_of_view_mm=field.edges_mm,
    )
    return with_faults(series, bench.rng)
