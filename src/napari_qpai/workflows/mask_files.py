"""Masks and labels from files, in the form that recipes store."""

from pathlib import Path

import numpy as np

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.volume import Volume
from napari_qpai.io.formats import stem
from napari_qpai.io.masks import read_mask, read_on_grid
from napari_qpai.workflows.recipe import Masks, Recipe
from napari_qpai.workflows.regions import PaintedRegions

ROLES = ("tissue", "noise", "reference", "regions")


def with_mask_files(recipe: Recipe, scan: Volume, files: dict[str, Path]) -> Recipe:
    """Each file, by its role, takes the place of the recipe's mask or regions."""
    for role, path in files.items():
        if role == "regions":
            recipe = recipe.but(regions=(_read_labels(path, scan),))
        else:
            mask = PaintedRegions.of(read_mask(path, scan), role)
            recipe = recipe.updated(masks=Masks(**{role: (mask,)}))
    return recipe


def _read_labels(path: Path, scan: Volume) -> PaintedRegions:
    labels = np.nan_to_num(read_on_grid(path, scan))
    if labels.dtype.kind == "f" and not (np.abs(labels).max() < 2**53 and (labels == labels.round()).all()):
        raise QpaiError(f"{path.name} is not an image of labels: it holds values that are not whole numbers.")
    return PaintedRegions.of(labels, stem(path).rpartition(".")[2])
