"""The table of commands, and how their errors reach the user."""

import sys
from collections.abc import Sequence
from importlib.metadata import version

from cyclopts import App, CycloptsError, Parameter

COMMANDS = {
    "view": "Open napari with the plugin docked.",
    "info": "Describe the images in a file.",
    "quantify": "Estimate absorption, oxygenation and their confidence.",
    "figure": "Draw a figure for a journal.",
    "batch": "Apply a recipe to a folder of scans.",
    "vessels": "Infer a vessel network with a probability on every edge.",
    "train-vessels": "Train the vessel models on labelled images.",
    "compare-samplers": "Compare the network samplers with exact marginals.",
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
    try:
        return build_app()(arguments, exit_on_error=False, print_error=False) or 0
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        from pydantic import ValidationError

        from napari_qpai.core.errors import QpaiError, describe_invalid

        cause = error.__cause__ if isinstance(error, CycloptsError) else error
        if isinstance(cause, ValidationError):
            message = describe_invalid(cause)
        elif isinstance(error, MemoryError):
            message = "Out of memory. Crop or bin the scan."
        elif isinstance(error, QpaiError | CycloptsError | OSError):
            message = str(error)
        else:
            raise
        print("qpai:", *message.split(), file=sys.stderr)
        return 2
