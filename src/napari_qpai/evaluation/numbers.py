"""Statistics as the dock and the captions write them."""

import math
import re

from napari_qpai.quantification.ranked_region import RankedImage
from napari_qpai.quantification.selection import Statistics


def number(value: float) -> str:
    if not math.isfinite(value):
        return "–"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e5 else re.sub(r"\.$|(?<=e)\+0?|(?<=e-)0", "", f"{value:#.3g}")


def interval(found: Statistics, between: str = " to ") -> str:
    return f"{number(found.median_low)}{between}{number(found.median_high)}" if math.isfinite(found.median_low) else "–"


def expected_error(found: Statistics, image: RankedImage) -> str:
    return f"{number(100 * found.expected_error)} {image.error_unit}" if math.isfinite(found.expected_error) else "–"
