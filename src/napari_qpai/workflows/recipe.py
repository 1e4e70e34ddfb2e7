"""The recipe: every setting that leads from a scan to its numbers and its figure."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from itertools import chain, repeat
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
import tomli_w
from pydantic import AfterValidator, ConfigDict, Discriminator, Field, NonNegativeInt, Tag

from napari_qpai.acoustics.settings import ReconstructSettings
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.files import atomic_path
from napari_qpai.core.notes import Note
from napari_qpai.core.settings import MAX_TOML_BYTES, Settings, read_toml, upgraded_to
from napari_qpai.core.volume import Volume
from napari_qpai.devices.device import Device, built_in_devices, load_device
from napari_qpai.evaluation.journal_settings import FigureSettings
from napari_qpai.io.arrange import arrange
from napari_qpai.io.formats import HDF5, format_of
from napari_qpai.io.options import ReadOptions
from napari_qpai.io.read import choose_image, list_images
from napari_qpai.quantification.settings import QuantifySettings
from napari_qpai.workflows.choices import Selection, View
from napari_qpai.workflows.regions import MOST_REGIONS, AnyRegion, DrawnRegion, FoundRegion

NameOrDevice = Annotated[
    Annotated[str, Tag("name")] | Annotated[Device, Tag("table")],
    Discriminator(lambda device: "name" if isinstance(device, str) else "table"),
]


class Source(Settings):
    """The scan that the recipe was made on."""

    path: Path | None = None
    frame: NonNegativeInt | None = None
    sha256: Annotated[str, AfterValidator(str.lower)] = ""
    """Of that frame's voxels, so that it holds in any file format. See `scan_sha256`."""


class Masks(Settings):
    tissue: tuple[DrawnRegion, ...] = ()
    """A corrected outline. It holds for the recipe's own scan only."""
    noise: tuple[DrawnRegion, ...] = ()
    reference: tuple[DrawnRegion, ...] = ()


class Record(Settings):
    """What a run found out. Running the recipe does not depend on it."""

    model_config = ConfigDict(allow_inf_nan=True)

    qpai_version: str = ""
    model: str = ""
    model_sha256: str = ""
    relative_to: str | None = None
    notes: tuple[str, ...] = ()
    note_codes: tuple[str, ...] = ()
    """What programs know each note by."""
    fitted: dict[str, tuple[float, ...]] = Field(default_factory=dict)
    files: tuple[Annotated[str, Field(pattern=r"^[a-z0-9_]+(\.[a-z]+)+$")], ...] = ()
    """The images beside the recipe, in a folder of results."""

    def coded_notes(self) -> tuple[Note, ...]:
        return tuple(map(Note, chain(self.note_codes, repeat("")), self.notes))


class Recipe(Settings):
    format_version: Annotated[Literal[2], upgraded_to(2)] = 2
    device: NameOrDevice | None = None
    """A built-in device's name, a device file, or the device itself. Saved recipes hold any but a built-in in full."""
    scan: Source = Source()
    read: ReadOptions = ReadOptions()
    reconstruct: ReconstructSettings | None = None
    """For time series. With it, a file that holds both those and an image is reconstructed."""
    quantify: QuantifySettings = QuantifySettings()
    selection: Selection = Selection()
    regions: Annotated[tuple[AnyRegion, ...], Field(min_length=1, max_length=MOST_REGIONS)] = (FoundRegion(),)
    masks: Masks = Masks()
    view: View = View()
    figure: FigureSettings = FigureSettings()
    result: Record = Record()

    @classmethod
    def load(cls, path: Path) -> Self:
        """Paths in the file count from its folder."""
        recipe = cls.from_toml(path)
        for key, named in (("scan.path", recipe.scan.path), ("quantify.model", recipe.quantify.model)):
            if "\0" in str(named):
                raise QpaiError(f"{path.name}: {key} is not a file's name.")
        if isinstance(recipe.device, str):
            try:
                recipe = recipe.but(device=stored_device(recipe.device, path.parent))
            except OSError as error:
                raise QpaiError(f"{path.name}: device: {error.strerror}.") from error
        recipe = recipe._with_paths(lambda relative: Path(os.path.normpath(path.parent.resolve() / relative)))
        if recipe.scan.sha256 and read_toml(path).get("format_version", 1) == 1 and _was_read_otherwise(recipe):
            return recipe.but(read={"ignore_geometry": True})
        return recipe

    def save(self, path: Path, folder: Path | None = None) -> None:
        """Paths are written from `folder`, if the file will be moved there."""

        def relative(target: Path) -> Path:
            target = target.parent.resolve() / target.name  # a link keeps its own name
            with suppress(ValueError):  # on another drive
                return Path(os.path.relpath(target, (folder or path.parent).resolve()))
            return target

        fields = self._with_paths(relative).model_dump(mode="json", exclude_none=True)
        fields["result"]["fitted"] = self.result.fitted  # JSON has no NaN, but TOML does
        for table, key in (("scan", "path"), ("quantify", "model")):
            if key in fields[table]:
                fields[table][key] = Path(fields[table][key]).as_posix()
        content = tomli_w.dumps(fields).encode(errors="replace")
        if len(content) > MAX_TOML_BYTES:
            raise QpaiError(f"The painted regions make the recipe larger than the limit of {MAX_TOML_BYTES >> 20} MB.")
        with atomic_path(path) as partial:
            partial.write_bytes(content)

    def updated(self, **sections: Settings | None) -> Self:
        """With only those values of each section that were given, as by flags, laid over the recipe's."""
        given = {name: {key: getattr(s, key) for key in s.model_fields_set} for name, s in sections.items() if s}
        return self.but(**{name: getattr(self, name).model_copy(update=values) for name, values in given.items()})

    def same_numbers(self, other: "Recipe") -> bool:
        """Whether the two differ only in their looks and in where the scan lies."""
        ignored = {"view": True, "figure": True, "result": True, "scan": {"path": True}}
        return self.model_dump(exclude=ignored) == other.model_dump(exclude=ignored)  # type: ignore[arg-type]

    def _with_paths(self, change: Callable[[Path], Path]) -> Self:
        return self.updated(
            scan=Source(path=self.scan.path and change(self.scan.path)),
            quantify=QuantifySettings(model=self.quantify.model and change(self.quantify.model)),
        )


def stored_device(name_or_file: str, folder: Path = Path()) -> str | Device:
    """A device as recipes hold it, so that they need no second file."""
    return name_or_file if name_or_file in built_in_devices() else load_device(folder / name_or_file)


def scan_sha256(scan: Volume, frame: int | None = 0) -> str:
    """SHA-256 of one frame's voxels as little-endian float32, or of its fingerprint if it is reconstructed."""
    if scan.fingerprint:
        return hashlib.sha256(scan.frame_fingerprint(frame or 0).encode()).hexdigest()
    with np.errstate(over="ignore"):
        return hashlib.sha256(np.ascontiguousarray(scan.frame(frame or 0).data, "<f4").data).hexdigest()


def _was_read_otherwise(recipe: Recipe) -> bool:
    """Whether its regions lie on a PATATO image as version 1 read it, without the file's geometry."""
    path = recipe.scan.path
    if not (path and format_of(path) is HDF5):
        return False
    with suppress(QpaiError):
        image = choose_image(path, list_images(path), recipe.read.dataset)
        now, then = (arrange(path, image, recipe.read.but(ignore_geometry=ignored)) for ignored in (False, True))
        return (now.axes, now.placement) != (then.axes, then.placement)
    return False
