"""From a scan to its absorption, oxygenation and confidence."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from napari_qpai.core.arrays import Array
from napari_qpai.core.estimate import Estimate
from napari_qpai.core.notes import Note
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.volume import Volume
from napari_qpai.devices.device import Device, load_device
from napari_qpai.quantification.model_choice import estimate_by_coverage
from napari_qpai.quantification.observation import mask_zyx, observe
from napari_qpai.quantification.settings import QuantifySettings
from napari_qpai.quantification.tissue import outline


def quantify(
    scan: Volume,
    device: Device | str | Path,
    settings: QuantifySettings | None = None,
    *,
    tissue: Array | None = None,
    noise_region: Array | None = None,
    reference_region: Array | None = None,
    progress: Progress = silent,
) -> Estimate:
    """Estimate one frame's absorption with its confidence, and its oxygenation if it has several wavelengths.

    The masks have the scan's spatial shape. `tissue` replaces the outline that is found in the scan,
    `noise_region` holds noise alone, and `reference_region` has the absorption that the settings give.
    """
    device, settings = load_device(device), settings or QuantifySettings()
    progress(0, "Measuring the noise")
    observation = observe(scan, device, settings, noise_region, reference_region)
    progress(0.01, "Finding the tissue")
    with threadpool_limits(1, "blas"):  # the work is shared among threads already
        inside = mask_zyx(tissue, scan, "tissue outline")
        inside = outline(observation) if inside is None else inside
        findings, model = estimate_by_coverage(observation, inside, progress)
    progress(0.97, "Finishing")

    if tissue is not None and inside.all():
        findings.notes.append(
            Note(
                "tissue_everywhere",
                "The tissue mask has no zero, so the whole image is taken as tissue. Set water and background to 0.",
            )
        )
    if missing := int((~observation.valid).sum()):
        findings.notes.append(
            Note(
                "not_finite",
                f"{missing:,} voxels are not finite, or are past 1e12. They have no estimate, and are never ranked.",
            )
        )
        for image in findings.maps.values():
            image[..., ~observation.valid] = np.nan
    relative_to = findings.assumed or (
        observation.assumed_per_cm and f"an assumed background absorption of {observation.assumed_per_cm:.3g}/cm"
    )
    if relative_to:
        text = "The gain is unknown, which widens absorption's intervals. Calibrate, or mark a reference region."
        findings.notes.insert(0, Note("gain_unknown", text))
    mean, std = zip(*findings.noise, strict=True)
    fitted: dict[str, Iterable[float]] = {
        "gain": findings.gains,
        "noise_mean": mean,
        "noise_std": std,
        **findings.fitted,
    }

    def shaped(images: dict[str, Array]) -> dict[str, Array]:
        return {
            name: np.asarray(image, np.float32).reshape(scan.data.shape if image.ndim == 4 else scan.spatial_shape)
            for name, image in images.items()
        }

    return Estimate(
        scan,
        shaped(findings.maps),
        findings.region.reshape(scan.spatial_shape),
        inside.reshape(scan.spatial_shape),
        (*observation.notes, *findings.notes, *model.notes),
        relative_to or None,
        {name: tuple(map(float, values)) for name, values in fitted.items()},
        model.sha256,
        shaped(findings.internals),
        model.name,
    )
