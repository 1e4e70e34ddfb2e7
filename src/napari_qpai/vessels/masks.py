"""Telling a mask, with any number of labels, from a grey image."""

import numpy as np

from napari_qpai.core.arrays import BoolArray, FloatArray

# Both leave a wide berth: see the masks and grey images in tests/vessels/test_masks.py.
ENCLOSED = 4  # a value is enclosed if it borders on others this many times more than on the background
MOST_ENCLOSED = 0.01  # of the outline: room for the odd label that is buried in a junction


def vessels_of_mask(values: FloatArray, inside: BoolArray, dark: bool, labels: bool | None) -> BoolArray | None:
    """Where a mask has its vessels, or None for a grey image. `labels` overrules the guess.

    Of two values, the brighter is the vessels'. Of more, the background is 0, or else the commonest.
    """
    if labels is False:
        return None
    known = values[inside]
    low, high = known.min(), known.max()
    if ((known == low) | (known == high)).all():
        return inside & (values == (low if dark else high))
    levels, counts = np.unique(known[:: 1 + known.size // 2**20], return_counts=True)
    commonest = levels[counts.argmax()]
    backgrounds = [0] * bool((known == 0).any()) + [commonest] * bool(labels or commonest in (low, high))
    for background in dict.fromkeys(backgrounds):
        if labels or _are_labels(values, inside, background):
            return inside & (values != background)
    return None


def _are_labels(values: FloatArray, inside: BoolArray, background: float) -> bool:
    """Labels are flat and lie side by side on the background. Grey levels vary, or lie one within another."""
    outline, borders, flat = [], [], 0
    for axis in range(values.ndim):
        along, valid = np.moveaxis(values, axis, 0), np.moveaxis(inside, axis, 0)
        first, second, pairs = along[:-1], along[1:], valid[:-1] & valid[1:]
        steps, within = pairs & (first != second), pairs & (first != background) & (second != background)
        flat += int(np.count_nonzero(within & ~steps))
        if np.count_nonzero(within & steps) > values.size / 4:  # any noisy image, before it costs memory
            return False
        outline.append(np.where(first == background, second, first)[steps & ~within])
        borders += [first[steps & within], second[steps & within]]
    outer, inner = np.sort(np.concatenate(outline)), np.concatenate(borders)
    levels, on_others = np.unique(inner, return_counts=True)
    on_background = np.searchsorted(outer, levels, "right") - np.searchsorted(outer, levels)
    enclosed = on_others[on_others > ENCLOSED * on_background].sum()
    return bool(len(inner) <= flat and enclosed < MOST_ENCLOSED * len(outer))
