"""The folder that an iThera scanner exports: an XML header, and the samples in a file with no header."""

import base64
from pathlib import Path
from xml.etree.ElementTree import Element, parse

import numpy as np

from napari_qpai.core.aperture import centre_of_curvature
from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.time_series import TimeSeries
from napari_qpai.io.formats import RAW_ENDING
from napari_qpai.io.raw import traces
from napari_qpai.io.raw.orientation import Grid, facing_away, flat_axes
from napari_qpai.io.stored import StoredImage, mapped, missing_companion, truncated

KIND = "an iThera export"
MAX_HEADER_BYTES = 2**30
_SAMPLE = np.dtype("<u2")
_WATER_M_S = (1402.385, 5.038813, -5.799136e-2, 3.287156e-4, -1.398845e-6, 2.787860e-9)  # Marczak's, by powers of °C


def time_series(path: Path) -> TimeSeries:
    header = _header(path)
    root = parse(header).getroot()
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    nm = _values(root, ".//WAVELENGTHS/WAVELENGTH")
    detectors = 1000 * np.array([_values(each, "VALUE") for each in root.iterfind(".//FRAME-DESC/PROJECTION")])
    pulses, samples = root.findall(".//DataModelScanFrame/Frame"), _value(root, ".//RECORDED-LENGTH")
    if not len(nm) or detectors.shape[1:] != (3,) or not samples > 0:
        raise QpaiError(f"{header.name} does not give the wavelengths, the detectors and the length of a trace.")
    frames = len(pulses) // len(nm)
    if not frames:
        raise QpaiError(f"{header.name} has no frame in which every wavelength was recorded.")
    pulses = pulses[: frames * len(nm)]

    def table(name: str) -> FloatArray:
        return np.reshape([_value(pulse, name) for pulse in pulses], (frames, -1))

    binary = _companion(header, ".bin")
    if binary is None:
        raise missing_companion(header, f"{header.stem}.bin")
    shape = (frames, len(nm), len(detectors), int(samples))
    stored = StoredImage(binary.name, shape, _SAMPLE, mapped(binary, _SAMPLE, shape, 0))
    data = traces.traces(binary, KIND, stored, traces.AXES)
    if binary.stat().st_size < stored.nbytes:
        raise truncated(binary)

    assumed: dict[str, str] = {}
    grid = _grid(root, detectors)
    turn = facing_away(detectors, grid)
    energy = table("POWER") if np.isfinite(table("POWER")).any() else table("OverallCorrectionFactor")
    stamps = np.reshape([float(pulse.get("timestamp", "nan")) for pulse in pulses], (frames, -1))
    rate_mhz, stage_mm = _value(root, ".//SAMPLING-FREQUENCY"), table("Z-POS")[:, 0]
    return TimeSeries(
        data,
        sampling_rate_mhz=rate_mhz if rate_mhz > 0 else None,
        positions_mm=turn(detectors),
        wavelengths_nm=traces.wavelengths_nm(nm, len(nm)),
        delay_us=0,
        speed_of_sound_m_s=_speed_of_sound_m_s(root, float(np.median(table("TEMPERATURE"))), assumed),
        field_of_view_mm=turn.field_of_view(grid.edges_mm) if grid else None,
        pixel_mm=grid.pixel_mm if grid else None,
        impulse_response=_impulse_response(header, root),
        pulse_energy=traces.pulse_energy(energy, assumed),
        times_s=traces.times_s(stamps, 1e-7),
        slice_positions_mm=stage_mm if np.isfinite(stage_mm).all() else None,
        assumed=assumed,
    )


def _header(path: Path) -> Path:
    headers = sorted(path.glob(f"[!.]*{RAW_ENDING}")) if path.is_dir() else [path]
    if len(headers) > 1:
        raise QpaiError(f"{path.name} holds {len(headers)} scans. Choose one by its {RAW_ENDING} file.")
    if headers[0].stat().st_size > MAX_HEADER_BYTES:
        raise QpaiError(f"{headers[0].name} is larger than the limit of {MAX_HEADER_BYTES >> 30} GB for a header.")
    return headers[0]


def _companion(header: Path, ending: str) -> Path | None:
    return path if (path := header.with_suffix(ending)).is_file() else None


def _values(parent: Element, pattern: str) -> FloatArray:
    return np.array([float(each.text or "nan") for each in parent.iterfind(pattern)])


def _value(parent: Element, pattern: str) -> float:
    """NaN if it is absent."""
    return float(parent.findtext(pattern) or "nan")


def _impulse_response(header: Path, root: Element) -> FloatArray | None:
    if file := _companion(header, ".irf"):
        stored = file.read_bytes()
    else:  # Presets have a switch of the same name.
        texts = [each.text or "" for each in root.iter("ImpulseResponse")]
        stored = base64.b64decode(next((text for text in texts if len(text) > len("false")), ""))
    response = np.frombuffer(stored, "<f8").copy()
    response[:1] -= 1000 * (response[:1] >= 1000)
    return traces.impulse_response(response)


def _speed_of_sound_m_s(root: Element, celsius: float, assumed: dict[str, str]) -> float | None:
    """The operator's trim counts from the scanner's base, which counts from water's speed."""
    trim = _value(root, "ScanNode/TrimSpeedOfSound") + np.nan_to_num(_value(root, ".//SPEED-OF-SOUND-BASE"))
    if not (0 < celsius < 95 and abs(trim) < 300):
        return None
    speed = round(float(np.polynomial.polynomial.polyval(celsius, _WATER_M_S) + trim), 1)
    assumed["speed_of_sound"] = (
        f"The speed of sound is taken as {speed:g} m/s: water's at {celsius:.1f} °C, and the scanner's {trim:+g}."
    )
    return speed


def _grid(root: Element, detectors_mm: FloatArray) -> Grid | None:
    """That of the scan's first reconstruction, or else of the preset that was selected. Both centre on the origin."""
    long = np.array([axis not in flat_axes(detectors_mm) for axis in range(3)])
    if (field := root.find("ReconNodes/*/FIELD-OF-VIEW")) is not None:
        counts, widths_m = (np.array([_value(field, f"{tag}/{a}") for a in "XYZ"]) for tag in ("PixelCount", "Extents"))
        if (counts > 1).sum() == long.sum() == 2:  # the plane is the detectors', whatever ViewMSOT calls its axes
            # PATATO takes the first as rows, and so as the plane's later axis.
            sides = counts[counts > 1][::-1], widths_m[counts > 1][::-1]
            counts, widths_m = np.ones(3), np.zeros(3)
            counts[long], widths_m[long] = sides
    else:
        count, width_m = _square(root, detectors_mm)
        counts, widths_m = np.where(long, count, 1), long * width_m
    grid = Grid(np.nan_to_num(counts).astype(int).clip(1), widths_m[:, None] * [-500, 500])
    return grid if grid.is_known else None


def _square(root: Element, detectors_mm: FloatArray) -> tuple[float, float]:
    """The pixels along a side, and its length in metres."""
    if (recon := root.find("ReconNodes/*[Resolution]")) is not None:
        return _value(recon, "Resolution"), _value(recon, "Roi")
    presets = root.find("OAMPreset//DataModelReconPreset[SelectedPresetIndex]")
    centre = centre_of_curvature(detectors_mm)
    if presets is not None and centre is not None:
        radius_m = np.linalg.norm(detectors_mm[0] - centre) / 1000
        for preset in presets.findall(".//ReconstructionPreset")[int(_value(presets, "SelectedPresetIndex")) :][:1]:
            near_m, far_m = _value(preset, "RoiLow"), _value(preset, "RoiHigh")  # from the detectors
            if np.isclose((near_m + far_m) / 2, radius_m, rtol=0.02):
                return _value(preset, "Resolution"), far_m - near_m
    return 1, 0
