"""What the dock says about the voxel under the pointer."""

import numpy as np

from napari_qpai.core.arrays import FloatArray
from napari_qpai.evaluation.numbers import number
from napari_qpai.quantification.ranked_region import step_of
from napari_qpai.workflows.selecting import RankedRegions


def describe_voxel(ranked: RankedRegions, position: FloatArray, percent: float) -> str:
    """Two lines: the value with its 68% interval, then its confidence. Nothing outside the image."""
    voxel = tuple(np.rint(position).astype(int))
    if not all(0 <= index < length for index, length in zip(voxel, ranked.image.values.shape, strict=True)):
        return ""
    analysis, quantity = ranked.analysis, ranked.quantity
    if np.isnan(ranked.image.values[voxel]):
        return "No value here.\n" if analysis.estimate.tissue[voxel] else "Outside the tissue.\n"
    maps = analysis.estimate.maps

    def at(name: str) -> float:
        return float(analysis.at_wavelength(maps[name], analysis.recipe.view.wavelength)[voxel])

    first = f"{number(float(ranked.image.values[voxel]))} {analysis.quantity(quantity).unit}".strip()
    if f"{quantity}_low" in maps:
        first += f" (68%: {number(at(f'{quantity}_low'))} – {number(at(f'{quantity}_high'))})"
    first += ", kept" if ranked.entry_steps[voxel] <= step_of(percent) else ", not kept"
    if analysis.own_confidence is not None:
        second = f"{ranked.ranking_label} {number(float(ranked.image.confidence[voxel]))}"
    elif analysis.quantity(quantity).in_points:
        second = f"sO2 confidence {at('confidence_so2'):.2f}, linear unmixing {number(at('so2_linear'))}"
    else:
        kinds = (kind for kind in ("joint", "epistemic", "aleatoric") if f"confidence_{kind}" in maps)
        second = ", ".join(f"{kind} {at(f'confidence_{kind}'):.2f}" for kind in kinds).replace("nan", "–")
    return f"{first}\n{second}"
