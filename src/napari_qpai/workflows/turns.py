"""Taking turns among this machine's processes and threads."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from napari_qpai.core.errors import QpaiError


@contextmanager
def sole_use(name: str, folder: Path, wait_seconds: float) -> Iterator[None]:
    """The lock ends with its process, so a killed run blocks nothing. It is local: network drives often cannot lock."""
    digest = hashlib.sha256(repr((Path.home(), name)).encode()).hexdigest()[:16]
    try:
        held = FileLock(Path(tempfile.gettempdir(), f"qpai-{digest}.lock")).acquire(wait_seconds)
    except Timeout as error:
        raise QpaiError(f"Another run is writing to {folder}. Wait for it, or choose another name.") from error
    with held:
        yield
