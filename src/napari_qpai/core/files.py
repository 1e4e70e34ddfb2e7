"""Writing files whole or not at all, and never over the user's."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from napari_qpai.core.errors import QpaiError, WouldReplace

UNFINISHED = ".unfinished-"
DRAWN_BY = "Drawn by napari-qpai"
"""In the metadata of every figure."""


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden path with the same ending, which replaces `path` once the block has succeeded."""
    partial = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise QpaiError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def folder_aside(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder within `folder`, in which to finish several files before moving them in."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=UNFINISHED, dir=folder) as aside:
            yield Path(aside)
    except (OSError, QpaiError) as error:
        if not isinstance(cause := error.__cause__ or error, OSError):
            raise
        # NumPy gives no reason when it writes less than it was asked to.
        raise QpaiError(f"Cannot write to {folder}: {cause.strerror or 'the disk seems to be full'}.") from error


def guard(
    targets: Iterable[Path], inputs: Iterable[Path | None], overwrite: bool, is_own: Callable[[Path], bool]
) -> None:
    """Refuse to write these files over an input, over a file that is not the package's own or, unasked, over any.

    Call it before the long work. A folder among the inputs, such as one of slices, takes no new file either.
    """
    targets, present = list(targets), [path for path in inputs if path and path.exists()]
    for folder in {target.parent for target in targets}:
        if folder.exists() and not folder.is_dir():
            raise QpaiError(f"{folder} is a file, not a folder.")
        if is_among(folder, present):
            raise QpaiError(f"{folder} is the input, which is never changed. Write somewhere else.")
    taken = [target for target in targets if target.exists() or target.is_symlink()]
    for path in taken:
        if is_among(path, present):
            raise QpaiError(f"{path} is the input, which is never replaced. Write somewhere else.")
    for path in taken:
        if not (path.is_file() and is_own(path)):
            raise QpaiError(
                f"{path} already exists and is not as qpai wrote it, so it is never replaced. "
                "Move it, or write somewhere else."
            )
    if taken and not overwrite:
        raise WouldReplace(f"{taken[0]} already exists. Write somewhere else, or replace it with --overwrite.")


def is_among(path: Path, others: Iterable[Path | None]) -> bool:
    """Under any name: through a link, or in another case where the disk ignores that."""
    return path.exists() and any(other and other.exists() and path.samefile(other) for other in others)
