"""A progress bar with the time left."""

from collections.abc import Iterator
from contextlib import contextmanager

import rich.console
import rich.progress

from napari_qpai.core.progress import Progress


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Draw on standard error, if that is a terminal."""
    console = rich.console.Console(stderr=True)
    columns = (
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TimeRemainingColumn(),
    )
    with rich.progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=1)
        yield lambda fraction, step: bar.update(task, completed=fraction, description=step)
