"""A device file, and the built-in ones."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.notes import Note
from napari_qpai.core.settings import Settings, upgraded_to
from napari_qpai.core.volume import Volume
from napari_qpai.devices.calibration import Calibration
from napari_qpai.devices.scanner import Scanner
from napari_qpai.devices.simulator import SimulatorSettings
from napari_qpai.devices.tissue import TissuePrior

DATA = Path(__file__).parents[1] / "data"
_TABLES: dict[str, type[Settings]] = {"scanner": Scanner, "calibration": Calibration, "simulator": SimulatorSettings}


class Device(Settings):
    """All that is known of one scanner, as its TOML file holds it."""

    format_version: Annotated[Literal[2], upgraded_to(2)] = 2
    name: Annotated[str, Field(min_length=1)]
    description: str = ""
    scanner: Scanner
    calibration: Calibration = Calibration()
    tissue: TissuePrior = TissuePrior()
    simulator: SimulatorSettings = SimulatorSettings()

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, given: Any) -> Any:
        """Version 1 had the keys of the scanner, the calibration and the simulator at its top level."""
        if not isinstance(given, dict) or given.keys() & _TABLES:
            return given
        tables = {
            name: {key: given[key] for key in kind.model_fields if key in given} for name, kind in _TABLES.items()
        }
        rest = {key: value for key, value in given.items() if not any(key in table for table in tables.values())}
        if not isinstance(given.get("gain"), list | tuple):
            tables["calibration"].pop("wavelengths_nm", None)
        return rest | tables

    def for_scan(self, scan: Volume) -> tuple[Self, list[Note]]:
        """With the lights where the scan's detectors put them, and with no gain that belongs to other images."""
        device, notes, fitted_to = self, [], self.calibration.images
        if scan.aperture:
            placed = self.scanner.placed(scan.aperture, scan.spatial_shape[0] * scan.known_spacing_mm()[0])
            device = device.but(scanner=placed or {"swept": self.scanner.swept or scan.aperture.swept})
            if not placed:
                text = f"{self.name} describes no detectors like the scan's, so its lights are placed by the image."
                notes.append(Note("lights_unplaced", text))
        if self.calibration.gain and fitted_to != scan.reconstruction:
            device = device.but(calibration={"gain": None, "gain_uncertainty": None, "distortion": None})
            was, now = (f"({kind or 'from other software'})" for kind in (fitted_to, scan.reconstruction))
            text = f"The gain of {self.name} holds for other images {was} than this one {now}, and is not used."
            notes.append(Note("gain_of_other_images", f"{text} Calibrate on an image that was made as this one was."))
        return device, notes


def built_in_devices() -> dict[str, Path]:
    return {path.stem: path for path in sorted((DATA / "devices").glob("*.toml"))}


def device_path(device: str | Path) -> Path:
    path = built_in_devices().get(str(device), Path(device))
    if not path.exists():
        raise QpaiError(f"No device '{device}'. Give a TOML file or one of: {', '.join(built_in_devices())}.")
    return path


def device_file(device: str | None) -> Path | None:
    """The user's file, unless the device is a built-in one."""
    return Path(device) if device and device not in built_in_devices() else None


def load_device(device: Device | str | Path) -> Device:
    """A built-in device by its name, or any other from its TOML file."""
    return device if isinstance(device, Device) else Device.from_toml(device_path(device))
