"""Writing files whole or not at all."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from napari_qpai.core.errors import QpaiError, WouldReplace

UNFINISHED = ".unfinished-"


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


def refuse_to_replace(
    folder: Path, names: Sequence[str], inputs: Sequence[Path | None], role: str, overwrite: bool
) -> None:
    """Refuse a folder in which these files would replace an input or, unasked, any file. `role` names the inputs."""
    if folder.exists() and not folder.is_dir():
        raise QpaiError(f"{folder} is a file, not a folder.")
    taken = [folder / name for name in names if (folder / name).exists()]
    for given in inputs:
        if given and given.exists() and any(path.samefile(given) for path in taken):
            raise QpaiError(f"The results would replace the {role}, {given}. Choose another folder.")
    if taken and not overwrite:
        raise WouldReplace(f"{taken[0]} exists. Choose another folder, or replace the results with --overwrite.")
