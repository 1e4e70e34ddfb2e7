"""What the trees see of a voxel. No feature has a unit, so that one model serves any device and voxel size."""

import numpy as np
from scipy import ndimage

from napari_qpai.core.arrays import Array, FloatArray, IntArray
from napari_qpai.core.resampling import blur, enlarge, shrink
from napari_qpai.quantification.confidence import SIGMA_PER_MEDIAN
from napari_qpai.quantification.oxygenation import fit_spectrum, so2_wavelengths
from napari_qpai.quantification.pressure.diagnostics import diagnose
from napari_qpai.quantification.pressure.structures import Structures

Columns = dict[str, Array | float]


class Features:
    """`at` holds flat indices into (z, y, x). A voxel's surroundings are described on the light's grid."""

    def __init__(self, structures: Structures) -> None:
        self._structures, self.diagnostics = structures, diagnose(structures)._asdict()
        self.noise = structures.noise() / np.float32(SIGMA_PER_MEDIAN)
        """The median error that noise causes in log absorption."""
        self.so2_wavelengths = so2_wavelengths(structures.observation)[0]
        inversion = structures.inversion
        self._shape = shape = inversion.depth_mm.shape
        pooled = shrink((structures.absorption / structures.level).mean(axis=0), shape)
        single, variance = (shrink(image, shape) for image in structures.contrast)
        share, shading = shrink(structures.absorbers, shape), inversion.shading.mean(axis=0)
        background = shrink(structures.inside & ~structures.skin, shape) - share

        def mean(image: FloatArray, weights: FloatArray, voxels: float) -> FloatArray:
            """Drawn towards zero where the weights are few."""
            return blur(image * weights, (voxels,) * 3) / (blur(weights, (voxels,) * 3) + 0.1 / voxels**2)

        residual, precision = single / pooled - 1, share / (variance / pooled**2 + 0.01)
        log_pooled = np.log(pooled)
        self._surroundings = {
            "shading": shading,
            "shadow": np.log(inversion.uniform_fluence / inversion.fluence).mean(axis=0),
            "fit_error": enlarge(inversion.fit_error.mean(axis=0), shape) * (1 + shading),
            "seen_by_light": (inversion.absorption / structures.level).mean(axis=0) / pooled,
            "absorbers_near": blur(share, (1,) * 3),
            "absorbers_around": blur(share, (3,) * 3),
            "peak_near": ndimage.maximum_filter(pooled, 3) / pooled,
            "absorber_unevenness": mean(abs(log_pooled - mean(log_pooled, 100 * share, 2)), 100 * share, 2),
            "absorber_residual_in_shadow": mean(residual * (shading - mean(shading, precision, 3)), precision, 3),
            "background_residual_near": mean(single - 1, background / (variance + 0.05), 2),
            "background_residual_around": mean(single - 1, background / (variance + 0.05), 5),
        }

    def of_absorption(self, at: IntArray) -> Columns:
        structures, inversion = self._structures, self._structures.inversion
        (_, ny, nx), (dz, dy, dx) = structures.shape, structures.observation.spacing_mm
        place = np.unravel_index(at, structures.shape)
        coarse = tuple(
            (2 * i + 1) * new // (2 * old) for i, new, old in zip(place, self._shape, structures.shape, strict=True)
        )
        absorption, reduced = _rows(structures.absorption, at), inversion.reduced_per_cm.mean()
        contrast = (absorption / inversion.background_per_cm[:, None]).mean(axis=0)
        to_side_mm = np.minimum(place[2] + 0.5, nx - 0.5 - place[2]) * dx
        if ny > 1:
            to_side_mm = np.minimum(to_side_mm, np.minimum(place[1] + 0.5, ny - 0.5 - place[1]) * dy)
        return {
            "absorber": structures.absorbers.take(at),
            "skin": structures.skin.take(at),
            "contrast": contrast,
            "absorption_over_scattering": absorption.mean(axis=0) / reduced,
            "absorption_over_range": absorption.mean(axis=0)
            / structures.observation.device.tissue.vessel_absorption_per_cm[1],
            "optical_voxel_size": absorption.mean(axis=0) * dz / 10,
            "free_paths_deep": inversion.depth_mm[coarse] * reduced / 10,
            "free_paths_to_side": to_side_mm * reduced / 10,
            "noise": _rows(self.noise, at).mean(axis=0),
            "single_over_pooled": structures.contrast.value.take(at) / contrast,
            "single_noise": np.sqrt(structures.contrast.variance.take(at)) / contrast,
            **{name: image[coarse] for name, image in self._surroundings.items()},
            "planar": ny == 1,
            "monte_carlo": inversion.monte_carlo,
            **self.diagnostics,
        }

    def of_so2(self, at: IntArray) -> Columns:
        usable, wavelengths_nm = self.so2_wavelengths, self._structures.observation.wavelengths_nm or ()
        spectrum = fit_spectrum(_rows(self._structures.absorption, at)[usable], [wavelengths_nm[n] for n in usable])
        return self.of_absorption(at) | {
            "so2": spectrum.so2,
            "so2_least_error": spectrum.least_error(_rows(self.noise, at)[usable]),
            "so2_sensitivity": np.linalg.norm(spectrum.slopes, axis=0),
            "spectrum_misfit": spectrum.misfit,
            "spare_wavelengths": len(usable) > 2,
        }


def _rows(images: FloatArray, at: IntArray) -> FloatArray:
    return images.reshape(len(images), -1).take(at, axis=1)


def as_matrix(columns: Columns, names: tuple[str, ...]) -> FloatArray:
    return np.stack(np.broadcast_arrays(*(columns[name] for name in names)), axis=1, dtype=np.float32, casting="unsafe")
