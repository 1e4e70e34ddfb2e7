"""What a written file says about itself beyond its format's own fields."""

import json
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveFloat, ValidationError

from napari_qpai.core.aperture import Aperture
from napari_qpai.core.volume import Placement, Vector

RECORD_KEY = "napari-qpai"
FORMAT_VERSION = 2


@dataclass(frozen=True)
class Slab(Placement):
    """Where a plane lay whose file holds it as a volume of one slice, such as 7 × 1 × 5."""

    thin_axis: int = 0
    """Which of the file's (z, y, x) has one voxel."""
    thin_step: Vector = (0, 0, 1)


class Record(BaseModel):
    """Stored as JSON. Unknown keys are ignored, so that files from later versions open."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format_version: int = 1
    """Version 1 wrote a space with no name into NIfTI as RAS. Version 2 takes it as LPS."""
    name: str
    axes: str
    dtype: Literal["bool", "float16", "int64", "uint64"] | None = None
    """The values' type, if the format had to store them as another."""
    unit: str = ""
    note: str = ""
    wavelengths_nm: tuple[PositiveFloat, ...] | None = None
    spacing_mm: tuple[PositiveFloat | None, ...] = ()
    """In the file's order. A header may round the sizes, or be unable to leave one out."""
    placement: Placement = Placement()
    slab: tuple[Literal[0, 1, 2], Vector] | None = None
    """A `Slab`'s thin axis and its step."""
    depth_stated: bool = True
    aperture: Aperture | None = None
    reconstruction: str = ""

    def whole_placement(self) -> Placement:
        if self.slab is None:
            return self.placement
        return Slab(**vars(self.placement), thin_axis=self.slab[0], thin_step=self.slab[1])

    def as_text(self) -> str:
        """ASCII on one line, and with no & for XML to escape."""
        return json.dumps(self.model_dump(mode="json")).replace("&", "\\u0026")


def parse_record(text: str | bytes | None) -> Record | None:
    try:
        return Record.model_validate_json(text) if text else None
    except ValidationError:
        return None
