"""A job in the background, with its progress, the time left, Cancel, and its error in one line."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event
from typing import Any, TypeVar

from qtpy.QtCore import QCoreApplication, Qt, QTimer, Signal
from qtpy.QtWidgets import QGridLayout, QLabel, QProgressBar, QPushButton, QWidget

from napari_qpai.core.errors import USER_ERRORS, describe_error
from napari_qpai.core.progress import Cancelled, Progress

Result = TypeVar("Result")


class _Run:
    """What the job's thread shares with the viewer's. It holds no Qt object, so it may outlive the dock."""

    def __init__(self, job: Callable[[Progress], Any]) -> None:
        self.fraction, self.step = 0.0, "Starting"
        self.started = time.monotonic()
        self.cancelled = Event()
        pool = ThreadPoolExecutor(1, "qpai-job")
        self.future: Future[Any] = pool.submit(job, self.report)
        pool.shutdown(wait=False)

    def report(self, fraction: float, step: str) -> None:
        if self.cancelled.is_set():
            raise Cancelled
        self.fraction, self.step = fraction, step

    def status(self) -> str:
        elapsed = time.monotonic() - self.started
        if elapsed < 1 or self.fraction < 0.02:
            return self.step
        left = elapsed * max(1 - self.fraction, 0) / self.fraction
        return f"{self.step}, {left:.0f} s left" if left < 90 else f"{self.step}, {left / 60:.0f} min left"


class JobBar(QWidget):
    """Runs one job at a time. While idle it shows only its last message.

    The job must not touch Qt or the viewer: read the inputs first, and show the result in `on_done`.
    """

    running_changed = Signal(bool)

    def __init__(self, parent: QWidget | None = None, *, quiet: bool = False) -> None:
        """A `quiet` bar shows errors only. It is for jobs that start by themselves and mostly end at once."""
        super().__init__(parent)
        self._quiet = quiet
        self.bar = QProgressBar(maximum=1000, textVisible=False, toolTip="How much of the job is done.")
        self.cancel_button = QPushButton("Cancel", toolTip="Stop the job. Earlier results stay.")
        self.message = QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.message.setMinimumWidth(1)  # a long path must not widen the dock
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.bar, 0, 0)
        layout.addWidget(self.cancel_button, 0, 1)
        layout.addWidget(self.message, 1, 0, 1, 2)

        self._on_done: Callable[[Any], object] | None = None
        self._runs: list[_Run] = []
        runs = self._runs

        def stop_thread() -> None:
            for run in runs:
                run.cancelled.set()

        self.destroyed.connect(stop_thread)
        QCoreApplication.instance().aboutToQuit.connect(stop_thread)
        self._timer = QTimer(self, interval=25)
        self._timer.timeout.connect(self._poll)
        self.cancel_button.clicked.connect(self.cancel)
        self._end()

    @property
    def running(self) -> bool:
        return bool(self._runs)

    def start(self, job: Callable[[Progress], Result], on_done: Callable[[Result], object]) -> None:
        """Run `job` in a thread, then `on_done` in the viewer's. A job that is still running is cancelled."""
        self.cancel()
        self._on_done = on_done
        self._runs.append(_Run(job))
        self.bar.setValue(0)
        self.bar.setVisible(not self._quiet)
        self.cancel_button.setVisible(not self._quiet)
        self.say("Starting")
        self._timer.start()
        self.running_changed.emit(True)

    def cancel(self) -> None:
        """Return at once. The thread ends at its next report of progress, and its result is dropped."""
        if self._runs:
            self._runs[0].cancelled.set()
            self._end()
            self.say("Cancelled.")

    def say(self, text: str, *, error: bool = False) -> None:
        self.message.setText(text)
        self.message.setVisible(bool(text) and (error or not self._quiet))
        style = "color: #e0564c" if error else ""
        if style != self.message.styleSheet():
            self.message.setStyleSheet(style)

    def attempt(self, action: Callable[[], object]) -> None:
        """Do something in the viewer's thread, and show bad input as one line."""
        try:
            action()
        except USER_ERRORS as error:
            self.say(describe_error(error), error=True)

    def _poll(self) -> None:
        run, on_done = self._runs[0], self._on_done
        if not run.future.done():
            self.bar.setValue(round(1000 * run.fraction))
            self.say(run.status())
        elif on_done is not None:
            self._end()
            self.attempt(lambda: on_done(run.future.result()))

    def _end(self) -> None:
        self._runs.clear()
        self._on_done = None
        self._timer.stop()
        self.bar.hide()
        self.cancel_button.hide()
        self.say("")
        self.running_changed.emit(False)
