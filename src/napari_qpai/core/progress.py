"""Progress and cancellation. A callback cancels the job by raising `Cancelled`."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Called with the fraction done and the name of the current step, at least once a second."""


class Cancelled(Exception):
    """The user stopped the job."""


def silent(fraction: float, step: str) -> None:
    """Report nothing."""


class Steady:
    """A `Progress` that can repeat its last report, for work that cannot tell how far it is."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._last = progress, (0.0, "Starting")

    def __call__(self, fraction: float, step: str) -> None:
        self._last = fraction, step
        self.pulse()

    def pulse(self) -> None:
        self._progress(*self._last)


def part(progress: Progress, start: float, stop: float, step: str | None = None) -> Progress:
    """The progress of a sub-job that takes the job from `start` to `stop`, optionally renamed."""
    return lambda fraction, inner: progress(start + (stop - start) * fraction, step or inner)
