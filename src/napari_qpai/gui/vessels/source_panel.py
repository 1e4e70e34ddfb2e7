"""The Image and Model tabs: what the network is inferred from, and how."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, get_args

import numpy as np
from napari.layers import Image, Labels
from qtpy.QtWidgets import QCheckBox, QLineEdit, QWidget

from napari_qpai.core.arrays import BoolArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.volume import Volume
from napari_qpai.gui import controls
from napari_qpai.gui.controls import Choice, button, form, row, spin
from napari_qpai.gui.drawn import Drawn
from napari_qpai.gui.grid import Grid, leading_index, upright
from napari_qpai.gui.kept_layer import KeptValues
from napari_qpai.gui.volumes import volume_from_layer
from napari_qpai.vessels.settings import NetworkSettings, Sampler

DEFAULTS = NetworkSettings()
TEXT_FIELDS = {
    "max_radius": ("Widest radius", "estimated"),
    "max_edge_length": ("Longest edge", "automatic"),
    "root_cost": ("Root cost", "as trained"),
    "terminal_cost": ("Terminal cost", "as trained"),
    "bifurcation_cost": ("Bifurcation cost", "as trained"),
    "model": ("Model", "shipped"),
}


class SourcePanel:
    def __init__(self, viewer: Any, parent: QWidget) -> None:
        self._viewer, self._parent = viewer, parent
        self.image = Choice("An image of vessels, such as a signal or absorption, or a Labels layer that covers them.")
        self.mask = Choice("Look for vessels only where this Labels layer is painted.")
        self.labels = Choice("A Labels layer that covers every vessel within the mask, at its full width.")
        kinds = [("guess", None), ("labels of vessels", True), ("grey levels", False)]
        self.kind = Choice(NetworkSettings.help_for("labels"), kinds)
        self.dark = QCheckBox("dark vessels", toolTip=NetworkSettings.help_for("dark"))
        self.loops = QCheckBox("allow loops", toolTip="Allow cycles, for capillary beds and projections.")
        self.sampler = Choice(NetworkSettings.help_for("sampler"), [(name, name) for name in get_args(Sampler)])
        self.numbers = {
            "samples": spin(NetworkSettings.help_for("samples"), DEFAULTS.samples, 8, 10**7),
            "time_limit_s": spin(NetworkSettings.help_for("time_limit_s"), DEFAULTS.time_limit_s, 1, 10**6, " s"),
            "seed": spin(NetworkSettings.help_for("seed"), DEFAULTS.seed, 0, 10**9),
        }
        self.texts = {
            name: QLineEdit(placeholderText=hint, toolTip=NetworkSettings.help_for(name))
            for name, (_, hint) in TEXT_FIELDS.items()
        }
        fields = {name: (TEXT_FIELDS[name][0], field) for name, field in self.texts.items()}
        choose = button("…", "Choose a model file.", self._choose_model)
        self.image_form = form(
            ("Image", self.image),
            ("Its values", self.kind),
            ("Within", self.mask),
            row(self.dark, self.loops),
            fields["max_radius"],
            fields["max_edge_length"],
            ("Model", row(self.texts["model"], choose)),
        )
        self.model_form = form(
            *(fields[f"{name}_cost"] for name in ("root", "terminal", "bifurcation")),
            ("Sampler", self.sampler),
            *zip(("Samples", "Time limit", "Seed"), self.numbers.values(), strict=True),
        )
        self.refresh()

    def refresh(self) -> None:
        layers = [layer for layer in self._viewer.layers if not isinstance(layer.data, KeptValues)]
        images, labels = ([(each.name, each) for each in layers if isinstance(each, kind)] for kind in (Image, Labels))
        self.image.set_options(images + labels)
        self.mask.set_options([("the whole image", None), *labels])
        self.labels.set_options(labels)

    def settings(self) -> NetworkSettings:
        values = {name: field.text().strip() or None for name, field in self.texts.items()}
        values |= {name: field.value() for name, field in self.numbers.items()}
        chosen = {"dark": self.dark.isChecked(), "loops": self.loops.isChecked(), "sampler": self.sampler.value}
        chosen["labels"] = self.kind.value
        return NetworkSettings.model_validate(values | chosen)

    def grid(self) -> Grid:
        """The chosen image, at the frame on show."""
        if self.image.value is None:
            raise QpaiError("Open an image first.")
        layer = upright(self._viewer, self.image.value)
        self.refresh()
        self.image.choose(layer)
        volume = volume_from_layer(layer)
        return Grid.of(
            layer, volume.frame(leading_index(self._viewer, layer, "t") or 0) if "t" in volume.axes else volume
        )

    def read_image(self, grid: Grid) -> Callable[[], Volume]:
        """For the job's thread to call. All the labels of a Labels layer are vessels."""
        if isinstance(self.image.value, Labels):
            return lambda: replace(grid.scan, data=np.asarray(grid.scan.data) != 0)
        return lambda: grid.scan

    def read_painted(self, choice: Choice, grid: Grid) -> Callable[[], BoolArray | None]:
        """For the job's thread to call: where the chosen layer is painted, on the image's voxels."""
        if choice.value is None:
            return lambda: None
        return partial(_painted, next(Drawn(choice.value).read(grid))[1], grid.scan)

    def _choose_model(self) -> None:
        if path := controls.ask_file(self._parent, "Choose a vessel model", "Models (*.npz)"):
            self.texts["model"].setText(str(path))


def _painted(finish: Callable[[], Any], scan: Volume) -> BoolArray:
    return finish().labels(scan) != 0
