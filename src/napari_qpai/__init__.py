"""Quantitative photoacoustic imaging with confidence. The names below load on first use."""

from importlib import import_module
from typing import Any

_HOMES = {
    "Cancelled": "core.progress",
    "ConfidenceRanking": "quantification.selection",
    "Device": "devices.device",
    "Estimate": "core.estimate",
    "FluenceSettings": "optics.settings",
    "NetworkSettings": "vessels.settings",
    "PhantomOptics": "calibration.settings",
    "QpaiError": "core.errors",
    "QuantifySettings": "quantification.settings",
    "ReadOptions": "io.options",
    "ReconstructSettings": "acoustics.settings",
    "TimeSeries": "core.time_series",
    "Volume": "core.volume",
    "calibrate": "calibration.calibrate",
    "infer_network": "vessels.inference",
    "load_device": "devices.device",
    "quantify": "quantification.quantify",
    "read_raw": "io.raw.read",
    "read_scan": "io.read",
    "reconstruct": "acoustics.reconstruct",
    "simulate_fluence": "optics.fluence",
    "write_volume": "io.write",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
