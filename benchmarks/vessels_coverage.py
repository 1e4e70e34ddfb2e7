"""How often the 95% intervals hold the true statistics, on simulated masks and scans that they were not fitted to.

`drawn` and `swept_probe` have no part in the fit. The others are new draws from its generators.
"""

import argparse
import time

import numpy as np
from vessels_cases import cluttered, drawn, large, phantom, swept_probe, wide_field

from napari_qpai import infer_network
from napari_qpai.vessels.intervals import intervals
from napari_qpai.vessels.measures import Statistics, sampled_range
from napari_qpai.vessels.settings import NetworkSettings

KINDS = [
    (generator, ndim, mask) for mask in (True, False) for generator in (drawn, phantom, cluttered) for ndim in (2, 3)
]
KINDS += [(wide_field, 3, False), (swept_probe, 3, False)]
LARGE_KINDS = [(large, ndim, mask) for mask in (True, False) for ndim in (2, 3)]
IS_COUNT = np.isin(Statistics._fields, ("branch_points", "trees"))


def run(case, samples):
    """The truth, and the low and high ends of the interval and of the samples' range."""
    network = infer_network(case.volume, NetworkSettings(loops=case.loops, samples=samples), mask=case.inside)
    return [case.truth, *intervals(network).T[::2], *sampled_range(network.graph, network.posterior.samples).T[::2]]


def coverage(truth, low, high):
    """In percent, of the cases that have both a true value and an interval."""
    return 100 * np.sum((low <= truth) & (truth <= high), axis=0) / np.isfinite(truth + low).sum(0)


def report(name, rows):
    truth, low, high, *_ = np.transpose(rows, (1, 0, 2))
    widths = np.nanmedian((high - low) / np.where(IS_COUNT, 1, np.maximum(truth, 1e-9) / 100), axis=0)
    cells = (
        f"{c:.0f} ({w:.0f}{'%' * (not n)})"
        for c, w, n in zip(coverage(truth, low, high), widths, IS_COUNT, strict=True)
    )
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100, help="of each kind")
    parser.add_argument("--samples", type=int, default=200, help="200 are kept of any number")
    parser.add_argument("--first-seed", type=int, default=72 * 10**7)
    parser.add_argument("--large", action="store_true", help="images larger than those of the fit")
    arguments, pooled = parser.parse_args(), {"masks": [], "scans": []}
    print(f"| Coverage in % (median width) | {' | '.join(Statistics._fields)} |\n{'|---' * 6}|")
    for generator, ndim, mask in LARGE_KINDS if arguments.large else KINDS:
        seeds, source = arguments.first_seed + 10**4 * mask + np.arange(arguments.cases), "masks" if mask else "scans"
        rows = [run(generator(ndim, mask, int(seed)), arguments.samples) for seed in seeds]
        report(f"{ndim}D {source}, {generator.__name__}", rows)
        pooled[source] += rows
    for source, rows in pooled.items():
        report(f"All {len(rows)} {source}", rows)
        truth, _, _, low, high = np.transpose(rows, (1, 0, 2))
        print(f"| The samples' range alone | {' | '.join(f'{c:.0f}' for c in coverage(truth, low, high))} |")
    print(f"{time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main()
