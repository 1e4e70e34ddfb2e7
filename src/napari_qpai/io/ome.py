"""OME-XML, the metadata of OME-TIFF."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import tifffile

from napari_qpai.core.errors import QpaiError
from napari_qpai.io.record import RECORD_KEY, parse_record
from napari_qpai.io.result import Result
from napari_qpai.io.stored import StoredImage, missing_companion
from napari_qpai.io.units import to_mm, wavelengths_in


def parse(xml: str | None) -> Element | None:
    return ElementTree.fromstring(xml) if xml else None


def check_companions(path: Path, document: Element) -> None:
    """tifffile would fill the planes of a missing file with zeros. A file that was renamed is not missing."""
    files = {uuid.get("FileName", ""): uuid.text for uuid in document.iterfind(".//{*}TiffData/{*}UUID")}
    for name, uuid in files.items():
        if len(files) > 1 and uuid != document.get("UUID") and not (path.parent / name).is_file():
            raise missing_companion(path, name)
    if (binary := document.find("{*}BinaryOnly")) is not None:
        name = binary.get("MetadataFile", "")
        advice = "Open that, if it is a TIFF" if (path.parent / name).is_file() else "That file is missing"
        raise QpaiError(f"{path.name} is one of a set of files, described by its companion {name}. {advice}.")


def describe(images: list[StoredImage], document: Element) -> list[StoredImage]:
    """Add the spacing and wavelengths of each image."""
    record = parse_record(document.findtext(f".//{{*}}M[@K='{RECORD_KEY}']")) if len(images) == 1 else None
    elements = document.findall("{*}Image/{*}Pixels[{*}TiffData]")
    if len(elements) != len(images):
        return images
    return [
        replace(
            image, spacing_mm=_spacing_mm(pixels, image.axes), wavelengths_nm=_wavelengths_nm(pixels), record=record
        )
        for image, pixels in zip(images, elements, strict=True)
    ]


def _length_mm(element: Element, key: str, default_unit: str) -> float | None:
    return to_mm(float(element.get(key, 0)), element.get(f"{key}Unit", default_unit))


def _spacing_mm(pixels: Element, axes: str) -> dict[int, float | None]:
    return {
        axis: _length_mm(pixels, f"PhysicalSize{letter.upper()}", "µm")
        for axis, letter in enumerate(axes)
        if letter in "zyx"
    }


def _wavelengths_nm(pixels: Element) -> tuple[float, ...] | None:
    channels = pixels.findall("{*}Channel")
    stated = [_length_mm(channel, "ExcitationWavelength", "nm") for channel in channels]
    if stated and all(stated):
        return tuple(round(mm * 1e6, 6) for mm in stated if mm)
    return wavelengths_in(channel.get("Name", "") for channel in channels)


def write(path: Path, result: Result) -> None:
    record = result.record
    metadata: dict[str, Any] = {
        "axes": result.leading_axes.upper().replace("W", "C") + "ZYX"[-len(result.steps) :],
        "Name": _printable(record.name).replace('"', "'"),
        "Description": _printable(result.description),
        "MapAnnotation": {RECORD_KEY: record.as_text()},
    }
    for letter, size in zip("XYZ", record.spacing_mm[::-1], strict=False):
        if size is not None:
            metadata |= {f"PhysicalSize{letter}": size, f"PhysicalSize{letter}Unit": "mm"}
    channels = result.data.shape[record.axes.index("w")] if "w" in record.axes else 1
    if record.wavelengths_nm and len(record.wavelengths_nm) == channels:
        metadata["Channel"] = [
            {"Name": f"{nm:g} nm", "ExcitationWavelength": nm, "ExcitationWavelengthUnit": "nm"}
            for nm in record.wavelengths_nm
        ]
    # For programs that read only the TIFF tags.
    per_cm = (10 / result.steps[-1], 10 / result.steps[-2]) if result.calibrated else None
    tifffile.imwrite(
        path,
        result.data,
        ome=True,
        photometric="minisblack",
        metadata=metadata,
        resolution=per_cm,
        resolutionunit="CENTIMETER" if per_cm else None,
    )


def _printable(text: str) -> str:
    """tifffile takes text with an & in it as already escaped, and XML allows no control characters."""
    return re.sub(r"[\x00-\x1f\ufffe\uffff]", " ", text).replace("&", "and")
