"""A scan's estimate together with the recipe that made it."""

from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Self

import numpy as np

from napari_qpai.core.arrays import Array, BoolArray, FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.estimate import Estimate
from napari_qpai.core.notes import Note
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.quantities import QUANTITIES, SIGNAL, Quantity, quantity_of
from napari_qpai.core.settings import Settings
from napari_qpai.core.volume import Volume
from napari_qpai.workflows.choices import Style
from napari_qpai.workflows.raw import open_scan
from napari_qpai.workflows.recipe import Masks, Recipe, Record, Source, scan_sha256
from napari_qpai.workflows.regions import drawn_mask, place_regions

STALE = Note("stale", "Stale: the inputs changed after this run.")


@dataclass(frozen=True, eq=False)
class Analysis:
    estimate: Estimate
    recipe: Recipe
    truth: FloatArray | None = None
    """The true values of the selected quantity, to measure its error."""
    own_confidence: Volume | None = None
    """A user's image that ranks the voxels in place of the recipe's choice."""
    own_style: Style = Style()  # noqa: RUF009 (frozen)
    stale: bool = False

    @property
    def notes(self) -> tuple[Note, ...]:
        return (STALE, *self.estimate.notes) if self.stale else self.estimate.notes

    @property
    def remarks(self) -> tuple[str, ...]:
        """The estimate's notes, after what its values are relative to."""
        assumed = self.estimate.relative_to
        return (f"Values are relative to {assumed}.",) * bool(assumed) + self.estimate.notes

    @property
    def scan_name(self) -> str:
        return self.recipe.scan.path.name if self.recipe.scan.path else self.estimate.scan.name

    @property
    def wavelength_count(self) -> int:
        return len(self.estimate.scan.data) if "w" in self.estimate.scan.axes else 1

    def updated(self, **sections: Settings | None) -> Self:
        return replace(self, recipe=self.recipe.updated(**sections))

    def map(self, name: str) -> FloatArray:
        """The signal, or a result."""
        maps = {"signal": self.estimate.scan.data, **self.estimate.maps}
        if name not in maps:
            reasons = [note for note in self.notes if note.code == "no_so2" and quantity_of(name).unmixed]
            raise QpaiError(f"{self.scan_name} has no {name}. " + (" ".join(reasons) or f"It has: {', '.join(maps)}."))
        return maps[name]

    def has_wavelengths(self, image: Array) -> bool:
        return image.ndim > self.estimate.region.ndim

    def at_wavelength(self, image: Array, wavelength: int) -> Array:
        return image[min(wavelength, len(image) - 1)] if self.has_wavelengths(image) else image

    def quantity(self, name: str) -> Quantity:
        if name != "signal":
            return QUANTITIES[name]
        scan = self.estimate.scan
        return (
            SIGNAL._replace(unit=scan.unit or SIGNAL.unit)
            if self.recipe.device
            else Quantity(scan.name, scan.unit, "signal")
        )

    def label(self, name: str) -> str:
        """The quantity with its unit, for an axis or a colour bar."""
        label, unit, *_ = self.quantity(name)
        unit = ", ".join(filter(None, (unit, self.relative_to(name) and "relative")))
        return f"{label} ({unit})" if unit else label

    def relative_to(self, name: str) -> str | None:
        """The assumption that a map's values rest on, when the gain is unknown."""
        return self.estimate.relative_to if quantity_of(name).needs_gain else None

    def volume(self, name: str) -> Volume:
        """A map, the region or the tissue, with the assumption as a note that its layer and its file keep."""
        if name == "signal":
            return self.estimate.scan
        if name not in QUANTITIES:
            return self.estimate.volume(name)
        note = f"relative to {self.relative_to(name)}" if self.relative_to(name) else ""
        return replace(self.estimate.volume(name), name=QUANTITIES[name].label, note=note)


def analyse(scan: Volume, recipe: Recipe, progress: Progress = silent) -> Analysis:
    """Quantify a scan as the recipe says. The recipe that comes back records this scan and this run."""
    from napari_qpai.quantification.quantify import quantify

    if recipe.device is None:
        raise QpaiError("No device is named. Give one with --device, or in the recipe.")
    scan.known_spacing_mm()  # before a large scan is read
    progress(0, "Reading the scan")
    notes = [Note(f"assumed_{key}", sentence) for key, sentence in scan.assumed.items()]
    if scan.frame_count > 1 and recipe.scan.frame is None:
        notes.append(
            Note(
                "first_frame",
                f"This is frame 0 of {scan.frame_count}. Choose another with --frame, or all with qpai batch.",
            )
        )
    if scan.reconstruction and scan.note:
        notes.append(Note("reconstruction", scan.note))
    if scan.fingerprint.endswith(f":{recipe.scan.frame}"):
        frame, scan = recipe.scan.frame, load_frame(scan, None)  # the frame was reconstructed alone
    else:
        frame, scan = (recipe.scan.frame or 0) if "t" in scan.axes else None, load_frame(scan, recipe.scan.frame)
    recipe = recipe.but(scan=Source(path=scan.source, frame=frame, sha256=scan_sha256(scan)))
    # A region that does not fit the scan should say so now, and not after the run.
    nothing = np.zeros(scan.spatial_shape, bool)
    place_regions((r for r in recipe.regions if r.kind != "cnr"), Estimate(scan, {}, nothing, nothing))
    assert recipe.device is not None
    estimate = quantify(
        scan,
        recipe.device,
        recipe.quantify,
        tissue=drawn_mask(recipe.masks.tissue, scan),
        noise_region=drawn_mask(recipe.masks.noise, scan),
        reference_region=drawn_mask(recipe.masks.reference, scan),
        progress=progress,
    )
    if recipe.result.model_sha256 not in ("", estimate.model_sha256):
        notes.append(
            Note("other_model", "The model is not the one that the recipe was made with, so the numbers may differ.")
        )
    estimate = replace(estimate, notes=tuple(dict.fromkeys((*estimate.notes, *notes))))
    record = Record(
        qpai_version=version("napari-qpai"),
        model=estimate.model,
        model_sha256=estimate.model_sha256,
        relative_to=estimate.relative_to,
        notes=estimate.notes,
        note_codes=tuple(note.code for note in estimate.notes),
        fitted=estimate.fitted,
    )
    return Analysis(estimate, recipe.but(result=record))


def load_frame(scan: Volume, frame: int | None) -> Volume:
    """One frame, in memory. It is a copy, so that later edits to the scan do not reach the results."""
    one = scan.frame(frame or 0)
    return replace(one, data=np.array(one.data, order="C"))


def is_own_scan(recipe: Recipe, scan: Volume) -> bool:
    """Whether the recipe was made on this scan, or on one of its frames."""
    frame = recipe.scan.frame or 0
    return frame < scan.frame_count and scan_sha256(scan, frame) == recipe.scan.sha256


def adapt(recipe: Recipe, scan: Volume) -> Recipe:
    """The recipe as it holds for this scan: an outline corrected for other tissue does not."""
    if recipe.masks.tissue and recipe.scan.sha256 and not is_own_scan(recipe, scan):
        return recipe.updated(masks=Masks(tissue=()))
    return recipe


def read_input(path: Path, recipe: Recipe, progress: Progress = silent) -> Volume:
    """A file as the recipe reads it. Time series are reconstructed as their frames are needed."""
    return open_scan(path, recipe.read, recipe.device, recipe.reconstruct, progress)


def read_own_scan(recipe: Recipe, progress: Progress = silent) -> Volume:
    """The scan that the recipe records, checked against its hash."""
    if recipe.scan.path is None:
        raise QpaiError("No scan is named. Give one, or a recipe that records its file.")
    scan = read_input(recipe.scan.path, recipe, progress)
    if recipe.scan.sha256 and not is_own_scan(recipe, scan):
        raise QpaiError(
            f"{recipe.scan.path.name} has changed since the recipe was made. Name the scan to use it anyway."
        )
    return scan


def plain_estimate(image: Volume, noise_region: BoolArray | None = None) -> Estimate:
    """What any image gives with no device: its CNR and its aleatoric confidence (Gröhl et al. 2018, eq. 1 and 2)."""
    from napari_qpai.quantification.confidence import Moments, aleatoric_confidence
    from napari_qpai.quantification.noise import estimate_noise

    planes = image.data.reshape(-1, *image.spatial_shape)
    cnr = np.full(planes.shape, np.nan, np.float32)
    confidence = cnr.copy()
    with np.errstate(all="ignore"):
        for index, plane in enumerate(planes):
            if np.isfinite(plane.astype(np.float32)).any():
                cnr[index] = estimate_noise(plane, noise_region).cnr(plane)
                confidence[index] = aleatoric_confidence(cnr[index], Moments.of(cnr[index]))
    maps = {"cnr": cnr.reshape(image.data.shape), "confidence_aleatoric": confidence.reshape(image.data.shape)}
    return Estimate(image, maps, np.asarray((cnr >= 2).all(axis=0)), np.ones(image.spatial_shape, bool))
