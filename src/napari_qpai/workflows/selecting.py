"""One quantity at one wavelength, ranked within each region of a recipe."""

from functools import cached_property

import numpy as np

from napari_qpai.core.arrays import Array, BoolArray, FloatArray, IntArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Progress, silent
from napari_qpai.devices.device import load_device
from napari_qpai.quantification.ranked_region import LAST_STEP, Depth, RankedImage, RankedRegion, Spectra, step_of
from napari_qpai.quantification.voxel_errors import voxel_errors
from napari_qpai.workflows.analysis import Analysis
from napari_qpai.workflows.regions import place_regions


class RankedRegions:
    """The selection's quantity at the view's wavelength. It answers for any position of the slider."""

    def __init__(self, analysis: Analysis, progress: Progress = silent) -> None:
        recipe, estimate = analysis.recipe, analysis.estimate
        self.analysis, self.quantity = analysis, recipe.selection.quantity
        values = analysis.map(self.quantity)
        self.wavelength = min(recipe.view.wavelength, len(values) - 1) if analysis.has_wavelengths(values) else None
        self.ranking_map, self.ranking_label, confidence = _ranking(analysis)
        truth = analysis.truth
        if truth is not None and truth.shape not in (values.shape, estimate.region.shape):
            raise QpaiError(f"The ground truth has shape {truth.shape}, but the values have {values.shape}.")
        wavelengths_nm = estimate.scan.wavelengths_nm
        self.image = RankedImage(
            values=self._plane(values),
            confidence=self._plane(confidence),
            by_error=recipe.selection.max_error_percent is not None,
            depth=_depth(analysis),
            label=analysis.label(self.quantity),
            truth=None if truth is None else self._plane(truth),
            error_in_points=analysis.quantity(self.quantity).in_points,
            spectra=Spectra(
                wavelengths_nm, estimate.maps["absorption"], estimate.scan.data, analysis.label("absorption")
            )
            if wavelengths_nm and "so2" in estimate.maps
            else None,
            errors=voxel_errors(estimate, self.quantity, self.wavelength or 0),
        )
        self.regions: list[RankedRegion] = []
        placed = place_regions(recipe.regions, estimate, recipe.selection.vessels_only)
        self.origins = [(region.origin, region.label) for region in placed]
        entering = np.zeros(LAST_STEP + 1, int)
        for name, voxels, *_ in placed:
            progress(len(self.regions) / len(placed), "Ranking the voxels")
            self.regions.append(RankedRegion(name, voxels, self.image))
            entering += np.bincount(self.regions[-1].entry_steps, minlength=entering.size)
        self._totals = entering.cumsum()
        self._size = sum(region.size for region in self.regions)
        self._excluded = sum(region.ranking.excluded for region in self.regions)

    @property
    def wavelength_nm(self) -> float | None:
        listed = self.analysis.estimate.scan.wavelengths_nm
        return listed[self.wavelength] if listed and self.wavelength is not None else None

    @cached_property
    def entry_steps(self) -> IntArray:
        """An image of the slider's lowest position that keeps each voxel, in any region."""
        steps = np.full(self.image.values.size, LAST_STEP + 1, np.uint16)
        for region in self.regions:
            voxels = region.ranking.voxels[: region.entry_steps.size]
            steps[voxels] = np.minimum(steps[voxels], region.entry_steps)
        return steps.reshape(self.image.values.shape)

    def prepare(self, progress: Progress = silent) -> None:
        """Build every index now, so that no move of the slider has to."""
        for index, region in enumerate(self.regions):
            progress(index / len(self.regions), "Indexing the voxels")
            region.prepare()
        self.kept(0)

    def summary(self, percent: float) -> str:
        text = f"{self._totals[step_of(percent)]:,} of {self._size:,} {'kept' if self._excluded else 'voxels kept'}"
        text += f" at {self.wavelength_nm:g} nm" if self.wavelength_nm else ""
        return text + f", {self._excluded:,} excluded" * bool(self._excluded)

    def kept(self, percent: float) -> BoolArray:
        return self.entry_steps <= step_of(percent)

    def share_percent(self, region: RankedRegion, percent: float) -> float:
        """The region's part of what all the regions keep."""
        total = int(self._totals[step_of(percent)])
        return 100 * region.count(percent) / total if total else np.nan

    def _plane(self, image: Array) -> FloatArray:
        """A quantity that draws on all wavelengths is only as sure as its worst."""
        if self.wavelength is None and self.analysis.has_wavelengths(image):
            return image.min(axis=0)
        return np.ascontiguousarray(self.analysis.at_wavelength(image, self.wavelength or 0))


def _ranking(analysis: Analysis) -> tuple[str | None, str, FloatArray]:
    """The name of the map that orders the voxels, its label, and a score that is higher for better voxels."""
    selection, maps = analysis.recipe.selection, analysis.estimate.maps
    quantity = analysis.quantity(selection.quantity)
    if selection.max_error_percent is not None:
        name = quantity.expected_error
        if name not in maps:
            raise QpaiError("Only the default method's results have an expected error. Keep the top n% instead.")
        return name, "expected sO2 error" if quantity.in_points else "expected absorption error", -maps[name]
    if (own := analysis.own_confidence) is not None:
        scan = analysis.estimate.scan
        if own.data.shape not in (scan.data.shape, scan.spatial_shape):
            raise QpaiError(f"{own.name} has shape {own.data.shape}, but the values have {scan.data.shape}.")
        return None, own.name, own.data
    name = "signal" if selection.ranking == "signal" else f"confidence_{selection.ranking}"
    name = quantity.confidence if selection.ranking == "joint" else name
    return name, analysis.quantity(name).label, analysis.map(name)


def _depth(analysis: Analysis) -> Depth:
    """Below the image's top; but for a device that lights the tissue from all round, below its outline."""
    estimate, device = analysis.estimate, analysis.recipe.device
    spacing, shape = estimate.scan.spacing_mm, estimate.tissue.shape
    if device is not None and load_device(device).scanner.origin == "centre":
        from scipy.ndimage import distance_transform_edt

        down, *_, across = estimate.scan.known_spacing_mm()
        step = min(down, across)
        planes = estimate.tissue.reshape(shape[0], -1, shape[-1]).swapaxes(0, 1)
        distances = [distance_transform_edt(np.pad(plane, 1), (down, across))[1:-1, 1:-1] for plane in planes]
        steps = np.maximum(np.rint(np.stack(distances, axis=1) / step) - 1, 0)
        return Depth(steps.astype(np.int32).reshape(shape), step, "mm")
    rows = np.arange(shape[0], dtype=np.min_scalar_type(shape[0])).repeat(estimate.tissue[0].size)
    return Depth(rows.reshape(shape), spacing[0] or 1, "mm" if spacing[0] else "pixels")
