"""The table of commands, and how their errors reach the user."""

import io
import sys
from collections.abc import Sequence
from importlib.metadata import version

from cyclopts import App, CycloptsError, Parameter, UnknownCommandError

COMMANDS = {
    "view": "Open napari with the plugin docked.",
    "info": "Describe the images in a file.",
    "reconstruct": "Make an image from a scanner's time series.",
    "calibrate": "Fit a device's gain and response to a phantom.",
    "quantify": "Estimate absorption, oxygenation and their confidence.",
    "figure": "Draw a figure for a journal.",
    "batch": "Apply a recipe to a folder of scans.",
    "vessels": "Infer a vessel network with a probability on every edge.",
    "train-vessels": "Train the vessel models on labelled images.",
    "compare-samplers": "Compare the network samplers with exact marginals.",
    "devices": "List the built-in devices, or print, copy or check one.",
    "fluence": "Simulate the light in a box of tissue.",
    "simulate": "Simulate scans with ground truth.",
    "train": "Train a model for a device.",
    "evaluate": "Measure a method against ground truth.",
}


def build_app() -> App:
    app = App(
        name="qpai",
        help="Quantitative photoacoustic imaging with confidence.",
        version=lambda: version("napari-qpai"),
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
        result_action="return_value",
    )
    for name, summary in COMMANDS.items():
        module = name.replace("-", "_")
        app.command(f"napari_qpai.cli.{module}:{module}", name=name, help=summary)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. Bad input gives status 2 and one line; a command may return another status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows pipe has no ≥ or μ
    try:
        return build_app()(arguments, exit_on_error=False, print_error=False) or 0
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if (message := _explain(error)) is None:
            raise
        print("qpai:", *message.split(), file=sys.stderr)
        return 2


def _explain(error: Exception) -> str | None:
    """None for a fault of the program, which keeps its traceback."""
    if isinstance(error, UnknownCommandError):  # its own message would import every command
        return f"There is no command '{(error.unused_tokens or [''])[0]}'. The commands are: {', '.join(COMMANDS)}."
    from pydantic import ValidationError

    from napari_qpai.core.errors import USER_ERRORS, describe_error

    if isinstance(error, CycloptsError) and isinstance(error.__cause__, ValidationError):
        error = error.__cause__
    return describe_error(error) if isinstance(error, (CycloptsError, *USER_ERRORS)) else None
