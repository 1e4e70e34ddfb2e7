"""The order of a folder's slices, and the step between them, from their names."""

import re
from itertools import pairwise
from pathlib import Path

import numpy as np

from napari_qpai.core.arrays import BoolArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.io.formats import stem
from napari_qpai.io.units import to_mm

_COUNTER = re.compile(r"\d+")
_POSITION = re.compile(r"([-+]?)(\d+)(?:[.,p](\d+))?(?=[ _]?([mcuµμ]m)(?![a-z])|)")


def pattern(file: Path) -> str:
    """What the names of one series share."""
    return _POSITION.sub("#", stem(file).lower())


def by_counters(files: list[Path]) -> list[Path]:
    return sorted(files, key=lambda file: (_counters(file), file.name))


def in_order(files: list[Path]) -> tuple[list[Path], float | None]:
    """With the step in mm, if the names give positions. A lost slice, or a second series, would shift the rest."""
    for column in zip(*(_POSITION.findall(stem(file).lower()) for file in files), strict=True):
        signs, _, decimals, units = zip(*column, strict=True)
        is_hyphen = set(signs) == {"-"} and not re.search(r"(^|[ _=-])-\d", stem(files[0]))
        positions = [float(f"{'' if is_hyphen else sign}{whole}.{part}0") for sign, whole, part, _ in column]
        is_position = units[0] or any(decimals) or len(set(signs)) > 1
        if not (is_position and len(set(positions)) == len(files)):
            continue
        ordered = [file for _, file in sorted(zip(positions, files, strict=True))]
        steps, places = np.diff(sorted(positions)), max(map(len, decimals))
        # Names round their positions, so steps may differ in the last place.
        longest = min(steps.min() + 1.01 * 10.0**-places, 1.5 * steps.min())
        if units[0] or steps.max() <= longest:
            _refuse_gaps(ordered, steps > longest)
            return ordered, to_mm(float(steps.mean()), units[0])
    files = by_counters(files)
    counters = [column for column in zip(*map(_counters, files), strict=False) if len(set(column)) == len(files)]
    if not counters:
        raise QpaiError(f"{files[0].parent.name} holds more than one series of slices. Give each its own folder.")
    steps = np.diff(np.array(counters[0], object))
    _refuse_gaps(files, steps != steps.min())
    return files, None


def _counters(file: Path) -> list[int]:
    return [int(number) for number in _COUNTER.findall(stem(file))]


def _refuse_gaps(files: list[Path], gaps: BoolArray) -> None:
    for gap, (before, after) in zip(gaps, pairwise(files), strict=True):
        if gap:
            raise QpaiError(f"{before.parent.name} lacks a slice between {before.name} and {after.name}.")
