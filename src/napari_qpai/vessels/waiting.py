"""Waiting for one long compiled call, while still reporting progress."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

Result = TypeVar("Result")


def wait_for(call: Callable[[], Result], report: Callable[[], object], stop: Callable[[], object]) -> Result:
    """Run a call that frees the GIL in a thread. If `report` cancels the job, `stop` asks that call to end."""
    pool = ThreadPoolExecutor(1)
    running = pool.submit(call)
    pool.shutdown(wait=False)
    try:
        while wait([running], 0.1).not_done:
            report()
    except BaseException:
        stop()
        raise
    return running.result()
