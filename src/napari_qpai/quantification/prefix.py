"""Exact statistics of the first k items of a sequence, for any k, in time that grows as about √n."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from napari_qpai.core.arrays import Array, FloatArray, IntArray

MOST_BLOCKS = 1024
SMALLEST_BLOCK = 1024
QUARTILES = (0.25, 0.5, 0.75)


def block_length(size: int) -> int:
    return max(SMALLEST_BLOCK, math.ceil(size / MOST_BLOCKS))


def stable_order(keys: FloatArray) -> IntArray:
    """`np.argsort(keys, kind="stable")` for keys without NaN. Single precision sorts several times faster."""
    if keys.dtype != np.float32 or keys.size >= 2**31:
        return np.argsort(keys, kind="stable")
    bits = (keys + np.float32(0)).view(np.int32)  # adding zero merges -0 with 0
    bits ^= (bits >> 31) & 0x7FFFFFFF  # now ordered as integers
    packed = bits.astype(np.int64)
    packed <<= 32
    packed |= np.arange(keys.size, dtype=np.uint32)
    packed.sort()
    return packed.astype(np.int32)


class PrefixTotals:
    """Any total that adds up over parts, such as a sum or a histogram, of the first k items."""

    def __init__(self, items: Array, total: Callable[[Array], Array]) -> None:
        self._items, self._total, self._block = items, total, block_length(len(items))
        parts = [total(items[start : start + self._block]) for start in range(0, len(items), self._block)]
        self._running = np.cumsum([total(items[:0]), *parts], axis=0)

    def first(self, count: int) -> Array:
        whole = count // self._block
        return self._running[whole] + self._total(self._items[whole * self._block : count])


def prefix_histogram(bins: IntArray, bin_count: int) -> PrefixTotals:
    return PrefixTotals(bins, partial(np.bincount, minlength=bin_count))


def quartiles(count: int, select: Callable[[int], float]) -> tuple[float, ...]:
    """The three quartiles, interpolated as NumPy does. `select(j)` is the jth smallest of `count` items, from 0."""
    found = []
    for quartile in QUARTILES:
        below, weight = divmod(quartile * (count - 1), 1)
        low = select(int(below)) if count else math.nan
        found.append((1 - weight) * low + weight * select(int(below) + 1) if count and weight else low)
    return tuple(found)


class PrefixStatistics:
    """The mean, spread and quartiles of the first k of some finite values."""

    def __init__(self, values: FloatArray) -> None:
        self._values, self._block = values, block_length(values.size)
        # Cut the sorted values into blocks too. A histogram over those says which block holds a quantile.
        self._by_value = stable_order(values)
        block_count = values.size // self._block + 1
        value_block = np.empty(values.size, np.uint16)
        value_block[self._by_value] = np.arange(block_count, dtype=np.uint16).repeat(self._block)[: values.size]
        self._histogram = prefix_histogram(value_block, block_count)
        blocks = (values[index * self._block : (index + 1) * self._block] for index in range(block_count))
        self._moments = np.array([_moments(block) for block in blocks])

    def mean_and_std(self, count: int) -> tuple[float, float]:
        """Blocks are pooled about their own means, so no large sums cancel. The spread is `np.std`'s."""
        if not count:
            return math.nan, math.nan
        whole = count // self._block
        rest = _moments(self._values[whole * self._block : count])
        sizes, means, squares = np.vstack([self._moments[:whole], rest]).T
        with np.errstate(over="ignore", invalid="ignore"):
            mean = (sizes / count) @ means
            return float(mean), math.sqrt((squares.sum() + sizes @ (means - mean) ** 2) / count)

    def quartiles(self, count: int) -> tuple[float, ...]:
        ends = np.cumsum(self._histogram.first(count))
        members: dict[int, IntArray] = {}

        def select(place: int) -> float:
            block = int(ends.searchsorted(place, side="right"))
            if block not in members:
                candidates = self._by_value[block * self._block : (block + 1) * self._block]
                members[block] = candidates.compress(candidates < count)
            return float(self._values[members[block][place - ends[block]]])  # counted from the block's end

        return quartiles(count, select)


def _moments(values: FloatArray) -> tuple[int, float, float]:
    """Count, mean, and sum of squared deviations."""
    if not values.size:
        return 0, 0.0, 0.0
    with np.errstate(over="ignore", invalid="ignore"):
        deviations = values.astype(np.float64)
        mean = deviations.mean()
        deviations -= mean
        return values.size, mean, np.einsum("i,i", deviations, deviations)
