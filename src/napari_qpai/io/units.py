"""Lengths and wavelengths, as files spell them."""

import math
import re
import unicodedata
from collections.abc import Iterable

_MM_PER_UNIT = {
    **dict.fromkeys(("nm", "nanometer", "nanometre"), 1e-6),
    **dict.fromkeys(("um", "μm", "micron", "micrometer", "micrometre"), 1e-3),
    **dict.fromkeys(("mm", "millimeter", "millimetre"), 1.0),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 10.0),
    **dict.fromkeys(("m", "meter", "metre"), 1000.0),
}


def is_length(size: float) -> bool:
    return math.isfinite(size) and size > 0


def to_mm(size: float | None, unit: str | None) -> float | None:
    """None unless the size is positive and the unit is metric. Inches come from a printer's dpi, not a scanner."""
    unescaped = re.sub(r"\\u00b5|\\u03bc", "μ", (unit or "").strip().lower())
    factor = _MM_PER_UNIT.get(unicodedata.normalize("NFKC", unescaped).removesuffix("s"))
    if size is None or factor is None or not is_length(size):
        return None
    return float(f"{size * factor:.12g}")


def wavelengths_in(labels: Iterable[str]) -> tuple[float, ...] | None:
    """The wavelengths in labels such as "750 nm" or "scan_850nm", if each has one."""
    found = [re.search(r"(?<![\d.])(\d{3,4}(?:\.\d+)?)[ _]?nm", label, re.IGNORECASE) for label in labels]
    return tuple(float(match[1]) for match in found if match) if found and all(found) else None
