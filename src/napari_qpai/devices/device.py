"""A device file, and the built-in ones."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.settings import Settings, refuse_newer
from napari_qpai.devices.calibration import Calibration
from napari_qpai.devices.scanner import Scanner
from napari_qpai.devices.simulator import SimulatorSettings
from napari_qpai.devices.tissue import TissuePrior

DATA = Path(__file__).parents[1] / "data"
_TABLES: dict[str, type[Settings]] = {"scanner": Scanner, "calibration": Calibration, "simulator": SimulatorSettings}


class Device(Settings):
    """All that is known of one scanner, as its TOML file holds it."""

    format_version: Literal[2] = 2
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
        refuse_newer(given, 2)
        if not isinstance(given, dict) or given.get("format_version", 1) != 1:
            return given
        if given.keys() & _TABLES:
            return given | {"format_version": 2}
        tables = {
            name: {key: given[key] for key in kind.model_fields if key in given} for name, kind in _TABLES.items()
        }
        rest = {key: value for key, value in given.items() if not any(key in table for table in tables.values())}
        if not isinstance(given.get("gain"), list | tuple):
            tables["calibration"].pop("wavelengths_nm", None)
        return rest | tables | {"format_version": 2}


def built_in_devices() -> dict[str, Path]:
    return {path.stem: path for path in sorted((DATA / "devices").glob("*.toml"))}


def device_path(device: str | Path) -> Path:
    path = built_in_devices().get(str(device), Path(device))
    if not path.exists():
        raise QpaiError(f"No device '{device}'. Give a TOML file or one of: {', '.join(built_in_devices())}.")
    return path


def load_device(device: Device | str | Path) -> Device:
    """A built-in device by its name, or any other from its TOML file."""
    return device if isinstance(device, Device) else Device.from_toml(device_path(device))
