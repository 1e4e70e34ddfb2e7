"""`qpai info`"""

import json as json_module
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from cyclopts import Parameter

from napari_qpai.core.errors import QpaiError
from napari_qpai.io.describe import describe_file, describe_raw
from napari_qpai.io.options import ReadOptions
from napari_qpai.io.raw.read import holds_raw, is_raw
from napari_qpai.io.stored import RAW_TIME_SERIES, shape_text


def info(
    file: Path,
    /,
    *,
    read: Annotated[ReadOptions | None, Parameter(name="*", group="Reading", consume_multiple=True)] = None,
    raw: bool = False,
    json: bool = False,
) -> None:
    """Describe the images in a file, the default first, or its raw data.

    Parameters
    ----------
    file
        An image file, a raw file, or a folder of slices or from an iThera scanner.
    raw
        Describe the time series, not the images. With --json, raw data is described only so.
    json
        Print a JSON list, with one object for each image.
    """
    options = read or ReadOptions()
    if raw or options.names_raw_axes:
        series = describe_raw(file, options)
        print(json_module.dumps([series], indent=2) if json else _raw_as_text(series))
        return
    try:
        descriptions, problems = describe_file(file, options)
    except QpaiError as error:
        if not is_raw(file, options):
            raise
        if json:  # whoever reads the list expects images
            raise QpaiError(f"{file.name} {RAW_TIME_SERIES}. To describe it, add --raw.") from error
        print(_raw_as_text(describe_raw(file, options)))
        return
    for problem in problems:
        print(f"qpai: skipped: {problem}", file=sys.stderr)
    print(json_module.dumps(descriptions, indent=2) if json else "\n\n".join(map(_as_text, descriptions)))
    if not json and holds_raw(file):
        print("\nThe file also holds raw time series. To describe them, add --raw.")


def _as_text(image: dict[str, Any]) -> str:
    spacing = f"{_numbers(image['spacing_mm'])} mm" if any(image["spacing_mm"]) else "not stated"
    if image["unitless_spacing"]:
        spacing = f"{_numbers(image['unitless_spacing'])}, with no unit stated"
    rows = {
        "spacing": spacing,
        "depth": f"{image['depth_direction']} the file's {image['depth_axis']} axis",
    }
    return _table(image, rows)


def _raw_as_text(series: dict[str, Any]) -> str:
    def stated(key: str, template: str, otherwise: str = "") -> str:
        return otherwise if series[key] is None else template.format(_numbers(np.ravel(series[key])))

    field = series["field_of_view_mm"] or ()
    spans = ", ".join(f"{axis} {low:g} to {high:g}" for axis, (low, high) in zip("zyx", field, strict=False))
    rows = {
        "holds": "raw time series, as (frame, wavelength, detector, sample)",
        "sampling": stated("sampling_rate_mhz", "{} MHz", "not stated") + stated("delay_us", ", from {} µs"),
        "array": stated("array_extent_mm", "spans {} mm (zyx)", "not stated")
        + stated("array_radius_mm", ", radius {} mm"),
        "elements": stated("element_width_mm", "{} mm wide"),
        "band": stated("band_mhz", "{} MHz"),
        "response": "stated" * series["has_impulse_response"],
        "gains": "stated" * series["has_channel_gain"],
        "sound": stated("speed_of_sound_m_s", "{} m/s", "not stated"),
        "field": f"{spans} mm{stated('pixel_mm', ', in pixels of {} mm')}" if spans else "",
        "slices": stated(
            "slice_step_mm", f"{series['slices']} in each of {series['repetitions']} sweeps, {{}} mm apart"
        ),
        "duration": stated("duration_s", "{} s") if series["duration_s"] else "",
        "energy": stated("pulse_energy", "{}, on average"),
    }
    return _table(series, rows)


def _table(image: dict[str, Any], own_rows: dict[str, str]) -> str:
    values = "none finite" if image["min"] is None else f"{image['min']:g} to {image['max']:g} {image.get('unit', '')}"
    rows = {
        "shape": f"{shape_text(image['shape'])} ({image['axes']}), {image['dtype']}",
        **own_rows,
        "wavelengths": f"{_numbers(image['wavelengths_nm'])} nm" if image["wavelengths_nm"] else "not stated",
        "values": values.strip() + (f", and {image['not_finite']} not finite" if image["not_finite"] else ""),
        "note": image["note"],
        "assumed": " ".join(image["assumed"].values()),
    }
    return "\n".join([image["name"], *(f"  {label:<12} {text}" for label, text in rows.items() if text)])


def _numbers(values: Iterable[float | None]) -> str:
    return " ".join("?" if value is None else f"{value:g}" for value in values)
