"""`qpai info`"""

import json as json_module
import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from napari_qpai.io.describe import describe_file
from napari_qpai.io.options import ReadOptions
from napari_qpai.io.stored import shape_text


def info(
    file: Path,
    /,
    *,
    read: Annotated[ReadOptions | None, Parameter(name="*", group="Reading", consume_multiple=True)] = None,
    json: bool = False,
) -> None:
    """Describe the images in a file, the default first.

    Parameters
    ----------
    file
        An image file, or a folder of slices.
    json
        Print a JSON list, with one object for each image.
    """
    descriptions, problems = describe_file(file, read or ReadOptions())
    for problem in problems:
        print(f"qpai: skipped: {problem}", file=sys.stderr)
    print(json_module.dumps(descriptions, indent=2) if json else "\n\n".join(map(_as_text, descriptions)))


def _as_text(image: dict[str, Any]) -> str:
    spacing = f"{_numbers(image['spacing_mm'])} mm" if any(image["spacing_mm"]) else "not stated"
    if image["unitless_spacing"]:
        spacing = f"{_numbers(image['unitless_spacing'])}, with no unit stated"
    values = "none finite" if image["min"] is None else f"{image['min']:g} to {image['max']:g} {image['unit']}"
    rows = {
        "shape": f"{shape_text(image['shape'])} ({image['axes']}), {image['dtype']}",
        "spacing": spacing,
        "depth": f"{image['depth_direction']} the file's {image['depth_axis']} axis",
        "wavelengths": f"{_numbers(image['wavelengths_nm'])} nm" if image["wavelengths_nm"] else "not stated",
        "values": values.strip() + (f", and {image['not_finite']} not finite" if image["not_finite"] else ""),
        "note": image["note"],
        "assumed": " ".join(image["assumed"].values()),
    }
    return "\n".join([image["name"], *(f"  {label:<12} {text}" for label, text in rows.items() if text)])


def _numbers(values: tuple[float | None, ...]) -> str:
    return " ".join("?" if value is None else f"{value:g}" for value in values)
