"""Grouping frames into repetitions and slices."""

import numpy as np
import pytest

from napari_qpai.core.slices import group_slices, grouping_note


@pytest.mark.parametrize(
    ("positions", "frames", "step", "note"),
    [
        ([5], [[0]], None, ""),
        ([5, 5.01, 5], [[0], [1], [2]], None, ""),
        ([5, np.nan], [[0], [1]], None, ""),
        ([3, 2, 1], [[2, 1, 0]], 1, ""),
        ([1, 2, 3, 3.01, 2, 0.99], [[0, 1, 2], [5, 4, 3]], 1.005, ""),
        ([1, 1, 1.5, 1.5], [[0, 2], [1, 3]], 0.5, ""),
        (np.arange(12) / 100, [range(12)], 0.01, ""),
        ([1, 2, 3, 1, 2], [[0, 1, 2]], 1, "left out: 2 of 5"),
        ([1, 1, 2, 2, 3], [[0, 2], [1, 3]], 1, "left out: 1 of 5"),
        ([0, 1, 2, 4, 5], [[0, 1, 2, 2, 3, 4]], 1, "up to 1 mm"),
        ([0, 1, 2.3, 3], [[0, 1, 2, 3]], 1, "up to 0.3 mm"),
        ([0, 10, 11, 12], [[0], [1], [2], [3]], None, "irregular"),
        ([0, 1, 1, 1, 1, 1], [[frame] for frame in range(6)], None, "irregular"),
    ],
)
def test_frames_are_grouped_and_what_is_lost_is_said(positions, frames, step, note):
    positions = np.array(positions, float)
    found, step_mm = group_slices(positions)
    np.testing.assert_array_equal(found, frames)
    assert step_mm == step
    assert note in grouping_note(positions) if note else not grouping_note(positions)
