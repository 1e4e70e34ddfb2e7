"""Which frames of a scan are the slices of one volume."""

import numpy as np

from napari_qpai.core.arrays import FloatArray, IntArray

JITTER_MM = 0.025  # how far a stage's readings of one position may differ
MOST_FILLED = 0.25  # of the recorded slices: how many may be repeated to even the steps
OFF_GRID = 0.1  # of a step: a slice further than this from its place is reported


def group_slices(positions_mm: FloatArray) -> tuple[IntArray, float | None]:
    """Frame indices as (repetition, slice), in rising y, and the step in mm, which is None for one slice.

    An unfinished sweep is left out. Where steps are uneven, each slice is the frame nearest to it.
    Positions too irregular for that stay a series of frames.
    """
    series = np.arange(len(positions_mm))[:, None], None
    if not np.isfinite(positions_mm).all() or np.ptp(positions_mm) <= 2 * JITTER_MM:
        return series
    visits = _visits(positions_mm)
    repetitions = min(map(len, visits))
    frames = np.stack([each[:repetitions] for each in visits], axis=1)
    if len(visits) == 1 or 2 * frames.size < len(positions_mm):
        return series
    stops_mm = positions_mm[frames].mean(axis=0)
    count = max(len(visits), round(np.ptp(stops_mm) / np.median(np.diff(stops_mm))) + 1)
    if count > (1 + MOST_FILLED) * len(visits):
        return series
    grid_mm, step_mm = np.linspace(stops_mm[0], stops_mm[-1], count, retstep=True)
    nearest = np.searchsorted((stops_mm[1:] + stops_mm[:-1]) / 2, grid_mm)
    return (frames[:, nearest], round(float(step_mm), 6)) if len(set(nearest)) == len(visits) else series


def grouping_note(positions_mm: FloatArray) -> str:
    """What `group_slices` has to leave out or move, or nothing."""
    frames, step_mm = group_slices(positions_mm)
    if step_mm is None:
        moved = np.ptp(positions_mm) > 2 * JITTER_MM
        return "The frames' positions are too irregular for a volume, so they stay a series." if moved else ""
    notes = []
    if unused := len(positions_mm) - len(np.unique(frames)):
        notes.append(f"Frames outside the complete sweeps are left out: {unused} of {len(positions_mm)}.")
    stops_mm = positions_mm[frames].mean(axis=0)
    off_mm = abs(stops_mm - stops_mm[0] - step_mm * np.arange(len(stops_mm))).max()
    if off_mm > OFF_GRID * step_mm:
        notes.append(f"The steps are uneven: each slice is the nearest frame, up to {off_mm:.2g} mm away.")
    return " ".join(notes)


def _visits(positions_mm: FloatArray) -> list[IntArray]:
    """The frames at each position, in the order of their recording."""
    order = np.argsort(positions_mm)
    gaps_mm = np.diff(positions_mm[order])
    starts = np.flatnonzero(gaps_mm > min(JITTER_MM, gaps_mm.max() / 4)) + 1
    visits: list[IntArray] = [np.sort(each) for each in np.split(order, starts)]
    # A scan that repeats at each position before it moves on may have stopped during its last.
    earlier = [each for each in visits if each[0] + len(each) < len(positions_mm)]
    return earlier if earlier and min(map(len, earlier)) > min(map(len, visits)) else visits
