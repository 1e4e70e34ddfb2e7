"""Which folder of a study holds which scan's results."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from napari_qpai.core.errors import QpaiError
from napari_qpai.io.formats import stem
from napari_qpai.workflows.analysis import read_input
from napari_qpai.workflows.recipe import Recipe, scan_sha256
from napari_qpai.workflows.results import RECIPE, STATISTICS


class Member(NamedTuple):
    """One frame's results."""

    scan: Path
    frame: int | None
    folder: Path
    home: Path
    """The scan's folder, which holds those of its frames."""
    sha256: str


def members(out: Path) -> list[Member]:
    """The finished results in a study, from every batch that went into it."""
    found = []
    for file in sorted((*out.glob(f"*/{RECIPE}"), *out.glob(f"*/frame_*/{RECIPE}"))):
        home = out / file.relative_to(out).parts[0]
        with suppress(QpaiError):
            scan = (recipe := Recipe.load(file)).scan
            if (
                scan.path
                and stem(scan.path) in home.name
                and recipe.result.files
                and (file.parent / STATISTICS).exists()
            ):
                found.append(Member(scan.path, scan.frame, file.parent, home, scan.sha256))
    return found


def homes(scans: list[Path], out: Path, recipe: Recipe) -> dict[Path, Path]:
    """A folder for each scan: the one that it had, or else one that no other scan of that name has."""
    earlier = {member.home: member for member in reversed(members(out))}
    by_path = {member.scan: home for home, member in sorted(earlier.items())}
    chosen = {scan: by_path[scan] for scan in scans if scan in by_path}
    unclaimed = {home: earlier[home] for home in sorted(earlier.keys() - chosen.values())}
    taken = {home.name.casefold() for home in earlier}
    stems = Counter(stem(scan).casefold() for scan in scans)
    for scan in (scan for scan in scans if scan not in chosen):
        namesakes = (member for member in unclaimed.values() if member.scan.stem == scan.stem)
        if moved := next((member for member in namesakes if _has_moved(member, scan, recipe)), None):
            chosen[scan] = unclaimed.pop(moved.home).home
            continue
        offers = (out / name for name in _names(scan, stems[stem(scan).casefold()] > 1) if name.casefold() not in taken)
        chosen[scan] = next(folder for folder in offers if folder not in (scan, scan.parent))
        taken.add(chosen[scan].name.casefold())
    return chosen


def _names(scan: Path, with_ending: bool) -> Iterator[str]:
    name = scan.name if with_ending else stem(scan)
    yield from (name, f"{scan.parent.name}_{name}")
    yield from (f"{scan.parent.name}_{name}_{number}" for number in count(2))


def _has_moved(earlier: Member, scan: Path, recipe: Recipe) -> bool:
    """Whether these are the same voxels under another path."""
    try:
        return scan_sha256(read_input(scan, recipe), earlier.frame) == earlier.sha256
    except QpaiError:
        return False


def scan_names(scans: set[Path]) -> dict[Path, str]:
    """Each file's name, with as much of its path as tells it from the others."""
    names: dict[Path, str] = {}
    for length in range(1, max(len(scan.parts) for scan in scans) + 1):
        tails = {scan: Path(*scan.parts[-length:]).as_posix() for scan in scans - names.keys()}
        repeats = Counter(tails.values())
        names |= {scan: tail for scan, tail in tails.items() if repeats[tail] == 1}
    return names
