"""Taking turns among this machine's processes and threads."""

import hashlib
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from napari_qpai.core.errors import QpaiError


@contextmanager
def sole_use(name: str, folder: Path, wait_seconds: float) -> Iterator[None]:
    """SQLite's lock works on every system and ends with its process, so a killed run blocks nothing.

    Its file is local, since network drives often cannot lock.
    """
    digest = hashlib.sha256(repr((Path.home(), name)).encode()).hexdigest()[:16]
    lock = Path(tempfile.gettempdir(), f"qpai-{digest}.lock")
    with closing(sqlite3.connect(lock, wait_seconds, isolation_level=None)) as database:
        try:
            database.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            raise QpaiError(f"Another run is writing to {folder}. Wait for it, or choose another folder.") from error
        yield
