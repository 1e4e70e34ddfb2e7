"""How often the 95% intervals hold the true statistics, on simulated masks and scans that they were not fitted to.

`swept_probe` has no part in the fit, nor has any huge image. The others are new draws from its generators.
"""

import argparse
from pathlib import Path

import numpy as np
from vessels_cache import CACHE_HELP, cached
from vessels_cases import cluttered, drawn, phantom, swept_probe, wide_field

from napari_qpai import infer_network
from napari_qpai.vessels.intervals import intervals
from napari_qpai.vessels.measures import Statistics, sampled_range
from napari_qpai.vessels.settings import NetworkSettings

ZOOMS = {"small": {2: 1, 3: 1}, "large": {2: 3, 3: 2}, "huge": {2: 6, 3: 3}}  # the fit's go up to 4 and 2.2
FIRST_SEED = 74 * 10**7
IS_COUNT = np.isin(Statistics._fields, ("branch_points", "trees"))


def recipes(size, ndim, mask, index):
    """Rows of (generator, its arguments), one of each kind."""
    seed = FIRST_SEED + 10**5 * list(ZOOMS).index(size) + 10**4 * mask + index
    lit = (wide_field, swept_probe) if size == "small" and ndim == 3 and not mask else ()
    zoomed = [(make, ndim, mask, seed, ZOOMS[size][ndim]) for make in (drawn, phantom, cluttered)]
    return zoomed + [(make, ndim, mask, seed) for make in lit]


def solve(make, *arguments):
    case = make(*arguments)
    settings = NetworkSettings(loops=case.loops, samples=200, time_limit_s=2)  # 200 samples are kept of any number
    return infer_network(case.volume, settings, mask=case.inside), case.truth


def ends(network, truth):
    """The truth, and the low and high ends of the interval and of the samples' range."""
    return [truth, *intervals(network).T[::2], *sampled_range(network.graph, network.posterior.samples).T[::2]]


def coverage(truth, low, high):
    """In percent, of the cases that have a true value. Where there is no interval, it is missed."""
    return 100 * np.sum((low <= truth) & (truth <= high), axis=0) / np.isfinite(truth).sum(0)


def report(name, rows):
    truth, low, high, *_ = np.transpose(rows, (1, 0, 2))
    widths = np.nanmedian((high - low) / np.where(IS_COUNT, 1, np.maximum(truth, 1e-9) / 100), axis=0)
    units = [f" of {n:.0f}" if count else "%" for n, count in zip(np.median(truth, axis=0), IS_COUNT, strict=True)]
    cells = (f"{c:.0f} ({w:.0f}{unit})" for c, w, unit in zip(coverage(truth, low, high), widths, units, strict=True))
    print(f"| {name} | {len(rows)} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=ZOOMS, default="small")
    parser.add_argument("--cases", type=int, default=30, help="of each kind")
    parser.add_argument("--cache", type=Path, help=CACHE_HELP)
    options, groups, kinds = parser.parse_args(), {}, {}
    for mask, ndim in ((True, 2), (True, 3), (False, 2), (False, 3)):
        for index in range(options.cases):
            for make, *arguments in recipes(options.size, ndim, mask, index):
                row = ends(*cached(options.cache, (make.__name__, *arguments), solve, make, *arguments))
                groups.setdefault(f"{ndim}D {'masks' if mask else 'scans'}", []).append(row)
                kinds.setdefault(make.__name__, []).append(row)
    print(f"| Coverage in % (median width) | Cases | {' | '.join(Statistics._fields)} |\n{'|---' * 7}|")
    every = np.concatenate(list(groups.values()))
    for name, rows in (groups | kinds | {"All": every}).items():
        report(name, rows)
    truth, _, _, low, high = every.transpose(1, 0, 2)
    print(f"| The samples' range alone | | {' | '.join(f'{c:.0f}' for c in coverage(truth, low, high))} |")


if __name__ == "__main__":
    main()
