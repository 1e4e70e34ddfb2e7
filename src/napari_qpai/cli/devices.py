"""qpai devices"""

from pathlib import Path

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.files import atomic_path
from napari_qpai.devices.device import built_in_devices, device_path, load_device


def devices(device: str | None = None, /, *, check: bool = False, out: Path | None = None) -> None:
    """List the built-in devices, or print, copy or check one.

    Parameters
    ----------
    device
        A built-in device or a device's TOML file. A mistake in the file is reported with its key.
    check
        Describe the device and the light that it gives, to compare with your scanner.
    out
        Copy the device to this new file, for you to edit.
    """
    if device is None:
        if check or out:
            raise QpaiError(f"Name a device: a TOML file or one of {', '.join(built_in_devices())}.")
        _print_rows({name: load_device(name).description for name in built_in_devices()})
        return
    loaded, path = load_device(device), device_path(device)
    if check:
        from napari_qpai.simulation.summary import summarise_device

        _print_rows(summarise_device(loaded))
    if out:
        if out.exists():
            raise QpaiError(f"{out} exists. Choose another name.")
        with atomic_path(out) as partial:
            partial.write_bytes(path.read_bytes())
        print(f"Edit {out}, then check it: qpai devices {out} --check")
    if not (check or out):
        print(path.read_text("utf-8-sig"), end="")


def _print_rows(rows: dict[str, str]) -> None:
    for label, text in rows.items():
        print(f"{label:<13} {text}")
