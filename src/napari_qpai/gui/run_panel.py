"""The Scan tab: what to quantify, and how."""

from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QWidget

from napari_qpai.core.errors import USER_ERRORS, QpaiError
from napari_qpai.devices.device import Device, built_in_devices, load_device
from napari_qpai.evaluation.colours import signal_limits
from napari_qpai.gui.controls import Choice, Numbers, ask_file, button, column, form, row, scrolling, show_row, spin
from napari_qpai.gui.drawn import Drawn, add_labels, add_stored, drawn_options
from napari_qpai.gui.grid import Grid, leading_index, spatial_ndim, upright
from napari_qpai.gui.raw_layer import FOUND_KEY, request_of
from napari_qpai.gui.raw_panel import RawPanel
from napari_qpai.gui.result_layers import user_images
from napari_qpai.gui.sample import DEVICE_KEY, TRUTH_KEY
from napari_qpai.gui.scan_panel import ScanPanel
from napari_qpai.gui.views import face_plane
from napari_qpai.gui.volumes import VOLUME_KEY, read_options, source_path, volume_from_layer
from napari_qpai.gui.watch import Watcher
from napari_qpai.gui.worker import JobBar
from napari_qpai.io.options import ReadOptions
from napari_qpai.quantification.methods import METHODS
from napari_qpai.quantification.settings import QuantifySettings
from napari_qpai.workflows.analysis import load_frame
from napari_qpai.workflows.recipe import Masks, Recipe, Source, stored_device
from napari_qpai.workflows.regions import drawn_mask

METHOD_CHOICES = [(method.label, name) for name, method in METHODS.items()]
GAIN_SOURCES = {
    "from the device": None,
    "known gain": "gain",
    "reference region": "reference_absorption_per_cm",
    "assumed background": "background_absorption_per_cm",
}
GAIN_HINTS = {
    "gain": "signal / (absorption × fluence)",
    "reference_absorption_per_cm": "its absorption, 1/cm",
    "background_absorption_per_cm": "its absorption, 1/cm",
}


class RunPanel(QWidget):
    run_asked = Signal()
    scan_picked = Signal()
    """The user opened a scan, or chose another as the signal."""

    def __init__(self, watcher: Watcher) -> None:
        super().__init__()
        self._watcher, self._viewer = watcher, watcher.viewer
        self.job = JobBar()
        self.signal = Choice("The photoacoustic image to quantify.")
        self.scan_panel = ScanPanel(self._viewer)
        self.device = Choice(
            "The scanner, whose light is simulated.",
            [("choose…", None), *((name, name) for name in built_in_devices())],
        )
        self.raw = RawPanel(self._viewer, lambda: self.chosen_device() if self.device.value else None)
        self.lights_button = button("Lights", "Draw the device's lights and their fluence over the scan.", watcher.poke)
        self.lights_button.setCheckable(True)
        self.lights_button.toggled.connect(watcher.poke)
        device_file = self._button("File…", "Use a device's TOML file.", self._ask_device)
        self.method = Choice(QuantifySettings.help_for("method"), METHOD_CHOICES)
        self.model = Choice(QuantifySettings.help_for("model"), [("shipped", None)])
        self.gain_source = Choice(
            "What sets the absolute scale. If the device has no gain, a typical background absorption is assumed.",
            GAIN_SOURCES.items(),
        )
        self.gain = Numbers("Gain", "", "The gain, or the absorption that sets it: one value, or one a wavelength.")
        self.pulse_energy = Numbers("Pulse energy", "equal in every pulse", QuantifySettings.help_for("pulse_energy"))
        self.seed = spin(QuantifySettings.help_for("seed"), QuantifySettings().seed, 0, 2**31)
        self.masks = {
            "reference": Choice("The layer that marks a region of known absorption."),
            "tissue": Choice("The tissue's outline: found in the scan, or a layer that marks it."),
            "noise": Choice("Where the noise is measured: in the scan's darkest parts, or where a layer marks it."),
        }
        self.mark_buttons = {
            "reference": self._button(
                "Mark", "Paint the reference region on a new layer.", lambda: self.mark("reference")
            ),
            "tissue": self._button("Edit", "Find the outline, and correct it with the brush.", self.edit_tissue),
            "noise": self._button(
                "Mark", "Paint where there is only noise, on a new layer.", lambda: self.mark("noise")
            ),
        }
        self._mask_rows = {role: row(choice, self.mark_buttons[role]) for role, choice in self.masks.items()}
        self.run_button = button("Run", "Quantify the scan in the background.", self.run_asked.emit)
        fields = form(
            self.scan_panel,
            self.raw,
            ("Signal", self.signal),
            ("Device", row(self.device, device_file, self.lights_button)),
            ("Method", self.method),
            ("Model", row(self.model, self._button("File…", "Use a model from qpai train.", self._ask_model))),
            ("Gain", self.gain_source),
            ("", self.gain),
            ("Reference", self._mask_rows["reference"]),
            ("Energy", self.pulse_energy),
            ("Tissue", self._mask_rows["tissue"]),
            ("Noise", self._mask_rows["noise"]),
            ("Seed", self.seed),
        )
        area = scrolling(fields)
        column(self, area, self.run_button, self.job, stretch=area)

        self.signal.changed.connect(self._signal_chosen)
        self.signal.activated.connect(self.scan_picked)
        self.scan_panel.opener.opened.connect(self.scan_picked)
        self.scan_panel.changed.connect(lambda: self._scan_opened(self.scan_panel.layer))
        self.scan_panel.opener.raw_found.connect(self.raw.open)
        self.raw.shown.connect(self._scan_opened)
        self.raw.shown.connect(self.scan_picked)
        self.device.changed.connect(self.raw.device_changed)
        for control in (self.run_button, self.lights_button, self.mark_buttons["tissue"]):
            self.job.running_changed.connect(control.setDisabled)
        choices = (self.signal, self.device, self.method, self.model, self.gain_source, *self.masks.values())
        edits = (self.gain.textChanged, self.pulse_energy.textChanged, self.seed.valueChanged, self.scan_panel.changed)
        for signal in (*(choice.changed for choice in choices), *edits):
            signal.connect(watcher.poke)
        self._known: WeakSet[Any] = WeakSet()
        self.refresh(follow_new_scans=True)

    def refresh(self, follow_new_scans: bool = False) -> None:
        scans = [layer for layer in user_images(self._viewer) if TRUTH_KEY not in layer.metadata]
        self.signal.set_options([(layer.name, layer) for layer in scans] or [("open a scan", None)])
        for layer in scans:
            opened = DEVICE_KEY in layer.metadata or (follow_new_scans and source_path(layer))
            if opened and layer not in self._known:
                self.signal.choose(layer)
        self._known = WeakSet(scans)
        layer = self.signal.value
        volume = layer.metadata.get(VOLUME_KEY) if layer is not None else None
        drawn = list(drawn_options(self._viewer, spatial_ndim(layer)))
        for role, choice in self.masks.items():
            choice.set_options([("choose…" if role == "reference" else "from the scan", None), *drawn])
        source = self.gain_source.value
        self.gain.setPlaceholderText(GAIN_HINTS.get(source, ""))
        show_row(self.gain, source is not None)
        show_row(self._mask_rows["reference"], source == "reference_absorption_per_cm")
        several = "w" in volume.axes if volume else getattr(layer, "ndim", 0) > 3
        show_row(self.pulse_energy, several or bool(self.pulse_energy.text()))

    def grid(self) -> Grid:
        if self.signal.value is None:
            raise QpaiError("Open a scan first.")
        layer = upright(self._viewer, self.signal.value)
        self.refresh()
        self.signal.choose(layer)
        return Grid.of(layer, volume_from_layer(layer))

    def settings(self) -> QuantifySettings:
        gain: dict[str, Any] = {}
        if source := self.gain_source.value:
            values, several = self.gain.values, source == "reference_absorption_per_cm"
            if values is None or (len(values) > 1 and not several):
                raise QpaiError(f"Give one number for the {self.gain_source.currentText()}: {GAIN_HINTS[source]}.")
            gain[source] = values if several else values[0]
        method, model, seed = self.method.value, self.model.value, int(self.seed.value())
        return QuantifySettings(method=method, model=model, pulse_energy=self.pulse_energy.values, seed=seed, **gain)

    def recipe(self, grid: Grid) -> Callable[[], Recipe]:
        """Reads the controls now. The call that it returns packs the masks, which takes longer."""
        layer = self.signal.value
        recipe = Recipe(
            device=self.chosen_device(),
            scan=Source(path=grid.scan.source, frame=leading_index(self._viewer, layer, "t")),
            read=read_options(layer),
            quantify=self.settings(),
        )
        if raw := request_of(layer):
            frame = raw.frame if layer.metadata[FOUND_KEY].frame_count > 1 else None
            recipe = recipe.but(read=raw.read, reconstruct=raw.used, scan={"frame": frame})
        elif layer.metadata.get(VOLUME_KEY) is None or grid.scan.spacing_mm != layer.metadata[VOLUME_KEY].spacing_mm:
            recipe = recipe.updated(read=ReadOptions(spacing_mm=grid.scan.known_spacing_mm()))
        if self.gain_source.value == "reference_absorption_per_cm" and "reference" not in self._marked():
            raise QpaiError("Mark the reference region, or choose the layer that does.")
        masks = {role: self.read_mask(role, grid) for role in self._marked()}
        return lambda: recipe.but(masks=Masks(**{role: finish() for role, finish in masks.items()}))

    def read_mask(self, role: str, grid: Grid) -> Callable[[], Any]:
        drawn = self._marked().get(role)
        parts = [finish for _, finish in drawn.read(grid)] if drawn else []
        if drawn and not parts:
            raise QpaiError(f"'{drawn.layer.name}' holds no rectangle, ellipse or polygon to mark the {role}.")
        return lambda: tuple(finish() for finish in parts)

    def fingerprints(self) -> dict[str, Hashable]:
        """Of all that a run depends on, by the name that the user knows it by."""
        layer = self.signal.value
        prints: dict[str, Hashable] = {
            "signal": layer is not None and self._watcher.fingerprint(layer),
            "frame": None if layer is None else leading_index(self._viewer, layer, "t"),
        }
        for name, read in (("device", self.chosen_device), ("settings", self.settings)):
            try:
                prints[name] = read()
            except USER_ERRORS:
                prints[name] = None
        marked = self._marked()
        return prints | {f"{r} region": r in marked and marked[r].fingerprint(self._watcher) for r in self.masks}

    def restore(self, recipe: Recipe) -> None:
        settings, grid = recipe.quantify, self.grid()
        self.choose_device(recipe.device)
        self.method.choose(settings.method)
        self.model.offer(settings.model.name if settings.model else "", settings.model)
        source = next((name for name in GAIN_HINTS if getattr(settings, name) is not None), None)
        self.gain_source.choose(source)
        given = getattr(settings, source) if source else None
        self.gain.set_values((given,) if isinstance(given, float) else given)
        self.pulse_energy.set_values(settings.pulse_energy)
        self.seed.setValue(settings.seed)
        for role, choice in self.masks.items():
            stored = getattr(recipe.masks, role)
            if len({(item.kind == "labels" and id(item), getattr(item, "slice_mm", 0) is None) for item in stored}) > 1:
                added = [add_labels(self._viewer, grid, role, drawn_mask(stored, grid.scan))]
            else:
                added = add_stored(self._viewer, grid, role, stored)
            self.refresh()
            choice.choose(added[0] if added else None)
            for drawn in added:
                drawn.layer.visible = False

    def choose_device(self, device: str | Path | Device | None) -> None:
        self.device.offer(device.name if isinstance(device, Path | Device) else "", device)

    def mark(self, role: str, labels: Any = None) -> None:
        drawn = add_labels(self._viewer, self.grid(), role, labels)
        drawn.layer.mode = "paint"
        self.refresh()
        self.masks[role].choose(drawn)

    def edit_tissue(self) -> None:
        if (drawn := self.masks["tissue"].value) is not None:
            drawn.layer.visible, self._viewer.layers.selection.active = True, drawn.layer
            return
        scan, device, frame = (
            self.grid().scan,
            self.chosen_device(),
            leading_index(self._viewer, self.signal.value, "t"),
        )

        def find(progress: Any) -> Any:
            progress(0, "Finding the tissue")
            from napari_qpai.quantification.tissue import find_tissue

            return find_tissue(load_frame(scan, frame), load_device(device))

        self.job.start(find, lambda tissue: self.mark("tissue", tissue))

    def _marked(self) -> dict[str, Drawn]:
        unused = () if self.gain_source.value == "reference_absorption_per_cm" else ("reference",)
        return {role: choice.value for role, choice in self.masks.items() if choice.value and role not in unused}

    def chosen_device(self) -> str | Device:
        if (device := self.device.value) is None:
            raise QpaiError("Choose the device that recorded the scan.")
        return device if isinstance(device, Device) else stored_device(str(device))

    def _scan_opened(self, layer: Any) -> None:
        self.refresh()
        self.signal.choose(layer)
        self._signal_chosen()

    def _signal_chosen(self) -> None:
        layer = self.signal.value
        self.scan_panel.set_layer(None if request_of(layer) else layer)
        self.raw.set_layer(layer)
        if layer is not None and (volume := layer.metadata.get(VOLUME_KEY)) and volume.data.ndim == layer.ndim:
            self.choose_device(layer.metadata.get(DEVICE_KEY, self.device.value))
            face_plane(self._viewer, Grid.of(layer, volume))
            untouched = isinstance(layer.data, np.ndarray) and layer.contrast_limits == layer.contrast_limits_range
            if untouched and (limits := signal_limits(layer.data)):
                layer.contrast_limits = limits

    def _ask_device(self) -> None:
        if path := ask_file(self, "Choose a device", "Devices (*.toml)"):
            load_device(path)
            self.choose_device(path)

    def _ask_model(self) -> None:
        if path := ask_file(self, "Choose a model", "Models (*.npz)"):
            self.model.offer(path.name, path)

    def _button(self, text: str, tip: str, action: Callable[[], object]) -> Any:
        return button(text, tip, lambda: self.job.attempt(action))
