"""What a written file says about itself beyond its format's own fields."""

import json
from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveFloat, ValidationError

from napari_qpai.core.aperture import Aperture
from napari_qpai.core.volume import Placement

RECORD_KEY = "napari-qpai"


class Record(BaseModel):
    """Stored as JSON. Unknown keys are ignored, so that files from later versions open."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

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
    depth_stated: bool = True
    aperture: Aperture | None = None
    reconstruction: str = ""

    def as_text(self) -> str:
        """ASCII on one line, and with no & for XML to escape."""
        return json.dumps(self.model_dump(mode="json")).replace("&", "\\u0026")


def parse_record(text: str | bytes | None) -> Record | None:
    try:
        return Record.model_validate_json(text) if text else None
    except ValidationError:
        return None
