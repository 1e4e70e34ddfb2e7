"""Long work on the viewer, a step at a time, so that it never freezes."""

from collections import deque
from collections.abc import Callable, Iterator

from qtpy.QtCore import QObject, QTimer, Signal

PAUSE_MS = 10  # lets Qt paint and take input between steps


class Steps(QObject):
    """Runs generators in turn, and returns to Qt at each `yield`."""

    finished = Signal()

    def __init__(self, parent: QObject, attempt: Callable[[Callable[[], object]], None]) -> None:
        super().__init__(parent)
        self._queue: deque[Iterator[None]] = deque()
        self._timer = QTimer(self, singleShot=True, interval=PAUSE_MS)
        self._timer.timeout.connect(lambda: attempt(self._step))

    @property
    def busy(self) -> bool:
        return bool(self._queue)

    def add(self, steps: Iterator[None]) -> None:
        self._queue.append(steps)
        self._timer.start()

    def clear(self) -> None:
        self._timer.stop()
        self._queue.clear()

    def _step(self) -> None:
        steps, paused = self._queue[0], False
        try:
            paused = next(steps, self) is None
        finally:
            if not paused and steps in self._queue:
                self._queue.remove(steps)
            if self._queue:
                self._timer.start()
            else:
                self.finished.emit()
