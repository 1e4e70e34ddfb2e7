"""Random bodies. The ranges span those of Jacques (2013), "Optical properties of biological tissues: a review"."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.draws import log_uniform
from napari_qpai.simulation.cohorts.section import Kind, Material, Section


def shape_body(section: Section, in_bath: bool, regular: bool) -> None:
    """A closed outline within the image, or a surface under gel. A phantom's is `regular`."""
    rng, (depth, width) = section.rng, section.size_mm
    if in_bath:
        radii = (
            min(depth, width)
            / 2
            * rng.uniform(0.64, 0.97 if regular else 0.88)
            * rng.uniform(0.75 + 0.25 * regular, 1, 2)
        )
        centre = section.size_mm / 2 + rng.normal(0, 0.3, 2) * (min(depth, width) / 2 - radii.max())
        inside, window = section.blob(centre, radii, 0 if regular else rng.uniform(0.01, 0.07), rng.uniform(0, np.pi))
        section.depth_mm[:] = -10
        section.depth_mm[window] = inside
        return
    across = section.x / width * 2 - 1
    gel_mm = rng.uniform(0.6, 0.3 * depth) if rng.random() < 0.9 else -0.1
    curve = rng.uniform(-1, 4) * (across - rng.normal(0, 0.2)) ** 2 + rng.normal(0, 0.5) * across
    curve += rng.uniform(0, 0.3) * np.sin(rng.uniform(2, 8) * across + rng.uniform(0, 7))
    curve *= gel_mm > 0 and rng.random() < (0.3 if regular else 0.85)
    section.depth_mm[:] = (section.z - gel_mm - curve + curve.min()) / np.hypot(
        1, np.gradient(curve[0], section.pixel_mm)
    )


def phantom(section: Section, in_bath: bool) -> None:
    """Uniform inclusions of any shape in a uniform body, which absorb as blood does or as ink."""
    rng, scattering = section.rng, section.scattering()
    bloody, alike = rng.random() < 0.65, rng.random() < 0.6

    def material(per_cm: float) -> Material:
        reduced = scattering if alike else section.scattering()
        return Material(reduced, per_cm / 4.3, rng.random()) if bloody else Material(reduced, ink=per_cm)

    shape_body(section, in_bath, regular=True)
    plain = in_bath and rng.random() < 0.1
    background = log_uniform(rng, 0.06, 3) if plain else log_uniform(rng, 0.04, 0.4)
    section.paint(section.depth_mm, material(background), Kind.STRUCTURE if plain else Kind.BACKGROUND)
    for _ in range(0 if plain else rng.integers(2, 7)):
        radius = rng.uniform(0.7, 3.6) if in_bath else log_uniform(rng, 0.4, 3)
        per_cm = log_uniform(rng, max(1.5 * background, 0.3 if in_bath else 1), 5 + (not in_bath))
        _embed(section, radius, material(per_cm), Kind.STRUCTURE, lobes=rng.choice([0, 0.08, 0.16]))


def animal(section: Section) -> None:
    """A small animal's trunk: skin, muscle, organs, bone, a tumour and vessels."""
    rng = section.rng
    shape_body(section, True, regular=False)
    _skin(section, log_uniform(rng, 0.0005, 0.025), rng.uniform(0.1, 0.5))
    _soft_tissue(section, rng.uniform(0.25, 0.8), log_uniform(rng, 0.012, 0.07))
    for _ in range(rng.integers(0, 3)):
        _embed(section, rng.uniform(0.5, 2), _bone(section), Kind.BACKGROUND, lobes=0.1, shallowest_mm=1.5)
    for _ in range(rng.integers(1, 5)):
        organ = Material(section.scattering(), log_uniform(rng, 0.09, 0.55), rng.uniform(0.35, 1), dye=_dye(rng))
        _embed(section, rng.uniform(1.2, 4.2), organ, Kind.STRUCTURE, rng.uniform(0.04, 0.17), rng.uniform(0, 0.2))
    if rng.random() < 0.4:
        _tumour(section)
    _vessels(section, (2, 14), (0.15, 1.1))


def layers(section: Section) -> None:
    """Human tissue under a hand-held probe: skin of any tone, fat, muscle, and vessels."""
    rng = section.rng
    shape_body(section, False, regular=False)
    _skin(section, log_uniform(rng, 0.004, 0.22), rng.uniform(0.06, 0.2))
    _fat_and_muscle(section, dermis_mm := rng.uniform(0.6, 2), rng.uniform(0, 7))
    if rng.random() < 0.12:
        _tumour(section)
    if rng.random() < 0.06:
        organ = Material(section.scattering(), log_uniform(rng, 0.1, 0.5), rng.uniform(0.35, 1))
        _embed(section, rng.uniform(2, 5), organ, Kind.STRUCTURE, 0.12, rng.uniform(0, 0.2), dermis_mm)
    _vessels(section, (4, 12), (0.3, 2.1))


def limb(section: Section) -> None:
    """A finger: thick fat around a large bone and its tendons, with vessels near the surface."""
    rng = section.rng
    shape_body(section, True, regular=False)
    _skin(section, log_uniform(rng, 0.004, 0.2), rng.uniform(0.08, 0.25))
    _fat_and_muscle(section, rng.uniform(0.6, 1.5), rng.uniform(1, 3))
    section.paint(section.depth_mm - 0.55 * section.depth_mm.max(), _bone(section), Kind.BACKGROUND)
    for _ in range(2):
        _embed(section, rng.uniform(1, 2), Material(18, 0.003, 0.7), Kind.BACKGROUND, 0.05, shallowest_mm=2)
    _vessels(section, (6, 16), (0.2, 1.3), deepest_mm=4)


def gland(section: Section) -> None:
    """A breast: patches of fat and of gland, a tumour, and vessels."""
    rng = section.rng
    shape_body(section, False, regular=False)
    _skin(section, log_uniform(rng, 0.004, 0.22), rng.uniform(0.06, 0.2))
    _fat_and_muscle(section, 1.5, 50)
    patches = np.minimum(section.field(rng.uniform(3, 6)), section.depth_mm - 2.5)
    section.paint(patches, Material(rng.uniform(10, 16), rng.uniform(0.015, 0.05), 0.7), Kind.BACKGROUND, 0.3)
    _tumour(section)
    _vessels(section, (4, 12), (0.25, 1.5))


ANATOMIES: dict[str, Callable[[Section], None]] = {
    "phantom in a bath": lambda section: phantom(section, True),
    "phantom under gel": lambda section: phantom(section, False),
    **{draw.__name__: draw for draw in (animal, layers, limb, gland)},
}


def _skin(section: Section, melanosomes: float, epidermis_mm: float) -> None:
    rng = section.rng
    reduced = section.scattering(rng.uniform(1.2, 2))
    section.paint(section.depth_mm, Material(reduced, water=0.4, melanosomes=melanosomes), Kind.SKIN)
    dermis = Material(reduced, log_uniform(rng, 0.003, 0.04), rng.uniform(0.4, 0.9))
    section.paint(section.depth_mm - epidermis_mm, dermis, Kind.BACKGROUND)


def _soft_tissue(section: Section, below_mm: FloatArray | float, blood: float) -> None:
    rng = section.rng
    muscle = Material(section.scattering(0.95), blood, rng.uniform(0.4, 0.9))
    section.paint(section.depth_mm - below_mm, muscle, Kind.BACKGROUND, rng.uniform(0.05, 0.4))


def _fat_and_muscle(section: Section, dermis_mm: float, fat_mm: float) -> None:
    rng = section.rng
    fat = Material(section.scattering(1.15), log_uniform(rng, 0.003, 0.02), rng.uniform(0.5, 0.9), 0.2, 0.75)
    section.paint(section.depth_mm - dermis_mm, fat, Kind.BACKGROUND, rng.uniform(0, 0.3))
    below_mm = dermis_mm + np.maximum(fat_mm + rng.uniform(0, 1) * section.field(rng.uniform(6, 15)), 0)
    _soft_tissue(section, below_mm, log_uniform(rng, 0.014, 0.06))


def _bone(section: Section) -> Material:
    return Material(section.scattering(1.7), log_uniform(section.rng, 0.005, 0.04), 0.7, 0.25)


def _dye(rng: np.random.Generator) -> float:
    return log_uniform(rng, 0.3, 4) * (rng.random() < 0.015)


def _tumour(section: Section) -> None:
    """A well-supplied rim around a hypoxic core."""
    rng, radius = section.rng, section.rng.uniform(1.5, 4)
    rim = Material(section.scattering(), log_uniform(rng, 0.1, 0.5), rng.uniform(0.45, 0.9), dye=_dye(rng))
    inside, window = _embed(section, radius, rim, Kind.STRUCTURE, rng.uniform(0.04, 0.16), rng.uniform(0, 0.25))
    core = rim._replace(blood=rim.blood * rng.uniform(0.35, 1.1), so2=rim.so2 * rng.uniform(0.1, 0.8))
    inside = (inside - inside.max() * rng.uniform(0.2, 0.55)) * section.pixel_mm / log_uniform(rng, 0.1, 2)
    section.paint(inside, core, Kind.STRUCTURE, 0, window)


def _vessels(section: Section, counts: tuple[int, int], radii_mm: tuple[float, float], deepest_mm: float = 13) -> None:
    """Most cross the plane, and some run within it. One subject's share its haemoglobin, or are diluted at will."""
    rng, count = section.rng, section.rng.integers(*counts)
    level, spread = log_uniform(rng, 0.6, 1.15), rng.choice([0.05, 0.2, 0.4])
    for _ in range(count):
        so2 = rng.choice([rng.uniform(0.88, 1), rng.uniform(0.4, 0.85), rng.random()])
        blood = Material(section.scattering(), min(level * np.exp(rng.normal(0, spread)), 2), so2, dye=_dye(rng))
        radius, stretch = log_uniform(rng, *radii_mm), rng.uniform(1, 1.45) if rng.random() < 0.9 else rng.uniform(2, 8)
        _embed(section, radius / stretch**0.3, blood, Kind.VESSEL, rng.choice([0, 0.05]), 0, 0.4, deepest_mm, stretch)


def _embed(
    section: Section,
    radius_mm: float,
    material: Material,
    kind: Kind,
    lobes: float,
    unevenness: float = 0,
    shallowest_mm: float = 0.5,
    deepest_mm: float = 12,
    stretch: float | None = None,
) -> tuple[FloatArray, tuple[slice, ...]]:
    """Paint a structure somewhere under the skin, mostly clear of the others."""
    rng, depth = section.rng, section.depth_mm[::4, ::4]
    radius_mm = min(radius_mm, 0.4 * depth.max())
    low = min(shallowest_mm + 0.8 * radius_mm, 0.7 * depth.max())
    allowed = (depth > low) & (depth < low + deepest_mm * rng.uniform(0.3, 1))
    taken = section.kinds[::4, ::4] >= Kind.STRUCTURE
    free = allowed & ~ndimage.maximum_filter(taken, 1 + round(0.45 * radius_mm / section.pixel_mm))
    centre = (
        4 * rng.choice(np.argwhere(free if free.any() and rng.random() < 0.9 else allowed)) + rng.random(2)
    ) * section.pixel_mm
    stretch = stretch or (rng.uniform(1, 1.6) if lobes else 1)
    angle = rng.uniform(0, np.pi) if section.depth_mm[-1].max() < 0 else rng.normal(0, 0.3)
    inside, window = section.blob(centre, (radius_mm / stretch**0.5, radius_mm * stretch**0.5), lobes, angle)
    inside = np.minimum(inside, section.depth_mm[window] - shallowest_mm)
    section.paint(inside, material, kind, unevenness, window)
    section.shading[window][inside > 0] = 1 if rng.random() < 0.75 else rng.uniform(0.8, 1)
    return inside, window
