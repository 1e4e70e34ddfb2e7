"""Compiled kernels and the threads that run them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar, cast

import numba

Item = TypeVar("Item")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile with numba: cached on disk, and free of the GIL so that threads can share the work."""

    def compiled(function: Function) -> Function:
        njit = partial(numba.njit, function, nogil=True, error_model="numpy", **options)
        try:
            return cast(Function, njit(cache=True))
        except RuntimeError:  # numba found no folder to write to, as in a read-only container
            return cast(Function, njit())

    return compiled


def thread_count() -> int:
    """All available cores, unless NUMBA_NUM_THREADS says otherwise."""
    return int(numba.config.NUMBA_NUM_THREADS)


def map_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map on all cores. Results come in order, and few are computed ahead, so stopping early is quick."""
    with ThreadPoolExecutor(thread_count()) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > thread_count():
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
