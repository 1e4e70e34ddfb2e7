"""Statistics for one move of the slider: the ranking against percentile-and-mask in NumPy."""

import time

import numpy as np

from napari_qpai import ConfidenceRanking
from napari_qpai.quantification.voxel_errors import VoxelErrors


def timed(function, arguments):
    """Median wall and CPU milliseconds of a call."""
    times = []
    for argument in arguments:
        wall, cpu = time.perf_counter(), time.thread_time()
        function(argument)
        times.append((time.perf_counter() - wall, time.thread_time() - cpu))
    return 1000 * np.median(times, axis=0)


def compare(side):
    random = np.random.default_rng(0)
    values, confidence = random.random((2, side, side, side), np.float32)

    def plain(percent):
        kept = values[confidence >= np.percentile(confidence, 100 - percent)]
        return kept.size, kept.mean(), kept.std(), np.percentile(kept, [25, 50, 75])

    built = []
    build = timed(lambda _: built.append(ConfidenceRanking(values, confidence)), [None])
    fast = timed(built[0].top, random.uniform(0.1, 100, 500))
    slow = timed(plain, [10, 30, 50, 70, 90])
    errors = VoxelErrors(values * confidence, values / (confidence + 0.01), confidence, confidence, relative=True)
    built[0] = ConfidenceRanking(values, confidence, errors=errors)
    more = timed(built[0].top, [100]), timed(built[0].top, random.uniform(0.1, 100, 500))
    cells = (f"{wall:.4g} ({cpu:.4g})" for wall, cpu in (build, fast, slow, slow / fast, *more))
    print(f"| {side}³", *cells, sep=" | ", end=" |\n")


if __name__ == "__main__":
    print("Wall milliseconds, with CPU in brackets.\n")
    print("| Voxels | Ranking, once | A move | In NumPy | Times faster | Indexing errors, once | A move with them |")
    print("|---" * 7 + "|")
    for side in (48, 128, 256):
        compare(side)
