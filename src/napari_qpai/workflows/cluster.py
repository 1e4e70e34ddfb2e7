"""Many independent jobs, on the local cores or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from threading import Event
from typing import TypeVar

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Cancelled, Progress, silent
from napari_qpai.core.threads import thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_LOCAL_JOBS = 4  # each job spreads over the cores itself, and holds a scan in memory
CONNECT_SECONDS = 10


def map_jobs(
    job: Callable[[Item, Progress], Result],
    items: Sequence[Item],
    *,
    scheduler: str | None = None,
    jobs: int | None = None,
    on_error: Callable[[Item, BaseException], Result] | None = None,
    progress: Progress = silent,
) -> Iterator[tuple[Item, Result]]:
    """Yield each item with `job(item, progress)`, in the order in which they finish.

    Without a `scheduler` address, `jobs` of them run at once in threads. With one, the job must be picklable,
    its paths absolute and shared, and it must be safe to repeat: Dask repeats the jobs of a worker that dies.
    A failure ends the map, unless `on_error` turns it into a result. Leaving early stops the other jobs.
    """
    stopped = Event()
    under_way: dict[int, float] = {}
    finished: SimpleQueue[Future[Result]] = SimpleQueue()

    def reporter(index: int) -> Progress:
        def report(fraction: float, step: str) -> None:
            if stopped.is_set():
                raise Cancelled
            under_way[index] = fraction

        return silent if scheduler else report

    local = ThreadPoolExecutor(jobs or min(thread_count(), MOST_LOCAL_JOBS))
    with _cluster(scheduler) if scheduler else local as executor:
        pending: dict[Future[Result], int] = {}
        try:
            for index, item in enumerate(items):
                future = executor.submit(job, item, reporter(index))
                pending[future] = index
                future.add_done_callback(finished.put)
            while pending:
                done = len(items) - len(pending)
                progress((done + sum(under_way.copy().values())) / len(items), f"{done} of {len(items)} done")
                with suppress(Empty):
                    future = finished.get(timeout=0.1)
                    index = pending.pop(future)
                    under_way.pop(index, None)
                    if future.cancelled():
                        raise QpaiError(f"Lost the Dask scheduler at {scheduler}. Run again to resume.")
                    error = future.exception()
                    yield items[index], on_error(items[index], error) if error and on_error else future.result()
        finally:
            stopped.set()
            local.shutdown(wait=False, cancel_futures=True)


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    """Closing the client withdraws the jobs that have not started."""
    try:
        from distributed import Client
    except ImportError as error:
        raise QpaiError("A cluster needs Dask's scheduler: pip install 'napari-qpai[cluster]'.") from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise QpaiError(f"Cannot reach a Dask scheduler at {address}: {error}.") from error
    with client:
        yield client.get_executor(pure=False)
